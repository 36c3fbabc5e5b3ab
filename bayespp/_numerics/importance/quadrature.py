"""The integral of a costly, smooth density of a few parameters, from a few dozen values.

A polynomial is fitted to the log density in a ball around the peak, and integrated in its place.
The true density at fresh draws then checks the polynomial, and corrects the integral.
"""

from itertools import product

import numpy as np
from scipy import special, stats

from bayespp._core.arrays import Array
from bayespp._numerics.importance.estimator import DRAWS, Sample, normalised
from bayespp._numerics.search.peaks import Peak
from bayespp._numerics.target import Target
from bayespp._numerics.weighed import DeclinedError, Weighed
from bayespp._numerics.weights import systematic_resample

MOST_DIMENSIONS = 5
_DEGREES, _NODES_PER_TERM = (4, 6), 1.6
_OUTSIDE = 1e-6  # of a Gaussian's mass, beyond the ball
_SHELL, _MOST_IN_SHELL = 0.85, 0.002
_CHEAP_DRAWS, _WIDTH = 40_000, 1.2
_CHECKS, _MOST_ERROR = 24, 0.05  # nats


def _monomials(z: Array, degree: int) -> Array:
    powers = z[:, None] ** np.arange(degree + 1)[:, None]
    exponents = [e for e in product(range(degree + 1), repeat=len(z)) if sum(e) <= degree]
    return np.array([powers[range(len(z)), e].prod(axis=0) for e in exponents])


def _nodes(size: int, count: int, rng: np.random.Generator) -> Array:
    """Points of the unit ball, spread evenly in radius and direction."""
    cube = stats.qmc.Halton(size + 1, rng=rng).random(count).T
    directions = special.ndtri(cube[1:])
    return cube[0] ** 0.7 * directions / np.linalg.norm(directions, axis=0)


def by_quadrature(
    target: Target, peak: Peak, rng: np.random.Generator, tolerance: float
) -> Weighed:
    size = target.dimension
    radius = np.sqrt(stats.chi2.isf(_OUTSIDE, size))

    def true(z: Array) -> Array:
        return target.densities(peak.point[:, None] + radius * peak.axes @ z)[1]

    white = rng.standard_normal((size, _CHEAP_DRAWS))
    z = white * _WIDTH / radius
    log_volume = np.linalg.slogdet(_WIDTH * peak.axes)[1] - stats.norm.logpdf(white).sum(axis=0)
    distances = np.linalg.norm(z, axis=0)
    counts = [int(_NODES_PER_TERM * special.comb(size + k, size)) + 4 for k in _DEGREES]
    nodes, values = _nodes(size, counts[-1], rng), np.zeros(0)
    for degree, count in zip(_DEGREES, counts, strict=True):
        values = np.r_[values, true(nodes[:, len(values) : count])]
        if not np.isfinite(values).all():
            raise DeclinedError("the density is zero close to its peak")
        # An error matters less where the density is low.
        care = np.exp(-2 * (nodes[:, :count] ** 2).sum(axis=0))
        design = (care * _monomials(nodes[:, :count], degree)).T
        coefficients = np.linalg.lstsq(design, care * (values - values.max()))[0]
        fitted = values.max() + coefficients @ _monomials(z, degree)
        sample = Sample(z, np.where(distances < 1, fitted + log_volume, -np.inf))
        weights = normalised(sample.log_weights)
        if weights[distances > _SHELL].sum() > _MOST_IN_SHELL:
            raise DeclinedError("the posterior has a long tail")
        checked = rng.choice(_CHEAP_DRAWS, _CHECKS, p=weights)
        errors = true(z[:, checked]) - fitted[checked]
        mcse = float(np.hypot(sample.mcse, errors.std(ddof=1) / np.sqrt(_CHECKS)))
        if np.abs(errors).max() < _MOST_ERROR and mcse < tolerance:
            corrected = sample.log_z + float(np.log(np.exp(errors).mean()))
            x = peak.point[:, None] + radius * peak.axes @ z
            return Weighed(
                "quadrature",
                {"quadrature": corrected, "polynomial": sample.log_z},
                mcse,
                x[:, systematic_resample(rng, weights, DRAWS)],
                f"quadrature on {count} nodes, checked at {_CHECKS} more",
            )
    raise DeclinedError("no polynomial was close enough to the log density")
