"""Landed files, read once into the pieces that the raw tables are made of."""
