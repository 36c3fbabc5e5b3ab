"""Conjugate models of counts and classes."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from bayespp._core.arrays import Array
from bayespp._core.errors import ModelError
from bayespp._core.inputs import checks
from bayespp._core.inputs.alignment import aligned, indexes_of
from bayespp._core.inputs.labels import as_labels, classes_of, codes_of
from bayespp._core.model import Model
from bayespp._exact.conjugate.counts import BetaBinomial, DirichletCategorical, GammaPoisson
from bayespp.models._base import CatalogueModel
from bayespp.models._conjugate import ConjugateFamily, improper_variable, prior_settings
from bayespp.models._recipes import maker

_CONCENTRATIONS = {"uniform": 1.0, "flat": 1.0, "jeffreys": 0.5, "haldane": 0.0}
_MOST_CELLS = 100_000_000  # observations times classes


def _for_each_row(name: str, values: Array, rows: int) -> Array:
    if not rows:
        raise ModelError("There are no observations.")
    if len(values) not in (1, rows):
        raise ModelError(f"{name} must be one number or {rows}, not {len(values)}.")
    return np.resize(values, rows)


@maker
def beta_binomial(
    successes: Any,
    trials: Any,
    alpha: float | None = None,
    beta: float | None = None,
    *,
    prior: str | None = None,
) -> Model:
    """Learn a probability "p" from successes in trials, under p ~ Beta(alpha, beta).

    `fit.predict(n)` gives the successes in n new trials.

    Args:
        successes: A count, or one for each batch of trials.
        trials: The same, or one number for all batches.
        alpha: Prior successes. Zero makes the prior improper.
        beta: Prior failures.
        prior: In place of both: "uniform" (the default), "jeffreys" or "haldane".

    Returns:
        A `Model` with a closed form.

    Raises:
        ModelError: The counts are not valid, or the posterior is improper.

    Example:
        >>> import bayespp as bp
        >>> round(bp.fit(bp.models.beta_binomial(7, 10)).mean["p"], 3)
        0.667
    """
    named = {name: (value, value) for name, value in _CONCENTRATIONS.items()}
    first, second = prior_settings(prior, {"alpha": alpha, "beta": beta}, named)
    a, b = checks.number("alpha", first, 0), checks.number("beta", second, 0)
    rows = aligned({"successes": successes, "trials": trials})
    wins = checks.counts("successes", successes)
    tries = _for_each_row("trials", checks.counts("trials", rows["trials"]), len(wins))
    if np.any(over := wins > tries):
        raise ModelError(f"There cannot be {wins[over][0]} successes in {tries[over][0]} trials.")

    def build(pm: Any) -> None:
        def log_density(p: Any) -> Any:
            return (a - 1) * pm.math.log(p) + (b - 1) * pm.math.log1p(-p)

        p = pm.Beta("p", a, b) if a * b else improper_variable(pm, "p", log_density, "logodds", 0.5)
        pm.Binomial("successes", pm.Data("trials", tries), p, observed=wins)

    lines = [f"p ~ Beta({a:g}, {b:g})", "successes ~ Binomial(trials, p)"]
    form = BetaBinomial(wins, tries, np.array([a, b]))
    return CatalogueModel(
        ConjugateFamily("beta_binomial", form, lines, build, "trials"), indexes_of(rows)
    )


def _read_classes(observations: Any, classes: Any) -> tuple[Array, tuple[Any, ...]]:
    if hasattr(observations, "to_dict") and getattr(observations, "name", None) == "count":
        observations = observations.to_dict()  # from value_counts
    tallied = isinstance(observations, Mapping)
    labels = as_labels("observations", list(observations) if tallied else observations)
    repeats = checks.counts(
        "observations", list(observations.values()) if tallied else [1] * len(labels)
    )
    if classes is None:
        lone_numbers = all(type(label) in (int, float) for label in labels) and not tallied
        if (
            lone_numbers
            and set(labels) != set(range(len(set(labels))))
            and len(set(labels)) > 0.6 * len(labels)
        ):
            raise ModelError(
                "These numbers could be counts or labels. Give counts as a dict by class, or name "
                "the possible labels with classes=."
            )
        classes = labels if tallied else classes_of(labels)
    classes = tuple(dict.fromkeys(as_labels("classes", classes)))
    if len(classes) < 2 or not repeats.sum():
        raise ModelError("This needs an observation and two classes. List them all in classes=.")
    checks.whole("Observations times classes", int(repeats.sum()) * len(classes), 1, _MOST_CELLS)
    return np.repeat(codes_of("observations", labels, classes), repeats), classes


@maker
def dirichlet_categorical(
    observations: Any,
    alpha: float | Sequence[float] | Mapping[Any, float] | None = None,
    *,
    classes: Sequence[Any] | None = None,
    prior: str | None = None,
) -> Model:
    """Learn the probabilities "p" of some classes, under p ~ Dirichlet(alpha).

    Args:
        observations: A label for each observation, or counts by label: a dict, or `value_counts()`.
        alpha: Prior counts: one number, a dict by class, or a list in the order of the classes.
        classes: Every possible class. By default, the keys of a dict, or the labels in order.
        prior: In place of `alpha`: "uniform" (the default), "jeffreys" or "haldane".

    Returns:
        A `Model` with a closed form.

    Raises:
        ModelError: There are under two classes, or numbers could be either counts or labels.

    Example:
        >>> import bayespp as bp
        >>> bp.fit(bp.models.dirichlet_categorical({"red": 2, "blue": 0})).predict().probs
        array([[0.75, 0.25]])
    """
    named = {name: (value,) for name, value in _CONCENTRATIONS.items()}
    (given,) = prior_settings(prior, {"alpha": alpha}, named)
    given = dict(given) if hasattr(given, "keys") else given
    if classes is None and isinstance(given, Mapping):
        classes = list(given)
    codes, labels = _read_classes(observations, classes)
    if isinstance(given, Mapping):
        if set(given) != set(labels):
            raise ModelError(f"alpha must name the classes {list(labels)}, not {list(given)}.")
        given = [given[label] for label in labels]
    counts = _for_each_row("alpha", checks.column("alpha", given), len(labels))
    checks.number("alpha", counts.min().item(), 0)

    def build(pm: Any) -> None:
        def log_density(p: Any) -> Any:
            return pm.math.sum((counts - 1) * pm.math.log(p), axis=-1)

        if counts.all():
            p = pm.Dirichlet("p", counts)
        else:  # a vector takes its length from a parameter
            even = np.full(len(counts), 1 / len(counts))
            p = pm.CustomDist(
                "p",
                even,
                logp=lambda value, _: log_density(value),
                signature="(k)->(k)",
                default_transform=pm.distributions.transforms.simplex,
                initval=even,
            )
        pm.Categorical("y", p, observed=codes)

    shown = ", ".join(
        f"{label}: {count:g}" for label, count in zip(labels[:8], counts, strict=False)
    )
    if len(labels) > 8:
        shown += ", ..."
    lines = [f"p ~ Dirichlet({shown})", "y ~ Categorical(p)"]
    form = DirichletCategorical(codes, labels, counts)
    indexes = tuple(x for x in indexes_of(observations) if len(x) == len(codes))  # unless tallied
    return CatalogueModel(ConjugateFamily("dirichlet_categorical", form, lines, build), indexes)


@maker
def gamma_poisson(
    counts: Any,
    alpha: float | None = None,
    beta: float | None = None,
    *,
    exposure: Any = 1.0,
    prior: str | None = None,
) -> Model:
    """Learn the "rate" of events, under rate ~ Gamma(alpha, beta).

    `fit.predict(t)` gives the events in a new exposure t.

    Args:
        counts: The number of events in each period.
        alpha: The prior's shape: prior events.
        beta: The prior's rate: prior exposure.
        exposure: The length of each period.
        prior: In place of both: "jeffreys" (the default), "flat", or "haldane", which is flat in
            the log of the rate. All three are improper.

    Returns:
        A `Model` with a closed form.

    Raises:
        ModelError: The counts or exposures are not valid, or the posterior is improper.

    Example:
        >>> import bayespp as bp
        >>> bp.fit(bp.models.gamma_poisson([3, 4], alpha=2, beta=1)).mean["rate"]
        3.0
    """
    named = {"jeffreys": (0.5, 0.0), "flat": (1.0, 0.0), "haldane": (0.0, 0.0)}
    first, second = prior_settings(prior, {"alpha": alpha, "beta": beta}, named)
    a, b = checks.number("alpha", first, 0), checks.number("beta", second, 0)
    rows = aligned({"counts": counts, "exposure": exposure})
    events = checks.counts("counts", counts)
    periods = _for_each_row("exposure", checks.column("exposure", rows["exposure"]), len(events))
    checks.positive("exposure", periods.min().item())

    def build(pm: Any) -> None:
        def log_density(rate: Any) -> Any:
            return (a - 1) * pm.math.log(rate) - b * rate

        start = (events.sum() + 1) / periods.sum()
        rate = (
            pm.Gamma("rate", a, b)
            if a * b
            else improper_variable(pm, "rate", log_density, "log", start)
        )
        pm.Poisson("counts", rate * pm.Data("exposure", periods), observed=events)

    lines = [f"rate ~ Gamma({a:g}, {b:g})", "counts ~ Poisson(rate * exposure)"]
    form = GammaPoisson(events, periods, np.array([a, b]))
    return CatalogueModel(
        ConjugateFamily("gamma_poisson", form, lines, build, "exposure"), indexes_of(rows)
    )
