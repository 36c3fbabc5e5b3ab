"""Over 100 dimensions."""

from functools import partial

import numpy as np
import pymc as pm
from scipy import stats

from .hierarchical import simulated_groups
from .smooth import linear


def wide_regression(columns=150, rows=250):
    rng = np.random.default_rng(9)
    design = rng.normal(size=(rows, columns))
    return linear(design, design @ rng.normal(size=columns) + rng.normal(size=rows), prior_sd=2)


def many_rates(count=200):
    """Every marginal posterior is skewed, so no Gaussian is close to their product."""
    y = np.random.default_rng(10).poisson(2, count)
    with pm.Model() as model:
        pm.Poisson("y", pm.Gamma("rates", 2, 1, shape=count), observed=y)
    return model, stats.nbinom.logpmf(y, 2, 0.5).sum()


PROBLEMS = {
    "150 coefficients": wide_regression,
    "150 groups": partial(simulated_groups, 150, 0.5, centred=False),
    "150 groups, centred": partial(simulated_groups, 150, 2.0, centred=True),
    "200 rates": many_rates,
}
