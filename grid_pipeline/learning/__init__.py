"""Encoders, classifiers and their evaluation, on plain arrays."""
