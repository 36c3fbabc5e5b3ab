"""Integrating out the latent variables that belong to one held-out row or group alone.

Their draws were fitted to the very rows that are to be predicted, so reweighting them fails. The
integral over them is a smooth function of the other parameters (Merkle et al. 2019).
"""

from collections.abc import Iterator

import numpy as np
import pytensor.tensor as pt

from bayespp._core.arrays import Array
from bayespp._numerics.marginal.groups import GroupIntegrator
from bayespp._pymc.model.expressions import simplified
from bayespp._pymc.model.pointwise import Pointwise, in_blocks, membership
from bayespp._pymc.model.priors import drawable_parameters
from bayespp._pymc.structure.blocks import Split
from bayespp._pymc.structure.search import Labels, StructureSearch

_VARIANCE = 0.005  # of the log integral over all groups, which is also about its bias in the elpd
_CHUNK_ELEMENTS = 2e6
_TRIED_DRAWS = 8


def _owners(groups: Array, count: int, entries: Array) -> Array:
    """The entry that has all the rows of each group, or -1, given each row's group and entry."""
    least, most = np.full(count + 1, len(entries)), np.full(count + 1, -1)
    np.minimum.at(least, groups, entries)
    np.maximum.at(most, groups, entries)
    return np.where(least == most, most, -1)[:count]


class OwnEffects:
    """`entries` has the entry of each row, from 0 and in order, or -1 if it is not held out."""

    def __init__(self, pointwise: Pointwise, entries: Array, rng: np.random.Generator) -> None:
        self.pointwise, self.entries, self.rng, graph = pointwise, entries, rng, pointwise.graph
        # The identity keeps each row one element, even if its term is a sum.
        stable = map(pt.identity, simplified(list(graph.terms.values())))
        terms = dict(zip(graph.terms, stable, strict=True))
        self.search = StructureSearch(graph, graph.density(), rng, terms)
        self.integrators: list[GroupIntegrator] = []

    def _groups_of_rows(self, labels: Labels) -> Array:
        return np.concatenate([labels[name] for name in self.pointwise.names])

    def _covers_most_rows(self, count: int, labels: Labels) -> bool:
        groups = self._groups_of_rows(labels)
        owned = np.r_[_owners(groups, count, self.entries), -1][groups] >= 0
        return bool(2 * owned.sum() >= np.sum(self.entries >= 0))

    def prepare(self, points: Array) -> bool:
        """Find the groups, and check their integrals at some draws. False if there are none."""
        search, graph = self.search, self.pointwise.graph
        if search.point is None or (found := search.groups(self._covers_most_rows)).members is None:
            return False
        self.split = Split(graph.layout, search.terms, found.block)
        labels = search.labels(found.members)
        assert labels is not None
        # The held-out rows' density is the integral with them, over the integral without.
        rest = [name for name in self.split.terms if name not in self.pointwise.names]
        priors = {p.name for p in found.block if p in drawable_parameters(graph)}
        count = found.members.shape[1]
        # An element that its variable does not change, as under a flat prior, is in no group.
        is_one = all(name in priors and labels[name].max() < count for name in rest)
        some = points[:, self.rng.choice(points.shape[1], _TRIED_DRAWS)]
        theta, u = self._theta(some), some[self.split.inner_rows]
        for names in [list(self.split.terms), *([] if is_one else [rest])]:
            each = search.group_integrator(found, self.split, names, wanted_variance=_VARIANCE)
            each = each and each.calibrated(theta, self.rng)
            if not (each and each.holds(theta, u, self.rng)):
                return False
            self.integrators.append(each)
        groups = self._groups_of_rows(labels)
        owners = _owners(groups, count, self.entries)
        self.integrated_rows = found.members[:, owners >= 0].ravel()
        entries = np.r_[np.where(np.r_[owners, -1][groups] >= 0, -1, self.entries), owners]
        self.sums = membership(np.flatnonzero(entries >= 0), entries[entries >= 0], len(entries))
        return True

    def _theta(self, points: Array) -> Array:
        """Where no parameter remains, one row still carries the quadrature's random numbers."""
        rows = self.split.outer_rows
        return points[rows] if len(rows) else self.rng.standard_normal((1, points.shape[1]))

    def _terms(self, points: Array) -> Array:
        """A row for each row of the data, and then one for each group."""
        theta = self._theta(points)
        step = max(1, int(_CHUNK_ELEMENTS / self.integrators[0].elements))
        chunks = [theta[:, i : i + step] for i in range(0, theta.shape[1], step)]
        whole, *rest = (np.hstack(list(map(each.by_group, chunks))) for each in self.integrators)
        return np.vstack([self.pointwise.at(points), whole - sum(rest)])

    def held_out(self, points: Array) -> Iterator[Array]:
        """As `Pointwise.held_out`."""
        return in_blocks(self._terms, points, self.sums)


def own_effects(
    pointwise: Pointwise, test: Array, entries: Array, points: Array, rng: np.random.Generator
) -> OwnEffects | None:
    """Row `test[j]` belongs to `entries[j]`, and `points` are posterior draws."""
    if not pointwise.is_additive:
        return None
    by_row = np.full(pointwise.rows, -1)
    by_row[test] = np.unique(entries, return_inverse=True)[1]
    effects = OwnEffects(pointwise, by_row, rng)
    with np.errstate(all="ignore"):
        return effects if effects.prepare(points) else None
