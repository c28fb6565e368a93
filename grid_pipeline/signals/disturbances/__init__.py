"""From the events of each site and series to one disturbance, with its shape and origin."""
