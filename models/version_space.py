"""Concept learning: which conjunction of three yes/no attributes explains the labels?"""

import numpy as np
import pymc as pm

examples = np.array([[1, 1, 0], [1, 1, 1], [0, 1, 1], [1, 0, 0], [0, 0, 1]])
labels = np.array([1, 1, 0, 0, 0])
noise = 0.05
ANY = 2

with pm.Model() as model:
    required = pm.DiscreteUniform("required", 0, ANY, shape=3)
    empty = pm.Bernoulli("empty", 1 / 28)  # the concept that covers nothing, beside 27 others
    meets = pm.math.eq(pm.Data("examples", examples), required) | pm.math.eq(required, ANY)
    covered = meets.all(axis=1) * (1 - empty)
    pm.Bernoulli("labels", pm.math.switch(covered, 1 - noise, noise), observed=labels)

if __name__ == "__main__":
    import bayespp as bp

    print(bp.fit(model, "smc"))
