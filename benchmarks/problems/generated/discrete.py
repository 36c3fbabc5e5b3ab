"""One discrete parameter, summed out, with conjugate continuous ones."""

from functools import partial

import numpy as np
import pymc as pm
from scipy import special, stats

from .choices import Case, count, describe, log_uniform, pick, require, units, wrong_errors
from .distributions import far_distance, log_choose, log_normal


def discrete(rng, regime):
    return pick(rng, normal_change, poisson_change, unknown_trials, unknown_trials)(rng, regime)


def _summed(values, terms, rule):
    if rule.seen is not None:
        rule.seen.append(np.array([values, terms]))
    return special.logsumexp(terms)


def _change_point(model, text, log_segment, y, change):
    """The rows before the change share one parameter, and the rest share another."""

    def log_joint(at):
        sides = [log_segment(y[:i]) + log_segment(y[i:]) for i in at]
        return np.array(sides) - np.log(len(y) - 1)

    every = np.arange(1, len(y))
    return Case(model, text, log_joint, (change,), partial(_summed, every, log_joint(every)))


def normal_change(rng, regime):
    rows, unit = count(rng, 8, 300), units(rng)
    index, change = np.arange(rows), rng.integers(1, rows)
    prior_sd = unit * log_uniform(rng, 0.2, 10)
    means, errors, flaw = rng.normal(0, prior_sd, 2), rng.normal(size=rows), ""
    if regime == "wrong":
        errors, flaw = wrong_errors(rng, index)
    if regime == "far":
        distance = far_distance(rng)
        means, flaw = means + distance * prior_sd, f"means {distance:.0f} sds out"
    y = np.where(index < change, *means) + unit * errors

    with pm.Model() as model:
        at, mu = pm.DiscreteUniform("change", 1, rows - 1), pm.Normal("mu", 0, prior_sd, shape=2)
        pm.Normal("y", pm.math.switch(index < at, mu[0], mu[1]), unit, observed=y)

    def log_segment(part):
        error = unit / np.sqrt(len(part))
        level = log_normal(part.mean(), np.hypot(error, prior_sd)) - log_normal(0, error)
        return level + log_normal(part - part.mean(), unit).sum()

    text = describe("normal change point", f"{rows} rows", f"unit {unit:.1g}", flaw)
    return _change_point(model, text, log_segment, y, change)


def poisson_change(rng, regime):
    rows, shape = count(rng, 8, 300), log_uniform(rng, 1, 20)
    index, change = np.arange(rows), rng.integers(1, rows)
    scale = log_uniform(rng, 0.3, 300) / shape
    rates, errors, flaw = rng.gamma(shape, scale, 2), 0.0, ""
    if regime == "wrong":
        errors, flaw = wrong_errors(rng, index)
    if regime == "far":
        distance = abs(far_distance(rng))
        rates, flaw = rates + distance * np.sqrt(shape) * scale, f"rates {distance:.0f} sds out"
    expected = np.where(index < change, *rates) * np.exp(np.minimum(0.15 * errors, 30))
    require(expected < 1e5)
    y = rng.poisson(expected)
    require(np.ptp(y) > 0)

    with pm.Model() as model:
        at = pm.DiscreteUniform("change", 1, rows - 1)
        rate = pm.Gamma("rates", shape, 1 / scale, shape=2)
        pm.Poisson("y", pm.math.switch(index < at, rate[0], rate[1]), observed=y)

    def log_segment(part):
        after = shape + part.sum()
        posterior = special.gammaln(after) - after * np.log(1 / scale + len(part))
        prior = special.gammaln(shape) + shape * np.log(scale)
        return posterior - prior - special.gammaln(part + 1).sum()

    text = describe("Poisson change point", f"{rows} rows", flaw)
    return _change_point(model, text, log_segment, y, change)


def unknown_trials(rng, regime):
    top, rows, uniform = count(rng, 1e3, 1e6), count(rng, 1, 12), pick(rng, True, False)
    a, b, mean = log_uniform(rng, 1, 20), log_uniform(rng, 1, 200), top / 10
    trials = rng.integers(1, top + 1) if uniform else rng.poisson(mean)
    p, flaw = rng.beta(a, b), ""
    if regime == "wrong":
        rows += 2
        errors, flaw = wrong_errors(rng, np.arange(rows))
        p = special.expit(special.logit(p) + errors / np.sqrt(1 + trials * p * (1 - p)))
    if regime == "far":
        distance = abs(far_distance(rng))
        if uniform or pick(rng, True, False):
            p, flaw = a / (a + b) + distance * stats.beta.std(a, b), f"p {distance:.0f} sds out"
        else:
            trials, flaw = int(mean + distance * np.sqrt(mean)), f"trials {distance:.0f} sds out"
    require(p < 1)
    y = rng.binomial(trials, p, rows)
    require(y.any())

    with pm.Model() as model:
        n = pm.DiscreteUniform("trials", 1, top) if uniform else pm.Poisson("trials", mean)
        pm.Binomial("y", n, pm.Beta("p", a, b), observed=y)

    def log_joint(n):
        prior = -np.log(top) if uniform else n * np.log(mean) - mean - special.gammaln(n + 1)
        beta = special.betaln(a + y.sum(), b + rows * n - y.sum()) - special.betaln(a, b)
        return prior + beta + sum(log_choose(n, k) for k in y)

    def answer(rule):
        terms = log_joint(values := np.arange(y.max(), top + 1.0))
        if not uniform and terms[-1] > terms.max() - 40:
            raise ArithmeticError("There is mass beyond the last term.")
        return _summed(values, terms, rule)

    prior = f"uniform trials up to {top}" if uniform else f"Poisson trials about {mean:.0f}"
    return Case(model, describe(prior, f"{rows} rows", flaw), log_joint, (trials,), answer)
