"""Three classes. The coefficients sum to zero over the classes, so the data determine them."""

import numpy as np
import pymc as pm

rng = np.random.default_rng(0)
y = np.arange(60) % 3
X = np.array([[0, 1], [1, -1], [-1, -1]])[y] + rng.normal(size=(60, 2))

with pm.Model() as model:
    intercepts = pm.ZeroSumNormal("intercepts", np.sqrt(2), shape=3)
    slopes = pm.ZeroSumNormal("slopes", np.sqrt(2), shape=(2, 3))
    pm.Categorical("y", logit_p=intercepts + pm.Data("X", X) @ slopes, observed=y)

if __name__ == "__main__":
    import bayespp as bp

    print(bp.fit(model).predict(X[:5]))
