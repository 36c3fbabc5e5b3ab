"""From probabilities and losses to actions."""
