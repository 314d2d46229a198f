"""What a cell means: an id, a number or a date."""
