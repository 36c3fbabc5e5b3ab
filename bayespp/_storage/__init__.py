"""Saving a result to one file, and loading it again."""
