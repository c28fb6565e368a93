"""Simulated grid frequency, from the swing equation up, and files that hold it."""
