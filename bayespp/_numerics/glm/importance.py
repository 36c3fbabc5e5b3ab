"""Importance sampling, with a proposal that is fitted in three steps.

1. Gaussian sites stand in for the likelihood. They are fitted while a proposal for theta closes
   in on the marginal that they imply.
2. A flow corrects each draw of the normals. It is lengthened until the weights vary little.
3. The proposal for theta is fitted again, to the true weights.

Given theta the density is log-concave, so it has one mode, and a Student-t covers its tails.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np

from bayespp._core.arrays import Array
from bayespp._core.interfaces.matrices import Matrices
from bayespp._core.runtime.progress import Progress
from bayespp._numerics.flow import FLOWS, Flow
from bayespp._numerics.glm.density import Latent
from bayespp._numerics.glm.short_groups import Patterns, by_short_groups, has_short_groups
from bayespp._numerics.glm.sites import Gaussian, at_the_mode
from bayespp._numerics.glm.tempering import by_tempering
from bayespp._numerics.glm.theta import FAR_OUT, ThetaProposal, student_t
from bayespp._numerics.importance.estimator import (
    EFFECTIVE_SHARE,
    Sample,
    concluded,
    enough,
    flattened,
    normalised,
    unevenness,
)
from bayespp._numerics.proposals.mixture import log_t_density
from bayespp._numerics.sparse.cholesky import TooDenseError
from bayespp._numerics.weighed import DeclinedError, Route, Weighed, first_to_pass
from bayespp._numerics.weights import kish_ess

MOST_THETA, _MOST_PAIRS = 10, 2e7
_PILOT, _MOST_ROUNDS, _SETTLED_ROUNDS, _SETTLED_SHARE = 256, 25, 3, 0.2
_SITE_ROUNDS, _FLOWS_BEFORE_SMC, _MOST_TEMPERED = 15, 3, 300
_FEWEST_FITTED = 25  # effective draws
# Of a log weight given theta. Where few rows make group effects skewed, the weights have a longer
# tail than their variance suggests, but there a long flow is also cheap.
_SMALL_VARIANCE, _WANTED_VARIANCE, _MOST_VARIANCE = 0.03, 0.3, 1.0
_CHEAP_FLOW = 2e4  # array elements for each draw
_WIDER = 1.5
_STEPS_OF_A_QUADRATURE = 8  # of a flow that costs as much
_LEAST_SHARE = 0.25  # below it, groups that are all of one class can hide a long tail
_SWEEP, _VALLEY, _NEGLIGIBLE = np.geomspace(1e-3, 30, 24), 2.0, 15.0  # ratios, and nats
_CHUNK_ELEMENTS, _LEAST_CHUNK = 2e5, 8


class _Drawn(NamedTuple):
    """`rough` are the log weights that the sites would give."""

    theta: Array
    u: Array
    log_weights: Array
    rough: Array


def _tempered(log_weights: Array) -> tuple[Array, bool]:
    """Weights that are even enough to fit to, and whether the proposal had settled."""
    is_settled = kish_ess(normalised(log_weights)) > _SETTLED_SHARE * len(log_weights)
    return flattened(log_weights, _FEWEST_FITTED), is_settled


@dataclass(frozen=True)
class _LatentProposal:
    gaussian: Gaussian
    of_theta: ThetaProposal
    flow: Flow = FLOWS[0]

    def chunks(self, count: int) -> Iterator[slice]:
        latent = self.gaussian.latent
        elements = len(latent.y) + latent.size + latent.cholesky.elements / 10
        length = max(int(_CHUNK_ELEMENTS / elements), _LEAST_CHUNK)
        return (slice(start, start + length) for start in range(0, count, length))

    def _normals(self, theta: Array, log_weights: Array, rng: np.random.Generator) -> _Drawn:
        latent = self.gaussian.latent
        loadings, size = latent.loadings(theta), latent.size
        factor, centre, constant = self.gaussian.given(theta)

        def force(e: Array) -> Array:
            return factor.solve(latent.gradient(loadings, factor.solve_transposed(centre + e))) + e

        e = student_t(rng, size, theta.shape[1], dof := 2 * size + 6)
        squares = (e**2).sum(axis=0)
        log_weights = log_weights - log_t_density(squares, dof, size) - size / 2 * np.log(2 * np.pi)
        rough = log_weights + constant + ((centre**2).sum(axis=0) - squares) / 2
        if self.flow.steps:
            e, momentum = self.flow.run(force, e, first := rng.standard_normal(e.shape))
            log_weights += (first**2 - momentum**2).sum(axis=0) / 2
        u = factor.solve_transposed(centre + e)
        both = np.array([log_weights + latent.value(loadings, u), rough]) - factor.log_determinant
        return _Drawn(theta, u, *np.nan_to_num(both, nan=-np.inf, neginf=-np.inf))

    def draw(self, rng: np.random.Generator, count: int) -> _Drawn:
        log_weights = self.of_theta.log_weight(theta := self.of_theta.draw(rng, count))
        parts = [self._normals(theta[:, at], log_weights[at], rng) for at in self.chunks(count)]
        return _Drawn(*(np.concatenate(each, axis=-1) for each in zip(*parts, strict=True)))

    def sample(self, rng: np.random.Generator, count: int) -> Sample:
        drawn = self.draw(rng, count)
        return Sample(np.vstack([drawn.theta, drawn.u]), drawn.log_weights)


def _with_sites(latent: Latent, rng: np.random.Generator) -> _LatentProposal:
    of_theta = ThetaProposal.wide(latent.varying.prior)
    gaussian = at_the_mode(latent, of_theta.centre[:, None])
    if not len(of_theta.centre):  # Laplace's sites are enough, unless classes are nearly separated
        pilot = _LatentProposal(gaussian, of_theta).draw(rng, _PILOT)
        for _ in range(_SITE_ROUNDS * (_variance_given_theta(pilot) > _MOST_VARIANCE)):
            gaussian = gaussian.improved(of_theta.anchors(), rng)
        return _LatentProposal(gaussian, of_theta)
    wanted = _SETTLED_ROUNDS
    for _ in range(_MOST_ROUNDS):
        if not wanted:
            return _LatentProposal(gaussian, of_theta)
        gaussian = gaussian.improved(of_theta.anchors(), rng)
        pilot = _LatentProposal(gaussian, of_theta).draw(rng, _PILOT)
        weights, is_settled = _tempered(pilot.rough)
        of_theta, wanted = of_theta.fitted(pilot.theta, weights), wanted - is_settled
    raise DeclinedError("the proposal for the scales did not settle")


def _variance_given_theta(pilot: _Drawn) -> float:
    """A draw that the flow loses costs no more than its own weight, so a low one is clipped."""
    weights = _tempered(pilot.rough)[0]
    kept = weights > 0.01 * weights.mean()
    if (possible := kept & (pilot.log_weights > -np.inf)).sum() > kept.sum() / 2:
        kept = possible  # as where cutpoints are in order
    gaps, root = (pilot.log_weights - pilot.rough)[kept], np.sqrt(weights[kept])
    if not np.isfinite(middle := np.median(gaps)):
        return np.inf
    gaps, columns = (gaps - middle).clip(-4), np.vstack([np.ones(len(gaps)), pilot.theta[:, kept]])
    slopes = np.linalg.lstsq((columns * root).T, gaps * root)[0]
    return float(weights[kept] @ (gaps - slopes @ columns) ** 2)


def _with_flow(
    proposal: _LatentProposal, rng: np.random.Generator, flows: Sequence[Flow]
) -> _LatentProposal:
    latent = proposal.gaussian.latent
    for flow in flows:
        pilot = (proposal := replace(proposal, flow=flow)).draw(rng, _PILOT)
        is_cheap = (3 * flow.steps + 6) * (len(latent.y) + 10 * latent.size) < _CHEAP_FLOW
        variance = _variance_given_theta(pilot)
        is_strict = len(pilot.theta) and (is_cheap or not flow.steps)
        if variance < (_SMALL_VARIANCE if is_strict else _WANTED_VARIANCE):
            break
    if variance > _MOST_VARIANCE or (latent.is_dense and variance > _WANTED_VARIANCE):
        raise DeclinedError("the effects are too far from Gaussian")
    _refuse_conflict(latent, pilot.theta, pilot.u, normalised(pilot.log_weights))
    for _ in range(_SETTLED_ROUNDS if len(pilot.theta) else 0):
        weights, is_settled = _tempered(pilot.log_weights)
        proposal = replace(proposal, of_theta=proposal.of_theta.fitted(pilot.theta, weights))
        if is_settled:
            break
        pilot = proposal.draw(rng, _PILOT)
    return proposal


def _refuse_conflict(latent: Latent, theta: Array, u: Array, weights: Array) -> None:
    """Where the data conflict with a prior, a scale may swell into a mode of its own."""
    prior = latent.varying.prior
    fixed = np.nan_to_num(u[: latent.width]) @ weights
    scales, (low, high) = np.nan_to_num(theta[: prior.scales]) @ weights, prior.limits
    is_far = (np.abs(fixed) > FAR_OUT).any() or ((scales < low) | (scales > high)).any()
    if is_far and prior.scales:
        raise DeclinedError("the posterior lies far out in the prior")


def _refuse_second_peak(proposal: _LatentProposal) -> None:
    """Shrink and swell each scale in turn, and watch the marginal that the sites imply."""
    prior, home = proposal.of_theta.prior, proposal.of_theta.centre
    for row in range(prior.scales):
        theta = np.tile(home[:, None], len(_SWEEP))
        theta[row] *= _SWEEP
        factor, centre, constant = proposal.gaussian.given(theta)
        heights = constant + (centre**2).sum(axis=0) / 2 - factor.log_determinant
        heights = np.nan_to_num(heights + prior.log_density(theta) + np.log(_SWEEP), nan=-np.inf)
        for side in (heights[_SWEEP < 1][::-1], heights[_SWEEP > 1]):
            rises = side > np.minimum.accumulate(side) + _VALLEY
            if (rises & (side > heights.max() - _NEGLIGIBLE)).any():
                raise DeclinedError("a scale has a second peak")


def _latent(matrices: Matrices) -> Latent:
    count = width = matrices.fixed.shape[1]
    if varying := matrices.varying:
        count += len(varying.normals)
        if len(varying.prior.widths) > MOST_THETA:
            raise DeclinedError(f"there are over {MOST_THETA} scales and correlations")
    try:
        if count * width > _MOST_PAIRS:
            raise TooDenseError
        return Latent(matrices)
    except TooDenseError:
        raise DeclinedError("the precision of the effects is too dense") from None


def _by_flow(
    proposal: _LatentProposal,
    flows: Sequence[Flow],
    rng: np.random.Generator,
    tolerance: float,
    draws: int,
    report: Progress,
) -> Weighed:
    while True:
        proposal = _with_flow(proposal, rng, flows)
        sample = enough(partial(proposal.sample, rng), tolerance, EFFECTIVE_SHARE * draws, report)
        if not (fault := unevenness(sample, _LEAST_SHARE)):
            break
        if not (flows := flows[flows.index(proposal.flow) + 1 :]):
            raise DeclinedError(fault)
    of_theta = replace(proposal.of_theta, factor=_WIDER * proposal.of_theta.factor)
    wider = partial(replace(proposal, of_theta=of_theta).sample, rng)
    return concluded(sample, wider if len(of_theta.centre) else None, rng, draws)


def _without_groups(
    latent: Latent,
    rng: np.random.Generator,
    tolerance: float,
    draws: int,
    report: Progress,
    may_temper: bool,
) -> Weighed:
    """By a short flow, or else by SMC from the best proposal so far."""
    of_theta = ThetaProposal.wide(latent.varying.prior)
    of_theta = replace(of_theta, factor=of_theta.factor / 4)
    proposal = _LatentProposal(at_the_mode(latent, of_theta.centre[:, None]), of_theta)

    def by_flow() -> Weighed:
        nonlocal proposal
        proposal = _with_sites(latent, rng)
        flows = FLOWS[: _FLOWS_BEFORE_SMC - bool(len(of_theta.centre))]
        return _by_flow(proposal, flows, rng, tolerance, draws, report)

    def by_smc() -> Weighed:
        near = proposal.sample(rng, _PILOT + 8 * latent.size).points
        near = near[:, np.isfinite(near).all(axis=0)]
        return by_tempering(latent, near, rng, tolerance, draws, report)

    if not may_temper or latent.size > _MOST_TEMPERED:
        return by_flow()
    return first_to_pass([("importance", by_flow), ("smc", by_smc)])


def weigh(
    matrices: Matrices,
    rng: np.random.Generator,
    tolerance: float,
    draws: int,
    report: Progress,
    *,
    may_temper: bool = True,
) -> Weighed:
    """Raises `DeclinedError` if the answer could not be trusted."""
    latent = _latent(matrices)
    report("fitting a proposal")

    def by_flow(flows: Sequence[Flow]) -> Weighed:
        return _by_flow(proposal, flows, rng, tolerance, draws, report)

    def by_group(patterns: Patterns) -> Weighed:
        pilot = proposal.draw(rng, _PILOT)
        points, weights = (
            np.vstack([pilot.theta, pilot.u[: latent.width]]),
            _tempered(pilot.rough)[0],
        )
        found = by_short_groups(patterns, points, weights, rng, tolerance, draws, report)
        _refuse_conflict(latent, *matrices.split(found.points), np.full(draws, 1 / draws))
        return found

    with np.errstate(all="ignore"):
        if latent.is_dense:
            return _without_groups(latent, rng, tolerance, draws, report, may_temper)
        _refuse_second_peak(proposal := _with_sites(latent, rng))
        if not has_short_groups(matrices):
            return by_flow(FLOWS)
        patterns = Patterns(matrices)
        quicker = sum(flow.steps <= _STEPS_OF_A_QUADRATURE * patterns.share for flow in FLOWS)
        ways: list[Route] = [
            ("short flow", lambda: by_flow(FLOWS[:quicker])),
            ("group quadrature", lambda: by_group(patterns)),
            ("long flow", lambda: by_flow(FLOWS[quicker:])),
        ]
        return replace(first_to_pass(ways), declined={})  # to the user, they are all one route
