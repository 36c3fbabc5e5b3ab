"""Analyses of fits, on ArviZ."""
