"""Finite sets of hypotheses."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from bayespp._core.arrays import Array
from bayespp._core.errors import ModelError
from bayespp._core.inputs import checks
from bayespp._core.inputs.alignment import aligned, indexes_of
from bayespp._core.inputs.columns import has_names, read_columns
from bayespp._core.inputs.labels import as_labels, classes_of, codes_of, has_yes
from bayespp._core.interfaces.family import Question
from bayespp._core.interfaces.posterior import Posterior
from bayespp._core.model import Model
from bayespp._core.results.text import counted
from bayespp._exact.finite.conjunctions import ANY, Conjunctions
from bayespp._exact.finite.enumerated import FunctionSpace, Tabulated, as_examples
from bayespp._exact.finite.space import VARIABLE, ExactFinite, FinitePosterior, Space
from bayespp.models._base import CatalogueFamily, CatalogueModel
from bayespp.models._recipes import maker

_SHOWN = 8
_ROUNDED = 2e-3  # lets 0.333 stand for a third


class FiniteFamily(CatalogueFamily):
    closed_form: ExactFinite

    def __init__(self, name: str, space: Space, likelihood: str, remedy: str) -> None:
        self.space, self.closed_form, self.likelihood = space, ExactFinite(space), likelihood
        super().__init__(f"{name}({len(space.log_prior):,})", space.rows, None)
        if self.closed_form.log_joint.max() == -np.inf:
            raise ModelError(f"No hypothesis that the prior allows explains the data. {remedy}")

    def priors(self) -> list[str]:
        log_prior = self.space.log_prior
        if not np.ptp(log_prior):
            return [f"{VARIABLE} ~ uniform over {len(log_prior):,}", self.likelihood]
        shown = [f"{self.space.label(i)}: {p:g}" for i, p in enumerate(np.exp(log_prior[:_SHOWN]))]
        if len(log_prior) > _SHOWN:
            shown.append("...")
        return [f"{VARIABLE} ~ {', '.join(shown)}", self.likelihood]

    @property
    def _start(self) -> int:
        return int(np.argmax(self.closed_form.log_joint > -np.inf))

    def build(self, pm: Any) -> None:
        chosen = pm.Categorical(VARIABLE, np.exp(self.space.log_prior), initval=self._start)
        pm.Potential("likelihood", pm.math.constant(self.space.log_likelihood)[chosen])

    def refusal(self, question: Question) -> str | None:
        if question != "moments":
            return None
        return (
            "A finite set of hypotheses has no means or intervals to set beside its MAP. Compare "
            "bp.fit(model, 'map').predict() with bp.fit(model).predict()."
        )

    def interpret(self, posterior: Posterior) -> Posterior:
        if isinstance(posterior, FinitePosterior):
            return posterior
        drawn = posterior.idata().posterior[VARIABLE].values.ravel()
        shares = np.bincount(drawn, minlength=len(self.space.log_prior)) / len(drawn)
        return FinitePosterior(self.space, shares, 0 if len(drawn) > 1 else None)


class VersionSpace(FiniteFamily):
    space: Conjunctions

    def build(self, pm: Any) -> None:
        space, count = self.space, len(self.space.log_prior)
        shape = np.array(space.shape)
        chosen = pm.DiscreteUniform(VARIABLE, 0, count - 1, initval=self._start)
        places = chosen // (np.cumprod(shape[::-1])[::-1] // shape) % shape
        allowed = pm.math.eq(places, pm.Data("examples", space.examples)) | (places >= shape - 1)
        covered = allowed.all(axis=1) & (chosen < count - 1)
        chance = pm.math.switch(covered, np.float64(1 - space.noise), np.float64(space.noise))
        pm.Bernoulli("labels", chance, observed=space.positive)


def _with_noise(line: str, noise: float) -> str:
    return f"{line}, with noise {noise:g}" if noise else line


def _by_hypothesis(name: str, given: Any, labels: Sequence[Any] | None = None) -> dict[Any, Any]:
    if not hasattr(given, "keys") or not len(given):
        raise ModelError(f'{name} must be a dict by hypothesis, such as {{"h1": ..., "h2": ...}}.')
    given = dict(given)
    if labels is not None and (odd := given.keys() ^ set(labels)):
        raise ModelError(
            f"{name} and the likelihood must name the same hypotheses: see {odd.pop()!r}."
        )
    return {label: given[label] for label in labels or given}


def _read_prior(prior: Any, likelihood: Mapping[Any, Any]) -> dict[Any, float]:
    if isinstance(prior, str):
        checks.one_of("prior", prior, ("uniform",))
        prior = dict.fromkeys(likelihood, 1)
    _by_hypothesis("prior", prior, list(likelihood))
    values = checks.column("prior", list(dict(prior).values()))
    if np.all(values == np.floor(values)) and values.sum() > 0:  # odds, such as 2 to 1
        values = values / values.sum()
    checks.probabilities("prior", values, _ROUNDED)
    return dict(zip(prior.keys(), (values / values.sum()).tolist(), strict=True))


def _log_table(likelihood: Mapping[Any, Any], *, log: bool) -> Array:
    table = checks.real_array("likelihood", list(likelihood.values())).reshape(len(likelihood), -1)
    if np.any(bad := ~(table < np.inf) | ((table < 0) & (not log))):
        label = list(likelihood)[np.argwhere(bad)[0, 0]]
        raise ModelError(f"The likelihood of {label!r} cannot be {table[bad][0]:g}.")
    with np.errstate(divide="ignore"):
        return table if log else np.log(table)


def _read_predictions(predictions: Any, labels: Sequence[Any]) -> tuple[tuple[Any, ...], Array]:
    if predictions is None:
        return (), np.zeros((len(labels), 0))
    said = {
        label: dict(value) if hasattr(value, "keys") else {value: 1.0}
        for label, value in _by_hypothesis("predictions", predictions, labels).items()
    }
    classes = tuple(dict.fromkeys(name for each in said.values() for name in each))
    rows = [
        checks.probabilities(f"predictions[{label!r}]", [each.get(c, 0) for c in classes], _ROUNDED)
        for label, each in said.items()
    ]
    return classes, np.array([row / row.sum() for row in rows])


def _of_functions(
    prior: Mapping[Any, float],
    functions: Sequence[Any],
    examples: Any,
    labels: Any,
    noise: float,
    domain: Any,
) -> Model:
    if examples is None or (labels is None) == (domain is None):
        raise ModelError(
            "Hypotheses given as functions need examples=, and either labels= or, for the size "
            "principle, domain=."
        )
    rows = aligned({"examples": examples, "labels": labels})
    examples, labels = as_examples("examples", examples), rows["labels"]
    if domain is None:
        labels, line = as_labels("labels", labels), "label = hypothesis(example)"
        if len(labels) != len(examples):
            raise ModelError(f"There are {len(examples)} examples and {len(labels)} labels.")
    else:
        labels, domain = [True] * len(examples), as_examples("domain", domain)
        if outside := [example for example in examples if example not in domain]:
            raise ModelError(f"The example {outside[0]!r} is not in the domain.")
        line = "example ~ uniform over what the hypothesis accepts"
    space = FunctionSpace(prior, functions, examples, labels, noise, domain)
    remedy = "Add one that does, or allow for noise=."
    family = FiniteFamily("hypotheses", space, _with_noise(line, noise), remedy)
    return CatalogueModel(family, indexes_of(rows))


@maker
def hypotheses(
    prior: Mapping[Any, float] | str,
    likelihood: Mapping[Any, Any],
    predictions: Mapping[Any, Any] | None = None,
    *,
    log: bool = False,
    examples: Any = None,
    labels: Any = None,
    noise: float = 0.0,
    domain: Any = None,
) -> Model:
    """Apply Bayes' rule to a finite set. The variable is "hypothesis", and a fit has `probs`.

    Args:
        prior: Probabilities or whole-number odds, by label, or "uniform".
        likelihood: By label, P(data | hypothesis), or a list with that of each observation, or
            a function that takes an example and returns its label.
        predictions: By label, the class that it predicts, or a dict of class probabilities.
        log: The numbers in `likelihood` are natural logarithms.
        examples: For functions, the data. A DataFrame gives each function a dict for each row.
        labels: For functions, the observed label of each example.
        noise: For functions, the probability that an observation is wrong.
        domain: In place of `labels`, every possible example. The examples are then taken to be
            drawn evenly from those that the true hypothesis accepts: the size principle.

    Returns:
        A `Model` with a closed form.

    Raises:
        ModelError: The prior and the likelihood name different hypotheses, or none explains the
            data.

    Example:
        >>> import bayespp as bp
        >>> test = bp.models.hypotheses({"ill": 0.008, "well": 0.992}, {"ill": 0.98, "well": 0.03})
        >>> round(bp.fit(test).probs["ill"], 2)
        0.21

    References:
        Mitchell (1997), Machine Learning, chapter 6.
        Tenenbaum (1999), Bayesian modeling of human concept learning.
    """
    weights = _read_prior(prior, _by_hypothesis("likelihood", likelihood))
    likelihood, noise = (
        _by_hypothesis("prior", likelihood, list(weights)),
        checks.number("noise", noise, 0, 1),
    )
    if all(map(callable, likelihood.values())):
        if predictions is not None or log:
            raise ModelError("Hypotheses given as functions take neither predictions nor log=.")
        return _of_functions(weights, list(likelihood.values()), examples, labels, noise, domain)
    if noise or any(given is not None for given in (examples, labels, domain)):
        raise ModelError("examples, labels, noise and domain need every hypothesis as a function.")
    table = _log_table(likelihood, log=log)
    space = Tabulated(weights, table, *_read_predictions(predictions, list(weights)))
    return CatalogueModel(
        FiniteFamily("hypotheses", space, "likelihood as given", "Add one that does.")
    )


@maker
def version_space(
    examples: Any,
    labels: Any,
    domains: Mapping[Any, Sequence[Any]] | None = None,
    *,
    noise: float = 0.0,
) -> Model:
    """Learn a conjunction of attribute values, under a uniform prior over the distinct concepts.

    A hypothesis is a tuple with a value or "?" for each attribute. The one that covers nothing
    is all "∅". There may be up to ten million.

    Args:
        examples: A table with one column for each attribute.
        labels: Whether each example belongs to the concept: True and False, "yes" and "no", or
            the like.
        domains: The possible values of each attribute. By default, those among the examples.
        noise: The probability that a label is wrong, under 0.5.

    Returns:
        A `Model` with a closed form.

    Raises:
        ModelError: There are too many concepts, or without noise none fits every label.

    Example:
        >>> import bayespp as bp
        >>> days = {"sky": ["sun", "sun", "rain"], "wind": ["weak", "strong", "weak"]}
        >>> bp.fit(bp.models.version_space(days, [True, True, False]), "map").point["hypothesis"]
        ('sun', '?')

    References:
        Mitchell (1997), Machine Learning, chapter 2.
    """
    rows = aligned({"examples": examples, "labels": labels})
    examples, labels = rows.values()
    if domains is not None and not isinstance(domains, Mapping):
        raise ModelError('domains must be a dict by attribute, such as {"sky": ["sun", "rain"]}.')
    domains = dict(domains or {})
    names = None if has_names(examples) else list(domains) or None
    columns = read_columns("examples", examples, names)
    if unknown := [name for name in domains if name not in columns]:
        raise ModelError(f"domains names {unknown[0]!r}, but the attributes are {list(columns)}.")
    values = {
        name: tuple(dict.fromkeys(as_labels(str(name), domains.get(name, column))))
        for name, column in columns.items()
    }
    if marked := [name for name, own in values.items() if ANY in own]:
        raise ModelError(f"{marked[0]!r} has the value {ANY!r}, which means any value. Rename it.")
    classes = classes_of(labels := as_labels("labels", labels))
    if not has_yes(classes):
        raise ModelError(
            f"labels must say yes or no, not {classes[:5]}. Give True for members of the concept, "
            f"as in labels == {classes[0]!r}."
        )
    noise = checks.number("noise", noise, 0, 0.5)
    space = Conjunctions(values, columns, codes_of("labels", labels, classes), classes, noise)
    line = f"{classes[1]!r} if it meets a conjunction over {counted(len(values), 'attribute')}"
    remedy = "No conjunction fits every label: try noise=0.05."
    family = VersionSpace("version_space", space, _with_noise(line, noise), remedy)
    return CatalogueModel(family, indexes_of(rows))
