"""The MAP, the maximum likelihood and Laplace's mode of a model, each verified or flagged."""

import logging
import warnings
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Literal

import numpy as np
import pymc as pm
import pytensor.tensor as pt

from bayespp._core.arrays import Array
from bayespp._core.errors import ModelError, reason_for
from bayespp._core.plain_family import PlainFamily
from bayespp._core.results.diagnostics import Diagnostic, doubt, note
from bayespp._core.results.text import counted
from bayespp._core.runtime.metering import OutOfEvaluationsError
from bayespp._core.runtime.progress import Progress
from bayespp._core.runtime.threads import one_blas_thread
from bayespp._numerics.optimize.climber import Climber
from bayespp._numerics.optimize.newton import MAX_NEWTON_DECREMENT, Mode
from bayespp._numerics.search.peaks import SPENT, Peak, Search, find_peaks
from bayespp._numerics.search.starts import by_least_squares, from_the_data_side, from_the_prior
from bayespp._pymc.backend import interpreted, keeping_rows, numpy_mode
from bayespp._pymc.engine.few_evaluations import highest_peaks, suits_few_evaluations, unsearched
from bayespp._pymc.engine.integral import Integral
from bayespp._pymc.engine.mode_diagnostics import diagnose_peak, near_a_bound
from bayespp._pymc.engine.problem import Problem
from bayespp._pymc.engine.scan import Scan
from bayespp._pymc.model.density import Density
from bayespp._pymc.model.expressions import depends_on, total
from bayespp._pymc.model.graph import ModelGraph
from bayespp._pymc.model.hierarchy import ScaledVariables
from bayespp._pymc.model.layout import Parameter
from bayespp._pymc.model.misfits import misfits
from bayespp._pymc.model.objective import feasible_start, objective
from bayespp._pymc.model.priors import point_mass_fault

type Goal = Literal["map", "ml", "laplace"]

_CAUTIONS = (10, 2)
_MOST_NECKS = 10
_RESTARTS = 6
_RESTART_ITERATIONS, _NECK_ITERATIONS = 100, 10
_FIND_MAP_WORK = 2e7  # array elements, so that a large model does not wait for it
_WORTH_SAYING, _SPECK = 0.01, 1e-9  # the first in nats
_MANY_DIMENSIONS, _RIVAL = 30, 10.0  # the second in nats
_VERY_MANY_DIMENSIONS = 500
_TIE = 1e-6
_SURVEYED, _CLIMBED = 40, 5  # peaks of a rough model


@dataclass(frozen=True)
class Optimum:
    """The best peak, the other verified ones, and the parameters that play no part."""

    mode: Mode
    others: list[Mode]
    absent: list[Parameter]
    density: Density
    diagnostics: list[Diagnostic]
    smooth: Array

    def error_axes(self, mode: Mode) -> Array:
        """A root of the inverse curvature, with NaN in the rows for which that means nothing."""
        axes = np.full((len(mode.point), max(len(self.smooth), 1)), np.nan)
        is_on_boundary = any(item.code == "on-boundary" for item in self.diagnostics)
        if mode.edge or not (len(self.smooth) and (mode.is_verified or is_on_boundary)):
            return axes
        if mode.is_verified:
            axes[self.smooth] = mode.curvature.axes
            return axes
        at_bounds = np.isin(self.smooth, near_a_bound(self.density.layout, mode.point))
        inner = np.setdiff1d(np.flatnonzero(~at_bounds), mode.loose_rows)
        rest = mode.curvature.within(inner)
        if len(inner) and rest.values[0] > rest.floor:
            axes[self.smooth[inner]] = np.pad(rest.axes, ((0, 0), (0, axes.shape[1] - len(inner))))
        return axes


def _density(graph: ModelGraph, goal: Goal) -> tuple[Density, list[Parameter]]:
    terms = graph.terms if goal == "laplace" else graph.terms_without_jacobian
    if goal != "ml":
        return Density(graph.layout, terms), []
    likelihood = {name: terms[name] for name in graph.likelihood_names}
    if not likelihood:
        raise ModelError("The model observes nothing. Pass observed= to its likelihood.")
    absent = [p for p in graph.layout.parameters if not depends_on(likelihood.values(), [p.value])]
    # A transform keeps a variable in its support. The others need their prior's walls.
    walled = [p.name for p in graph.layout.parameters if p.transform is None]
    walls = [
        pt.switch(pt.isneginf(terms[name]), -np.inf, 0.0)
        for name in walled + graph.potentials_in("prior")
    ]
    return Density(graph.layout, likelihood | {"the walls of the prior": total(walls)}), absent


def _by_find_map(
    graph: ModelGraph, density: Density, rng: np.random.Generator, options: Mapping[str, Any]
) -> Array | None:
    """Where `pm.find_MAP` ends, if it can take the model."""
    most = np.clip(_FIND_MAP_WORK / (density.function.work + 1000), 30, 5000)
    settings: dict[str, Any] = {"progressbar": False, "jitter": False, "maxeval": int(most)}
    if "backend" not in options:  # this is only the first climb, and not worth compiling for
        settings["compile_kwargs"] = {"mode": numpy_mode()}
    settings |= {"random_seed": int(rng.integers(2**31)), **options}
    with interpreted(), warnings.catch_warnings(action="ignore"), np.errstate(all="ignore"):
        warnings.filterwarnings("error", "Unknown solver options")
        try:
            point = pm.find_MAP(model=graph.pymc, return_inferencedata=False, **settings)
        except Exception as error:
            if options and not isinstance(error, pm.exceptions.SamplingError):
                message = f"pm.find_MAP cannot take the options {list(options)}: {error}"
                raise ModelError(message) from error
            logging.getLogger("bayespp").info("bayespp: pm.find_MAP failed. %s", reason_for(error))
            return None
    x = graph.layout.pack([np.asarray(point[v.name])[..., None] for v in graph.layout.values])
    return x[:, 0] if np.isfinite(x).all() and np.isfinite(density.value(x)[0]) else None


def _shortfall(density: Density, x: Array, climbed: Mode, best: Mode) -> list[Diagnostic]:
    """`x` is where `pm.find_MAP` ended, and `climbed` is where that led."""
    if not best.is_verified or (gap := best.value - density.value(x[:, None])[0]) < _WORTH_SAYING:
        return []
    is_lower = climbed.is_verified and climbed.value < best.value - _WORTH_SAYING
    where = "on the way to a lower peak" if is_lower else "short of the mode"
    message = f"pm.find_MAP stopped {where}, {gap:.3g} nats below this one. The search went on."
    return [note("find-map-stopped", message, gap)]


def _scattered(prior: Integral, around: Array, count: int, rng: np.random.Generator) -> Array:
    """Draws of the prior, as far as it has any, and points at many distances from `around`."""
    noise = rng.standard_normal((len(around), count)) * np.logspace(-1.5, 0.5, count)
    x = np.where(around[:, None] == 0, 3 * noise, around[:, None] * np.exp(noise))
    x[:, 1::4] = around[:, None] + (1 + np.abs(around[:, None])) * noise[:, 1::4]
    with suppress(ModelError):  # then the other points have to do
        x[:, ::2] = prior.draw(rng, x[:, ::2].shape[1], given=x[:, ::2])
    return x


def _necks(centred: ScaledVariables, around: Array) -> Array:
    """Points deep in each funnel, where the density of a centred hierarchy may be unbounded."""
    parents = centred.parents[:_MOST_NECKS]
    x = np.repeat(around[:, None], len(parents), axis=1)
    if len(parents):
        x[parents, np.arange(len(parents))] = -300
        x[centred.rows] = centred.location_and_log_scale(x)[0]
    return x


def _as_a_peak(mode: Mode, smooth: Array) -> Peak:
    """Nothing counts as having arrived at a point that is not verified."""
    axes = np.zeros((len(mode.point), len(smooth)))
    is_smooth = mode.is_verified and not mode.edge
    axes[smooth] = mode.curvature.axes if is_smooth else _SPECK * np.eye(len(smooth))
    return Peak(mode.point, mode.value, axes, is_smooth)


def _other_peaks(
    whole: Integral, density: Density, climber: Climber, known: Sequence[Mode]
) -> Array:
    """The ends of climbs from the residuals, from the prior and from the side of the data."""
    graph, home, smooth = whole.graph, _highest(known), climber.smooth

    def draw(rng: np.random.Generator, count: int) -> Array:
        halves = (
            _scattered(whole, at, -(-count // 2), rng) for at in (graph.layout.start, home.point)
        )
        return np.hstack(list(halves))

    terms = density.as_terms(partial(misfits, graph, graph.layout, list(graph.terms)))
    target = replace(whole.target, draw=draw, terms=lambda: terms)
    others = (x for x in known if x.is_verified and not np.array_equal(x.point, home.point))
    peaks = [_as_a_peak(mode, smooth) for mode in [home, *others]]
    is_small, rng = len(smooth) <= _MANY_DIMENSIONS, climber.rng
    search = Search(
        target, rng, peaks, axes=peaks[0].axes if peaks[0].is_smooth else None, smooth=smooth,
        depth=np.inf if is_small else _RIVAL,  # where Newton's method is costly
    )  # fmt: skip
    count = int(np.clip(3e6 / (density.function.work + 300), 20, 2000))
    starts = [from_the_prior(count if terms.gradient else count // 10 + 10), from_the_data_side]
    if whole.residuals and (is_small or not whole.hierarchy.priors):
        draws = _scattered(whole, graph.layout.start, count, rng)[:, ::2]
        starts.insert(
            0, by_least_squares(whole.residuals, draws[:, np.isfinite(draws).all(axis=0)])
        )
    found, fault = find_peaks(search, starts)
    if fault:
        raise OutOfEvaluationsError(f"{fault}.")
    new = sorted(found[len(peaks) :], key=lambda peak: -peak.height)
    # A point that is not verified may lie on a slope, with no valley between it and a higher one.
    higher = [search.highest_end[1]] if search.highest_end[0] > home.value + _TIE else []
    return np.array([*higher, *(peak.point for peak in new[: _RESTARTS if is_small else 1])])


def _highest(modes: Sequence[Mode]) -> Mode:
    """Among equals, the first: it is the one that the user's starting values lead to."""
    top = max(mode.value for mode in modes)
    equals = [mode for mode in modes if mode.value >= top - _TIE]
    return next((mode for mode in equals if mode.is_verified), equals[0])


def _from_the_start(
    climber: Climber, density: Density, near: Array | None, found: Sequence[Mode]
) -> list[Mode]:
    """Short steps come first, since they keep to the basin that careful starting values are in."""
    known = [mode for mode in found if mode.is_verified]
    if near is not None:
        near = np.where(np.isfinite(near), near, density.layout.start[:, None])
        if (heights := density.value(near)).max() > -np.inf:
            return [climber.climb(near[:, heights.argmax()], known=known)]
    if (start := feasible_start(density, climber.rng)) is None:
        raise ModelError(
            "The model's density is zero or undefined at its initial point and all around it. "
            "Check the data against the likelihood's support, or set initval=."
        )
    is_careful = bool(start.any()) and len(start) <= _MANY_DIMENSIONS
    cautious = [climber.climb(start, caution=caution) for caution in _CAUTIONS * is_careful]
    return [*cautious, climber.climb(start, known=known)]


def _finished(goal: Goal, climber: Climber, density: Density, mode: Mode) -> Mode:
    """Climb on from a peak that is not verified. It may lie against a wall, or on a kink."""
    is_costly = mode.status == "flat" and len(climber.smooth) > _VERY_MANY_DIMENSIONS
    if not mode.is_verified and not is_costly:
        mode = climber.climb(mode.point)
    at_bounds = near_a_bound(density.layout, mode.point)
    if mode.is_verified:
        mode = climber.unless_on_a_ridge(mode)
    mode = mode if mode.edge else climber.unless_on_a_level_ridge(mode, at_bounds)
    if mode.edge or mode.is_verified or goal == "laplace" or not density.gradient_function:
        return mode
    if len(at_bounds) and mode.newton_decrement < MAX_NEWTON_DECREMENT:  # it is smooth there
        return mode
    # Where a density grows without limit, the end of floating point looks like a wall.
    values = density.layout.unpack(1.1 * mode.point[:, None])
    if not (len(at_bounds) or density.function.overflows(*values)):
        mode = climber.finish_at_boundary(mode)
    return climber.finish_nonsmooth(mode)


def _best_and_others(
    graph: ModelGraph, goal: Goal, climber: Climber, best: Mode, modes: Sequence[Mode]
) -> tuple[Mode, list[Mode], list[Diagnostic]]:
    """The peak to report, each other verified mode from the highest down, and the diagnostics."""

    def same(one: Mode, other: Mode) -> bool:
        return climber.distance(one, other.point, graph.layout.angles) < 0.1

    verified = [mode for mode in modes if mode.is_verified]
    distinct = [best] if best.is_verified else []
    for mode in sorted(verified, key=lambda mode: -mode.value):
        if not any(same(known, mode) for known in distinct):
            distinct.append(mode)
    diagnostics = diagnose_peak(graph, climber, best, goal)
    if distinct and any(item.code == "no-mode" for item in diagnostics):
        best = _highest(verified)
        diagnostics.append(note("local-mode", "The values are those of the highest local mode."))
    others = [mode for mode in distinct if best.edge != "ridge" and not same(mode, best)]
    if others:
        gap = max(best.value - others[0].value, 0)
        message = (
            f"Restarts found {counted(len(others), 'other mode')}, the next {gap:.2g} nats lower"
            + (", so one point does not describe this model." if gap < _RIVAL else ".")
        )
        diagnostics.append(note("several-modes", message, gap))
    return best, others, diagnostics


def _by_few_evaluations(
    whole: Integral, climber: Climber, density: Density
) -> tuple[list[Mode], str | None]:
    (found, fault), modes = highest_peaks(whole, density, climber.rng), list[Mode]()
    for start in found[: 1 if fault else None]:
        try:
            modes.append(climber.climb(start.point, 1 if fault else 25))
        except OutOfEvaluationsError:
            if not modes:
                raise
            return modes, SPENT
    return modes, fault


def _by_many_starts(
    problem: Problem, climber: Climber, density: Density, modes: list[Mode], report: Progress
) -> Scan | None:
    """Add to the modes."""
    report("looking for other modes")
    with one_blas_thread():
        if scan := problem.scan(_highest(modes).point[:, None], report):
            # A scan ranks its peaks by the posterior, and so gives more than are climbed.
            heights = density.value(starts := scan.leading(_SURVEYED, climber.rng))
            best = np.argsort(-heights, kind="stable")[:_CLIMBED]
            modes += map(climber.climb, starts.T[best[heights[best] > -np.inf]])
        for start in _other_peaks(problem.whole, density, climber, modes):
            known = [mode for mode in modes if mode.is_verified]
            iterations = _RESTART_ITERATIONS if len(climber.smooth) <= _MANY_DIMENSIONS else None
            modes.append(climber.climb(start, iterations, known=known))
    return scan


def undetermined_scales(problem: Problem, x: Array) -> list[str]:
    """The s of each effect s * z that the likelihood sees only as that product, at points x."""
    layout, effects = problem.graph.layout, problem.whole.hierarchy
    scales = np.setdiff1d(effects.parents, problem.whole.centred.parents)[:_MOST_NECKS]
    if not len(scales):
        return []
    density = problem.whole.density
    terms = np.isin(density.names, problem.graph.likelihood_names)
    rows = ~np.isin(effects.rows, problem.whole.centred.rows)

    def is_level(scale: int) -> bool:
        moved = x.copy()
        moved[scale] += 1
        before, after = (effects.location_and_log_scale(at)[1][rows] for at in (x, moved))
        moved[effects.rows[rows]] *= np.exp(after - before)
        here, there = (density.each(at)[terms].sum(axis=0) for at in (x, moved))
        return np.allclose(here, there, rtol=1e-10, atol=0)

    with keeping_rows(problem.kept), np.errstate(all="ignore"):
        return layout.names(np.array([scale for scale in scales if is_level(scale)], dtype=int))


def find_optimum(
    problem: Problem,
    goal: Goal,
    rng: np.random.Generator,
    report: Progress,
    options: Mapping[str, Any] | None = None,
    *,
    near: Array | None = None,
    is_local: bool = False,
) -> Optimum:
    """A climb starts from the best of the points `near`. If `is_local`, it is the only one."""
    with keeping_rows(problem.kept):
        return _optimum(problem, goal, rng, report, options or {}, near, is_local)


def _optimum(
    problem: Problem,
    goal: Goal,
    rng: np.random.Generator,
    report: Progress,
    options: Mapping[str, Any],
    near: Array | None,
    is_local: bool,
) -> Optimum:
    graph = problem.graph
    layout, (density, absent) = graph.layout, _density(graph, goal)
    free = layout.rows(p for p in layout.parameters if p not in absent)
    integers = np.intersect1d(free, layout.integers)
    climber = Climber(objective(density), np.setdiff1d(free, integers), integers, rng)
    suits_pymc = goal == "map" and len(climber.smooth) and not graph.cost.counts_evaluations
    if options and not suits_pymc:
        raise ModelError(
            f"pm.find_MAP does not suit this model, so it has no use for {list(options)}."
        )
    is_wanted = options or (isinstance(graph.model._family, PlainFamily) and problem.kept is None)
    theirs = _by_find_map(graph, density, rng, options) if suits_pymc and is_wanted else None
    modes, fault, scan = [] if theirs is None else [climber.climb(theirs)], None, None
    if is_sparing := suits_few_evaluations(graph) and not (absent or is_local):
        modes, fault = _by_few_evaluations(problem.whole, climber, density)
    try:
        with np.errstate(all="ignore"):
            modes += [] if is_sparing else _from_the_start(climber, density, near, modes)
            if len(free) and not is_local and (fault or not is_sparing):
                necks = _necks(problem.whole.centred, (home := _highest(modes)).point)
                if necks.size and (depths := density.value(necks)).max() > home.value:
                    modes.append(climber.climb(necks[:, np.argmax(depths)], _NECK_ITERATIONS))
                # From posterior draws, a search stops where there can be no verified mode.
                if near is None or _highest(modes).status != "flat":
                    scan = _by_many_starts(problem, climber, density, modes, report)
                fault = None
        best = _finished(goal, climber, density, _highest(modes))
    except OutOfEvaluationsError:
        if not is_sparing:
            raise
        best = _highest(modes)
    best, others, diagnostics = _best_and_others(graph, goal, climber, best, modes)
    with np.errstate(all="ignore"):
        diagnostics += scan.doubts(best.point[:, None], None, rng) if scan else []
    diagnostics += [] if theirs is None else _shortfall(density, theirs, modes[0], best)
    diagnostics += [unsearched(fault)] if fault else []
    if goal != "ml" and (fault := point_mass_fault(graph)):
        diagnostics.append(doubt("point-mass", fault))
    if absent:
        message = f"The likelihood does not depend on {[p.name for p in absent]}: no ML value."
        diagnostics.append(note("not-in-likelihood", message))
    return Optimum(best, others, absent, density, diagnostics, climber.smooth)
