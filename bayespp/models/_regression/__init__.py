"""The one family of regressions: a design, a likelihood and priors."""
