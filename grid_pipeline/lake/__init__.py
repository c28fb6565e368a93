"""The lake: its layout, schemas, fingerprints and the one way to write to it."""
