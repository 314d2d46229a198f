"""Figures for papers, and their layouts. This is the only importer of Matplotlib."""
