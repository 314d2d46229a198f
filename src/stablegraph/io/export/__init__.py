"""Writing tables and networks."""
