"""Tests and error rates of links."""
