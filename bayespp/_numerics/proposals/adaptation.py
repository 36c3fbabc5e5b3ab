"""Adaptation: fitting a change of variable and a proposal to a weighted sample."""

import numpy as np

from bayespp._core.arrays import Array
from bayespp._numerics.proposals.mixture import Mixture
from bayespp._numerics.proposals.mixture_fit import fit_mixture
from bayespp._numerics.proposals.transforms import Reparameterization
from bayespp._numerics.target import Particles, Target
from bayespp._numerics.weights import kish_ess, systematic_resample

MANY_DIMENSIONS = 20  # from which a sample is too small to estimate its own covariance well
_MOST_CLUSTERED = 64  # dimensions, unless a search has found another mode
_SEPARATED = 0.93  # the mean share of a point's own component, where components are separate modes


def fit_proposal(
    target: Target,
    sample: Particles,
    weights: Array,
    beta: float,
    *,
    one_mode: bool = True,
    iterations: int,
    patience: int | None,
    independent: float | None = None,
) -> tuple[Reparameterization, Mixture, int]:
    """Return a change of variable, a mixture in the new variables, and its number of modes.

    `independent` is the number of independent points that the sample is worth. By default, the
    copies that resampling makes count as one. `patience` is that of `fit_mixture`.
    `one_mode` is false once the target is known to have several.
    """
    matter = np.flatnonzero(weights > 1e-6 * weights.max())
    sample, weights = sample.take(matter), weights[matter]
    if independent is None:
        _, copies = np.unique(sample.log_target + sample.points[0], return_inverse=True)
        independent = kish_ess(np.bincount(copies, weights))
    typical = systematic_resample(None, weights, len(weights))
    transform = Reparameterization(
        target, sample.take(typical).points, 0.7 * independent, rescale=one_mode
    )
    z = transform.forward(sample).points
    finite = np.isfinite(z).all(axis=0)
    usable = np.compress(finite, z, axis=1)
    if one_mode and len(z) > _MOST_CLUSTERED:
        patience = None
    blend = len(z) >= MANY_DIMENSIONS and not len(target.integers) and transform.has_gradient
    mixture = fit_mixture(
        usable,
        weights[finite],
        gradients=transform.gradient(usable, beta) if blend else None,
        independent=independent,
        iterations=iterations,
        patience=patience,
    )
    apart = np.nanmean(mixture.locate(z[:, typical[::4]]).shares.max(axis=0)) > _SEPARATED
    return transform, mixture, mixture.size if apart else 1
