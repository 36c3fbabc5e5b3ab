"""Ten folds in one call, against ten `pm.sample` calls that only fit, from a warm cache."""

import numpy as np
import pymc as pm
from harness import conclude, timed

import bayespp as bp

rng = np.random.default_rng(0)
X, GROUPS = rng.normal(size=(200, 4)), np.arange(200) // 20
Y = X @ [1, -1, 0.5, 0] + rng.normal(size=10)[GROUPS] + rng.normal(size=200)
FOLDS = np.arange(200) % 10


def regression(rows):
    with pm.Model() as model:
        mean = pm.Normal("a", 0, 5) + X[rows] @ pm.Normal("b", 0, 5, shape=4)
        pm.Normal("y", mean, pm.HalfNormal("sigma", 2), observed=Y[rows])
    return model


def hierarchy(rows):
    with pm.Model() as model:
        levels = pm.Normal("levels", pm.Normal("a", 0, 5), pm.HalfNormal("tau", 2), shape=10)
        mean = levels[GROUPS[rows]] + X[rows] @ pm.Normal("b", 0, 5, shape=4)
        pm.Normal("y", mean, pm.HalfNormal("sigma", 2), observed=Y[rows])
    return model


def separately(build):
    for fold in range(10):
        model = build(fold != FOLDS)
        pm.sample(model=model, chains=4, random_seed=fold, progressbar=False)


def together(build):
    bp.cross_validate(build(FOLDS >= 0), folds=FOLDS, random_seed=0)


targets = []
for build in (regression, hierarchy):
    ours, peer = (min(timed(run, build)[1] for _ in range(2)) for run in (together, separately))
    print(f"{build.__name__}: cross_validate {ours:.1f} s, ten pm.sample calls {peer:.1f} s")
    targets.append((build.__name__, ours / peer, 0, 0.5))
conclude(*targets)
