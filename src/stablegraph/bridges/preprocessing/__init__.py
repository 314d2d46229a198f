"""From a table to standardised features."""
