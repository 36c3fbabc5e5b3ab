"""`evidence`: choosing an estimator and running it."""

from collections.abc import Callable, Mapping
from concurrent.futures import Executor
from dataclasses import dataclass, replace
from functools import partial
from os import PathLike
from typing import TYPE_CHECKING, Any

import numpy as np

from bayespp._core.arrays import Seed
from bayespp._core.errors import ModelError
from bayespp._core.files.checkpoints import folder_of
from bayespp._core.inputs import checks
from bayespp._core.inputs.options import limit_of, no_options, smc_options
from bayespp._core.interfaces.closed_form import PartlySampled
from bayespp._core.interfaces.data_signature import DataSignature
from bayespp._core.model import Model, require
from bayespp._core.results.result import FrozenDict, verb
from bayespp._core.runtime.metering import Meter, metered
from bayespp._core.runtime.parallel import check_executor
from bayespp._core.runtime.progress import Progress, progress
from bayespp._inference.fitted import Fit
from bayespp._inference.fitting import (
    TOLERANCE,
    closed_form,
    exact_fit,
    model_of,
    sampled_fit,
    solved,
    wants_closed_form,
)
from bayespp._selection.job import Job, Settings
from bayespp._selection.marginal_likelihood.estimators import ESTIMATORS
from bayespp._selection.marginal_likelihood.result import Evidence, improper_notes

if TYPE_CHECKING:
    import pymc as pm

    from bayespp._selection.marginal_likelihood.problem import EvidenceProblem

METHODS = ("auto", "exact", *ESTIMATORS)


@dataclass(frozen=True, kw_only=True)
class EstimatorJob(Job[Evidence]):
    """A job that runs one of the `ESTIMATORS` on a PyMC model."""

    method: str
    problem: "EvidenceProblem"


def exact_evidence(fit: Fit, value: float, mcse: float, signature: DataSignature) -> Evidence:
    return Evidence(
        log_evidence=value,
        mcse=mcse,
        method=fit.method,
        estimates=FrozenDict({fit.method: value}),
        _fit=fit,
        diagnostics=(*fit.diagnostics, *improper_notes(signature)),
        _signature=signature,
        _source="closed form given the g's, which are sampled" if mcse else "closed form",
    )


def _exact(model: Model, tolerance: float, rng: np.random.Generator, report: Progress) -> Evidence:
    form = solved(model, rng, tolerance)
    value, mcse = form.log_evidence(), form.mcse if isinstance(form, PartlySampled) else 0.0
    return exact_evidence(exact_fit(model, form, rng), value, mcse, form.signature)


def _counted(
    estimate: Callable[[Progress], Evidence],
    meter: Meter,
    report: Progress,
) -> Evidence:
    with metered(replace(meter, report=report, memory={})) as own:
        found = estimate(report)
    calls = f", from {own.count:,} calls" if found._fit._calls_are_dear else ""
    return replace(found, evaluations=own.count, _source=found._source + calls)


def evidence_job(
    source: Any, settings: Settings, rng: np.random.Generator, executor: Executor | None = None
) -> Job[Evidence]:
    """`executor` is for the calls of a black box."""
    limit, options = limit_of(settings.options)
    settings = replace(settings, options=options)
    checks.one_of("method", settings.method, METHODS)
    model, sampled, method = model_of(source), sampled_fit(source), settings.method
    require(model, "evidence")
    # A bridge would call a black box more often than a fresh start does.
    if sampled and method == "auto" and (sampled._has_twins or sampled._calls_are_dear):
        sampled = None
    is_exact = wants_closed_form(model, method)
    if method == "auto" and not is_exact:
        method = "bridge" if sampled else "smc"
    if method == "bridge" and sampled:  # nothing is left for pm.sample to do
        smc_options(method, settings.options)
    if is_exact:
        no_options("exact", settings.options)
        form, exact = closed_form(model), partial(_exact, model, settings.tolerance, rng)
        return Job(run=exact, signature=form.signature, quick=not isinstance(form, PartlySampled))

    from bayespp._selection.marginal_likelihood.estimators import engine
    from bayespp._selection.marginal_likelihood.problem import EvidenceProblem

    if limit < np.inf and method in ("bridge", "pymc-smc"):
        raise ModelError(f"PyMC's samplers keep to no max_evaluations, so {method!r} cannot.")
    options = ESTIMATORS[method].check_options(method, settings.options)
    source = source if isinstance(source, Fit) else model
    problem = EvidenceProblem(
        source, rng, settings.tolerance, options, settings.cross_check, sampled
    )
    estimate = partial(ESTIMATORS[method].estimate, problem)
    if settings.method == "auto" and not (sampled or options):
        method, estimate = "auto", partial(engine.quickest, problem)
    run = partial(_counted, estimate, Meter(limit, executor, settings.checkpoint))
    return EstimatorJob(run=run, signature=problem.signature, method=method, problem=problem)


@verb
def evidence(
    model_or_fit: "Model | pm.Model | Fit",
    method: str = "auto",
    *,
    tolerance: float = TOLERANCE,
    cross_check: bool = True,
    executor: Executor | None = None,
    checkpoint: str | PathLike[str] | None = None,
    random_seed: Seed = None,
    progressbar: bool = True,
    options: Mapping[str, Any] | None = None,
) -> Evidence:
    """Compute the log marginal likelihood, with its error and a verdict.

    This is log p(observed variables) in nats, under the normalised prior. Gaussian blocks,
    independent groups and latent fields are integrated out first. What remains is searched for
    modes, and weighed by importance sampling or, if its checks fail, by SMC. Each gives two
    estimates that fail in different ways.

    Args:
        model_or_fit: A `pm.Model`, a bayespp `Model`, or a `Fit` whose draws are to be used.
        method: "exact", "smc", "bridge", "laplace", "bic" or "pymc-smc". "auto" is the closed
            form where there is one, a bridge for a fit with draws, and otherwise the quickest
            route whose checks pass. SMC's options ask for SMC.
        tolerance: The Monte Carlo error to work towards, in nats, within a bounded budget.
        cross_check: Check "bridge" and "pymc-smc" against an independent SMC run.
        executor: A `concurrent.futures` executor, over which to spread the calls of a black box.
        checkpoint: A folder in which to keep those calls. The same run then resumes from there.
        random_seed: The same seed gives the same result.
        progressbar: Show the progress of a long run, on a terminal only.
        options: "max_evaluations" is a hard limit on `Evidence.evaluations`.
            For "smc", "particles" in each run, and "start": "prior" to take no shortcut.
            For "bridge", the same two, and arguments of `pm.sample` if it has to sample. For
            "pymc-smc", those of `pm.sample_smc`.

    Returns:
        An `Evidence`.

    Raises:
        ModelError: A prior is improper and not declared so, a Potential has no role, or the
            density is undefined where the prior has mass.

    Example:
        >>> import bayespp as bp
        >>> import pymc as pm
        >>> with pm.Model() as model:
        ...     _ = pm.Normal("y", pm.Normal("mu", 0, 1), 1, observed=[0.9, 0.3, 2.0, 1.4, 1.4])
        >>> result = bp.evidence(model, random_seed=1)
        >>> round(result.log_evidence, 1), result.reliable
        (-6.9, True)

    References:
        Del Moral, Doucet and Jasra (2006), Sequential Monte Carlo samplers.
        Meng and Wong (1996), Simulating ratios of normalizing constants via a simple identity.
    """
    check_executor(executor)
    settings = Settings(method, tolerance, options, cross_check, checkpoint=folder_of(checkpoint))
    job = evidence_job(model_or_fit, settings, checks.generator(random_seed), executor)
    if not (cross_check or getattr(job, "method", None) in ("bridge", "pymc-smc")):
        raise ModelError("Only 'bridge' and 'pymc-smc' have a cross_check to turn off.")
    with progress(progressbar) as report:
        return job.run(report)
