"""The MAP, the maximum likelihood and Laplace's mode of a model, each verified or flagged."""

import warnings
from collections.abc import Mapping, Sequence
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
from bayespp._core.runtime.progress import Progress
from bayespp._numerics.optimize.data_side import data_side_starts
from bayespp._numerics.optimize.lbfgs import ascend
from bayespp._numerics.optimize.multistart import multistart_ascent
from bayespp._numerics.optimize.search import Peak, Search
from bayespp._pymc.backend import interpreted
from bayespp._pymc.integration.integral import Integral
from bayespp._pymc.integration.joint import one_thread
from bayespp._pymc.integration.rough import RoughModel, probe
from bayespp._pymc.model.density import Density
from bayespp._pymc.model.expressions import depends_on, total
from bayespp._pymc.model.graph import ModelGraph
from bayespp._pymc.model.hierarchy import ScaledVariables
from bayespp._pymc.model.layout import Parameter
from bayespp._pymc.model.misfits import misfits
from bayespp._pymc.model.objective import feasible_start, objective
from bayespp._pymc.model.priors import drawable_parameters, point_mass_fault
from bayespp._pymc.modes.diagnostics import diagnose_peak, near_a_bound

type Goal = Literal["map", "ml", "laplace"]

_CAUTIONS = (10, 2)
_MOST_NECKS = 10
_RESTARTS = 6
_DATA_SIDE_RESTARTS = 3
_RESTART_ITERATIONS = 100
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
            if not options:
                raise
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


def _restart(
    graph: ModelGraph, search: Search, density: Density, peaks: list[Peak], report: Progress
) -> None:
    layout, best = graph.layout, _highest(peaks)
    prior = Integral(graph, layout, [], drawable_parameters(graph))
    count = int(np.clip(3e6 / (density.function.work + 300), 20, 2000))
    with np.errstate(all="ignore"):
        x = np.hstack(
            [_scattered(prior, at, count, search.rng) for at in (layout.start, best.point)]
        )
        fixed = np.setdiff1d(np.arange(len(x)), np.r_[search.smooth, search.integers])
        x[fixed] = best.point[fixed, None]
        x = np.hstack([x, best.point[:, None]])
        heights = density.value(x)
        x, heights = x[:, np.isfinite(heights)], heights[np.isfinite(heights)]
        if density.gradient_function:
            x, heights = multistart_ascent(density.value, density.gradient, x)
        necks = _necks(prior.centred, best.point)
        if necks.size and (depths := density.value(necks)).max() > best.mode.value:
            peaks.append(search.climb(necks[:, np.argmax(depths)], _RESTART_ITERATIONS))
    untried = list(x.T[np.argsort(-heights)])
    for attempt in range(_RESTARTS):
        report(f"restart {attempt + 1} of {_RESTARTS}")
        verified = [peak for peak in peaks if peak.mode.status == "verified"]
        while untried and any(search.distance(p, untried[0], layout.angles) < 3 for p in verified):
            untried.pop(0)
        if untried:
            peaks.append(search.climb(untried[0], _RESTART_ITERATIONS))
            untried = untried[2**attempt :]


def _from_the_data_side(
    graph: ModelGraph, search: Search, density: Density, home: Peak
) -> list[Peak]:
    axes = np.zeros((len(home.point), len(search.smooth)))
    verified = home.mode.status == "verified"
    axes[search.smooth] = home.mode.curvature.axes if verified else np.eye(len(search.smooth))
    terms = density.as_terms(partial(misfits, graph, graph.layout, list(graph.terms)))
    with np.errstate(all="ignore"):
        x = data_side_starts(terms, home.point if verified else graph.layout.start, axes)
        x = ascend(terms, x, np.ones((terms.count, x.shape[1])), axes, _RESTART_ITERATIONS)
    found = [home]
    for start in x.T[np.argsort(-density.value(x))]:
        new = all(search.distance(peak, start, graph.layout.angles) > 3 for peak in found)
        if new and len(found) <= _DATA_SIDE_RESTARTS and density.value(start[:, None])[0] > -np.inf:
            found.append(search.climb(start, _RESTART_ITERATIONS))
    return found[1:]


def _from_a_survey(rough: RoughModel, search: Search, density: Density) -> list[Peak]:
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
    graph: ModelGraph, goal: Goal, search: Search, start: Array, options: Mapping[str, Any]
) -> list[Peak]:
    """Climb from the start, with short steps first, and from the MAP that PyMC finds."""
    peaks = [search.climb(start, caution=caution) for caution in _CAUTIONS if start.any()]
    peaks.append(search.climb(start))
    if goal == "map" and len(search.smooth) and np.array_equal(start, graph.layout.start):
        found = _pymc_map(graph, search.rng, options)
        if np.isfinite(search.objective.value(found[:, None])[0]):
            peaks.append(search.climb(found))
    elif options:
        raise ModelError(
            f"pm.find_MAP does not suit this model, so it has no use for {list(options)}."
        )
    return peaks


def _finished(goal: Goal, search: Search, density: Density, peak: Peak) -> Peak:
    """Climb on from a peak that is not verified. It may lie against a wall, or on a kink."""
    if peak.mode.status == "verified":
        return peak
    peak = search.climb(peak.point)
    if goal == "laplace" or not density.gradient_function:
        return peak
    # Where a density grows without limit, the end of floating point looks like a wall.
    values = density.layout.unpack(peak.point[:, None])
    if not (len(near_a_bound(density.layout, peak.point)) or density.function.overflows(*values)):
        peak = search.finish_at_boundary(peak)
    return search.finish_nonsmooth(peak)


def _best_and_others(
    graph: ModelGraph, goal: Goal, search: Search, best: Peak, peaks: Sequence[Peak]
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
    others = [peak for peak in distinct if not same(peak, best)]
    if others:
        gap = max(best.mode.value - others[0].mode.value, 0)
        message = (
            f"Restarts found {counted(len(others), 'other mode')}, the next {gap:.2g} nats lower, "
            "so one point does not describe this model."
        )
        diagnostics.append(note("several-modes", message, gap))
    return best, others, diagnostics


def find_optimum(
    graph: ModelGraph,
    goal: Goal,
    rng: np.random.Generator,
    report: Progress,
    options: Mapping[str, Any] | None = None,
) -> Optimum:
    layout = graph.layout
    density, absent = _density(graph, goal)
    start = feasible_start(density, rng)
    if start is None:
        raise ModelError(
            "The model's density is zero or undefined at its initial point and all around it. "
            "Check the data against the likelihood's support, or set initval=."
        )
    free = layout.rows(p for p in layout.parameters if p not in absent)
    integers = np.intersect1d(free, layout.integers)
    search = Search(objective(density), np.setdiff1d(free, integers), integers, rng)
    peaks = _first_peaks(graph, goal, search, start, options or {})
    with one_thread(), np.errstate(all="ignore"):
        if rough := probe(graph, _highest(peaks).point[:, None], rng, report):
            peaks += _from_a_survey(rough, search, density)
    if len(free):
        _restart(graph, search, density, peaks, report)
    if len(search.smooth):
        peaks += _from_the_data_side(graph, search, density, _highest(peaks))

    best = _finished(goal, search, density, _highest(peaks))
    best, others, diagnostics = _best_and_others(graph, goal, search, best, peaks)
    with np.errstate(all="ignore"):
        diagnostics += rough.doubts(best.point[:, None]) if rough else []
    if goal != "ml" and (fault := point_mass_fault(graph)):
        diagnostics.append(doubt("point-mass", fault))
    if absent:
        message = f"The likelihood does not depend on {[p.name for p in absent]}: no ML value."
        diagnostics.append(note("not-in-likelihood", message))
    return Optimum(best, others, absent, density, diagnostics)
