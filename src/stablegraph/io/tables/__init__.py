"""From columns to a table of variables."""
