"""From a meter's samples to a regular grid, on which every sample has a quality."""
