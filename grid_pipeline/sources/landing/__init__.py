"""The originals: adding them to the lake, and withdrawing them."""
