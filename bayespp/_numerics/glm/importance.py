"""Importance sampling, with a proposal that is fitted in three steps.

1. Gaussian sites stand in for the likelihood. They are fitted while a proposal for theta closes
   in on the marginal that they imply.
2. A flow corrects each draw of the normals. It is lengthened until the weights vary little.
3. The proposal for theta is fitted again, to the true weights.

Given theta the density is log-concave, so it has one mode, and a Student-t covers its tails.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from arviz_stats.base import array_stats
from scipy import special

from bayespp._core.arrays import Array
from bayespp._core.interfaces.matrices import Matrices
from bayespp._core.runtime.progress import Progress
from bayespp._numerics.flow import FLOWS, Flow
from bayespp._numerics.glm.density import Latent
from bayespp._numerics.glm.sites import Gaussian, at_the_mode
from bayespp._numerics.glm.theta import ThetaProposal, log_student_t, student_t
from bayespp._numerics.sparse.cholesky import TooDenseError
from bayespp._numerics.weights import kish_ess, systematic_resample

_MOST_THETA, _MOST_PAIRS = 10, 2e7
_PILOT, _MOST_ROUNDS, _SETTLED_ROUNDS, _SETTLED_SHARE = 256, 25, 3, 0.2
_FEWEST_FITTED = 25  # effective draws
# Of a log weight given theta. Where few rows make group effects skewed, the weights have a longer
# tail than their variance suggests, but there a long flow is also cheap.
_SMALL_VARIANCE, _WANTED_VARIANCE, _MOST_VARIANCE = 0.03, 0.3, 1.0
_CHEAP_FLOW = 2e4  # array elements for each draw
_EFFECTIVE_SHARE = 0.6  # of the draws that are returned
_LEAST_SHARE, _MOST_PARETO_K = 0.1, 0.6
_MOST_DRAWS, _MOST_STORED = 400_000, 2e8
_FAR_OUT = 3.5  # prior sds
_CHUNK_ELEMENTS, _LEAST_CHUNK = 2e5, 8


class DeclinedError(Exception):
    """A check failed, so another method must take over. The message says which."""


class Sample(NamedTuple):
    """`rough` are the log weights that the sites would give."""

    x: Array
    u: Array
    log_weights: Array
    rough: Array


class Weighed(NamedTuple):
    """`theta` and `u` have equal weights. Copies are adjacent, so that an ESS counts them."""

    log_evidence: float
    mcse: float
    theta: Array
    u: Array
    drawn: int
    effective: float


def _joined(parts: list[Sample]) -> Sample:
    return Sample(*(np.concatenate(each, axis=-1) for each in zip(*parts, strict=True)))


def _weights(log_weights: Array) -> Array:
    if not np.isfinite(log_weights.max()):
        raise DeclinedError("no draw had a finite weight")
    return special.softmax(log_weights)


def _tempered(log_weights: Array) -> tuple[Array, bool]:
    """Weights that are even enough to fit to, and whether the proposal had settled."""
    is_settled = kish_ess(_weights(log_weights)) > _SETTLED_SHARE * len(log_weights)
    for power in 0.8 ** np.arange(150):
        if kish_ess(weights := _weights(power * log_weights)) > _FEWEST_FITTED:
            return weights, is_settled
    raise DeclinedError("too few draws had a finite weight")


@dataclass(frozen=True)
class _Proposal:
    gaussian: Gaussian
    of_theta: ThetaProposal
    flow: Flow = FLOWS[0]

    def chunks(self, count: int) -> Iterator[slice]:
        latent = self.gaussian.latent
        elements = len(latent.y) + latent.size + latent.cholesky.elements / 10
        length = max(int(_CHUNK_ELEMENTS / elements), _LEAST_CHUNK)
        return (slice(start, start + length) for start in range(0, count, length))

    def _normals(self, x: Array, rng: np.random.Generator) -> Sample:
        latent = self.gaussian.latent
        loadings, size = latent.loadings(theta := self.of_theta.theta(x)), latent.size
        factor, centre, constant = self.gaussian.given(theta if len(x) else theta[:, :1])

        def force(e: Array) -> Array:
            return factor.solve(latent.gradient(loadings, factor.solve_transposed(centre + e))) + e

        e = student_t(rng, size, x.shape[1], dof := 2 * size + 6)
        squares = (e**2).sum(axis=0)
        log_weights = -log_student_t(squares, size, dof) - size / 2 * np.log(2 * np.pi)
        rough = log_weights + constant + ((centre**2).sum(axis=0) - squares) / 2
        if self.flow.steps:
            e, momentum = self.flow.run(force, e, first := rng.standard_normal(e.shape))
            log_weights += (first**2 - momentum**2).sum(axis=0) / 2
        u = factor.solve_transposed(centre + e)
        shared = self.of_theta.log_weight(x) - factor.log_determinant
        both = shared + np.array([log_weights + latent.value(loadings, u), rough])
        return Sample(x, u, *np.nan_to_num(both, nan=-np.inf, neginf=-np.inf))

    def sample(self, rng: np.random.Generator, count: int) -> Sample:
        x = self.of_theta.draw(rng, count)
        return _joined([self._normals(x[:, chunk], rng) for chunk in self.chunks(count)])


def _with_sites(latent: Latent, rng: np.random.Generator) -> _Proposal:
    of_theta = ThetaProposal.wide(latent.varying.widths, latent.varying.shapes)
    gaussian = at_the_mode(latent, of_theta.theta(of_theta.centre[:, None]))
    wanted = _SETTLED_ROUNDS if len(of_theta.centre) else 0
    for _ in range(_MOST_ROUNDS):
        if not wanted:
            return _Proposal(gaussian, of_theta)
        gaussian = gaussian.improved(of_theta.anchors(), rng)
        pilot = _Proposal(gaussian, of_theta).sample(rng, _PILOT)
        weights, is_settled = _tempered(pilot.rough)
        of_theta, wanted = of_theta.fitted(pilot.x, weights), wanted - is_settled
    raise DeclinedError("the proposal for the scales did not settle")


def _variance_given_theta(pilot: Sample) -> float:
    """A draw that the flow loses costs no more than its own weight, so a low one is clipped."""
    weights = _tempered(pilot.rough)[0]
    kept = weights > 0.01 * weights.mean()
    gaps, root = (pilot.log_weights - pilot.rough)[kept], np.sqrt(weights[kept])
    if not np.isfinite(middle := np.median(gaps)):
        return np.inf
    gaps, columns = (gaps - middle).clip(-4), np.vstack([np.ones(len(gaps)), pilot.x[:, kept]])
    slopes = np.linalg.lstsq((columns * root).T, gaps * root)[0]
    return float(weights[kept] @ (gaps - slopes @ columns) ** 2)


def _with_flow(proposal: _Proposal, rng: np.random.Generator, flows: Sequence[Flow]) -> _Proposal:
    latent = proposal.gaussian.latent
    for flow in flows:
        pilot = (proposal := replace(proposal, flow=flow)).sample(rng, _PILOT)
        is_cheap = (3 * flow.steps + 6) * (len(latent.y) + 10 * latent.size) < _CHEAP_FLOW
        variance = _variance_given_theta(pilot)
        is_strict = len(pilot.x) and (is_cheap or not flow.steps)
        if variance < (_SMALL_VARIANCE if is_strict else _WANTED_VARIANCE):
            break
    if variance > _MOST_VARIANCE:
        raise DeclinedError("the effects are too far from Gaussian")
    _refuse_conflict(latent, pilot)
    for _ in range(_SETTLED_ROUNDS if len(pilot.x) else 0):
        weights, is_settled = _tempered(pilot.log_weights)
        proposal = replace(proposal, of_theta=proposal.of_theta.fitted(pilot.x, weights))
        if is_settled:
            break
        pilot = proposal.sample(rng, _PILOT)
    return proposal


def _unevenness(log_weights: Array) -> str | None:
    if kish_ess(_weights(log_weights)) < _LEAST_SHARE * len(log_weights):
        return "a few draws held most of the weight"
    shape = array_stats.psislw(-log_weights[log_weights > -np.inf], r_eff=1.0)[1]
    return None if shape <= _MOST_PARETO_K else f"the weights had a Pareto k of {shape:.2f}"


def _enough(
    proposal: _Proposal, rng: np.random.Generator, tolerance: float, least: float, report: Progress
) -> Sample:
    """Draw until the error is within the tolerance, with `least` effective draws."""
    sample = proposal.sample(rng, int(1.2 * least))
    most = max(min(_MOST_DRAWS, _MOST_STORED / len(sample.u)), 4 * least)
    while True:
        count = len(sample.log_weights)
        share = kish_ess(_weights(sample.log_weights)) / count
        wanted = max(least / share, min((1 / share - 1) / tolerance**2, most))
        if count >= wanted or share < _LEAST_SHARE:
            return sample
        report(f"importance sampling: {count:,} of about {wanted:,.0f} draws")
        more = proposal.sample(rng, int(min(1.1 * wanted, 3 * count)) - count + 1)
        sample = _joined([sample, more])


def _refuse_conflict(latent: Latent, pilot: Sample) -> None:
    """Where the data conflict with a prior, a scale may swell into a mode of its own."""
    widths, weights = latent.varying.widths, _weights(pilot.log_weights)
    standard = np.vstack([pilot.u[: latent.width], pilot.x[: len(widths)] / widths[:, None]])
    if np.abs(np.nan_to_num(standard) @ weights).max() > _FAR_OUT:
        raise DeclinedError("the posterior lies far out in the prior")


def _latent(matrices: Matrices) -> Latent:
    count = width = matrices.fixed.shape[1]
    if varying := matrices.varying:
        count += len(varying.normals)
        if len(varying.widths) + len(varying.shapes) > _MOST_THETA:
            raise DeclinedError(f"there are over {_MOST_THETA} scales and correlations")
    try:
        if count * width > _MOST_PAIRS:
            raise TooDenseError
        return Latent(matrices)
    except TooDenseError:
        raise DeclinedError("the precision of the effects is too dense") from None


def weigh(
    matrices: Matrices, rng: np.random.Generator, tolerance: float, draws: int, report: Progress
) -> Weighed:
    """Raises `DeclinedError` if the answer could not be trusted."""
    latent = _latent(matrices)
    report("fitting a proposal")
    with np.errstate(all="ignore"):
        proposal, flows = _with_sites(latent, rng), FLOWS
        while True:
            proposal = _with_flow(proposal, rng, flows)
            sample = _enough(proposal, rng, tolerance, _EFFECTIVE_SHARE * draws, report)
            if not (fault := _unevenness(sample.log_weights)):
                break
            if not (flows := FLOWS[FLOWS.index(proposal.flow) + 1 :]):
                raise DeclinedError(fault)
    weights = _weights(sample.log_weights)
    count, effective, chosen = (
        len(weights),
        kish_ess(weights),
        systematic_resample(rng, weights, draws),
    )
    return Weighed(
        float(special.logsumexp(sample.log_weights) - np.log(count)),
        float(np.sqrt(max(1 / effective - 1 / count, 0))),
        proposal.of_theta.theta(sample.x[:, chosen]),
        sample.u[:, chosen],
        count,
        effective,
    )
