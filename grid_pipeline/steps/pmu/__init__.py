"""The branch for PMU recordings."""
