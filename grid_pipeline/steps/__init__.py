"""What each asset makes from what, with no Dagster."""
