"""What there is to say of the best model: how clear its lead is, and whether it fits at all."""

from dataclasses import replace

import numpy as np

from bayespp._core.results.diagnostics import Diagnostic, about, graded
from bayespp._selection.comparison.result import LEADING, Comparison
from bayespp._selection.ppc import PredictiveCheck, check_of_fit


def diagnose_lead(comparison: Comparison) -> list[Diagnostic]:
    if comparison.failures or len(comparison.scores) < 2:
        return []
    merits, (first, second) = comparison._merits, comparison._leading(2)
    scores = {label: comparison._score(label) for label in (first, second)}
    lead = float(merits[first]) - float(merits[second])
    error = 2 * float(np.hypot(scores[first]._nats[1], scores[second]._nats[1]))
    pair = f"The lead of {comparison._name(first)} over {comparison._name(second)}"
    if lead < error and comparison._needs_a_winner:
        message = f"{pair}, {lead:.3f} nats, is within Monte Carlo error. Treat them as tied."
        return [graded("lead-within-error", message, lead, error, bad=True)]
    least, remark = comparison._criterion.least_lead(scores[first], scores[second], lead)
    message = f"{pair}{remark}. Use the average."
    return [graded("weak-lead", message, lead, least, bad=False)] if lead < least else []


def _mixed_scales(result: Comparison) -> list[Diagnostic]:
    """A doubt if the two leading models differ in this way."""
    labels = result._leading(LEADING)
    scales = {label: result._score(label)._fit.model._family.default_scale for label in labels}
    (first, scale), *rest = [pair for pair in scales.items() if pair[1]] or [(None, None)]
    for second, other in (pair for pair in rest if pair[1] != scale):
        message = (
            f"{first!r} and {second!r} have default priors of different widths, {scale:.3g} and "
            f"{other:.3g}, as formulas and arrays do. That alone can decide their ranking. Give "
            "all the models one prior_scale."
        )
        return [graded("mixed-scales", message, np.nan, np.nan, bad=[first, second] == labels[:2])]
    return []


def _check_winner(result: Comparison) -> tuple[PredictiveCheck | None, list[Diagnostic]]:
    winner = f"{result._name(result.best)}, the best"
    checked, found = check_of_fit(result._score(result.best)._fit)
    return checked, about(winner[0].upper() + winner[1:], found)


def with_checks[C: Comparison](result: C) -> C:
    checked, concerns = (None, []) if result.failures else _check_winner(result)
    if type(result) is Comparison and not (result.failures or result._criterion.holds_out_rows):
        concerns += _mixed_scales(result)
    diagnostics = (*diagnose_lead(result), *concerns, *result.diagnostics)
    return replace(result, predictive_check=checked, diagnostics=diagnostics)
