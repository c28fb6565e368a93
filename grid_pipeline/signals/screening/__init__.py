"""The parts of the two screens, on which `signals.events` and the trips are built."""
