"""Find and explain disturbances in power-grid frequency."""
