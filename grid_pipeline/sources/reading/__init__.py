"""From the bytes of a file to the rows of each site. `reader.Reader` is the way in."""
