"""The MAP, the maximum likelihood and Laplace's mode of a model, each verified or flagged."""

import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Any, Literal

import numpy as np
import pymc as pm
import pytensor.tensor as pt

from bayespp._core.arrays import Array
from bayespp._core.errors import ModelError
from bayespp._core.results.diagnostics import Diagnostic, doubt, note
from bayespp._core.results.text import counted
from bayespp._core.runtime.metering import OutOfEvaluationsError
from bayespp._core.runtime.progress import Progress
from bayespp._core.runtime.threads import one_blas_thread
from bayespp._numerics.optimize.ascent import ascend
from bayespp._numerics.optimize.data_side import data_side_starts
from bayespp._numerics.optimize.least_squares import best_fits
from bayespp._numerics.optimize.newton import MAX_NEWTON_DECREMENT
from bayespp._numerics.optimize.search import Climber, Peak
from bayespp._numerics.search.peaks import SPENT
from bayespp._numerics.settings import DEFAULTS
from bayespp._numerics.target import spreads_of
from bayespp._pymc.backend import interpreted
from bayespp._pymc.integration.frugal import highest_peaks, is_frugal, unsearched
from bayespp._pymc.integration.integral import Integral
from bayespp._pymc.integration.roads import Request
from bayespp._pymc.integration.rough import RoughModel, probe
from bayespp._pymc.model.density import FEW_DIMENSIONS, Density
from bayespp._pymc.model.expressions import depends_on, total
from bayespp._pymc.model.graph import ModelGraph
from bayespp._pymc.model.hierarchy import ScaledVariables
from bayespp._pymc.model.layout import Parameter
from bayespp._pymc.model.misfits import misfits
from bayespp._pymc.model.objective import feasible_start, objective
from bayespp._pymc.model.priors import drawable_parameters, point_mass_fault
from bayespp._pymc.modes.diagnostics import diagnose_peak, near_a_bound
from bayespp._pymc.structure.residuals import residuals_of

type Goal = Literal["map", "ml", "laplace"]

_CAUTIONS = (10, 2)
_MOST_NECKS = 10
_RESTARTS = 6
_RESTART_ITERATIONS, _NECK_ITERATIONS = 100, 10
_MOST_FITS, _MOST_ROUNDS = 120, 4
_MANY_DIMENSIONS, _RIVAL = 30, 10.0  # the second in nats
_VERY_MANY_DIMENSIONS = 500
_TIE = 1e-6
_SURVEYED, _CLIMBED = 40, 5  # peaks of a rough model


@dataclass(frozen=True)
class Optimum:
    """The best peak, the other verified ones, and the parameters that play no part."""

    peak: Peak
    others: list[Peak]
    absent: list[Parameter]
    density: Density
    diagnostics: list[Diagnostic]
    smooth: Array

    def error_axes(self, peak: Peak) -> Array:
        """A root of the inverse curvature, with NaN in the rows for which that means nothing."""
        mode, axes = peak.mode, np.full((len(peak.point), max(len(self.smooth), 1)), np.nan)
        is_on_boundary = any(item.code == "on-boundary" for item in self.diagnostics)
        if peak.edge or not (len(self.smooth) and (mode.status == "verified" or is_on_boundary)):
            return axes
        if mode.status == "verified":
            axes[self.smooth] = mode.curvature.axes
            return axes
        at_bounds = np.isin(self.smooth, near_a_bound(self.density.layout, peak.point))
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


def _pymc_map(graph: ModelGraph, rng: np.random.Generator, options: Mapping[str, Any]) -> Array:
    settings = {
        "progressbar": False,
        "jitter": False,
        "random_seed": int(rng.integers(2**31)),
        **options,
    }
    # This is only a starting point, so it is not worth compiling for.
    with interpreted(), warnings.catch_warnings(action="ignore"), np.errstate(all="ignore"):
        warnings.filterwarnings("error", "Unknown solver options")
        try:
            point = pm.find_MAP(model=graph.pymc, return_inferencedata=False, **settings)
        except pm.exceptions.SamplingError:  # PyMC's own start is impossible, and ours is not
            return graph.layout.start
        except (TypeError, ValueError, KeyError, Warning) as error:
            raise ModelError(
                f"pm.find_MAP cannot take the options {list(options)}: {error}"
            ) from error
    x = graph.layout.pack([np.asarray(point[v.name])[..., None] for v in graph.layout.values])
    return x[:, 0]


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


def _other_starts(
    graph: ModelGraph, prior: Integral, search: Climber, density: Density, peaks: Sequence[Peak]
) -> Iterator[tuple[Array, int]]:
    """Ends of short climbs: from the prior, from the residuals, and from the side of the data.

    Each set comes with the number of its points that are worth a climb by Newton's method.
    """
    layout, home = graph.layout, _highest(peaks)
    is_verified = home.mode.status == "verified"
    count = int(np.clip(3e6 / (density.function.work + 300), 20, 2000))
    x = np.hstack([_scattered(prior, at, count, search.rng) for at in (layout.start, home.point)])
    fixed = np.setdiff1d(np.arange(len(x)), np.r_[search.smooth, search.integers])
    x[fixed] = home.point[fixed, None]
    if residuals := residuals_of(graph):
        draws = x[:, :count:2]
        draws = draws[:, np.isfinite(draws).all(axis=0)]
        spreads = np.diag(spreads_of(draws))[:, residuals.rows]
        some = min(max(count // 4, 10), _MOST_FITS)
        # One part of a curve may press on its bound only because it has taken another's place.
        for own in np.array_split(draws, _MOST_ROUNDS if draws.shape[1] > 4 * some else 1, axis=1):
            yield best_fits(residuals.values, own, spreads, some, search.rng), _RESTARTS
            if _highest(peaks).mode.status == "verified":
                break
    most = 1 if len(search.smooth) > _MANY_DIMENSIONS else 2 if residuals else _RESTARTS
    x = np.hstack([x, home.point[:, None]])
    x = x[:, np.isfinite(density.value(x))]
    axes = np.zeros((len(x), len(search.smooth)))
    axes[search.smooth] = home.mode.curvature.axes if is_verified else np.eye(len(search.smooth))
    terms = density.as_terms(partial(misfits, graph, layout, list(graph.terms)))
    if density.has_fast_gradient:
        spreads = np.diag(spreads_of(x))[:, search.smooth]
        x = ascend(terms, x, np.ones((terms.count, x.shape[1])), spreads, 8)

    def ascended(starts: Array) -> Array:
        weights = np.ones((terms.count, starts.shape[1]))
        return ascend(terms, starts, weights, axes, _RESTART_ITERATIONS)

    if is_verified:
        is_away = [search.distance(home, point, layout.angles) > 3 for point in x.T]
        x = x.compress(is_away, axis=1) if any(is_away) else x
    # The best few, and ever sparser ones below them, which lie in other basins.
    ranks = np.unique(np.geomspace(1, x.shape[1], _RESTARTS + 2).round().astype(int) - 1)
    x = x[:, np.argsort(-density.value(x))[ranks]]
    # A metric from home leads straight back there, unless a start lies in another basin.
    yield ascended(x) if is_verified and len(x) > FEW_DIMENSIONS else x, most
    if len(search.smooth):
        yield (
            ascended(data_side_starts(terms, home.point if is_verified else layout.start, axes)),
            min(most, 3),
        )


def _climb_from_new(
    search: Climber, density: Density, starts: Array, left: int, peaks: list[Peak], report: Progress
) -> None:
    """Newton's method is costly in many dimensions, so there a start must show promise."""
    heights, angles = density.value(starts), density.layout.angles
    is_small = len(search.smooth) <= _MANY_DIMENSIONS
    for place in np.argsort(-heights)[: np.isfinite(heights).sum()]:
        verified = [peak for peak in peaks if peak.mode.status == "verified"]
        if not left or any(search.distance(p, starts[:, place], angles) < 3 for p in verified):
            continue
        if is_small or heights[place] > _highest(peaks).mode.value - (_RIVAL if verified else -1):
            report(f"climb {len(peaks) + 1}")
            iterations = _RESTART_ITERATIONS if is_small else None
            peaks.append(search.climb(starts[:, place], iterations, known=verified))
            left -= 1


def _from_a_survey(rough: RoughModel, search: Climber, density: Density) -> list[Peak]:
    """A survey ranks peaks by the posterior, and so gives more than are climbed."""
    starts = rough.leading(_SURVEYED)
    heights = density.value(starts)
    best = np.argsort(-heights, kind="stable")[:_CLIMBED]
    return [search.climb(start) for start in starts.T[best[heights[best] > -np.inf]]]


def _highest(peaks: Sequence[Peak]) -> Peak:
    """Among equals, the first: it is the one that the user's starting values lead to."""
    top = max(peak.mode.value for peak in peaks)
    equals = [peak for peak in peaks if peak.mode.value >= top - _TIE]
    return next((peak for peak in equals if peak.mode.status == "verified"), equals[0])


def _first_peaks(
    graph: ModelGraph, goal: Goal, search: Climber, start: Array, options: Mapping[str, Any]
) -> list[Peak]:
    """Climb from the start, with short steps first, and from the MAP that PyMC finds if asked."""
    is_careful = start.any() and len(start) <= _MANY_DIMENSIONS
    peaks = [search.climb(start, caution=caution) for caution in _CAUTIONS if is_careful]
    peaks.append(search.climb(start))
    is_apt = goal == "map" and len(search.smooth) and np.array_equal(start, graph.layout.start)
    if options and is_apt and not graph.has_black_box:
        found = _pymc_map(graph, search.rng, options)
        if np.isfinite(search.objective.value(found[:, None])[0]):
            peaks.append(search.climb(found))
    elif options:
        raise ModelError(
            f"pm.find_MAP does not suit this model, so it has no use for {list(options)}."
        )
    return peaks


def _from_the_start(
    graph: ModelGraph,
    goal: Goal,
    search: Climber,
    density: Density,
    options: Mapping[str, Any],
    near: Array | None,
) -> list[Peak]:
    if near is not None:
        near = np.where(np.isfinite(near), near, graph.layout.start[:, None])
        if (heights := density.value(near)).max() > -np.inf:
            return [search.climb(near[:, heights.argmax()])]
    if (start := feasible_start(density, search.rng)) is None:
        raise ModelError(
            "The model's density is zero or undefined at its initial point and all around it. "
            "Check the data against the likelihood's support, or set initval=."
        )
    return _first_peaks(graph, goal, search, start, options)


def _finished(goal: Goal, search: Climber, density: Density, peak: Peak) -> Peak:
    """Climb on from a peak that is not verified. It may lie against a wall, or on a kink."""
    is_costly = peak.mode.status == "flat" and len(search.smooth) > _VERY_MANY_DIMENSIONS
    if peak.mode.status != "verified" and not is_costly:
        peak = search.climb(peak.point)
    at_bounds = near_a_bound(density.layout, peak.point)
    if peak.mode.status == "verified":
        peak = search.unless_on_a_ridge(peak)
    peak = peak if peak.edge else search.unless_on_a_level_ridge(peak, at_bounds)
    if (
        peak.edge
        or peak.mode.status == "verified"
        or goal == "laplace"
        or not density.gradient_function
    ):
        return peak
    if len(at_bounds) and peak.mode.newton_decrement < MAX_NEWTON_DECREMENT:  # it is smooth there
        return peak
    # Where a density grows without limit, the end of floating point looks like a wall.
    values = density.layout.unpack(1.1 * peak.point[:, None])
    if not (len(at_bounds) or density.function.overflows(*values)):
        peak = search.finish_at_boundary(peak)
    return search.finish_nonsmooth(peak)


def _best_and_others(
    graph: ModelGraph, goal: Goal, search: Climber, best: Peak, peaks: Sequence[Peak]
) -> tuple[Peak, list[Peak], list[Diagnostic]]:
    """The peak to report, each other verified mode from the highest down, and the diagnostics."""

    def same(one: Peak, other: Peak) -> bool:
        return search.distance(one, other.point, graph.layout.angles) < 0.1

    verified = [peak for peak in peaks if peak.mode.status == "verified"]
    distinct = [best] if best.mode.status == "verified" else []
    for peak in sorted(verified, key=lambda peak: -peak.mode.value):
        if not any(same(known, peak) for known in distinct):
            distinct.append(peak)
    diagnostics = diagnose_peak(graph, search, best, goal)
    if distinct and any(item.code == "no-mode" for item in diagnostics):
        best = _highest(verified)
        diagnostics.append(note("local-mode", "The values are those of the highest local mode."))
    others = [peak for peak in distinct if best.edge != "ridge" and not same(peak, best)]
    if others:
        gap = max(best.mode.value - others[0].mode.value, 0)
        message = (
            f"Restarts found {counted(len(others), 'other mode')}, the next {gap:.2g} nats lower"
            + (", so one point does not describe this model." if gap < _RIVAL else ".")
        )
        diagnostics.append(note("several-modes", message, gap))
    return best, others, diagnostics


def _by_few_calls(
    prior: Integral, search: Climber, density: Density, report: Progress
) -> tuple[list[Peak], str | None]:
    found, fault = highest_peaks(
        prior, density, Request(search.rng, np.nan, report, None, DEFAULTS)
    )
    peaks = list[Peak]()
    for start in found[: 1 if fault else None]:
        try:
            peaks.append(search.climb(start.point, 1 if fault else 25))
        except OutOfEvaluationsError:
            if not peaks:
                raise
            return peaks, SPENT
    return peaks, fault


def _by_many_starts(
    prior: Integral,
    search: Climber,
    density: Density,
    peaks: list[Peak],
    report: Progress,
    *,
    is_thorough: bool,
) -> RoughModel | None:
    """Add to the peaks. A search that is not thorough stops where there can be no verified mode."""
    graph, home = prior.graph, _highest(peaks)
    necks = _necks(prior.centred, home.point)
    if necks.size and (depths := density.value(necks)).max() > home.mode.value:
        peaks.append(search.climb(necks[:, np.argmax(depths)], _NECK_ITERATIONS))
    if not is_thorough and _highest(peaks).mode.status == "flat":
        return None
    with one_blas_thread():
        if rough := probe(graph, home.point[:, None], search.rng, report):
            peaks += _from_a_survey(rough, search, density)
    for starts, most in _other_starts(graph, prior, search, density, peaks):
        _climb_from_new(search, density, starts, most, peaks, report)
    return rough


def find_optimum(
    graph: ModelGraph,
    goal: Goal,
    rng: np.random.Generator,
    report: Progress,
    options: Mapping[str, Any] | None = None,
    *,
    near: Array | None = None,
    is_local: bool = False,
) -> Optimum:
    """The first climb starts from the best of the points `near`. If `is_local`, it is the last."""
    layout, (density, absent) = graph.layout, _density(graph, goal)
    free = layout.rows(p for p in layout.parameters if p not in absent)
    integers = np.intersect1d(free, layout.integers)
    search = Climber(objective(density), np.setdiff1d(free, integers), integers, rng)
    prior = Integral(graph, layout, [], drawable_parameters(graph))
    peaks, fault, rough = list[Peak](), None, None
    is_sparing = is_frugal(graph) and not (absent or options or is_local)
    if is_sparing:
        peaks, fault = _by_few_calls(prior, search, density, report)
    try:
        with np.errstate(all="ignore"):
            if not is_sparing:
                peaks = _from_the_start(graph, goal, search, density, options or {}, near)
            if len(free) and not is_local and (fault or not is_sparing):
                is_thorough = near is None
                rough = _by_many_starts(
                    prior, search, density, peaks, report, is_thorough=is_thorough
                )
                fault = None
        best = _finished(goal, search, density, _highest(peaks))
    except OutOfEvaluationsError:
        if not is_sparing:
            raise
        best = _highest(peaks)
    best, others, diagnostics = _best_and_others(graph, goal, search, best, peaks)
    with np.errstate(all="ignore"):
        diagnostics += rough.doubts(best.point[:, None]) if rough else []
    diagnostics += [unsearched(fault)] if fault else []
    if goal != "ml" and (fault := point_mass_fault(graph)):
        diagnostics.append(doubt("point-mass", fault))
    if absent:
        message = f"The likelihood does not depend on {[p.name for p in absent]}: no ML value."
        diagnostics.append(note("not-in-likelihood", message))
    return Optimum(best, others, absent, density, diagnostics, search.smooth)
