"""The monthly report: its sections, and the page that holds them."""
