"""Scoring learners on baskets that they have not seen."""
