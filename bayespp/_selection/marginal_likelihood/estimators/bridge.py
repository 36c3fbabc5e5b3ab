"""The evidence by bridge sampling on posterior draws, checked against SMC."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import partial

import numpy as np

from bayespp._core.arrays import Array
from bayespp._core.errors import ModelError
from bayespp._core.inputs.options import SMC_OPTIONS
from bayespp._core.results.diagnostics import about, graded, note
from bayespp._core.results.result import FrozenDict
from bayespp._core.runtime.progress import SILENT, Progress, prefixed
from bayespp._core.runtime.threads import one_blas_thread
from bayespp._inference import engines
from bayespp._inference.convergence import mcmc_ess
from bayespp._inference.draws import Draws
from bayespp._inference.fitted import Fit
from bayespp._inference.methods import ROUTES
from bayespp._numerics.bridge.chains import bridge_from_chains
from bayespp._numerics.bridge.estimator import Bridge, diagnose_bridge
from bayespp._numerics.weighed import DeclinedError
from bayespp._pymc.engine.collapse import Reduced
from bayespp._pymc.engine.guards import check_rounding, evaluation_notes
from bayespp._pymc.engine.remainder import unreduced
from bayespp._pymc.engine.request import plan
from bayespp._selection.marginal_likelihood.problem import EvidenceProblem
from bayespp._selection.marginal_likelihood.result import Evidence

_CROSS_CHECK_TOLERANCE = 0.05
_FEWEST_BRIDGE_DRAWS = 100
_USUAL_CHAINS, _USUAL_DRAWS = 4, 1000


def _usable_points(draws: Draws) -> Array:
    points = draws.points
    if (usable := np.isfinite(points).all(axis=0)).all():
        return points
    if usable.mean() < 0.999:
        names = draws.graph.layout.names(np.flatnonzero(~np.isfinite(points).all(axis=1)))
        raise ModelError(
            f"Some draws of {names} were rounded onto a bound. Sample with "
            "idata_kwargs={'include_transformed': True}, or use method='smc'."
        )
    # So few can repeat a neighbour without a visible effect.
    kept = np.flatnonzero(usable)
    return points[:, kept[np.searchsorted(kept, np.arange(len(usable))).clip(0, len(kept) - 1)]]


def _refuse_too_few(count: int, dimension: int) -> None:
    if count < (needed := _FEWEST_BRIDGE_DRAWS + 4 * dimension):
        raise ModelError(
            f"{count} draws are too few for a bridge, which needs {needed:,} here. Draw more, or "
            "use method='smc'."
        )


def bridge_step(problem: EvidenceProblem, draws: Draws) -> tuple[Bridge, Mapping[str, str]]:
    """The bridge, and how variables were integrated out of it."""
    integral, rng, points = problem.engine.integral, problem.rng, _usable_points(draws)
    bridge = partial(bridge_from_chains, rng=rng, tolerance=problem.target_mcse, mcmc_ess=mcmc_ess)
    chains = points.reshape(len(points), draws.chains, -1)
    with np.errstate(all="ignore"), one_blas_thread():
        for reduced in _reductions(problem):
            _refuse_too_few(draws.count, reduced.collapsed.target.dimension)
            try:
                target, theta, log_target = reduced.marginal_chains(chains)
            except DeclinedError:  # the next block is tried, and at last none
                continue
            evaluations = plan(target, reduced.integrator.work, short=True).evaluations
            found = bridge(target, theta, log_target=log_target, evaluations=evaluations)
            return found, reduced.integrated
        target = unreduced(integral, rng).target
        _refuse_too_few(draws.count, target.dimension)
        return bridge(target, chains, evaluations=plan(target, integral.work).evaluations), {}


def _reductions(problem: EvidenceProblem) -> Iterator[Reduced]:
    collapses = problem.request(problem.tolerance, SILENT).collapses
    blocks = problem.engine.reductions() if collapses else ()
    return (reduced.drawing_from(problem.rng) for reduced in blocks)


def _sample(problem: EvidenceProblem, report: Progress) -> Fit:
    """Refuse first if the draws would be too few."""
    options = {k: v for k, v in problem.options.items() if k not in SMC_OPTIONS}
    integral = problem.engine.integral
    count = options.get("draws", _USUAL_DRAWS) * (options.get("chains") or _USUAL_CHAINS)
    if count < _FEWEST_BRIDGE_DRAWS + 4 * integral.layout.dimension:
        with np.errstate(all="ignore"):
            reduced = next(_reductions(problem), None)
        _refuse_too_few(count, (reduced.split.outer if reduced else integral.layout).dimension)
    return engines.by_nuts(problem.engine, problem.rng, options, report)


def estimate(problem: EvidenceProblem, report: Progress) -> Evidence:
    _ = problem.engine.guarded  # its guards come before a long run
    fit = problem.sampled or _sample(problem, report)
    draws = engines.draws_of(fit)
    density = problem.engine.integral.density
    density.holds_at(draws.points[:, :: max(1, draws.count // 6)])  # or it falls back
    bridge, integrated = bridge_step(problem, draws)
    estimates = {"bridge": bridge.log_z}
    found = diagnose_bridge(bridge)
    if fit.method not in ROUTES:
        found += problem.engine.guarded.diagnostics + check_rounding(
            problem.engine.integral, draws.points
        )
        found += evaluation_notes(density)
    if problem.cross_check:
        run = problem.solved(_CROSS_CHECK_TOLERANCE, prefixed("cross-check", report))
        estimates[run.method] = run.log_z
        gap = run.log_z - bridge.log_z
        allowed = 0.02 + 4 * float(np.hypot(bridge.mcse, run.mcse))
        if abs(gap) > allowed:
            cause = "the chains may have missed a mode" if gap > 0 else "one of them is wrong"
            message = f"An independent estimate differs by {gap:+.2f} nats, so {cause}."
            if gap > 0:
                message += " Use method='smc'."
            found.append(graded("cross-check", message, abs(gap), allowed, bad=True))
        found += about("The cross-check", run.doubts)
    else:
        found.append(note("unchecked", "A bridge cannot see a mode that the chains missed."))
    source = f"bridge sampling, {draws.count} draws"
    evidence = problem.normalised("bridge", source, estimates, bridge.mcse, fit, report, *found)
    return replace(evidence, integrated=FrozenDict(integrated))
