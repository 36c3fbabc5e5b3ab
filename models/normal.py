"""The mean of a normal sample, with the variance known and unknown."""

import numpy as np
import pymc as pm

y = np.array([4.1, 5.6, 3.2, 6.3, 4.9, 5.2, 2.8, 5.9, 4.4, 7.0])

with pm.Model() as known:
    pm.Normal("y", pm.Normal("mu", 5, 3), 0.5, observed=y)

with pm.Model() as unknown:
    variance = pm.InverseGamma("variance", 3, 2)
    mu = pm.Normal("mu", 5, pm.math.sqrt(variance / 0.1))
    pm.Normal("y", mu, pm.math.sqrt(variance), observed=y)

models = {"known variance": known, "unknown variance": unknown}

if __name__ == "__main__":
    import bayespp as bp

    print(bp.compare(models))
