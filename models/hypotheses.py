"""Bayes' rule over a finite set: which of three coins gave 8 heads in 10 tosses?"""

import numpy as np
import pymc as pm

prior = np.array([0.1, 0.8, 0.1])
chance_of_heads = np.array([0.25, 0.5, 0.75])
tosses = np.array([1, 1, 0, 1, 1, 1, 0, 1, 1, 1])

with pm.Model() as model:
    hypothesis = pm.Categorical("hypothesis", prior)
    pm.Bernoulli("tosses", pm.math.constant(chance_of_heads)[hypothesis], observed=tosses)

if __name__ == "__main__":
    import bayespp as bp

    print(bp.fit(model, "smc", random_seed=1).probs)
