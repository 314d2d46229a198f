"""Scoring, ranking and feeds. A package named `recommend` would shadow the function."""
