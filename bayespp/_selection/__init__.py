"""Scoring models and choosing between them."""
