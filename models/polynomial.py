"""Polynomials of several degrees on a noisy sine, with the prior of Bishop (2006)."""

import numpy as np
import pymc as pm

rng = np.random.default_rng(0)
x = rng.uniform(-1, 1, 25)
y = np.sin(np.pi * x) + rng.normal(0, 0.3, len(x))


def polynomial(degree):
    with pm.Model() as model:
        powers = pm.Data("x", x)[:, None] ** np.arange(degree + 1)
        coefficients = pm.Normal("coefficients", 0, 5, shape=degree + 1)
        pm.Normal("y", powers @ coefficients, 0.3, observed=y)
    return model


models = {degree: polynomial(degree) for degree in (1, 3, 5)}

if __name__ == "__main__":
    import bayespp as bp

    print(bp.compare(models))
