"""The columns of a regression."""
