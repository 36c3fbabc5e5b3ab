"""Choosing the block to integrate out. Each kind is grown from the largest variable down."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, Literal

import numpy as np

from bayespp._core.arrays import Array
from bayespp._numerics.marginal.field import FieldIntegrator
from bayespp._numerics.marginal.gaussian import GaussianIntegrator
from bayespp._numerics.marginal.groups import MOST_COUNT, CountSum, Enumeration, GroupIntegrator
from bayespp._numerics.marginal.interface import Integrator
from bayespp._numerics.marginal.quadrature import GroupQuadrature
from bayespp._pymc.internals import BernoulliRV, CategoricalRV
from bayespp._pymc.model.density import Density
from bayespp._pymc.model.distributions import family_name
from bayespp._pymc.model.graph import ModelGraph
from bayespp._pymc.model.layout import Parameter
from bayespp._pymc.structure.blocks import BlockDensity, GroupDensities, Split
from bayespp._pymc.structure.degree import degrees
from bayespp._pymc.structure.elements import Elements

type Kind = Literal["gaussian", "quadrature", "enumeration", "field"]
type Labels = Mapping[str, Array]

_LEAST_BLOCK, _LEAST_FIELD = 3, 40  # parameters, below which it is quicker to sample them
_FEW_REMAINING = 30  # parameters; with no more than these left, no further kind is tried
_MOST_SHRUNK = 60  # coefficients
_MOST_MEMBERS = 3  # of a continuous group
_MOST_SETTINGS = 32  # of a discrete group
_MOST_JOINT = 4096  # settings of all the variables
_COUNTS = ("Poisson", "NegBinomial", "Binomial", "BetaBinomial", "Geometric")
_JITTERS = np.array([0.3, 0.3, 0.1, 0.1, 0.01])


@dataclass(frozen=True)
class Structure:
    kind: Kind
    split: Split
    integrator_for: Callable[[np.random.Generator], Integrator]  # the rows that are kept now


@dataclass(frozen=True)
class Candidate:
    kind: Kind
    block: list[Parameter]
    members: Array | None = None  # of groups, as rows of the whole model

    @property
    def size(self) -> int:
        return sum(p.start.size for p in self.block)


class StructureSearch:
    def __init__(
        self,
        graph: ModelGraph,
        density: Density,
        rng: np.random.Generator,
        terms: Mapping[str, Any] | None = None,
    ) -> None:
        """`terms` replace the density's own, where those have the wrong elements."""
        self.graph, self.density, self.rng = graph, density, rng
        self.layout, self.terms = density.layout, terms or density.elementwise
        plain = [p for p in self.layout.parameters if not p.circular]
        self.by_size = sorted(plain, key=lambda p: -p.start.size)
        self.smooth = [p for p in self.by_size if not p.discrete]

    @cached_property
    def point(self) -> Array | None:
        """Near the initial point, whose zeros and symmetries could hide a dependence."""
        x = _JITTERS * self.rng.uniform(-1, 1, (self.layout.dimension, len(_JITTERS)))
        x += self.layout.start[:, None]
        possible = np.isfinite(self.density.value(x))
        return x[:, np.argmax(possible)] if possible.any() else None

    @cached_property
    def _elements(self) -> Elements:
        assert self.point is not None
        return Elements(self.layout, self.terms, self.point, self.rng)

    @cached_property
    def _children(self) -> dict[Parameter, set[Parameter]]:
        parents = {p: self.graph.parents([p.name]) for p in self.layout.parameters}
        return {p: {c for c, own in parents.items() if p in own} - {p} for p in parents}

    def _grow(
        self, options: Sequence[Parameter], suits: Callable[[list[Parameter]], bool]
    ) -> list[Parameter]:
        """A variable may join only after all whose priors depend on it, so theta has a prior."""
        block: list[Parameter] = []
        waiting = list(options)
        while ready := [p for p in waiting if self._children[p] <= set(block)]:
            waiting.remove(ready[0])
            if suits([*block, ready[0]]):
                block.append(ready[0])
        return block

    def _is_quadratic(self, block: Sequence[Parameter], names: Sequence[str]) -> bool:
        terms = [self.terms[name] for name in names]
        return max(degrees(terms, {p.value: 1 for p in block})) <= 2

    def _gaussian(self) -> Candidate:
        return Candidate(
            "gaussian", self._grow(self.smooth, lambda b: self._is_quadratic(b, list(self.terms)))
        )

    def _field(self) -> Candidate:
        def suits(block: list[Parameter]) -> bool:
            normal_priors = self._is_quadratic(block, [p.name for p in block])
            return normal_priors and self._elements.are_concave_in(self.layout.rows(block))

        return Candidate("field", self._grow(self.smooth, suits))

    def _groupings(self, parameter: Parameter) -> Iterator[Array]:
        """Its rows as (members, groups): each on its own, then grouped along each axis."""
        rows = self.layout.rows([parameter]).reshape(parameter.start.shape)
        yield rows.reshape(1, -1)
        for axis in range(rows.ndim) if rows.ndim > 1 else ():
            yield np.moveaxis(rows, axis, -1).reshape(-1, rows.shape[axis])

    def _value_count(self, parameter: Parameter) -> float:
        node = parameter.rv.owner
        if isinstance(node.op, CategoricalRV):
            return self.graph.shape_of(node.op.dist_params(node)[0])[-1]
        return 2 if isinstance(node.op, BernoulliRV) else math.inf

    def _value_counts(self, members: Array) -> list[float]:
        owners = (self.layout.names(rows[:1])[0] for rows in members)
        by_name = {p.name: p for p in self.layout.parameters}
        return [self._value_count(by_name[name]) for name in owners]

    def _first_bound(self, members: Array) -> int:
        """For groups of one count each, how far to sum at first. Otherwise 0."""
        (parameter,) = (
            p for p in self.layout.parameters if p.name in self.layout.names(members[0, :1])
        )
        if len(members) > 1 or family_name(parameter.rv.owner.op) not in _COUNTS:
            return 0
        bound = int(3 * parameter.start.max()) + 10
        return bound if bound <= MOST_COUNT / 4 else 0

    def _network(self) -> Candidate:
        """All the discrete variables as one group, if they have few settings in all."""
        block = self._grow([p for p in self.by_size if p.discrete], bool)
        members = self.layout.rows(block)[:, None]
        is_small = 0 < len(members) <= 12 and math.prod(self._value_counts(members)) <= _MOST_JOINT
        return Candidate("enumeration", block if is_small else [], members)

    def groups(
        self, accepts: Callable[[int, Labels], bool] = lambda count, _: count >= _LEAST_BLOCK
    ) -> Candidate:
        """`accepts` is given the number of groups, and the group of each element of each term."""
        found: list[Array] = []

        def suits(block: list[Parameter]) -> bool:
            first, latest = block[0], block[-1]
            for own in self._groupings(latest) if latest.discrete == first.discrete else ():
                if own.shape[1] < 2 or (found and own.shape[1] != found[0].shape[1]):
                    continue
                members = np.vstack([*found, own])
                if first.discrete:
                    small = math.prod(self._value_counts(members)) <= _MOST_SETTINGS or bool(
                        self._first_bound(members)
                    )
                else:
                    small = len(members) <= _MOST_MEMBERS
                labels = self.labels(members) if small else None
                if labels is not None and accepts(members.shape[1], labels):
                    found.append(own)
                    return True
            return False

        if not (block := self._grow(self.by_size, suits)):
            return Candidate("quadrature", [])
        return Candidate(
            "enumeration" if block[0].discrete else "quadrature", block, np.vstack(found)
        )

    def _integrators(
        self, candidate: Candidate, split: Split
    ) -> Callable[[np.random.Generator], Integrator] | None:
        assert self.point is not None
        if candidate.members is not None:
            integrator = self.group_integrator(candidate, split, list(split.terms))
            return (lambda _: integrator) if integrator else None
        block, theta = BlockDensity(split), self.point[split.outer_rows, None]
        kind = GaussianIntegrator if candidate.kind == "gaussian" else FieldIntegrator
        theta = theta if len(theta) else np.zeros((1, 1))
        return partial(kind, block, theta) if block.is_differentiable else None

    def labels(self, members: Array) -> Labels | None:
        labels = self._elements.groups(members)
        return None if labels is None else self._elements.by_term(labels)

    def group_integrator(
        self, candidate: Candidate, split: Split, names: Sequence[str], **precision: float
    ) -> GroupIntegrator | None:
        """The integrator of the named terms alone."""
        assert candidate.members is not None
        if (labels := self.labels(candidate.members)) is None:
            return None
        groups = GroupDensities(
            split,
            np.searchsorted(split.inner_rows, candidate.members),
            [self._elements.expressions[name] for name in names],
            [labels[name] for name in names],
        )
        if candidate.kind == "quadrature":
            return GroupQuadrature(groups, **precision)
        if bound := self._first_bound(candidate.members):
            return CountSum(groups, [bound])
        return Enumeration(groups, [int(n) for n in self._value_counts(candidate.members)])

    def _is_shrunk_singly(self, candidate: Candidate) -> bool:
        """Whether each coefficient has its own indicator or scale, as in a horseshoe.

        Each pair then makes a funnel, which costs a sampler more than a small factorisation does.
        """
        rest = [p for p in self.by_size if p not in candidate.block]
        if (
            candidate.kind != "gaussian"
            or not rest
            or not _LEAST_BLOCK <= candidate.size <= _MOST_SHRUNK
        ):
            return False
        is_paired = rest[0].start.shape == candidate.block[0].start.shape != ()
        return (
            is_paired
            and bool(rest[0].discrete or rest[0].transform)
            and len(rest) <= _FEW_REMAINING
        )

    def _candidates(self) -> Iterator[Candidate]:
        """The cheaper kinds come first, unless they leave many parameters."""
        dimension, leaving_many = self.layout.dimension, []
        # Particles seldom change an integer that a block must follow, so a smaller block pays.
        least_gaussian = _LEAST_BLOCK - bool(len(self.layout.integers))
        for find, least in (
            (self._network, dimension),
            (self._gaussian, least_gaussian),
            (self.groups, _LEAST_BLOCK),
            (self._field, _LEAST_FIELD),
        ):
            if dimension < least or self.point is None or (candidate := find()).size < least:
                continue
            remaining = dimension - candidate.size
            if remaining <= min(_FEW_REMAINING, candidate.size):
                yield candidate
            elif candidate.size >= dimension * 2 / 3 or self._is_shrunk_singly(candidate):
                leaving_many.append(candidate)
        yield from sorted(leaving_many, key=lambda candidate: -candidate.size)

    def structures(self) -> Iterator[Structure]:
        for candidate in self._candidates():
            split = Split(self.layout, self.terms, candidate.block)
            if integrator_for := self._integrators(candidate, split):
                yield Structure(candidate.kind, split, integrator_for)
