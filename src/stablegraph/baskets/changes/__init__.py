"""Which pairs differ between the two sides of a contrast."""
