"""Checks on posterior draws that another sampler made, from what the model itself shows."""

from dataclasses import replace

import numpy as np
from scipy import stats

from bayespp._core.arrays import Array
from bayespp._core.errors import reason_for
from bayespp._core.results.diagnostics import Diagnostic, doubt, graded, note
from bayespp._core.runtime.progress import SILENT
from bayespp._core.runtime.threads import one_blas_thread
from bayespp._numerics.smc.mode_search import heaviest_rival
from bayespp._numerics.target import dequantise
from bayespp._numerics.weighed import DeclinedError
from bayespp._pymc.engine.collapse import MOST_SAMPLED
from bayespp._pymc.engine.conflict import prior_conflicts
from bayespp._pymc.engine.integral import Integral
from bayespp._pymc.engine.problem import Problem
from bayespp._pymc.engine.request import Request, plan
from bayespp._pymc.engine.scan import Scan
from bayespp._pymc.model.priors import point_mass_fault

_MOST_DRAWS = 1000
_OUTWEIGHED = np.log(10)
_MOST_MISPLACED, _SCAN_TOLERANCE = 0.2, 0.05  # a share of the mass, and nats


def _rival_mode(integral: Integral, x: Array, rng: np.random.Generator) -> list[Diagnostic]:
    def draw(rng: np.random.Generator, count: int) -> Array:
        return integral.draw(rng, count, given=x[:, rng.integers(x.shape[1], size=count)])

    with one_blas_thread():
        target = replace(integral.rough_target, draw=draw)
        rival = heaviest_rival(target, x, rng, plan(target, integral.work))
    if rival is None or rival[1] <= _OUTWEIGHED:
        return []
    gaps = np.abs(np.median(rival[0], axis=1) - np.median(x, axis=1))
    distances = gaps / x.std(axis=1).clip(1e-300)
    (name,) = integral.layout.names(np.argmax(distances, keepdims=True))
    message = (
        f"The draws miss a mode whose mass is {rival[1]:.1f} nats above that of their own, and "
        f"which differs most in {name!r}. A prior that conflicts with the data is the usual "
        "cause. Use method='smc', or standardise the data."
    )
    return [graded("missed-mass", message, rival[1], _OUTWEIGHED, bad=True)]


def _misplaced_share(rough: Scan, x: Array, rng: np.random.Generator) -> list[Diagnostic]:
    """Set the draws against those of a scan, by Kolmogorov's distance in each rough row."""
    try:
        found, fault = rough.weighed(Request(rng, _SCAN_TOLERANCE, SILENT), one_labelling=True)
    except DeclinedError as reason:
        return rough.doubts(x, str(reason), rng)
    theirs, ours = (rough.sorted_values(points) for points in (x, found.points))
    distances = stats.ks_2samp(theirs, ours, axis=1, method="asymp").statistic
    if (distance := distances.max()) <= _MOST_MISPLACED or fault:
        return rough.doubts(x, fault, rng)
    name, _ = rough.integral.layout.element(sorted(rough.lines)[distances.argmax()])
    message = (
        f"The likelihood has many peaks along {name!r}, and at least {distance:.0%} of the "
        "posterior lies on others than these draws do. Use bp.evidence(model).fit instead."
    )
    return [graded("missed-mass", message, distance, _MOST_MISPLACED, bad=True)]


def check_posterior(problem: Problem, x: Array, rng: np.random.Generator) -> list[Diagnostic]:
    """Look for a far heavier mode than that of the unconstrained draws `x`, and for conflicts."""
    if fault := point_mass_fault(problem.graph):
        return [doubt("point-mass", fault)]
    x = x[:, np.isfinite(x).all(axis=0)]
    x = x[:, :: max(1, x.shape[1] // max(_MOST_DRAWS, 5 * len(x)))]
    if not (x.size and np.ptp(x, axis=1).any()):
        return []  # the checks of the chains report draws that never moved
    if len(x) > MOST_SAMPLED:
        message = f"No search was made for a heavier mode, in over {MOST_SAMPLED:,} parameters."
        return [note("not-checked", message)]
    try:
        x = dequantise(problem.whole.target, x, rng)
        with one_blas_thread(), np.errstate(all="ignore"):
            scan = problem.scan(x, SILENT)
            found = _misplaced_share(scan, x, rng) if scan else []
        return (found or _rival_mode(problem.whole, x, rng)) + prior_conflicts(
            problem.whole, x, rng
        )
    except Exception as error:  # whatever the cause, the draws are worth keeping
        return [doubt("unsearched", f"The search for a heavier mode failed. {reason_for(error)}")]
