"""A likelihood with very many peaks: the probe for it, and the survey that every verb shares."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from bayespp._core.arrays import Array
from bayespp._core.results.diagnostics import Diagnostic, doubt
from bayespp._core.runtime.progress import Progress
from bayespp._numerics.scan.leading import like_the_heaviest, mode_ranks
from bayespp._numerics.scan.needles import by_needles
from bayespp._numerics.scan.roughness import has_needles, rough_rows
from bayespp._numerics.scan.survey import MOST_DIMENSIONS, Survey, survey
from bayespp._numerics.scan.symmetry import relabelled
from bayespp._numerics.target import Target
from bayespp._numerics.weighed import DeclinedError, Modes, Weighed
from bayespp._pymc.engine.collapse import Reduced, reductions
from bayespp._pymc.engine.integral import Integral
from bayespp._pymc.engine.labellings import twin_note
from bayespp._pymc.engine.request import Request
from bayespp._pymc.model.graph import ModelGraph
from bayespp._pymc.structure.nonlinear import nonlinear_parameters

_ALL_PROBED, _LARGEST_PROBED = 40, 8  # dimensions of a model, and else elements of a variable
_POSTERIOR_LINES = 4
_MANY_PEAKS = 20
_CHEAP = 4e4  # array elements in one evaluation


def _probed_rows(graph: ModelGraph) -> tuple[Array, Array]:
    """The suspects, and the other rows of small variables."""
    layout = graph.layout
    is_small = layout.dimension <= _ALL_PROBED
    small = [p for p in layout.parameters if is_small or p.start.size <= _LARGEST_PROBED]
    suspects = layout.rows(p for p in nonlinear_parameters(graph) if p in small)
    return suspects, np.setdiff1d(layout.rows(small), suspects)


def _with_scattered_draws(integral: Integral, around: Array) -> Target:
    """What has no prior to draw from is scattered at many distances instead."""

    def draw(rng: np.random.Generator, count: int) -> Array:
        x = integral.draw(rng, count, around[:, rng.integers(around.shape[1], size=count)])
        centres = x[integral.rows]
        sizes = (1 + np.abs(centres)) * 10 ** rng.uniform(-1.5, 0.5, centres.shape)
        x[integral.rows] += sizes * rng.standard_normal(centres.shape)
        return x

    return Target(
        integral.layout.dimension,
        draw,
        integral.densities,
        integral.gradient,
        lambda: False,
        integral.layout.integers,
        integral.layout.angles,
    )


@dataclass(frozen=True)
class Scan:
    """`lines` maps each rough row to points through which it is rough."""

    integral: Integral
    target: Target
    lines: Mapping[int, Array]
    rng: np.random.Generator  # for the survey alone, so that it can be shared
    report: Callable[[str], None]

    @cached_property
    def _reduced(self) -> Reduced | None:
        """Without its amplitudes a model is easier to weigh, but far more costly to scan."""
        is_needed = self.target.dimension > MOST_DIMENSIONS
        most_work = np.inf if is_needed else _CHEAP
        if self.integral.work > most_work:
            return None
        for reduced in reductions(self.integral, self.rng):
            rows = reduced.split.outer_rows
            is_apt = len(rows) <= MOST_DIMENSIONS and np.isin(list(self.lines), rows).all()
            # With one rough row and nothing else left, the whole model is easy to weigh as it is.
            pays = (is_needed or len(rows) > 1) and reduced.integrator.work < most_work
            if is_apt and pays and reduced.integrator.is_exact:
                return reduced
        return None

    @property
    def _rows(self) -> Array:
        """Those of the model that the survey moves."""
        return self._reduced.split.outer_rows if self._reduced else np.arange(self.target.dimension)

    @property
    def _work(self) -> float:
        return self._reduced.integrator.work if self._reduced else self.integral.work

    @property
    def _obstacle(self) -> str | None:
        if len(self._rows) > MOST_DIMENSIONS:
            return f"a model with over {MOST_DIMENSIONS} parameters cannot be scanned"
        if not np.isin(np.intersect1d(self.target.integers, self._rows), list(self.lines)).all():
            return "a model with other discrete variables cannot be scanned"
        return None

    def _in_units(self, theta: Array, row: int) -> Array:
        x = np.repeat(self.integral.layout.start[:, None], theta.shape[1], axis=1)
        x[self._rows] = theta
        name, index = self.integral.layout.element(self._rows[row])
        return self.integral.graph.constrained(x)[name][index]

    @cached_property
    def survey(self) -> Survey | None:
        if self._obstacle:
            return None
        target, rows = self._reduced.collapsed.target if self._reduced else self.target, self._rows
        lines = {int(np.searchsorted(rows, row)): x[rows] for row, x in self.lines.items()}
        found = survey(target, lines, self._work, self.rng, self.report)
        return found if len(found.peaks.heights) else None

    @property
    def _unsearched(self) -> dict[int, str]:
        if not self.survey:
            return dict.fromkeys(self.lines, self._obstacle or "no climb reached one")
        reasons = {int(self._rows[row]): why for row, why in self.survey.unsearched.items()}
        unknown = np.intersect1d(self.integral.rows, list(self.lines)).tolist()
        return reasons | dict.fromkeys(
            unknown, "an improper or ordered prior gives no range to scan"
        )

    @property
    def is_enough(self) -> bool:
        """Whether the scan needs no second opinion. With few peaks, SMC has the better checks."""
        grids = self.survey.grids if self.survey else []
        return not self._unsearched and max(grid.peaks for grid in grids) >= _MANY_PEAKS

    def _doubt(self, row: int, reason: str) -> Diagnostic:
        (name,) = self.integral.layout.names(np.array([row]))
        message = (
            f"The likelihood has many narrow peaks along {name!r}, and some may have been "
            f"missed, since {reason}. Give it a narrower, ordinary prior."
        )
        return doubt("unsearched", message)

    def doubts(
        self, x: Array | None, fault: str | None, rng: np.random.Generator
    ) -> list[Diagnostic]:
        """What the search could not rule out. Given x, only if a line through it has needles."""
        for row, reason in (self._unsearched or dict.fromkeys(self.lines, fault)).items():
            if reason and (x is None or self._has_needles(row, x, rng)):
                return [self._doubt(row, reason)]
        return []

    def _has_needles(self, row: int, x: Array, rng: np.random.Generator) -> bool:
        lines = np.c_[x[:, :: max(1, x.shape[1] // _POSTERIOR_LINES)], self.lines[row]]
        return has_needles(self.target, row, lines, rng)

    def leading(self, count: int, rng: np.random.Generator) -> Array:
        """The best peaks, followed by the twins of the very best."""
        if not (found := self.survey):
            return np.zeros((self.target.dimension, 0))
        theta = found.leading(count)
        theta = np.c_[theta, theta[found.landscape.labellings[1:2].T, 0]]
        if not (reduced := self._reduced):
            return theta
        return reduced.split.joined(theta, reduced.collapsed.complete(theta, rng))

    def weighed(self, request: Request, *, one_labelling: bool) -> tuple[Weighed, str | None]:
        """The result, and why its error is in doubt if it is."""
        if not (surveyed := self.survey):
            raise DeclinedError(next(iter(self._unsearched.values())))
        found, fault = by_needles(
            surveyed, self._work, request.rng, request.tolerance, request.report
        )
        z, orders = like_the_heaviest(surveyed, found.points), surveyed.landscape.labellings
        ranges = {
            int(self._rows[grid.row]): self._in_units(
                surveyed.circles.to_logits(np.tile(grid.nodes[[0, -1]], (len(z), 1))), grid.row
            )
            for grid in surveyed.grids
        }
        if not one_labelling:
            z = relabelled(z, orders[request.rng.integers(len(orders), size=z.shape[1])])
        found = replace(
            found,
            points=surveyed.circles.to_logits(z),
            diagnostics=self.twin_notes(one_labelling=one_labelling),
            modes=Modes(mode_ranks(surveyed, z), ranges),
        )
        return self._reduced.drawing_from(request.rng).completed(
            found
        ) if self._reduced else found, fault

    def sorted_values(self, x: Array) -> Array:
        """The rough rows, in rising order among twins, so that no labelling shows."""
        x = x.copy()
        for twins in self.survey.landscape.labellings.T if self.survey else ():
            rows = self._rows[np.unique(twins)]
            x[rows] = np.sort(x[rows], axis=0)
        return x[sorted(self.lines)]

    def twin_notes(self, *, one_labelling: bool) -> tuple[Diagnostic, ...]:
        if not self.survey or (count := len(orders := self.survey.landscape.labellings)) == 1:
            return ()
        moved = np.intersect1d(self._rows[np.ptp(orders, axis=0) > 0], list(self.lines))
        return (twin_note(self.integral.layout.names(moved), count, one_labelling=one_labelling),)


def probe(
    integral: Integral, around: Array, rng: np.random.Generator, report: Progress
) -> Scan | None:
    """None if the likelihood is smooth. `around` has points for what the prior cannot supply."""
    suspects, others = _probed_rows(integral.graph)
    if not len(suspects):
        return None
    target = _with_scattered_draws(integral, around)
    lines = rough_rows(target, suspects, others, integral.work, rng)
    return Scan(integral, target, lines, rng, report) if lines else None
