"""Adaptive importance sampling from known peaks, and from the ridges that leave them.

A proposal is a mixture. The parts on the peaks and the ridges owe nothing to any draw, and always
keep a share. The others are fitted to all the draws so far, weighted against the mixture of all
their proposals (Cornuet et al. 2012). One is fitted to a heated density, and so explores ahead of
the rest. Once the fit has settled, each new draw counts towards the estimate against its own
proposal alone, which keeps that unbiased.
"""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from scipy import special

from bayespp._core.arrays import Array
from bayespp._core.results.diagnostics import doubt
from bayespp._numerics.budget import Budget
from bayespp._numerics.importance.estimator import (
    DRAWS,
    Sample,
    concluded,
    enough,
    flattened,
    normalised,
    unevenness,
    wider_estimate,
)
from bayespp._numerics.proposals.mixture import (
    Blend,
    Mixture,
    Proposal,
    log_densities,
    log_mixture,
    lower_factor,
    student_t,
)
from bayespp._numerics.proposals.mixture_fit import fit_mixture
from bayespp._numerics.proposals.projection import Projected, Projection
from bayespp._numerics.proposals.ridge import shares_of
from bayespp._numerics.proposals.shear import NO_SHEAR, Shear, fit_shear
from bayespp._numerics.search.peaks import Peak
from bayespp._numerics.target import Particles, Target, join
from bayespp._numerics.weighed import DeclinedError, Weighed

_FROM_THE_PRIOR = 0.02  # the share of draws that bound the weights (Hesterberg 1995)
_FOR_EACH_MODE = 0.05
# The least share of each kind of part: while exploring, for the estimate, and for its check.
_EXPLORING = {"peaks": 0.03, "ridges": 0.3, "fitted": 0.15, "heated": 0.3, "widened": 0.07}
_ESTIMATING = {"peaks": 0.01, "ridges": 0.12, "fitted": 0.05, "heated": 0.2, "widened": 0.08}
_CHECKING = {"peaks": 0.01, "ridges": 0.25, "fitted": 0.01, "heated": 0.2, "widened": 0.5}
_PROJECTED = {"projected": 0.25, "projected prior": 0.15}  # beside those, and then in proportion
_WIDENING, _BLUR = 1.8, 0.25  # the second in sds
_GOOD_SHARE, _LEAST_SHARE = 0.6, 0.03  # of effective draws
_MOST_FITTED = 4000
_LAPLACE_ERROR, _UNEXPLAINED, _STILL_GROWING, _LEVEL = 1.0, 0.35, 0.1, 0.3  # nats
_PAYBACK = 2.5  # an estimate takes about half the draws that a pilot's share would suggest
_GROWTH, _MOST_PILOTS = 1.3, 40  # of one pilot over the last, and of them all over the first


@dataclass(frozen=True, eq=False)
class _Bent:
    """A mixture, in coordinates that are then bent."""

    mixture: Mixture
    shear: Shear = NO_SHEAR

    def draw(self, rng: np.random.Generator, count: int) -> Array:
        return self.shear.bent(self.mixture.draw(rng, count))

    def log_density(self, x: Array) -> Array:
        return self.mixture.log_density(self.shear.straightened(x))

    def widened(self, factor: float) -> "_Bent":
        return replace(self, mixture=self.mixture.with_factors(factor * self.mixture.factors))


def _best_spare(log_parts: Array, log_target: Array, log_weights: Array, floors: Array) -> Array:
    """The shares, above the floors, that minimise the variance (He and Owen 2014).

    The draws are from another mixture of these parts. The last is the prior, which gets no more.
    """
    spare, kept = np.ones(len(floors) - 1), np.isfinite(log_weights)
    tops = log_parts[:, kept].max(axis=0)
    parts = np.exp(log_parts[:, kept] - tops)
    squares = normalised((log_weights + log_target)[kept] - tops)
    for _ in range(20):
        shares = floors + (1 - floors.sum()) * np.r_[spare / spare.sum(), 0]
        spare *= np.sqrt(parts[:-1] @ (squares / (shares @ parts) ** 2)) + 1e-100
        spare /= spare.sum()
    return spare


def _fewest(size: int) -> int:
    """The effective draws that a fit needs."""
    return 6 * size + 12


def _fitted_to(sample: Sample, rng: np.random.Generator) -> _Bent:
    size, weights = len(sample.points), flattened(sample.log_weights, _fewest(len(sample.points)))
    # Light points stand for each other, in proportion to their weights.
    chances = np.minimum(1, _MOST_FITTED * weights)
    kept = rng.random(len(chances)) < chances
    points, weights = sample.points.compress(kept, 1), weights[kept] / chances[kept]
    shear = fit_shear(points, weights)
    found = fit_mixture(shear.straightened(points), weights, iterations=4, patience=1)
    found.dof = min(found.dof, max(3.0, size - 1))  # heavy tails reach along a sheet
    return _Bent(found, shear)


def _fitted(sample: Sample, homes: Mixture, rng: np.random.Generator) -> tuple[Array, list[_Bent]]:
    """Each mode is fitted on its own, and keeps a share, so that none is merged away or starved."""
    masses, shares, parts = normalised(sample.log_weights), [], []
    nearest = homes.locate(sample.points).shares.argmax(axis=0)
    for k in range(homes.size):
        own = (nearest == k) & (sample.log_weights > -np.inf)
        shares.append((1 - _FOR_EACH_MODE) * masses[own].sum() + _FOR_EACH_MODE / homes.size)
        if own.sum() > 2 * _fewest(homes.dimension):
            parts.append(_fitted_to(Sample(sample.points[:, own], sample.log_weights[own]), rng))
        else:
            parts.append(_Bent(student_t(homes.means[k], homes.factors[k], homes.dof)))
    return np.array(shares), parts


class _Pool:
    """All the draws, with the log of the sum of their proposals' densities, times their counts."""

    def __init__(self, from_the_prior: Particles) -> None:
        self.drawn, self._from_the_prior = from_the_prior, float(from_the_prior.size)
        self._log_drawn = np.log(self._from_the_prior) + from_the_prior.log_reference
        self._counts, self._waiting = Counter[Proposal](), list[tuple[Any, ...]]()

    def add(self, parts: Sequence[Proposal], shares: Array, more: Particles) -> None:
        """The last of the `shares` is that of the prior. The work waits until it is needed."""
        self._waiting.append((parts, shares * more.size, more))

    def _catch_up(self) -> None:
        counts, from_the_prior = Counter[Proposal](), 0.0
        for parts, sizes, _ in self._waiting:
            counts.update(dict(zip(parts, sizes, strict=False)))
            from_the_prior += sizes[-1]

        def log_drawn(counts: Mapping[Proposal, float], prior: float, at: Particles) -> Array:
            log_parts = np.vstack([log_densities(list(counts), at.points), at.log_reference])
            return log_mixture(np.array([*counts.values(), prior]), log_parts)

        more, self._waiting = join([more for *_, more in self._waiting]), []
        before = np.logaddexp(self._log_drawn, log_drawn(counts, from_the_prior, self.drawn))
        self._counts.update(counts)
        self._from_the_prior += from_the_prior
        self._log_drawn = np.r_[before, log_drawn(self._counts, self._from_the_prior, more)]
        self.drawn = join([self.drawn, more])

    def sample(self, beta: float = 1.0) -> Sample:
        """Heating must not lift the level ground around a narrow peak, which the prior covers."""
        if self._waiting:
            self._catch_up()
        heights = self.drawn.log_target
        depth = np.inf if beta == 1 else (10 + 2 * len(self.drawn.points)) / beta
        is_near = heights > heights.max() - depth
        log_weights = self.drawn.tempered(beta) - self._log_drawn + np.log(self.drawn.size)
        return Sample(self.drawn.points, np.where(is_near, log_weights, -np.inf))


class _AdaptiveSampler:
    def __init__(
        self, target: Target, peaks: Sequence[Peak], known: Particles, rng: np.random.Generator
    ) -> None:
        self.target, self.rng, self.pool, size = target, rng, _Pool(known), target.dimension
        self.homes = Mixture(
            special.softmax([peak.log_mass for peak in peaks]) + _FOR_EACH_MODE / len(peaks),
            np.array([peak.point for peak in peaks]),
            np.array([lower_factor(peak.axes) for peak in peaks]),
            5.0 + size,
        )
        self.count = 0
        self.projection: Projection | None = None
        self.beta = 1 / (1 + 4 / np.sqrt(size))
        ridges = [ridge for peak in peaks for ridge in peak.ridges]
        self.parts: dict[str, Sequence[Proposal]] = {
            "peaks": [self.homes],
            "ridges": ridges,
            "widened": [_Bent(self.homes).widened(_WIDENING)],
        }
        self._among_ridges = shares_of(ridges)
        self.spare = self._floors({"peaks": 1, "ridges": 1, "widened": 0})

    def project(self, projection: Projection) -> None:
        """The pool starts afresh, since each of its draws would cost more evaluations."""
        self.projection, self.pool = projection, _Pool(self.pool.drawn.take(slice(0)))
        self.parts["projected prior"] = [projection.over_the_prior()]
        self.spare = self._floors(dict.fromkeys(self.parts, 1) | {"widened": 0})

    def _floors(self, least: Mapping[str, float]) -> Array:
        return np.hstack(
            [least[k] * (self._among_ridges if k == "ridges" else 1) for k in self.parts]
        )

    def _least_shares(self, least: Mapping[str, float]) -> Array:
        floors = self._floors({**least, **_PROJECTED})
        return np.r_[
            floors / (1 + bool(self.projection) * sum(_PROJECTED.values())), _FROM_THE_PRIOR
        ]

    def draw(self, least: Mapping[str, float], count: int) -> Sample:
        floors = self._least_shares(least)
        shares = floors + (1 - floors.sum()) * np.r_[self.spare / self.spare.sum(), 0]
        parts = [part for own in self.parts.values() for part in own]
        *counts, rest = self.rng.multinomial(count, shares)
        each = [part.draw(self.rng, own) for part, own in zip(parts, counts, strict=True)]
        x = np.hstack([*each, self.target.draw(self.rng, max(rest, 1))[:, :rest]])
        is_outside = ~np.isfinite(x).all(axis=0)
        x[:, is_outside] = self.homes.means[:1].T
        more, self.count = Particles(x, *self.target.densities(x)), self.count + count
        more.log_target[is_outside] = -np.inf
        log_parts = np.vstack([log_densities(parts, x), more.log_reference])
        log_weights = more.log_target - log_mixture(shares, log_parts)
        log_weights = np.where(more.log_target > -np.inf, log_weights, -np.inf)
        self.pool.add(parts, shares, more)
        if least is _EXPLORING:
            floors = self._least_shares(_ESTIMATING)
            self.spare = _best_spare(log_parts, more.log_target, log_weights, floors)
        return Sample(x, log_weights)

    def refit(self) -> None:
        shares, fitted = _fitted(self.pool.sample(), self.homes, self.rng)
        self.parts = {
            **self.parts,
            "fitted": [Blend(shares, fitted)],
            "heated": [Blend(*_fitted(self.pool.sample(self.beta), self.homes, self.rng))],
            "widened": [Blend(shares, [part.widened(_WIDENING) for part in fitted])],
        }
        if self.projection:
            self.parts["projected"] = [self._fitted_errors(self.projection)]
        self.spare = self._floors(dict.fromkeys(self.parts, 0) | {"fitted": 1})

    def _fitted_errors(self, projection: Projection) -> Projected:
        sample = self.pool.sample(self.beta**0.5)
        z = projection.to_errors(sample.points)[0]
        log_weights = np.where(np.isfinite(z).all(axis=0), sample.log_weights, -np.inf)
        fitted = _fitted_to(Sample(z, log_weights), self.rng)
        # A component that sits on a few heavy draws would be thinner than the map is precise.
        own, sds = fitted.mixture, _BLUR * np.linalg.norm(self.homes.factors[0], axis=1)
        sds[projection.rows] = 2 * _BLUR
        factors = np.array([lower_factor(np.c_[each, np.diag(sds)]) for each in own.factors])
        return Projected(replace(fitted, mixture=own.with_factors(factors, 3.0)), projection)

    def adapt(self, count: int, wanted: Callable[[float], float], most: float) -> None:
        """Until the heated mass stops growing, and a better fit could no longer save its cost.

        `wanted` gives the draws that the estimate needs, from the share that are effective.
        """
        last, first = -np.inf, self.count
        while True:
            share = self.draw(_EXPLORING, count).share
            heated, spent = self.pool.sample(self.beta), self.count - first
            has_settled = heated.log_z < last + max(2 * heated.mcse, _STILL_GROWING)
            is_done = share > _GOOD_SHARE and not self.parts["ridges"]
            is_done |= has_settled and wanted(share) < _PAYBACK * spent
            last, count = heated.log_z, int(_GROWTH * count)
            if is_done or spent + count > most:
                return
            self.refit()


def _disagreement(sample: Sample, peaks: Sequence[Peak]) -> str | None:
    if (gap := max(peak.log_mass for peak in peaks) - sample.log_z) > _LAPLACE_ERROR:
        return f"the profiles held {gap:.2f} nats more than the draws"
    return None


def by_importance(
    target: Target,
    peaks: Sequence[Peak],
    rng: np.random.Generator,
    budget: Budget,
    tolerance: float,
    report: Callable[[str], None],
    from_the_prior: Particles | None = None,
    projection: Projection | None = None,
    *,
    is_sparing: bool = False,
    draws: int = DRAWS,
) -> Weighed:
    """If it declines, the error carries the result. Draws of the prior may be at hand already.

    A `projection` multiplies the evaluations for each draw, so a sampler that `is_sparing` waits
    for a sign that the ridges are not enough.
    """
    known = from_the_prior or Particles(np.zeros((target.dimension, 0)), *np.zeros((2, 0)))
    sampler = _AdaptiveSampler(target, peaks, known, rng)

    def left() -> float:
        return budget.limit - sampler.count

    def wanted(share: float) -> float:
        return max(budget.effective / share, (1 / share - 1) / tolerance**2)

    def adapt(count: float) -> None:
        most = min(left() / 2, budget.evaluations / 3, _MOST_PILOTS * budget.pilot)
        sampler.adapt(int(max(min(count, most), 1)), wanted, most)

    def ridges_suffice() -> bool:
        """Where the posterior is a sheet or a wedge, Laplace's method along a ridge falls short."""
        adapt(pilot)
        along = special.logsumexp([peak.log_mass for peak in peaks])
        is_explained = sampler.pool.sample().log_z < along + _UNEXPLAINED
        sampler.refit()
        return are_whole and is_explained

    pilot, effective, attempts = budget.pilot, budget.effective, budget.attempts
    are_whole = all(peak.profiles.are_whole for peak in peaks if peak.profiles)
    report("fitting a proposal")
    if is_sparing and sampler.parts["ridges"]:
        if ridges_suffice():
            pilot, projection = 0, None
        else:
            pilot, effective = 2 * pilot, effective if projection else 3 * effective
    if projection:
        sampler.project(projection)
        attempts += 3  # SMC is slower on such a posterior, and no surer
    while attempts:
        if pilot:
            adapt(pilot)
        draw, limit = partial(sampler.draw, _ESTIMATING), 0.85 * left()
        sample = enough(draw, tolerance, effective, report, budget.evaluations, limit, _LEAST_SHARE)
        wider, fault = wider_estimate(sample, partial(sampler.draw, _CHECKING))
        fault = unevenness(sample, _LEAST_SHARE) or fault
        if not (are_whole or sampler.projection):  # whose draws range over the whole prior
            fault = fault or "a ridge could not be followed to its end"
        fault = fault or _disagreement(sample, peaks)
        # A small sample could pass by missing what this one found.
        pilot, effective = (
            max(budget.pilot, sampler.count // 8),
            max(1.5 * effective, sample.size / 5),
        )
        if not fault or left() < 3 * pilot:
            break
        if attempts := attempts - 1:
            sampler.refit()
    found = concluded(sample, None, rng, draws)
    checks = {"wider": wider, "profiles": max(peak.log_mass for peak in peaks)}
    are_level = bool((np.diff(np.sort([peak.height for peak in peaks])) < _LEVEL).any())
    found = replace(found, estimates={**found.estimates, **checks}, may_have_twins=are_level)
    if fault:
        message = f"The error is itself uncertain, since {fault}. Allow more evaluations."
        raise DeclinedError(fault, found.with_diagnostics([doubt("out-of-budget", message)]))
    return found
