"""Everyday curves whose data do not show the plateau, so that the posterior is a long, bent ridge.

A curve is a sum of amplitudes times shapes, with uniform priors. Given the shapes, the amplitudes
are a normal that is cut to a box. Its mass comes from the simulator of Geweke, Hajivassiliou and
Keane, and the shapes' own parameters go on a fine, jittered grid.
"""

from typing import NamedTuple

import numpy as np
from scipy import ndimage, special

import bayespp as bp

from .choices import Degenerate, Marginal, Problem, count, describe, log_uniform, pick, require

FORMS = ("graph", "black box", "log likelihood")
REFERENCE_ERROR = 0.002
_CELLS, _POINTS, _MOST_ROUNDS = 60_000, 200_000, 16

# x runs from 0.02 to 1. A shape's parameter has the range of its true values, and its prior.
# fmt: off
SHAPES = {
    "exponential": ({"a": "exp(k * x)"}, {"k": ((-1.5, 1), (-15, 15))}),
    "power law": ({"a": "x ** k"}, {"k": ((0.1, 1.5), (0, 4))}),
    "saturation": ({"a": "(1 - exp(-x / t))"}, {"t": ((0.4, 2), (0.02, 20))}),
    "hyperbola": ({"a": "x / (k + x)"}, {"k": ((0.3, 3), (0.003, 300, "log"))}),
    "logarithm": ({"a": "log(1 + x / k)"}, {"k": ((0.05, 1), (0.001, 100, "log"))}),
    "Arrhenius": ({"a": "exp(-e / (1 + x))"}, {"e": ((1, 4), (0, 20))}),
    "logistic": (
        {"a": "1 / (1 + exp((m - x) / s))"},
        {"m": ((0.5, 1), (0, 3)), "s": ((0.08, 0.25), (0.01, 1))},
    ),
    "Gompertz": (
        {"a": "exp(-b * exp(-k * x))"},
        {"b": ((2, 8), (0.1, 50, "log")), "k": ((1.5, 5), (0.1, 30, "log"))},
    ),
    "Hill": (
        {"a": "1 / (1 + (k / x) ** h)"},
        {"k": ((0.2, 1.2), (0.01, 100, "log")), "h": ((0.8, 3), (0.2, 6))},
    ),
    "Weibull": (
        {"a": "(1 - exp(-(x / t) ** h))"},
        {"t": ((0.5, 1.5), (0.05, 20, "log")), "h": ((0.8, 3), (0.3, 6))},
    ),
    "flank of a peak": (
        {"a": "exp(-((x - m) / w) ** 2 / 2)"},
        {"m": ((0.7, 1.2), (0, 3)), "w": ((0.2, 0.5), (0.05, 2))},
    ),
    "substrate inhibition": (
        {"a": "x / (k + x + x ** 2 / i)"},
        {"k": ((0.1, 0.6), (0.005, 20, "log")), "i": ((0.3, 3), (0.02, 100, "log"))},
    ),
    "decay on a drift": ({"b": "x", "a": "exp(-x / t)"}, {"t": ((0.15, 0.8), (0.02, 10, "log"))}),
    "two decays": (
        {"b": "exp(-x / u)", "a": "exp(-x / t)"},
        {"t": ((0.05, 0.2), (0.02, 0.3, "log")), "u": ((0.4, 2), (0.3, 10, "log"))},
    ),
    "broad line on a slope": (
        {"b": "x", "a": "1 / (1 + ((x - m) / w) ** 2)"},
        {"m": ((0.3, 0.7), (0, 1)), "w": ((0.15, 0.5), (0.08, 3, "log"))},
    ),
    "Richards": (
        {"a": "(1 + exp((m - x) / s)) ** (-v)"},
        {"m": ((0.4, 0.8), (-1, 2)), "s": ((0.1, 0.2), (0.03, 1)), "v": ((0.5, 2), (0.2, 5))},
    ),
}
# fmt: on


class Curve(NamedTuple):
    """`terms` has the shape of each amplitude. Without `noise_sd`, log sigma is flat."""

    terms: dict
    x: np.ndarray
    y: np.ndarray
    priors: dict
    noise_sd: float | None

    @property
    def text(self):
        return " + ".join(f"{name} * {shape}" for name, shape in self.terms.items())

    def function(self):
        """np.asarray keeps it from being traced."""
        code = compile(self.text, "curve", "eval")
        return lambda x, **values: _evaluated(code, np.asarray(x), values)

    def log_likelihood(self):
        """With an unknown sigma integrated out, which leaves the evidence as it is."""
        function, rows = self.function(), len(self.y)

        def log_likelihood(**values):
            residuals = self.y - function(self.x, **values)
            return _log_marginal(residuals @ residuals, rows, self.noise_sd)

        return log_likelihood

    def model(self, form):
        if form == "log likelihood":
            return bp.models.from_likelihood(self.log_likelihood(), self.priors)
        function = self.text if form == "graph" else self.function()
        return bp.models.curve(function, self.x, self.y, self.priors, noise_sd=self.noise_sd)

    def from_cube(self, names, cube):
        """The values at these quantiles of their priors."""
        values = {}
        for name, u in zip(names, cube, strict=True):
            low, high, *log = self.priors[name]
            values[name] = low * (high / low) ** u if log else low + u * (high - low)
        return values


def _evaluated(text, x, values):
    return eval(text, {"x": x, "exp": np.exp, "log": np.log}, values)


def _log_marginal(squares, dof, noise_sd):
    if noise_sd:
        return -squares / (2 * noise_sd**2) - dof / 2 * np.log(2 * np.pi * noise_sd**2)
    return special.gammaln(dof / 2) - np.log(2) - dof / 2 * np.log(np.pi * squares)


def _triangular(curve, values):
    """R of the QR decomposition of the shapes beside y, with the points on a last axis."""
    size, points = len(curve.terms), len(next(iter(values.values())))
    columns = np.zeros((size + 1, len(curve.x) + size, points))
    for place, (name, shape) in enumerate(curve.terms.items()):
        columns[place, size:] = _evaluated(shape, curve.x[:, None], values)
        # A shape may vanish, or equal another. This acts as a normal prior far wider than the box.
        columns[place, place] = 1e-6 * curve.y.std() / np.ptp(curve.priors[name])
    columns[size, size:] = curve.y[:, None]
    factor = np.zeros((size + 1, size + 1, points))
    for i, own in enumerate(columns):
        factor[i, i] = np.linalg.norm(own, axis=0)
        own /= factor[i, i]
        for j in range(i + 1, size + 1):
            factor[i, j] = np.einsum("rp,rp->p", own, columns[j])
            columns[j] -= factor[i, j] * own
    return factor


def _weighted(curve, own, cube, rng):
    """Draws of all the parameters at these points of the shapes' cube, and their log weights."""
    values, size = curve.from_cube(own, cube), len(curve.terms)
    factor, dof = _triangular(curve, values), len(curve.y) - size
    squares, amplitudes = factor[size, size] ** 2, np.zeros((size, cube.shape[1]))
    sigma = curve.noise_sd or np.sqrt(squares / rng.chisquare(dof, len(squares)))
    log_weights = _log_marginal(squares, dof, curve.noise_sd)
    for i, name in reversed(list(enumerate(curve.terms))):
        rest = factor[i, size] - (factor[i, :size] * amplitudes).sum(axis=0)
        mean, sd = rest / factor[i, i], sigma / factor[i, i]
        side = np.where(mean < np.mean(curve.priors[name]), -1, 1)  # whose tail keeps its digits
        low, high = (special.ndtr(side * (end - mean) / sd) for end in curve.priors[name])
        levels = low + (high - low) * rng.random(len(low))
        amplitudes[i] = values[name] = mean + side * sd * special.ndtri(levels)
        log_weights += np.log(np.abs(high - low) / factor[i, i] / np.ptp(curve.priors[name]))
    return values, np.where(np.isfinite(amplitudes.sum(axis=0)), log_weights, -np.inf)


def answer(curve, rng):
    """The log evidence to within REFERENCE_ERROR, and the marginal of each parameter."""
    own = [name for name in curve.priors if name not in curve.terms]
    side = round(_CELLS ** (1 / len(own)))
    corners = np.indices([side] * len(own)).reshape(len(own), -1)

    def sampled(cells):
        cubes = np.array_split((cells + rng.random(cells.shape)) / side, cells.size // 2000 + 1, 1)
        with np.errstate(all="ignore"):
            values, logs = zip(*(_weighted(curve, own, cube, rng) for cube in cubes), strict=True)
        return np.hstack([list(part.values()) for part in values]), np.hstack(logs), list(values[0])

    # A cell is sampled by the best of its neighbours, since a thin ridge may cross it unseen.
    heights = sampled(corners)[1].reshape([side] * len(own))
    heights = ndimage.maximum_filter(heights, round(100 ** (1 / len(own)))).ravel()
    repeats = 1 + (_POINTS * special.softmax(0.7 * heights)).astype(int)
    cells, log_volumes = corners.repeat(repeats, axis=1), -np.log(repeats.repeat(repeats))
    rounds, variances = [], []
    for _ in range(_MOST_ROUNDS):
        values, log_weights, names = sampled(cells)
        rounds.append((values, log_weights + log_volumes - len(own) * np.log(side)))
        # Neighbours share a cell, so their differences give the error of a stratified sample.
        variances.append(np.sum(np.diff(special.softmax(rounds[-1][1])) ** 2) / 2)
        if np.sqrt(sum(variances)) / len(rounds) < REFERENCE_ERROR:
            break
    else:
        raise Degenerate
    values, log_weights = (np.hstack(part) for part in zip(*rounds, strict=True))
    weights = special.softmax(log_weights)
    marginals = {name: Marginal.of(x, weights) for name, x in zip(names, values, strict=True)}
    return float(special.logsumexp(log_weights) - np.log(len(rounds))), marginals


def draw_curve(rng, name):
    shapes, own = SHAPES[name]
    rows, terms = count(rng, 14, 40), {"c": "1", **shapes}
    x = pick(rng, np.linspace, np.linspace, np.geomspace)(0.02, 1, rows)
    truth = {key: rng.uniform(*values) for key, (values, _) in own.items()}
    priors = {key: prior for key, (_, prior) in own.items()}
    unit = log_uniform(rng, 0.01, 100)
    for key in terms:
        truth[key] = unit * rng.uniform(0.3, 1) * (pick(rng, 1, 1, -1) if key != "a" else 1)
        reach = unit * log_uniform(rng, 3, 50)
        priors[key] = (0 if truth[key] > 0 and pick(rng, True, False) else -reach, reach)
    mean = _evaluated(Curve(terms, x, x, {}, None).text, x, truth)
    require(np.ptp(mean) > 0.05 * unit)
    noise = np.ptp(mean) * log_uniform(rng, 0.01, 0.12)
    y = mean + rng.normal(0, noise, rows)
    return Curve(terms, x, y, priors, pick(rng, None, None, noise))


def curve_and_answer(rng):
    name = pick(rng, *SHAPES)
    while True:
        try:
            return name, (curve := draw_curve(rng, name)), *answer(curve, rng)
        except Degenerate:
            continue


def ridge(seed):
    """Three seeds in a row give one curve in each of its forms."""
    name, curve, log_evidence, marginals = curve_and_answer(np.random.default_rng(seed // 3))
    form, noise = FORMS[seed % 3], "known noise" if curve.noise_sd else ""
    text = describe(name, f"{len(curve.y)} rows", noise)
    return Problem(curve.model(form), log_evidence, "curve", form, text, marginals)
