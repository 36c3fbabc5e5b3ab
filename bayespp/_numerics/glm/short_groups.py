"""Many groups with one effect each and a few rows, where a flow would have to be very long.

Each effect is integrated by the trapezoid rule, whose error falls exponentially with the spacing
(Trefethen and Weideman 2014). Groups with identical rows, as in a short test, are integrated once.
What remains is a smooth density of theta and the fixed normals. Its points have theta first.
"""

from dataclasses import dataclass, replace
from functools import partial
from itertools import accumulate

import numpy as np
from scipy import sparse

from bayespp._core.arrays import Array
from bayespp._core.interfaces.matrices import Matrices, ThetaPrior
from bayespp._core.runtime.progress import Progress
from bayespp._numerics.glm.theta import ThetaProposal
from bayespp._numerics.importance.estimator import (
    EFFECTIVE_SHARE,
    Sample,
    concluded,
    enough,
    unevenness,
)
from bayespp._numerics.proposals.clusters import moments
from bayespp._numerics.search.peaks import climb_to_a_peak
from bayespp._numerics.target import Terms
from bayespp._numerics.weighed import DeclinedError, Weighed

_LEAST_GROUPS, _MOST_ROWS_EACH, _MOST_FIXED = 200, 12, 30  # or else the flow is as quick
_MOST_WORK = 80  # nodes, if no groups are identical
_SPACINGS, _REACH = 0.9 * 0.8 ** np.arange(14), 5.5  # in prior sds of an effect
_EXACT = 0.002  # nats
_WIDER = 1.5
_CHUNK_ELEMENTS, _LEAST_CHUNK = 3e4, 16


def has_short_groups(matrices: Matrices) -> bool:
    if not (varying := matrices.varying):
        return False
    (rows, width), count = matrices.fixed.shape, len(varying.normals)
    return bool(
        count >= max(_LEAST_GROUPS, rows / _MOST_ROWS_EACH)
        and width <= _MOST_FIXED
        and len(varying.prior.widths) == varying.prior.scales
        and not varying.kinds.any()
        and np.array_equal(np.sort(varying.normals), np.arange(count))
        and (varying.columns != 0).sum(axis=1).max() == 1
    )


class Patterns:
    """The distinct groups. Rows that are in no group make one more, whose effect does nothing."""

    def __init__(self, matrices: Matrices) -> None:
        assert matrices.varying
        self.matrices, self.varying = matrices, matrices.varying
        columns, count = self.varying.columns, len(self.varying.normals)
        slopes = columns @ np.ones(count)
        groups = np.where(slopes != 0, (columns != 0) @ self.varying.normals, count)
        self._whole = whole = matrices.kernel
        rows = np.c_[whole.y, whole.trials, matrices.offset, slopes, matrices.fixed]
        kinds = np.unique(rows, axis=0, return_inverse=True)[1]
        ends = np.cumsum(np.bincount(groups, minlength=count + 1))
        by_group = np.split(kinds[np.lexsort((kinds, groups))], ends[:-1])
        _, first, self.of_group, self.repeats = np.unique(
            np.array([own.tobytes() for own in by_group], object), True, True, True
        )
        kept = np.flatnonzero(np.isin(groups, first))
        self.fixed, self.offset = matrices.fixed[kept], matrices.offset[kept, None]
        self.slopes = slopes[kept, None]
        places = self.of_group[groups[kept]], np.arange(len(kept))
        self._summing = sparse.csr_array((np.ones(len(kept)), places), (len(first), len(kept)))
        self._own = whole.of_rows(kept)

    @property
    def share(self) -> float:
        """Of the rows, those that are computed."""
        return len(self.fixed) / len(self.matrices.fixed)

    def on_nodes(self, points: Array, nodes: Array) -> Array:
        """The log of the integrand, with the shape (nodes, patterns, points)."""
        theta, fixed = self.matrices.split(points)
        loadings, base = self.varying.loadings(theta), self.fixed @ fixed + self.offset
        slopes = self.slopes * loadings[0]
        values = np.empty((len(nodes), len(self.repeats), points.shape[1]))
        for node, own in zip(nodes, values, strict=True):
            by_row = self._own.by_row(base + slopes * node, loadings[-1])
            np.subtract(self._summing @ by_row, (node**2 + np.log(2 * np.pi)) / 2, out=own)
        return values

    def constant(self, points: Array) -> Array:
        return self._whole.rest(self.varying.loadings(self.matrices.split(points)[0])[-1])


@dataclass(frozen=True)
class _Trapezoid:
    patterns: Patterns
    spacing: float
    reach: float

    @property
    def nodes(self) -> Array:
        half = np.ceil(self.reach / self.spacing)
        return self.spacing * np.arange(-half, half + 1)[:, None]

    def _chunks(self, points: Array, rows: int) -> list[Array]:
        length = max(int(_CHUNK_ELEMENTS / rows), _LEAST_CHUNK)
        return np.split(points, range(length, points.shape[1], length), axis=1)

    def _heights(self, points: Array, nodes: Array) -> tuple[Array, Array]:
        """Each pattern's log height at its top, and the integrand as a share of that."""
        values = self.patterns.on_nodes(points, nodes)
        values -= (top := values.max(axis=0))
        return top, np.exp(values, out=values)

    def log_likelihood(self, points: Array) -> Array:
        chunks = self._chunks(points, len(self.patterns.fixed))
        parts = (self._heights(chunk, self.nodes) for chunk in chunks)
        logs = (top + np.log(self.spacing * heights.sum(axis=0)) for top, heights in parts)
        values = np.concatenate([self.patterns.repeats @ each for each in logs])
        return np.nan_to_num(values + self.patterns.constant(points), nan=-np.inf, neginf=-np.inf)

    def error(self, points: Array, finer: int = 1, wider: int = 1) -> float:
        better = _Trapezoid(self.patterns, self.spacing / finer, self.reach * wider)
        ours, theirs = self.log_likelihood(points), better.log_likelihood(points)
        return float(np.abs(ours - theirs).max(initial=0, where=ours != theirs))

    def _effects(self, points: Array, rng: np.random.Generator) -> Array:
        nodes = self.nodes + self.spacing * (rng.random(points.shape[1]) - 0.5)
        heights, own = self._heights(points, nodes)[1], self.patterns.of_group[:-1]
        shares = heights / heights.sum(axis=0)
        mean = np.einsum("npd,nd->pd", shares, nodes)
        variance = np.einsum("npd,nd->pd", shares, nodes**2) - mean**2
        levels = rng.random((len(own), points.shape[1]))
        chosen = sum(below[own] < levels for below in accumulate(shares[:-1]))
        drawn = nodes[0] + self.spacing * (chosen + rng.random(levels.shape) - 0.5)
        # Spreading a node over its cell adds to the variance, which Sheppard's correction undoes.
        shrinkage = np.sqrt(variance / (variance + self.spacing**2 / 12))
        return mean[own] + (drawn - mean[own]) * shrinkage[own]

    def with_effects(self, points: Array, rng: np.random.Generator) -> Array:
        chunks = self._chunks(points, len(self.patterns.of_group))
        return np.vstack([points, np.hstack([self._effects(chunk, rng) for chunk in chunks])])


def _exact_at(patterns: Patterns, points: Array) -> _Trapezoid:
    """The rule with the fewest nodes that neither finer nor further ones would change."""
    rule = _Trapezoid(patterns, _SPACINGS[0], _REACH)
    while len(rule.nodes) * patterns.share < _MOST_WORK:
        if rule.error(points, finer=2) > _EXACT / 2:
            if rule.spacing <= _SPACINGS[-1]:
                break
            rule = replace(rule, spacing=_SPACINGS[rule.spacing > _SPACINGS][0])
        elif rule.error(points, wider=2) > _EXACT / 2:
            rule = replace(rule, reach=rule.reach + 1)
        else:
            return rule
    raise DeclinedError("the effects of the groups need too many nodes")


@dataclass(frozen=True)
class _WithFixed:
    """A `ThetaPrior` that goes on with the fixed normals."""

    of_theta: ThetaPrior
    width: int

    @property
    def scales(self) -> int:
        return self.of_theta.scales

    @property
    def widths(self) -> Array:
        return np.r_[self.of_theta.widths, np.ones(self.width)]

    @property
    def limits(self) -> Array:
        return self.of_theta.limits

    def draw(self, rng: np.random.Generator, count: int) -> Array:
        return np.vstack([self.of_theta.draw(rng, count), rng.standard_normal((self.width, count))])

    def log_density(self, theta: Array) -> Array:
        of_fixed = (theta[self.scales :] ** 2 + np.log(2 * np.pi)).sum(axis=0) / 2
        return self.of_theta.log_density(theta[: self.scales]) - of_fixed


def _at_the_peak(rule: _Trapezoid, prior: _WithFixed, centre: Array, axes: Array) -> ThetaProposal:
    """The peak is that of the log scales, so that it is never at zero."""

    def each(points: Array) -> Array:
        points = np.vstack([scales := np.abs(points[: prior.scales]), points[prior.scales :]])
        return (rule.log_likelihood(points) + prior.log_density(points) + np.log(scales).sum(0))[
            None
        ]

    terms = Terms(1, each, None, is_costly=True)
    peak = climb_to_a_peak(terms, centre, axes, np.full(len(centre), np.inf))
    if not peak.is_smooth:
        raise DeclinedError("no peak was found once the groups were integrated out")
    return ThetaProposal(prior, peak.point, np.linalg.cholesky(peak.axes @ peak.axes.T))


def by_short_groups(
    patterns: Patterns,
    pilot: Array,
    weights: Array,
    rng: np.random.Generator,
    tolerance: float,
    draws: int,
    report: Progress,
) -> Weighed:
    """The `pilot` is a rough sample of theta and the fixed normals."""
    prior = _WithFixed(patterns.varying.prior, patterns.fixed.shape[1])
    centre, axes = moments(pilot, weights)
    proposal = _at_the_peak(_exact_at(patterns, centre[:, None]), prior, centre, axes)
    far = proposal.centre[:, None] + 4 * np.c_[proposal.factor, -proposal.factor]
    far[: prior.scales] = np.abs(far[: prior.scales])
    wider = replace(proposal, factor=_WIDER * proposal.factor)

    def sample(proposal: ThetaProposal, count: int) -> Sample:
        points = proposal.draw(rng, count)
        return Sample(points, proposal.log_weight(points) + rule.log_likelihood(points))

    for _ in range(2):  # the draws may go further out than was foreseen
        rule = _exact_at(patterns, far)
        drawn = enough(partial(sample, proposal), tolerance, EFFECTIVE_SHARE * draws, report)
        if fault := unevenness(drawn):
            raise DeclinedError(fault)
        found = concluded(drawn, partial(sample, wider), rng, draws)
        outermost = found.points[:, np.r_[found.points.argmax(axis=1), found.points.argmin(axis=1)]]
        if rule.error(outermost, finer=2, wider=2) <= 2 * _EXACT:
            break
        far = proposal.centre[:, None] + 1.2 * (outermost - proposal.centre[:, None])
        far[: prior.scales] = np.abs(far[: prior.scales])
    else:
        raise DeclinedError("the integrals of the groups were not exact at the draws")
    source = f"{found.source}, with the groups integrated out"
    return replace(found, points=rule.with_effects(found.points, rng), source=source)
