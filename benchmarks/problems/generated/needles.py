"""Signals of unknown period or position, whose posteriors have very many narrow peaks.

Given the rough parameters, a signal is linear in some normal weights. Those are integrated out in
closed form or on a small grid, at each node of a dense grid of the rough parameters.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from scipy import special, stats

from .choices import Problem, count, describe, log_uniform, pick, units

_DOF, _NODES_PER_PEAK, _AGREEMENT = 4, 10, 0.02
_WEIGHT_NODES = np.linspace(-6, 6, 13)


class Axis(NamedTuple):
    """`build` adds the prior to a model, and gives the value that `log_density` describes."""

    build: Callable
    log_density: Callable
    low: float
    high: float
    peaks: float
    description: str


def frequency_axis(rng, span, peaks):
    high = peaks / span
    low = high / log_uniform(rng, 5, peaks)
    kind = pick(rng, "frequency", "period", "log period")

    def build(name):
        if kind == "frequency":
            return pm.Uniform(name, low, high)
        if kind == "period":
            return 1 / pm.Uniform(name, 1 / high, 1 / low)
        return pt.exp(-pm.Uniform(name, -np.log(high), -np.log(low)))

    power = {"frequency": 0, "period": 2, "log period": 1}[kind]
    total = (high - low, np.log(high / low), 1 / low - 1 / high)[power]
    return Axis(build, lambda f: -power * np.log(f) - np.log(total), low, high, peaks, kind)


def position_axis(rng, span, peaks):
    if pick(rng, True, False):
        prior = stats.uniform(0, span)
        return Axis(lambda name: pm.Uniform(name, 0, span), prior.logpdf, 0, span, peaks, "flat")
    prior = stats.beta(2, 3, scale=span)
    return Axis(lambda name: span * pm.Beta(name, 2, 3), prior.logpdf, 0, span, peaks, "beta")


# Each takes NumPy or PyTensor, the times, the rough value and a width, and gives its columns.
PERIODIC = {
    "sinusoid": lambda xp, t, f, _: [xp.sin(2 * np.pi * f * t), xp.cos(2 * np.pi * f * t)],
    "pulses": lambda xp, t, f, _: [xp.exp(-3 * xp.sin(np.pi * f * t) ** 2) - 0.37],
    "square wave": lambda xp, t, f, _: [xp.tanh(2 * xp.sin(2 * np.pi * f * t))],
}
LOCAL = {
    "Gaussian line": lambda xp, t, at, width: [xp.exp(-(((t - at) / width) ** 2) / 2)],
    "Lorentz line": lambda xp, t, at, width: [1 / (1 + ((t - at) / width) ** 2)],
    "wavelet": lambda xp, t, at, width: [(t - at) / width * xp.exp(-(((t - at) / width) ** 2) / 2)],
}


def _normal_marginal(columns, y, log_sigmas, log_weights):
    """The weights are standard normal, and `columns` has the shape (nodes, weights, rows)."""
    values, vectors = np.linalg.eigh(columns @ columns.mT)
    squares = (vectors.mT @ (columns @ y)[..., None]) ** 2
    variances = np.exp(2 * log_sigmas)
    totals = values[..., None] + variances
    misfit = (y @ y - (squares / totals).sum(axis=1)) / variances
    volume = np.log(totals / variances).sum(axis=1) + len(y) * np.log(2 * np.pi * variances)
    return special.logsumexp(log_weights - (misfit + volume) / 2, axis=1)


def _gridded_marginal(columns, log_likelihood, score_and_information):
    """A grid of the weights around their mode, which Fisher scoring finds."""
    size = columns.shape[1]
    w = np.zeros((len(columns), 1, size))
    for _ in range(30):
        score, information = score_and_information(w @ columns)
        precision = (columns * information) @ columns.mT + np.eye(size)
        step = np.linalg.solve(precision, columns @ score.mT - w.mT).mT
        w += step / np.maximum(1, np.abs(step @ columns).max(axis=2, keepdims=True))
    nodes = _WEIGHT_NODES if size > 1 else np.linspace(-12, 12, 41)
    axes = np.linalg.inv(np.linalg.cholesky(precision))
    w = w + np.stack(np.meshgrid(*[nodes] * size), axis=-1).reshape(-1, size) @ axes
    heights = log_likelihood(w @ columns).sum(axis=2) - (w**2 + np.log(2 * np.pi)).sum(axis=2) / 2
    cell = np.linalg.slogdet(axes * (nodes[1] - nodes[0]))[1]
    return special.logsumexp(heights, axis=1) + cell


def _over_the_grid(axes, marginal):
    """The midpoint rule, refined until alternate nodes agree, or the last grid does."""
    last = np.inf
    for density in _NODES_PER_PEAK * np.array([1, 2, 4, 8, 16]):
        sizes = [2 * int(density * axis.peaks / 2) for axis in axes]
        steps = [(axis.high - axis.low) / size for axis, size in zip(axes, sizes, strict=True)]
        places = np.indices(sizes).reshape(len(axes), -1)
        x = [a.low + (i + 0.5) * step for a, i, step in zip(axes, places, steps, strict=True)]
        logs = np.concatenate(
            [
                marginal(*some)
                for some in np.array_split(np.array(x), places.shape[1] // 300 + 1, axis=1)
            ]
        )
        logs += sum(a.log_density(v) + np.log(h) for a, v, h in zip(axes, x, steps, strict=True))
        whole = special.logsumexp(logs)
        halves = [special.logsumexp(logs[i % 2 == 0]) + np.log(2) for i in places]
        # Two halves agree by chance if a narrow peak lies between their nodes. Three cannot.
        thirds = [np.ptp([special.logsumexp(logs[i % 3 == k]) for k in range(3)]) for i in places]
        if abs(whole - last) < _AGREEMENT / 10 or (
            max(thirds) < 1 and np.abs(np.subtract(halves, whole)).max() < _AGREEMENT
        ):
            return float(whole)
        last = whole
    raise ArithmeticError("the grid did not converge")


class Noise(NamedTuple):
    y: np.ndarray
    observe: Callable
    marginal: Callable


def _noise(rng, kind, signal):
    """The signal is in units of the noise of one row."""
    if kind == "counts":
        rate = log_uniform(rng, 3, 100)
        y = rng.poisson(rate * np.exp(signal / rate**0.5))

        def rates(eta, xp=np):
            return rate * xp.exp(eta / rate**0.5)

        def log_likelihood(eta):
            return y * (np.log(rate) + eta / rate**0.5) - rates(eta) - special.gammaln(y + 1)

        def scoring(eta):
            return (y - rates(eta)) / rate**0.5, rates(eta) / rate

        return Noise(
            y,
            lambda eta: pm.Poisson("y", rates(eta, pt), observed=y),
            lambda columns: _gridded_marginal(columns, log_likelihood, scoring),
        )
    if kind == "heavy tails":
        y, top = signal + rng.standard_t(_DOF, len(signal)), stats.t.logpdf(0, _DOF)

        def reweighting(eta):
            weights = (_DOF + 1) / (_DOF + (y - eta) ** 2)
            return weights * (y - eta), weights

        return Noise(
            y,
            lambda eta: pm.StudentT("y", _DOF, mu=eta, sigma=1, observed=y),
            lambda columns: _gridded_marginal(
                columns,
                lambda eta: top - (_DOF + 1) / 2 * np.log1p((y - eta) ** 2 / _DOF),
                reweighting,
            ),
        )
    y, unit, is_known = signal + rng.normal(size=len(signal)), units(rng), kind == "known noise"
    logs = np.zeros(1) if is_known else np.linspace(-1.2, 2.4, 73)
    weights = np.zeros(1) if is_known else stats.norm.logpdf(logs) + np.log(logs[1] - logs[0])

    def observe(eta):
        sigma = unit if is_known else pm.LogNormal("sigma", np.log(unit), 1)
        return pm.Normal("y", unit * eta, sigma, observed=unit * y)

    return Noise(
        y, observe, lambda x: _normal_marginal(x, y, logs, weights) - len(y) * np.log(unit)
    )


def needle(seed):
    """Return this seed's Problem. Its family is the noise, and its regime the signal's strength."""
    rng = np.random.default_rng(seed)
    parts = pick(rng, "one", "one", "one", "twins", "unlike")
    noises = ("known noise", "unknown noise", "counts", "heavy tails")
    noise = pick(rng, *noises) if parts == "one" else "known noise"
    is_normal, name = noise in noises[:2], pick(rng, "sinusoid", *PERIODIC, *LOCAL)
    span, shape = units(rng), (PERIODIC | LOCAL)[name]
    if name in PERIODIC:
        t = np.sort(rng.uniform(0, span, count(rng, 25, 80 if parts == "one" else 40)))
        peaks = log_uniform(rng, 100, 5000 if is_normal else 800) if parts == "one" else 50
        axes = [frequency_axis(rng, span, peaks * x) for x in (1, rng.uniform(0.8, 1.3))]
    else:
        t = np.linspace(0, span, count(rng, 150, 1000 if is_normal else 400))
        t = t if parts == "one" else np.linspace(0, span, 120)
        axes = [position_axis(rng, span, len(t) / 2), position_axis(rng, span, len(t) / 2)]
    axes = {"one": axes[:1], "twins": axes[:1] * 2, "unlike": axes}[parts]
    width, strength = 1.1 * span / len(t), pick(rng, "absent", "weak", "strong", "strong")
    signal = np.zeros(len(t))
    for axis in axes:
        columns = np.array(shape(np, t, rng.uniform(axis.low, axis.high), width))
        own = rng.normal(size=len(columns)) @ columns
        sds = {"absent": 0, "weak": rng.uniform(3, 5), "strong": rng.uniform(6, 11)}[strength]
        signal += sds * own / np.linalg.norm(own)
    scale = log_uniform(rng, 3, 20) / np.linalg.norm(columns[0])
    is_polar, found = len(columns) == 2 and pick(rng, True, False), _noise(rng, noise, signal)

    with pm.Model() as model:
        eta = pm.Normal("offset", 0, 5) if is_normal else 0
        for index, axis in enumerate(axes):
            own = shape(pt, t, axis.build(f"rough_{index}"), width)
            if is_polar:
                size = pm.Weibull(f"amplitude_{index}", 2, scale * 2**0.5)
                phase = pm.Uniform(f"phase_{index}", 0, 2 * np.pi)
                weights = [size * pt.cos(phase), size * pt.sin(phase)]
            else:
                weights = pm.Normal(f"weights_{index}", 0, scale, shape=len(own))
            eta += sum(weights[j] * column for j, column in enumerate(own))
        found.observe(eta)

    def marginal(*values):
        each = [scale * x for value in values for x in shape(np, t, value[:, None], width)]
        return found.marginal(np.stack(each + [np.full_like(each[0], 5)] * is_normal, axis=1))

    priors = " and ".join(axis.description for axis in axes)
    description = describe(parts, name, priors, "polar" * is_polar, f"{axes[0].peaks:.0f} peaks")
    return Problem(model, _over_the_grid(axes, marginal), noise, strength, description)
