"""Fitting and prediction."""
