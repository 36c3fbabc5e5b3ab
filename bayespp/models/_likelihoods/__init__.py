"""The likelihoods of regressions and curves, and the responses that they read."""
