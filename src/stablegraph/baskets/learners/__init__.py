"""The ways to weigh links."""
