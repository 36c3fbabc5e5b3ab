"""Regression on several inputs. As pm.Data, they can take new values in prediction."""

import numpy as np
import pymc as pm

rng = np.random.default_rng(0)
X = rng.normal(size=(215, 3))
y = 1 + X @ [2, -1, 0] + rng.normal(0, 0.5, len(X))

with pm.Model() as model:
    intercept = pm.Normal("intercept", 0, 3)
    slopes = pm.Normal("slopes", 0, 3, shape=3)
    pm.Normal("y", intercept + pm.Data("X", X[:15]) @ slopes, 0.5, observed=y[:15])

# Rows on which `bayespp map-vs-posterior` scores the predictions.
held_out = (X[15:], y[15:])

if __name__ == "__main__":
    import bayespp as bp

    print(bp.map_vs_posterior(model, held_out=held_out))
