"""One row for each physical event, across the sites and the slow series."""
