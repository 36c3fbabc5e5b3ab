"""A probability, from 7 successes in 10 trials."""

import pymc as pm
from scipy import stats

with pm.Model() as model:
    p = pm.Beta("p", 2, 2)
    pm.Binomial("successes", 10, p, observed=7)

# The exact answers, for `bayespp check`.
reference = {"p": stats.beta(2 + 7, 2 + 3), "log_evidence": stats.betabinom.logpmf(7, 10, 2, 2)}

if __name__ == "__main__":
    import bayespp as bp

    print(bp.check(model, reference=reference))
