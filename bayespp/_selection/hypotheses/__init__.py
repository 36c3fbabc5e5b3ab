"""Bayes factors for statements about parameters."""
