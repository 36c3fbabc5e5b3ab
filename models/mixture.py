"""How many clusters? The evidence counts every labelling of them, where NUTS would see one."""

import numpy as np
import pymc as pm

rng = np.random.default_rng(0)
y = np.concatenate([rng.normal(-2, 1, 30), rng.normal(2.5, 1, 20)])

with pm.Model() as one:
    pm.Normal("y", pm.Normal("centre", 0, 5), pm.HalfNormal("sigma", 3), observed=y)

with pm.Model() as two:
    shares = pm.Dirichlet("shares", np.ones(2))
    centres = pm.Normal("centres", 0, 5, shape=2)
    pm.NormalMixture("y", shares, centres, pm.HalfNormal("sigma", 3), observed=y)

models = {"one cluster": one, "two clusters": two}

if __name__ == "__main__":
    import bayespp as bp

    print(bp.compare(models))
