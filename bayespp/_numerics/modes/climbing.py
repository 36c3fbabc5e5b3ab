"""A reference near the posterior, from which tempering has only a short way to go."""

import numpy as np

from bayespp._core.arrays import Array
from bayespp._numerics.modes.peaks import LaplacePeak, laplace_peak
from bayespp._numerics.optimize.ascent import ascend, slopes_along
from bayespp._numerics.proposals.mixture import Component, Mixture, lower_factor
from bayespp._numerics.settings import Budget
from bayespp._numerics.target import Target, Terms
from bayespp._numerics.weighed import DeclinedError

_PRIOR_DRAWS = 200
_ITERATIONS = 60
_MOST_CLIMBS = 6
_LEAST_DOF = 5.0
_FIRST_DISTANCE, _GROWTH, _MOST_PROFILE_STEPS = 3.0, 1.5, 12  # in standard deviations
_LENGTHS = np.array([0, 0.05, 0.25, 1])  # of Newton's step
_UNCOVERED = 1.0  # nats above the Gaussian
_LEAST_SHARE, _LEAST_COVERED_SHARE = 0.001, 0.01  # of the mass, for a profile to be followed on


def best_of_the_prior(
    target: Target, rng: np.random.Generator, budget: Budget
) -> tuple[Array, Array]:
    """A high point among draws of the reference, and axes on the scale of those draws."""
    assert target.terms
    terms, draws = target.terms(), target.draw(rng, _PRIOR_DRAWS)
    lower, middle, upper = np.nanquantile(draws, [0.16, 0.5, 0.84], axis=1, keepdims=True)
    x = np.hstack([middle, draws[:, : 2 * budget.search_starts]])
    best = x[:, np.argmax(terms.value(x, np.ones((terms.count, 1))))]
    return best, np.diag(np.clip(np.nan_to_num(upper - lower)[:, 0] / 2, 1e-100, 1))


def climb_to_a_peak(target: Target, start: Array, axes: Array) -> LaplacePeak:
    """Climb and measure the curvature in turn, until the measurement confirms the last one."""
    assert target.terms
    terms = target.terms()
    point, ones = start[:, None], np.ones((terms.count, 1))
    for _ in range(_MOST_CLIMBS):
        point = ascend(terms, point, ones, axes, _ITERATIONS)
        peak = laplace_peak(terms, point[:, 0], axes)
        # Differences of values reach further than those of a gradient, so they need apt axes.
        shrunk = np.linalg.svd(np.linalg.solve(axes, peak.axes), compute_uv=False).min()
        if peak.converged and shrunk > 50 * terms.difference_step:
            break
        axes = peak.axes
    return peak


def _onto_the_ridge(
    terms: Terms, peak: LaplacePeak, z: Array, normals: Array
) -> tuple[Array, Array]:
    """Climb from each column of z, without moving along its normal. Give the ends and heights."""
    ones, columns = np.ones((terms.count, 1)), np.arange(z.shape[1])
    for _ in range(2):
        slopes = slopes_along(terms, peak.point[:, None] + peak.axes @ z, ones, peak.axes)
        slopes -= normals * (normals * slopes).sum(axis=0)
        slopes /= np.maximum(1, np.linalg.norm(slopes, axis=0) / np.linalg.norm(z, axis=0))
        trials = z[:, None] + slopes[:, None] * _LENGTHS[:, None]
        x = peak.point[:, None] + peak.axes @ trials.reshape(len(z), -1)
        heights = terms.value(x, ones).reshape(len(_LENGTHS), -1)
        z = trials[:, heights.argmax(axis=0), columns]
    return z, heights.max(axis=0)


def _along(peak: LaplacePeak, z: Array, step: Array, weight: float) -> Component:
    """The peak's Gaussian, moved to z and stretched to cover the step that led there."""
    axes = np.column_stack([peak.axes, peak.axes @ step / 2])
    return Component(weight, peak.point + peak.axes @ (z - step / 4), lower_factor(axes))


def reference_around(target: Target, peak: LaplacePeak) -> Mixture:
    """A Student-t at the peak, with more components along any tail that it would not cover.

    The tails are found by following the profile of each coordinate outwards. A scale that the
    data do not keep from zero, for one, has a shelf that the curvature at the peak does not show.
    """
    assert target.terms
    terms, size = target.terms(), target.dimension
    top = terms.value(peak.point[:, None], np.ones((terms.count, 1)))[0]
    core = peak.student_t(_LEAST_DOF + size, target.integers)
    components = [Component(1.0, core.means[0], core.factors[0])]
    # In the peak's standard coordinates z, a coordinate's own direction is its row of the axes.
    normals = peak.axes.T / np.linalg.norm(peak.axes, axis=1)
    normals = np.hstack([normals, -normals])
    last, step = normals * _FIRST_DISTANCE / _GROWTH, normals * _FIRST_DISTANCE * (1 - 1 / _GROWTH)
    for _ in range(_MOST_PROFILE_STEPS):
        z, heights = _onto_the_ridge(terms, peak, last + step, normals)
        step, distances = z - last, (z**2).sum(axis=0)
        shares = np.exp(heights - top) * np.linalg.norm(step, axis=0) / np.sqrt(2 * np.pi)
        uncovered = heights - top > -distances / 2 + _UNCOVERED
        for j in np.flatnonzero(uncovered & (shares > _LEAST_SHARE)):
            components.append(_along(peak, z[:, j], step[:, j], 1.2 * shares[j]))
        going = shares > np.where(uncovered, _LEAST_SHARE, _LEAST_COVERED_SHARE)
        if (heights > top + 1).any() or not going.any():
            break
        last, step, normals = z[:, going], step[:, going] * _GROWTH, normals[:, going]
    if going.any() or (heights > top + 1).any():
        raise DeclinedError("the density does not fall away from its peak")
    weights, means, factors = map(np.array, zip(*components, strict=True))
    return Mixture(weights, means, factors, core.dof)
