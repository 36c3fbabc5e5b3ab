"""`check`."""

import numbers
from collections.abc import Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from bayespp._analysis.scorecard import LEAST_EFFECTIVE_SIZE, Check, Row, score
from bayespp._core.arrays import Seed
from bayespp._core.errors import ModelError
from bayespp._core.inputs import checks
from bayespp._core.inputs.options import no_options, pymc_options
from bayespp._core.interfaces.closed_form import ClosedForm
from bayespp._core.interfaces.posterior import Enumerated
from bayespp._core.model import Model
from bayespp._core.results.diagnostics import Diagnostic, about
from bayespp._core.results.result import verb
from bayespp._core.runtime.progress import Progress, progress
from bayespp._inference.fitted import Fit
from bayespp._inference.fitting import model_of
from bayespp._selection.job import Settings
from bayespp._selection.marginal_likelihood.jobs import evidence_job
from bayespp._selection.marginal_likelihood.result import Evidence

if TYPE_CHECKING:
    import pymc as pm

_EVIDENCE = "log_evidence"
_MOST_PROLONGING = 10


def _evidence_row(result: Evidence, exact: Any) -> Row:
    if not isinstance(exact, numbers.Real):
        raise ModelError(f"The reference for {_EVIDENCE!r} must be a number, not {exact!r}.")
    if np.isnan(result.mcse):
        raise ModelError(f"{result.method!r} is an approximation, with no error to check it by.")
    return Row(
        result.method,
        "the data",
        "log evidence",
        result.log_evidence,
        float(exact),
        result.mcse or 1e-6,
    )


def _against_closed_form(
    result: Fit | Evidence, form: ClosedForm, rng: np.random.Generator
) -> list[Row]:
    from bayespp._analysis import references

    if isinstance(result, Evidence):
        return [_evidence_row(result, form.log_evidence())]
    posterior = form.posterior(rng)
    if isinstance(posterior, Enumerated):
        return list(references.rows_of_hypotheses(result, posterior))
    if result._is_point:
        point = form.point(result.method)
        return list(references.rows_of_point(result, point, posterior.sd())) if point else []
    rows = list(references.rows_of_fit(result, references.statistics_of_posterior(posterior)))
    if result._is_sampled and result.model.target:
        rows += references.rows_of_predictive(result, posterior)
    return rows


def _run_engines(
    model: Model, rng: np.random.Generator, options: Mapping[str, Any], report: Progress
) -> list[Fit | Evidence]:
    from bayespp._inference import engines

    def evidence(source: Any, method: str) -> Evidence:
        return evidence_job(source, Settings(method, cross_check=False), rng).run(report)

    graph = (problem := engines.problem_of(model, rng)).graph
    if len(graph.layout.integers) == graph.layout.dimension:  # there is no gradient to follow
        no_options("smc", options)
        smc = evidence(model, "smc")
        return [smc._fit, smc]
    nuts = engines.by_nuts(problem, rng, options, report)
    slow = [item.value for item in nuts.diagnostics if item.code == "low-ess"]
    if slow and "draws" not in options:  # with so few effective draws, no check could pass
        draws = int(1000 * min(3 * LEAST_EFFECTIVE_SIZE / slow[0], _MOST_PROLONGING))
        nuts = engines.by_nuts(problem, rng, {**options, "draws": draws}, report)
    points = [engines.by_search(goal, problem, rng, {}, report) for goal in ("ml", "map")]
    if model._family.refusal("evidence"):
        return [*points, nuts, engines.by_smc(problem, rng, {}, report)]
    smc = evidence(nuts, "smc")
    return [*points, nuts, smc._fit, smc, evidence(nuts, "bridge")]


def _against_reference(
    source: Any,
    reference: Any,
    rng: np.random.Generator,
    options: Mapping[str, Any],
    report: Progress,
) -> Check:
    from bayespp._analysis import references
    from bayespp._inference import engines

    if isinstance(source, Evidence) and not isinstance(reference, Mapping):
        reference = {_EVIDENCE: reference}
    if not isinstance(reference, Mapping):
        raise ModelError('reference must be a dict by variable, such as {"p": stats.beta(9, 5)}.')
    exact = {
        name: references.statistics_of_reference(name, value)
        for name, value in reference.items()
        if name != _EVIDENCE
    }
    rows: list[Row] = []
    inherited: list[Diagnostic] = []
    if exact:
        fit = source._fit if isinstance(source, Evidence) else source
        if not isinstance(fit, Fit):
            fit = engines.by_nuts(engines.problem_of(source, rng), rng, options, report)
        rows += references.rows_of_fit(fit, exact)
        inherited += fit.diagnostics
    if _EVIDENCE in reference:
        if not isinstance(source, Evidence):
            source = evidence_job(source, Settings("auto"), rng).run(report)
        rows.append(_evidence_row(source, reference[_EVIDENCE]))
        inherited += [item for item in source.diagnostics if item not in inherited]
    return score(rows, inherited)


@verb
def check(
    model_or_result: "Model | pm.Model | Fit | Evidence",
    *,
    reference: Mapping[str, Any] | float | None = None,
    random_seed: Seed = None,
    progressbar: bool = True,
    options: Mapping[str, Any] | None = None,
) -> Check:
    """Set estimates against exact values, in units of their Monte Carlo error.

    The bound on the z scores shares a false-alarm rate of 0.5% among all the comparisons.

    Args:
        model_or_result: For a catalogue model, every engine runs on its PyMC twin. Your own model
            is fitted by NUTS. A `Fit` or an `Evidence` is checked as it is.
        reference: By variable, a frozen SciPy distribution, or numbers for the posterior mean or
            the point estimate. The key "log_evidence" takes the exact evidence. A catalogue
            model needs none.
        random_seed: The same seed gives the same result.
        progressbar: Show the progress of a long run, on a terminal only.
        options: Arguments of `pm.sample`.

    Returns:
        A `Check`.

    Raises:
        ModelError: There is neither a closed form nor a reference, or the reference does not
            match the model's variables.

    Example:
        >>> import bayespp as bp
        >>> coin = bp.models.beta_binomial(7, 10, alpha=2, beta=2)
        >>> checked = bp.check(bp.fit(coin, "smc", random_seed=1))
        >>> checked.passed
        True
    """
    source, rng = model_or_result, checks.generator(random_seed)
    options = pymc_options("nuts", options)
    only_evidence = isinstance(reference, Mapping) and set(reference) == {_EVIDENCE}
    if options and (isinstance(source, Fit | Evidence) or only_evidence):
        raise ModelError("options are for NUTS, which this check does not run.")
    fit = source._fit if isinstance(source, Evidence) else source
    model = model_of(fit)
    if reference is not None:
        with progress(progressbar) as report:
            found = _against_reference(source, reference, rng, options, report)
        return replace(found, _model=model)
    form = model._family.closed_form
    if form is None:
        raise ModelError(
            "This model has no closed form. Give the exact values, as in "
            'reference={"p": stats.beta(9, 5)}.'
        )
    if isinstance(source, Fit | Evidence):
        return replace(
            score(_against_closed_form(source, form, rng), source.diagnostics), _model=model
        )
    form.posterior(rng).mean()  # refuses an improper posterior before any engine runs
    rows: list[Row] = []
    doubts: dict[str, Diagnostic] = {}
    with progress(progressbar) as report:
        results = _run_engines(model, rng, options, report)
    for result in results:
        own = _against_closed_form(result, form, rng)
        rows += own
        for item in result.diagnostics if own else ():
            if item.level == "doubt":
                doubts.setdefault(item.message, about(result.method, [item])[0])
    return replace(score(rows, doubts.values()), _model=model)
