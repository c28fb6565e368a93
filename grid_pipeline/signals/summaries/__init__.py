"""What a long series comes to: its quality, excursions, distribution and extremes."""
