"""Partial pooling: the effects of coaching in eight schools (Rubin 1981)."""

import numpy as np
import pymc as pm

effects = np.array([28.0, 8, -3, 7, -1, 1, 18, 12])
errors = np.array([15.0, 10, 16, 11, 9, 11, 10, 18])

with pm.Model() as model:
    mu = pm.Normal("mu", 0, 10)
    tau = pm.HalfNormal("tau", 5)
    # Writing each school as mu + tau * z avoids a funnel that NUTS cannot enter.
    theta = pm.Deterministic("theta", mu + tau * pm.Normal("z", shape=8))
    pm.Normal("effects", theta, errors, observed=effects)

if __name__ == "__main__":
    import bayespp as bp

    print(bp.map_vs_posterior(model))
