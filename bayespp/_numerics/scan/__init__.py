"""Scanning a likelihood that has very many narrow peaks."""
