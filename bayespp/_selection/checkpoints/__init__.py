"""Keeping the finished models of a sweep, so that a run that was killed can resume."""
