"""Closed forms, in NumPy and SciPy only."""
