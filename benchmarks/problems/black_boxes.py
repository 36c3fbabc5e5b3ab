"""Log likelihoods with a known evidence, under a uniform prior on a box.

Each function takes a generator, and returns the log likelihood of a vector, the half-width of the
box, its dimension and the log evidence.
"""

from functools import partial

import numpy as np
from scipy import special, stats

from .generated import curves

LOG_ROOT = np.log(2 * np.pi) / 2


def _normal(rng, size, scale, condition):
    axes = stats.special_ortho_group.rvs(size, random_state=rng)
    sds, centre = scale * np.geomspace(1, 1 / condition, size), rng.uniform(-5, 5, size)
    constant = np.log(sds).sum() + size * LOG_ROOT
    return lambda x: -0.5 * np.sum(((x - centre) @ axes / sds) ** 2, axis=-1) - constant


def _in_a_box(function, half, size, log_mass=0.0):
    return function, half, size, log_mass - size * np.log(2 * half)


def _mixture(parts, weights):
    return lambda x: np.logaddexp.reduce(
        [f(x) + np.log(w) for f, w in zip(parts, weights, strict=True)]
    )


def ellipse(rng):
    return _in_a_box(_normal(rng, 3, 0.3, 30), 10, 3)


def correlated(rng):
    return _in_a_box(_normal(rng, 12, 0.5, 20), 10, 12)


def _twisted(rng, size, bend):
    centre = rng.uniform(-3, 3, size)

    def function(x):
        z = x - centre
        z[1::2] = (z[1::2] - bend * (z[::2] ** 2 - 1)) / 0.3
        return -0.5 * z @ z - size * LOG_ROOT - size // 2 * np.log(0.3)

    return _in_a_box(function, 30, size)


def banana(rng):
    return _twisted(rng, 2, 1.0)


def three_bananas(rng):
    return _twisted(rng, 6, 0.5)


def funnel(rng):
    centre = rng.uniform(-2, 2, 5)

    def function(x):
        v, *rest = x - centre
        return -(v**2) - np.sum(np.square(rest)) * np.exp(-2 * v) / 2 - 4 * v

    return _in_a_box(function, 40, 5, 4 * LOG_ROOT + np.log(np.pi) / 2)


def two_unequal_modes(rng):
    parts = [_normal(rng, 4, 0.6, 3), _normal(rng, 4, 0.25, 3)]
    return _in_a_box(_mixture(parts, [0.4, 0.6]), 10, 4)


def four_modes(rng):
    parts = [_normal(rng, 8, 0.4, 2) for _ in range(4)]
    return _in_a_box(_mixture(parts, rng.dirichlet([5] * 4)), 10, 8)


def skewed(rng):
    """Log-gamma in five directions, and Student-t in five."""
    centre, constant = rng.uniform(-5, 5, 10), 5 * stats.t.logpdf(0, 6) - 10 * np.log(0.2)

    def function(x):
        z = (x - centre) / 0.2
        return np.sum(z[:5] - np.exp(z[:5]) - 3.5 * np.log1p(z[5:] ** 2 / 6)) + constant

    return _in_a_box(function, 10, 10)


def _by_grid(function, half):
    nodes = (np.arange(3000) + 0.5) / 1500 * half - half
    values = [function(np.array([0 * nodes + x, nodes])) for x in nodes]
    return function, half, 2, special.logsumexp(values) - 2 * np.log(3000)


def egg_box(rng):
    shift = rng.uniform(0, 6, 2)
    return _by_grid(
        lambda x: (2 + np.cos(x[0] / 2 + shift[0]) * np.cos(x[1] / 2 + shift[1])) ** 5, 15
    )


def shells(rng):
    shift = rng.uniform(-1, 1)

    def function(x):
        radii = np.hypot(x[0] - 3.5, x[1] - shift), np.hypot(x[0] + 3.5, x[1])
        return np.logaddexp(*(-50 * (radius - 2) ** 2 for radius in radii))

    return _by_grid(function, 6)


def _curve(name, rng):
    """Each parameter is the quantile of its prior, less a half."""
    curve = curves.draw_curve(rng, name)
    log_likelihood = curve.log_likelihood()

    def function(x):
        return log_likelihood(**curve.from_cube(curve.priors, x + 0.5))

    return function, 0.5, len(curve.priors), curves.answer(curve, rng)[0]


CURVES = {
    name: partial(_curve, name)
    for name in ("exponential", "hyperbola", "logistic", "Hill", "Gompertz", "two decays")
}
PROBLEMS = {
    f.__name__.replace("_", " "): f
    for f in (
        banana, egg_box, shells, ellipse, two_unequal_modes, funnel, three_bananas, four_modes,
        skewed, correlated,
    )
}  # fmt: skip
