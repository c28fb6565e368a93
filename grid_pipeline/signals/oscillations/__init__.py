"""Oscillations over all sites: the lasting ones, ringdowns, their source, and the grid's modes."""
