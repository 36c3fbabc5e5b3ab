"""From a model to its posterior, its evidence and its modes."""
