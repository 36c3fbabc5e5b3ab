"""What is left to weigh once a block is integrated out, or if none is, with its peaks."""

from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from bayespp._core.arrays import Array
from bayespp._core.errors import ModelError
from bayespp._core.results.diagnostics import note
from bayespp._numerics.budget import Budget
from bayespp._numerics.importance.sampler import by_importance
from bayespp._numerics.proposals.projection import Projection, projection_of
from bayespp._numerics.search.peaks import (
    MOST_BY_DIFFERENCES,
    Peak,
    Search,
    climb_to_a_peak,
    find_peaks,
    peak_near,
)
from bayespp._numerics.search.starts import for_twins, from_the_data_side, from_the_prior
from bayespp._numerics.search.strain import STRAINED_TAIL, strained_by
from bayespp._numerics.smc.sampler import as_weighed, run_smc
from bayespp._numerics.target import Residuals, Target, prior_draws, spreads_of
from bayespp._numerics.weighed import DeclinedError, Weighed
from bayespp._pymc.engine.collapse import MOST_SAMPLED, Reduced
from bayespp._pymc.engine.guards import with_a_reference
from bayespp._pymc.engine.integral import Integral
from bayespp._pymc.engine.request import Request, plan

_NEGLIGIBLE_PEAK = 100.0  # nats
_COSTLY = 3e4  # array elements in one evaluation, times the dimension
_FOLD_ATTEMPTS = 5
_MOST_WEIGHTED = 64  # dimensions, for importance sampling


def unreduced(integral: Integral, rng: np.random.Generator) -> Integral:
    """Ready to be sampled with nothing integrated out, if the model is small enough for that."""
    if (dimension := integral.layout.dimension) > MOST_SAMPLED:
        raise ModelError(
            f"The model has {dimension:,} parameters. Beyond {MOST_SAMPLED:,}, SMC must "
            "integrate most of them out: as a Gaussian block, as independent groups, or as a "
            "field with normal priors and a log-concave likelihood. This model has no such "
            "structure, or this method cannot use it."
        )
    return with_a_reference(integral, rng)


class Modality(NamedTuple):
    """The peaks with their ridges. `fault` says why importance sampling cannot rest on them."""

    peaks: list[Peak]
    projection: Projection | None
    fault: str | None


class Remainder:
    """`rng` serves the calibration and the search alone, so that every verb can share them.

    With most of the rows of a model that has one peak, that `known` peak is the only start.
    """

    def __init__(
        self,
        whole: Integral,
        reduced: Reduced | None,
        rng: np.random.Generator,
        known: Peak | None = None,
    ) -> None:
        self.whole, self._rng, self._known = whole if reduced else unreduced(whole, rng), rng, known
        self.reduced = reduced and reduced.drawing_from(rng)
        self._before_calibration = None
        if self.reduced:
            start, axes, spreads = self._start(self.reduced.collapsed.target)
            centred = self.reduced.centred(start)
            peak = self._climbed(centred.collapsed.target, start, axes, spreads)
            self.reduced, self._before_calibration = (
                centred.calibrated(peak.point, peak.axes),
                (peak, spreads),
            )

    @property
    def work(self) -> float:
        return (self.reduced.integrator if self.reduced else self.whole).work

    @property
    def _is_costly(self) -> bool:
        layout = self.reduced.split.outer if self.reduced else self.whole.layout
        return max(layout.dimension, 1) * self.work > _COSTLY

    def _start(self, target: Target) -> tuple[Array, Array, Array]:
        """A high point, axes to climb along, and the prior's spreads."""
        spreads = spreads_of(draws := prior_draws(target, self._rng, 200))
        if self._known:
            return self._known.point, self._known.axes, spreads
        x = np.c_[np.median(draws, axis=1), draws[:, : 2 * plan(target, self.work).search_starts]]
        return x[:, target.as_terms().height(x).argmax()], np.diag(spreads.clip(None, 1)), spreads

    def _climbed(self, target: Target, *start: Array) -> Peak:
        if self._known and (peak := peak_near(target.as_terms(), *start)).is_smooth:
            return peak
        return climb_to_a_peak(target.as_terms(), *start)

    @cached_property
    def _target(self) -> Target:
        """A short search takes less time than building a good gradient would."""
        if self.reduced:
            return self.reduced.collapsed.target
        return self.whole.target if self._is_costly else self.whole.rough_target

    @cached_property
    def _budget(self) -> Budget:
        budget = plan(self._target, self.work, short=True)
        # A fold's few draws may fail a check by chance, and more of them cost far less than SMC.
        return replace(budget, attempts=_FOLD_ATTEMPTS) if self._known else budget

    def _residuals(self) -> Residuals | None:
        return None if self.reduced else self.whole.residuals

    def _highest(self) -> Peak:
        terms = self._target.as_terms()
        if not self._before_calibration:
            return self._climbed(self._target, *self._start(self._target))
        peak, spreads = self._before_calibration
        # An uncalibrated rule's errors add up over many groups.
        if peak.is_smooth:
            return replace(peak, height=float(terms.height(peak.point[:, None])[0]))
        return climb_to_a_peak(terms, peak.point, peak.axes, spreads)

    def _obstacle(self) -> str | None:
        target = self._target
        if target.dimension > _MOST_WEIGHTED:
            return f"over {_MOST_WEIGHTED} parameters remain"
        if len(target.integers) or len(target.angles):
            return "a variable is discrete or an angle"
        if target.hierarchy:
            return "the peak of a hierarchy lies far from its mass"
        if target.dimension > MOST_BY_DIFFERENCES and not target.has_gradient():
            return "there are many parameters and no gradient"
        return None

    @cached_property
    def modality(self) -> Modality:
        """At any sign of another peak SMC is the safer way, however low that peak is."""
        target, rng = self._target, self._rng
        if (obstacle := self._obstacle()) or not (peak := self._highest()).is_smooth:
            return Modality([], None, obstacle or "the density has no smooth peak")
        if self._known and not self._known.ridges:
            return Modality([peak], None, None)
        depth = _NEGLIGIBLE_PEAK if self._is_costly else np.inf
        search = Search(target, rng, [peak], axes=peak.axes, depth=depth)
        search.peaks = [peak := search.with_ridges(peak)]
        if self._known:
            return Modality([peak], None, None)
        draws = peak.point[:, None] + peak.axes @ rng.standard_normal((len(peak.point), 200))
        if strained_by(target, draws, STRAINED_TAIL, rng, 4 * self._budget.particles):
            return Modality([peak], None, "the posterior lies far out in the prior")
        projection = (
            projection_of(self._residuals(), peak.point, search.draws) if peak.ridges else None
        )
        # A climb that is merely slow ends no higher than the peak's own tail would have it.
        tail = peak.student_t(5.0, np.arange(0)).log_density
        starts = from_the_prior(self._budget.search_starts, lambda x, heights: heights - tail(x))
        peaks, fault = find_peaks(
            search, [starts, for_twins(lambda _: projection), from_the_data_side]
        )
        if peaks[1:] and not projection:  # whose draws range over all the peaks
            return Modality(peaks, None, "the search found another peak")
        return Modality(
            [x if x.profiles else search.with_ridges(x) for x in peaks], projection, fault
        )

    @property
    def only_peak(self) -> Peak | None:
        peaks, projection, fault = self.modality
        return None if fault or projection or peaks[1:] else peaks[0]

    def by_importance(self, request: Request) -> Weighed:
        if self.reduced and self.reduced.is_a_finite_sum:
            theta = request.rng.standard_normal((1, request.draws))
            value = self.reduced.log_sum
            return Weighed(
                "enumeration", {"enumeration": value}, 0.0, theta, "summed over every setting"
            )
        request.report("looking for modes")
        peaks, projection, fault = self.modality
        if fault:
            raise DeclinedError(fault)
        rng, tolerance, report = request.rng, request.tolerance, request.report
        return by_importance(
            self._target,
            peaks,
            rng,
            request.budget(self._budget),
            tolerance,
            report,
            None,
            projection,
            draws=request.draws,
        )

    def by_smc(self, request: Request) -> Weighed:
        rng, whole = request.rng, self.whole
        target = (self.reduced.drawing_from(rng).collapsed if self.reduced else whole).target
        if target.dimension > request.most_tempered:
            raise DeclinedError(f"{target.dimension} parameters are too many for SMC to be quick")
        budget = plan(target, self.work, request.particles)
        found = as_weighed(run_smc(target, rng, budget, request.tolerance, request.report))
        if self.reduced or not whole.lacks_gradient:
            return found
        message = "The model has no usable gradient, so SMC made slower, random moves."
        if (
            target.dimension - len(target.integers) > MOST_BY_DIFFERENCES
            or len(target.integers) > 1
        ):
            message += " Nor did it search from the prior for narrow modes."
        return found.with_diagnostics([note("no-gradient", message)])
