"""The long experiments, outside the default run."""
