"""The same kernels, scheduled by Dask. No other package imports it."""
