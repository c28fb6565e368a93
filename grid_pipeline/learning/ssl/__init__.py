"""Semi-supervised image classifiers: SAT-SSL and its rivals, on one network and one loop."""
