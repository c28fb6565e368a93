"""The explorer: a lake's samples, events and reports in a browser, served on loopback."""
