"""Explaining, in terms of the user's variables, why a search did not end at an ordinary mode."""

import numpy as np

from bayespp._core.arrays import Array
from bayespp._core.results.diagnostics import Diagnostic, doubt, graded, note
from bayespp._core.runtime.metering import current_meter
from bayespp._numerics.optimize.climber import Climber
from bayespp._numerics.optimize.newton import MAX_NEWTON_DECREMENT, Mode
from bayespp._pymc.model.graph import ModelGraph
from bayespp._pymc.model.layout import Layout

_NEAR_A_BOUND = 12.0  # in unconstrained units: within about 1e-5 of it
_LEVEL = 1e-6


def near_a_bound(layout: Layout, x: Array) -> Array:
    return layout.transformed[np.abs(x[layout.transformed]) > _NEAR_A_BOUND]


def _on_boundary(graph: ModelGraph, climber: Climber, mode: Mode) -> bool:
    """Whether the density and the variables have reached their limits in the loose directions."""
    steps = mode.loose / np.abs(mode.loose).max(axis=0)
    x = np.repeat(mode.point[:, None], 2 * steps.shape[1] + 1, axis=1)
    if x.shape[1] > current_meter().left:
        return False
    with np.errstate(all="ignore"):
        # Go some way, since near the smallest float even an unbounded density is level.
        steps *= np.maximum(1, 0.15 * np.abs(steps * mode.point[climber.smooth, None]).max(axis=0))
        x[climber.smooth, 1:] += np.hstack([steps, -steps])
        level = np.all(np.abs(climber.objective.value(x) - mode.value) < _LEVEL)
        still = all(np.allclose(v, v[..., :1], 1e-6, 1e-5) for v in graph.constrained(x).values())
    return bool(level and still and mode.newton_decrement < _LEVEL)


def diagnose_peak(graph: ModelGraph, climber: Climber, mode: Mode, goal: str) -> list[Diagnostic]:
    layout = graph.layout
    if mode.edge == "wall":
        return [note("on-boundary", "The mode lies against the edge of the density's support.")]
    if mode.edge == "kink":
        return [note("kink", "The mode lies on a kink of the density, and has no curvature.")]
    if mode.is_verified:
        return []
    loose = climber.smooth[mode.loose_rows]
    is_ridge = mode.edge == "ridge"
    if (
        mode.status == "flat"
        and goal != "laplace"
        and not is_ridge
        and _on_boundary(graph, climber, mode)
    ):
        return [note("on-boundary", f"The mode of {layout.names(loose)} is on its boundary.")]

    subject = "likelihood" if goal == "ml" else "posterior density"
    remedy = "Use an informative prior, or the full posterior."
    extreme = np.intersect1d(climber.smooth, near_a_bound(layout, mode.point))
    if is_ridge or (mode.status == "flat" and not len(extreme)):
        # A ridge is steep across. Where a variable runs away, all curvature fades.
        steepness = (mode.curvature.scales * (1 + np.abs(mode.point[climber.smooth])))[
            mode.loose_rows
        ]
        is_level = mode.curvature.nearly_singular and abs(mode.value) > _LEVEL
        if is_ridge or (is_level and steepness.max() > 1e-3):
            message = (
                f"The {subject} does not determine {layout.names(loose)}: other values fit as "
                f"well, as far as double precision can tell. {remedy}"
            )
            return [doubt("undetermined", message)]
    if mode.status == "flat" or len(extreme):
        names = layout.names(extreme if len(extreme) else loose)
        message = (
            f"The {subject} has no mode: it does not fall as {names} runs to the edge of its "
            f"range. {remedy}"
        )
        return [doubt("no-mode", message)]
    message = (
        "The search stopped at a point that could not be verified as a mode, as happens against "
        "a wall of the density or on a badly scaled problem. Rescale, or set initval=."
    )
    return [graded("not-converged", message, mode.newton_decrement, MAX_NEWTON_DECREMENT, bad=True)]
