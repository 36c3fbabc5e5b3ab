"""The probabilities of three classes."""

import numpy as np
import pymc as pm

colours = ["blue", "green", "red"]
seen = np.array([0, 2, 2, 1, 2, 0, 2, 2, 1, 2, 2, 0])

with pm.Model(coords={"colour": colours}) as model:
    p = pm.Dirichlet("p", np.ones(3), dims="colour")
    pm.Categorical("seen", p, observed=seen)

if __name__ == "__main__":
    import bayespp as bp

    print(bp.fit(model))
