"""The rate of events, from counts."""

import numpy as np
import pymc as pm
from scipy import stats

counts = np.array([3, 1, 4, 2, 6, 3, 2, 5])

with pm.Model() as model:
    rate = pm.Gamma("rate", alpha=2, beta=0.5)
    pm.Poisson("counts", rate, observed=counts)

reference = {"rate": stats.gamma(2 + counts.sum(), scale=1 / (0.5 + len(counts)))}

if __name__ == "__main__":
    import bayespp as bp

    print(bp.check(model, reference=reference))
