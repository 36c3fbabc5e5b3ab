"""Ten folds in one call against ten `pm.sample` calls, and their `mcse` against a closed form."""

import numpy as np
import pymc as pm
from harness import conclude, rms, timed
from scipy import special, stats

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


def standard_error_of(seed):
    """The error of ten folds of a one-way layout over its mcse. Given both sds, all is normal."""
    rng = np.random.default_rng(seed)
    count, rows = int(rng.integers(5, 60)), rng.integers(100, 1000)
    groups, folds = rng.integers(count, size=rows), rng.permutation(rows) % 10
    y = rng.normal(0, rng.uniform(0.2, 1.5), count)[groups] + rng.normal(size=rows)
    with pm.Model() as model:
        levels = pm.HalfNormal("tau") * pm.Normal("z", shape=count)
        pm.Normal("y", levels[groups], pm.HalfNormal("sigma"), observed=y)
    tau, sigma = (x.reshape(-1, 1) for x in np.mgrid[0.005:3.5:175j, 0.6:1.5:61j])
    exact = 0
    for test in (folds == k for k in range(10)):
        sizes, sums = (np.bincount(groups[~test], x, count) for x in (None, y[~test]))
        shrunk = tau**2 / (sigma**2 + sizes * tau**2)
        squares = y[~test] @ y[~test] - (shrunk * sums**2).sum(axis=1, keepdims=True)
        volume = np.log1p(sizes * (tau / sigma) ** 2).sum(axis=1, keepdims=True)
        deviance = squares / sigma**2 + volume + 2 * sizes.sum() * np.log(sigma) + tau**2 + sigma**2
        own = groups[test]
        each = stats.norm.logpdf(
            y[test], (shrunk * sums)[:, own], sigma * (1 + shrunk[:, own]) ** 0.5
        )
        exact += special.logsumexp(each + special.log_softmax(-deviance / 2), axis=0).sum()
    found = bp.cross_validate(model, folds=folds, random_seed=seed)
    return (found.elpd - exact) / found.mcse if found.reliable else np.inf


errors = [standard_error_of(seed) for seed in range(100, 140)]
targets = [("RMS of error / mcse", rms(errors), 0.6, 1.4), ("its mean", np.mean(errors), -0.5, 0.5)]
for build in (regression, hierarchy):
    ours, peer = (min(timed(run, build)[1] for _ in range(2)) for run in (together, separately))
    print(f"{build.__name__}: cross_validate {ours:.1f} s, ten pm.sample calls {peer:.1f} s")
    targets.append((build.__name__, ours / peer, 0, 0.5))
conclude(*targets)
