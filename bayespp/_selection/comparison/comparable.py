"""Whether the scores of several models are on one scale."""

from collections.abc import Hashable, Mapping

from bayespp._core.errors import ModelError
from bayespp._core.interfaces.data_signature import DataSignature, Observations
from bayespp._core.model import Model
from bayespp._core.results.diagnostics import Diagnostic, note
from bayespp._inference.fitted import Fit
from bayespp._selection.score import Score


def _has_all_of(fewer: Observations, more: Observations) -> bool:
    return set(fewer.fingerprint) <= set(more.fingerprint)


def _check_data(first: Observations, second: Observations, pair: str) -> Diagnostic | None:
    if not (first.count and second.count):
        message = (
            "A likelihood given as a Potential shows no data, which are assumed to be the same."
        )
        return note("unverified-data", message)
    if not first.same_as(second) and first.fingerprint != second.fingerprint:
        if first.count != second.count and _has_all_of(
            *sorted((first, second), key=lambda x: x.count)
        ):
            difference = (
                "different observed variables, as when only one imputes a covariate. Give every "
                "model the same distribution for that covariate, even where it is not a term, or "
                "compare by='cv' with bp.Model(model, target=...)"
            )
        elif first.count != second.count:
            difference = (
                f"{first.count:,} and {second.count:,} observations. Use the same rows: where "
                "values are missing, drop those rows for every model"
            )
        elif first.pooled_fingerprint != second.pooled_fingerprint:
            difference = (
                "different observed values. To compare log y with y, observe y in both, as "
                "pm.LogNormal does"
            )
        elif first.sizes == second.sizes:
            difference = "the same values in different rows. Put the rows in one order"
        else:
            message = "The models group the same values differently, assumed to be the same data."
            return note("unverified-data", message)
        raise ModelError(f"Only models of the same data compare, but {pair} have {difference}.")
    if first.discrete_count != second.discrete_count:
        message = "A probability is being compared with a density, which depends on the units."
        return note("mixed-measures", message)
    return None


def check_censoring(sources: Mapping[Hashable, object]) -> None:
    """A censored time is another observation than an event at that time."""
    counts = {}
    for label, source in sources.items():
        source = source._fit if isinstance(source, Score) else source
        model = source.model if isinstance(source, Fit) else source
        if isinstance(model, Model) and model._family.censored is not None:
            counts[model._family.censored] = label
    if len(counts) > 1:
        each = " and ".join(f"{label!r} censors {count:,}" for count, label in counts.items())
        raise ModelError(
            f"Only models of the same data compare, but of the rows, {each}. Give every model the "
            "same Surv() response."
        )


def check_comparable(signatures: Mapping[Hashable, DataSignature]) -> list[Diagnostic]:
    """Raise unless all share their data and their improper priors."""
    # Those with data come first, so that each is checked against one that has some.
    (label, first), *rest = sorted(
        signatures.items(), key=lambda item: not item[1].observations.count
    )
    found = {}
    for other_label, other in rest:
        pair = f"{label!r} and {other_label!r}"
        if concern := _check_data(first.observations, other.observations, pair):
            found[concern.message] = concern
        if unshared := first.improper ^ other.improper:
            raise ModelError(
                f"An improper prior cancels only if every model has it, but {pair} differ in "
                f"{', '.join(sorted(map(str, unshared)))}. Give those variables proper priors, "
                "or compare by='cv'."
            )
    diagnostics = list(found.values())
    if first.improper:
        names = " and ".join(sorted(prior.name for prior in first.improper))
        message = (
            f"The improper prior of {names} is assumed to mean the same in every model. Only "
            "differences in log evidence have meaning."
        )
        diagnostics.append(note("improper-prior", message))
    return diagnostics
