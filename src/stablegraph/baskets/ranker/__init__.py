"""Fitting the second stage on held-out baskets."""
