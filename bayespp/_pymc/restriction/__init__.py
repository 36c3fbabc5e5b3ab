"""A model under a restriction on its parameters."""
