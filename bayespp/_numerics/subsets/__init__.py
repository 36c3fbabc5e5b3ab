"""Subsets of the terms of a regression. A model is a mask, with one flag for each term."""
