"""Models that are slow by the obvious route. Each takes the seed of its data."""

import numpy as np
import pandas as pd
import pymc as pm


def abundance(seed, sites=80, visits=4):
    """Royle's N-mixture."""
    rng = np.random.default_rng(seed)
    x = rng.normal(size=sites)
    seen = rng.binomial(rng.poisson(np.exp(0.5 + 0.7 * x))[:, None], 0.4, (sites, visits))
    with pm.Model() as model:
        rate = pm.math.exp(pm.Normal("a", 0, 1.5) + pm.Normal("b", 0, 1.5) * x)
        present = pm.Poisson("present", rate, initval=seen.max(axis=1) + 1)
        pm.Binomial("seen", present[:, None], pm.Beta("p", 1, 1), observed=seen)
    return model


def spike_and_slab(seed, rows=150, columns=10):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(rows, columns)) + 0.7 * rng.normal(size=(rows, 1))
    y = x[:, :3] @ [0.4, -0.25, 0.12] + rng.normal(0, 0.7, rows)
    with pm.Model() as model:
        used = pm.Bernoulli("used", pm.Beta("share", 1, 1), shape=columns)
        mean = x @ (used * pm.Normal("slab", 0, 0.5, shape=columns))
        pm.Normal("y", mean, pm.HalfNormal("sigma"), observed=y)
    return model


def absorption(seed, people=12):
    """A population model of a drug's level, like that of theophylline, with outliers."""
    rng = np.random.default_rng(seed)
    hours = np.tile([0.25, 0.5, 1, 2, 3.5, 5, 7, 9, 12, 24], people)
    person, typical = np.repeat(np.arange(people), 10), np.log([1.5, 0.08, 0.47])

    def level(logs, exp):
        up, down, volume = (exp(logs[person, k]) for k in range(3))
        return 4.5 * up / (volume * (up - down)) * (exp(-down * hours) - exp(-up * hours))

    y = level(rng.normal(typical, [0.6, 0.15, 0.15], (people, 3)), np.exp)
    y += rng.normal(0, 0.6, len(y)) + 2.5 * np.isin(np.arange(len(y)), [0, 21, 40, 61, 80, 101])
    with pm.Model() as model:
        spread = pm.HalfNormal("spread", 0.5, shape=3) * pm.Normal("z", shape=(people, 3))
        logs = pm.Normal("typical", typical, 0.5) + spread
        pm.Normal("y", level(logs, pm.math.exp), pm.HalfNormal("sigma"), observed=y)
    return model


def table(seed, rows, columns=10):
    """A number, a count and a class that depend on the first columns, and on a group."""
    rng = np.random.default_rng(seed)
    data = pd.DataFrame(rng.normal(size=(rows, columns))).add_prefix("x")
    data["group"], data["row"] = rng.integers(rows // 10, size=rows), np.arange(rows)
    eta = 0.5 * data.x0 - 0.2 * data.x1
    return data.assign(
        y=eta + rng.normal(size=rows),
        grouped=eta + rng.normal(size=rows)[data.group] + rng.normal(size=rows),
        count=rng.poisson(np.exp(1 + eta)),
        spread=rng.poisson(np.exp(0.6 + eta + rng.normal(size=rows))),
        event=rng.logistic(size=rows) < eta,
    )
