"""The evidence and the posterior of a generalised linear mixed model, from its matrices."""
