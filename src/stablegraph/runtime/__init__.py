"""Threads, compilation, progress and atomic writes."""
