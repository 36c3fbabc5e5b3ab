"""Importance sampling from a frozen proposal: how long to draw, and when to trust the weights."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from arviz_stats.base import array_stats
from scipy import special

from bayespp._core.arrays import Array
from bayespp._numerics.weighed import DeclinedError, Weighed
from bayespp._numerics.weights import kish_ess, systematic_resample

DRAWS = 2000
EFFECTIVE_SHARE = 0.6  # of the draws that are returned
# Past k = 0.5 the variance is infinite, and past 0.7 no estimate settles (Vehtari et al. 2024).
_LEAST_SHARE, _MOST_PARETO_K, _HEAVIEST = 0.1, 0.6, 1.0
_MOST_DRAWS, _MOST_STORED = 400_000, 2e8
_CHECK_SHARE, _CHECK_Z = 0.15, 4.0  # chance exceeds four errors once in 30,000 times


class Sample(NamedTuple):
    points: Array
    log_weights: Array

    @property
    def size(self) -> int:
        return len(self.log_weights)

    @property
    def share(self) -> float:
        """The effective draws, as a share of all."""
        return kish_ess(normalised(self.log_weights)) / self.size

    @property
    def log_z(self) -> float:
        return float(special.logsumexp(self.log_weights) - np.log(self.size))

    @property
    def mcse(self) -> float:
        return float(np.sqrt(max(1 / self.share - 1, 0) / self.size))


type Sampler = Callable[[int], Sample]


def joined(parts: Sequence[Sample]) -> Sample:
    return Sample(*(np.concatenate(each, axis=-1) for each in zip(*parts, strict=True)))


def normalised(log_weights: Array) -> Array:
    if not np.isfinite(log_weights.max()):
        raise DeclinedError("no draw had a finite weight")
    return special.softmax(log_weights)


def flattened(log_weights: Array, least: float) -> Array:
    """The weights, to a power that leaves `least` effective draws to fit a proposal to."""
    for power in 0.8 ** np.arange(150):
        if kish_ess(weights := normalised(power * log_weights)) > least:
            return weights
    raise DeclinedError("too few draws had a finite weight")


def enough(
    sampler: Sampler,
    tolerance: float,
    least: float,
    report: Callable[[str], None],
    most: float = _MOST_DRAWS,
    limit: float = np.inf,
    least_share: float = _LEAST_SHARE,
) -> Sample:
    """Draw until the error is within the tolerance, with `least` effective draws.

    The tolerance is worth `most` draws, and nothing goes past the `limit`.
    """
    sample = sampler(int(max(min(1.2 * least, limit), 1)))
    most = max(min(most, _MOST_DRAWS, _MOST_STORED / len(sample.points)), 4 * least)
    while True:
        count, share = sample.size, sample.share
        wanted = max(least / share, min((1 / share - 1) / tolerance**2, most))
        if count >= min(wanted, limit - 1) or share < least_share:
            return sample
        report(f"importance sampling: {count:,} of about {wanted:,.0f} draws")
        total = int(min(1.05 * wanted + 1, 2 * count, limit))
        sample = joined([sample, sampler(total - count)])


def unevenness(sample: Sample, least_share: float = _LEAST_SHARE) -> str | None:
    if sample.share < least_share:
        return "a few draws held most of the weight"
    return heavy_tail(sample)


def heavy_tail(sample: Sample) -> str | None:
    """Why these weights do not give an honest error, if they do not (Vehtari et al. 2024)."""
    finite = sample.log_weights[sample.log_weights > -np.inf]
    try:
        shape = array_stats.psislw(-finite, r_eff=1.0)[1]
    except (ValueError, IndexError):  # the largest weights are too few, or all alike
        return "the tail of the weights could not be judged"
    # A tail of this shape holds about largest / (1 - k) of the mass beyond the largest weight.
    is_slight = normalised(finite).max() < (_HEAVIEST - shape) * sample.mcse
    if shape <= _MOST_PARETO_K or is_slight:
        return None
    return f"the weights had a Pareto k of {shape:.2f}"


def wider_estimate(sample: Sample, wider: Sampler) -> tuple[float, str | None]:
    """Mass that the proposal seldom reaches would make a wider one give a higher estimate."""
    check = wider(int(_CHECK_SHARE * sample.size) + 1)
    # One heavy draw raises the check's own error, and so must not excuse itself.
    error = np.hypot(sample.mcse, min(check.mcse, 2 / np.sqrt(sample.share * check.size)))
    if (gap := check.log_z - sample.log_z) > _CHECK_Z * error:
        return check.log_z, f"a wider proposal found {gap:.2f} nats more"
    return check.log_z, None


def concluded(
    sample: Sample, wider: Sampler | None, rng: np.random.Generator, draws: int = DRAWS
) -> Weighed:
    estimates = {"importance": sample.log_z}
    if wider:
        estimates["wider"], fault = wider_estimate(sample, wider)
        if fault:
            raise DeclinedError(fault)
    order = rng.permutation(sample.size)  # the draws came part by part of the proposal
    chosen = order[systematic_resample(rng, normalised(sample.log_weights)[order], draws)]
    effective = sample.share * sample.size
    source = f"importance sampling, {effective:,.0f} effective draws of {sample.size:,}"
    return Weighed("importance", estimates, sample.mcse, sample.points.take(chosen, axis=1), source)
