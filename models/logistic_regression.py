"""Two classes, whose log odds are linear in the inputs."""

import numpy as np
import pymc as pm

rng = np.random.default_rng(0)
X = rng.normal(size=(60, 2))
y = (X @ [2, -1] + rng.logistic(size=len(X)) > 0).astype(int)

with pm.Model() as model:
    intercept = pm.Normal("intercept", 0, 2)
    slopes = pm.Normal("slopes", 0, 2, shape=2)
    pm.Bernoulli("y", logit_p=intercept + pm.Data("X", X) @ slopes, observed=y)

if __name__ == "__main__":
    import bayespp as bp

    print(bp.decide(bp.fit(model).predict(X[:5]), reject_cost=0.2))
