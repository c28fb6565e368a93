"""Signal processing on plain arrays: cleaning, windows, spectra, screens and events."""
