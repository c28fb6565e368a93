"""NESO's data portal."""
