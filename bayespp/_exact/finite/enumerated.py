"""Hypotheses that a user lists one by one, as probabilities or as functions."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from bayespp._core.arrays import Array
from bayespp._core.errors import ModelError
from bayespp._core.inputs.labels import as_labels, classes_of, codes_of
from bayespp._core.interfaces.data_signature import Observations
from bayespp._exact.finite.space import Space


class _EnumeratedSpace(Space):
    """`table` has the log likelihood of each row of the data, with shape (hypotheses, rows)."""

    def __init__(self, prior: Mapping[Any, float], table: Array) -> None:
        self._labels, self.table, self.rows = tuple(prior), table, table.shape[1]
        with np.errstate(divide="ignore"):
            self.log_prior = np.log(list(prior.values()))
        self.observations = Observations([], discrete=[])

    @property
    def labels(self) -> Sequence[Any]:
        return self._labels

    def log_likelihood_of(self, rows: Array) -> Array:
        return self.table[:, rows].sum(axis=1)


class Tabulated(_EnumeratedSpace):
    """`predictions` has each hypothesis's class probabilities for the next observation."""

    def __init__(
        self, prior: Mapping[Any, float], table: Array, classes: tuple[Any, ...], predictions: Array
    ) -> None:
        super().__init__(prior, table)
        self.classes, self.predictions = classes, predictions

    def queries(self, inputs: Any) -> Array:
        if not self.classes:
            raise ModelError("To predict, give hypotheses() what each one says, as predictions=.")
        if inputs is not None:
            raise ModelError("These hypotheses take no inputs. Call predict() without any.")
        return np.zeros((1, 0))

    def average(self, shares: Array, queries: Array) -> Array:
        return (shares @ self.predictions)[None]

    def under(self, hypotheses: Array, queries: Array) -> Array:
        return self.predictions[hypotheses]


def as_examples(name: str, examples: Any) -> list[Any]:
    """A DataFrame gives one dict for each row."""
    if hasattr(examples, "columns"):
        examples = examples.to_dict("records")
    single = isinstance(examples, str | Mapping) or not hasattr(examples, "__iter__")
    listed = [examples] if single else list(examples)
    if not listed:
        raise ModelError(f"{name} is empty.")
    return listed


class FunctionSpace(_EnumeratedSpace):
    """Each hypothesis labels an example, and with probability `noise` the label is another.

    Given a `domain`, the examples are instead drawn evenly from those of its members that the
    hypothesis accepts: the size principle (Tenenbaum 1999). Noise is then a draw from all of it.
    """

    def __init__(
        self,
        prior: Mapping[Any, float],
        functions: Sequence[Callable[[Any], Any]],
        examples: list[Any],
        labels: list[Any],
        noise: float,
        domain: list[Any] | None,
    ) -> None:
        self._labels, self.functions, self.examples = tuple(prior), functions, examples
        answers = self._answers(examples)
        said = {label for row in answers for label in row}
        if said.isdisjoint(labels) and len(said | set(labels)) > 2:
            raise ModelError(
                f"The functions return {list(said)[:5]}, but the labels are like {labels[0]!r}."
            )
        self.classes = classes_of([*labels, *said])
        self.noise = 0.0 if domain else noise
        observed = codes_of("labels", labels, self.classes)
        probs = self._class_probs(self._coded(answers).T)[:, np.arange(len(labels)), observed]
        if domain:
            if self.classes[1:] != (True,):
                raise ModelError("Under the size principle each function returns True or False.")
            sizes = self.queries(domain).sum(axis=0).clip(1)
            probs = (1 - noise) * probs / sizes[:, None] + noise / len(domain)
            observed = np.array([domain.index(example) for example in examples])
        else:
            observed = codes_of("labels", labels, classes_of(labels))
        with np.errstate(divide="ignore"):
            super().__init__(prior, np.log(probs))
        self.observations = Observations([observed], discrete=[True])

    def _answers(self, examples: list[Any]) -> list[list[Any]]:
        return [
            as_labels(f"The answers of {label!r}", [function(example) for example in examples])
            for label, function in zip(self.labels, self.functions, strict=True)
        ]

    def _coded(self, answers: list[list[Any]]) -> Array:
        return np.column_stack([codes_of("An answer", row, self.classes) for row in answers])

    def _class_probs(self, answers: Array) -> Array:
        count = len(self.classes)
        said = answers[..., None] == np.arange(count)
        return np.where(said, 1 - self.noise, self.noise / (count - 1)) if count > 1 else 1.0 * said

    def queries(self, inputs: Any) -> Array:
        """Each hypothesis's answer, with shape (queries, hypotheses)."""
        examples = self.examples if inputs is None else as_examples("inputs", inputs)
        return self._coded(self._answers(examples))

    def average(self, shares: Array, queries: Array) -> Array:
        return np.einsum("h,qhc->qc", shares, self._class_probs(queries))

    def under(self, hypotheses: Array, queries: Array) -> Array:
        return self._class_probs(queries[np.arange(len(queries)), hypotheses])
