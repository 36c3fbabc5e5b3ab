"""A model's density, structure and peaks, found once and shared by every verb."""

from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from itertools import chain, tee
from typing import NamedTuple

import numpy as np

from bayespp._core.arrays import Array
from bayespp._core.errors import ModelError
from bayespp._core.interfaces.matrices import Matrices
from bayespp._core.results.diagnostics import Diagnostic
from bayespp._core.runtime.metering import current_meter
from bayespp._core.runtime.progress import Progress
from bayespp._numerics.weighed import DeclinedError
from bayespp._pymc.backend import keeping_rows, row_mask
from bayespp._pymc.engine.collapse import Reduced, reductions
from bayespp._pymc.engine.guards import check_densities, with_a_reference
from bayespp._pymc.engine.integral import Integral
from bayespp._pymc.engine.mixed_models import read_matrices
from bayespp._pymc.engine.remainder import Remainder
from bayespp._pymc.engine.scan import Scan, probe
from bayespp._pymc.model.graph import ModelGraph
from bayespp._pymc.model.layout import Parameter
from bayespp._pymc.model.pointwise import Pointwise
from bayespp._pymc.model.priors import drawable_parameters, refuse_point_masses

MOST_DIMENSIONS = 100_000
_MOST_CHECKED_DRAWS = 1000
_LOCATED_AT_ONCE = 100  # dimensions; a larger model may never need a reference for them all
# With at least this share and number of its rows, a model has no peaks but those of all the rows.
_MOST_ROWS, _ENOUGH_ROWS = 0.75, 40
_GUARDS, _MATRICES, _REDUCTIONS, _SCAN, _OTHERS, _PEAKS = range(6)


class Guarded(NamedTuple):
    """A density that is defined wherever the prior has mass, and has a finite integral."""

    integral: Integral
    diagnostics: list[Diagnostic]


class Problem:
    """Each part is made when it is first needed, from random numbers of its own.

    So an answer does not depend on what was asked before it.
    """

    kept: Array | None = None  # the rows, if not all

    def __init__(self, graph: ModelGraph, rng: np.random.Generator) -> None:
        self.__setstate__((graph, int(rng.spawn(1)[0].integers(2**63)), False))

    def __getstate__(self) -> tuple[ModelGraph, int, bool]:
        return self.graph, self._seed, self._is_known_smooth

    def __setstate__(self, state: tuple[ModelGraph, int, bool]) -> None:
        self.graph, self._seed, self._is_smooth = state
        self._reductions: Iterator[Reduced] | None = None
        self._remainders: dict[tuple[tuple[str, str], ...], Remainder] = {}
        self._scans: list[Scan | None] = []
        self._masked: Problem | None = None

    @property
    def _is_known_smooth(self) -> bool:
        return self._is_smooth or self._scans == [None]

    def _rng(self, part: int) -> np.random.Generator:
        return np.random.default_rng([self._seed, part])

    def keeping(self, pointwise: Pointwise, kept: Array) -> "Problem":
        """That of some of the rows. All such problems share one graph, whose mask is an input."""
        if kept.all():
            return self
        if not self._masked:
            self._masked = Problem(pointwise.keeping(row_mask(pointwise.rows)), self._rng(_OTHERS))
        return Subproblem(self, self._masked, kept)

    def with_prior_of(self, graph: ModelGraph) -> "Problem":
        """That of the same likelihood under another prior. It is smooth if this one is."""
        other = Problem(graph, self._rng(_OTHERS))
        other._is_smooth = self._is_known_smooth
        return other

    def _integral_from(self, drawable: Sequence[Parameter]) -> Integral:
        return Integral(self.graph, self.graph.layout, list(self.graph.terms), drawable)

    @cached_property
    def whole(self) -> Integral:
        """Without the guards, which a point fit and NUTS can do without."""
        return self._integral_from(drawable_parameters(self.graph))

    @cached_property
    def guarded(self) -> Guarded:
        rng, dimension = self._rng(_GUARDS), self.graph.layout.dimension
        if not 0 < dimension <= MOST_DIMENSIONS:
            raise ModelError(
                f"The model has {dimension:,} parameters, and this method takes from 1 to "
                f"{MOST_DIMENSIONS:,}."
            )
        refuse_point_masses(self.graph)
        if self.graph.cost.calls_are_dear:  # and a black box checks each of its own values
            return Guarded(self.whole.around_the_start(), [])

        def located(integral: Integral) -> Integral:
            return with_a_reference(integral, rng) if dimension <= _LOCATED_AT_ONCE else integral

        integral = located(self.whole)
        count = np.clip(4e7 / (integral.work + 1), 250, _MOST_CHECKED_DRAWS)
        found, is_reachable = check_densities(
            integral, rng, int(min(count, current_meter().left / 10))
        )
        # Else the data are possible only where the prior hardly ever goes.
        return Guarded(integral if is_reachable else located(self._integral_from([])), found)

    @property
    def integral(self) -> Integral:
        return self.guarded.integral

    @cached_property
    def matrices(self) -> Matrices[Array] | None:
        """Those of a generalised linear mixed model. They would have the rows of a fold too."""
        return None if self.graph.changed else read_matrices(self.integral, self._rng(_MATRICES))

    def reductions(self) -> Iterator[Reduced]:
        """The model with each block integrated out that can be, from the most promising."""
        own, kept = tee(self._reductions or reductions(self.integral, self._rng(_REDUCTIONS)))
        # Under a limit a search may be cut short, and so is not kept.
        self._reductions = None if self.graph.cost.is_limited else kept
        return own

    def remainder(self, reduced: Reduced | None) -> Remainder:
        """The parameters that this leaves, or all of them, with their peaks."""
        key = tuple(reduced.integrated.items()) if reduced else ()
        known = {} if self.graph.cost.is_limited else self._remainders
        if key not in known:
            known[key] = Remainder(self.integral, reduced, self._rng(_PEAKS))
        return known[key]

    def marginal_densities(
        self, x: Array, rng: np.random.Generator
    ) -> tuple[Mapping[str, str], Array]:
        """The first block, and the log density without it at draws of the posterior of all rows."""
        with keeping_rows(self.kept), np.errstate(all="ignore"):
            reduced = next(self.reductions(), None)
            if not (reduced and reduced.split.outer.dimension):
                raise DeclinedError("no block leaves other parameters to weigh")
            values = reduced.drawing_from(rng).log_densities(x, are_its_draws=self.kept is None)
        return reduced.integrated, values

    @property
    def work(self) -> float:
        """The array elements that a draw takes by the routes that have been tried."""
        return max((each.work for each in self._remainders.values()), default=0)

    @property
    def has_one_peak(self) -> bool:
        """Whether a search for the evidence has shown that there is no other."""
        return any(each.only_peak for each in self._remainders.values() if "modality" in vars(each))

    def scan(
        self, around: Array, report: Progress, integral: Integral | None = None
    ) -> Scan | None:
        """None if the likelihood is smooth. `around` supplies what has no prior to draw from."""
        integral = integral or self.whole
        if self._is_smooth:
            return None
        if len(integral.rows) or self.graph.cost.is_limited:
            return probe(integral, around, self._rng(_SCAN), report)
        if not self._scans:
            start = integral.layout.start[:, None]
            self._scans.append(probe(integral, start, self._rng(_SCAN), report))
        return self._scans[0]


class Subproblem(Problem):
    """Some rows of a `parent`. Its functions are those of the `masked` problem, under its mask."""

    def __init__(self, parent: Problem, masked: Problem, kept: Array) -> None:
        self.parent, self.masked, self.kept = parent, masked, kept
        seed = np.random.default_rng([masked._seed, *np.packbits(kept).tolist()]).integers(2**63)
        self.__setstate__((masked.graph, int(seed), False))
        with keeping_rows(None):
            self.whole, self.guarded = masked.whole, masked.guarded

    @property
    def _is_like_the_parent(self) -> bool:
        assert self.kept is not None
        return bool(self.kept.mean() >= _MOST_ROWS and self.kept.sum() >= _ENOUGH_ROWS)

    @cached_property
    def matrices(self) -> Matrices[Array] | None:
        assert self.kept is not None
        return self.parent.matrices and self.parent.matrices.keeping(self.kept)

    def reductions(self) -> Iterator[Reduced]:
        shared = self.masked.reductions()
        while True:
            with keeping_rows(None):
                reduced = next(shared, None)
            if not reduced:
                return
            yield reduced.for_the_kept_rows(self._rng(_REDUCTIONS))

    def remainder(self, reduced: Reduced | None) -> Remainder:
        known, integrated = None, reduced and reduced.integrated
        if self._is_like_the_parent:
            alike = (
                x
                for x in chain(self.parent.reductions(), [None])
                if (x and x.integrated) == integrated
            )
            known = next((self.parent.remainder(own).only_peak for own in alike), None)
        return Remainder(self.integral, reduced, self._rng(_PEAKS), known)

    def scan(
        self, around: Array, report: Progress, integral: Integral | None = None
    ) -> Scan | None:
        is_smooth = not self.parent.scan(around, report, self.parent.integral)
        return (
            None
            if is_smooth and self._is_like_the_parent
            else super().scan(around, report, integral)
        )
