"""Kernels over the baskets of a block of items."""
