"""The branch for NESO's 1 Hz series."""
