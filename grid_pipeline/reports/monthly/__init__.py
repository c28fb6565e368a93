"""The monthly report: one module for each source's sections."""
