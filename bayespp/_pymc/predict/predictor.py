"""How draws of a model's parameters turn into predictions of its target."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from bayespp._core.arrays import Array
from bayespp._core.errors import ModelError
from bayespp._core.inputs import checks
from bayespp._core.inputs.columns import column_names
from bayespp._core.inputs.labels import codes_of
from bayespp._core.interfaces.family import Curve
from bayespp._core.interfaces.predictive import Predictive, Query, Replicas
from bayespp._core.results.diagnostics import Diagnostic
from bayespp._pymc.model.graph import ModelGraph
from bayespp._pymc.model.series import is_normal_over_rows
from bayespp._pymc.predict.appending import Appending
from bayespp._pymc.predict.boundaries import boundary_doubts
from bayespp._pymc.predict.conditioning import Conditional
from bayespp._pymc.predict.extension import NewLikelihood
from bayespp._pymc.predict.inputs import Input, ModelInputs
from bayespp._pymc.predict.likelihood import evenly, some_draws
from bayespp._pymc.predict.observed import Observed, as_observed, observed_variables
from bayespp._pymc.predict.predictive import DrawsPredictive, replicate
from bayespp._pymc.predict.queries import NewRows, QueryReader, known_keys
from bayespp._pymc.predict.regression import FittedRows, FreeDraws

type Forecast = Callable[[FreeDraws, np.random.Generator, bool], Predictive]

_MOST_IN_SAMPLE = 1000


class Predictor:
    """Appends the new rows to the model, and conditions on what was fitted.

    Rows that add nothing to the model are independent given the parameters. They take a short
    cut, which builds nothing for a new query and holds little in memory.
    """

    def __init__(self, graph: ModelGraph, target: Observed | str | None = None) -> None:
        self.graph, self._target = graph, target

    @cached_property
    def model(self) -> ModelInputs:
        return ModelInputs(self.graph, self._target)

    def of_variable(self, name: str, draws: FreeDraws) -> "Predictor":
        """That of an observed variable or of a Deterministic."""
        graph = self.graph
        observed, derived = observed_variables(graph), [v.name for v in graph.pymc.deterministics]
        checks.one_of("variable", name, dict.fromkeys([*observed, *derived]))
        if name in observed:
            return Predictor(graph, name)
        values = graph.derived(some_draws(draws, np.zeros(1, int)))[name][..., 0]
        return Predictor(graph, as_observed(graph, name, values))

    @property
    def is_of_a_deterministic(self) -> bool:
        return isinstance(self._target, Observed)

    def training_inputs(self) -> dict[str, Array]:
        return {name: each.array for name, each in self.model.by_row.items()}

    @cached_property
    def regression(self) -> FittedRows:
        return FittedRows(self.model)

    @cached_property
    def _labels(self) -> dict[str, Any]:
        """The labels of the classes, or of the entries of a row."""
        components: tuple[Any, ...] = ()
        if event := self.model.target.by_row.shape[1:]:
            dims = self.graph.dims.get(self.model.name, ())
            labels = [self.graph.coords.get(dim, ()) for dim in reversed(dims)]
            components = tuple(next((x for x in labels if len(x) == event[0]), range(event[0])))
        is_own = self._target in (None, self.graph.model.target)
        return {
            "classes": self.graph.model._family.classes if is_own else None,
            "components": components,
        }

    def keys(self) -> set[str]:
        """The names under which a query may give values."""
        return self.graph.model._family.query_names() or known_keys(
            self.model, self.model.by_row | self.model.upstream
        )

    def history(self) -> Array:
        return np.atleast_1d(self.model.target.by_row)

    def curves(self) -> list[Curve]:
        """The target along each array that could be its only input."""
        try:
            return self.model.curves()
        except ModelError:  # with no single target there is no curve, and predict says why
            return []

    def _read(self, query: Query, inputs: Mapping[str, Input]) -> NewRows:
        family = self.graph.model._family
        encoded = None if query.inputs is None else family.encode(query.inputs)
        lenient = query.lenient or bool(family.query_names())
        if self._target and isinstance(encoded, Mapping):  # one query serves all the variables
            lenient |= {*self.keys(), *(v.name for v in self.graph.data)}.issuperset(encoded)
        query = replace(query, inputs=encoded, lenient=lenient)
        return QueryReader(self.model, inputs, query).new_rows()

    def _in_sample(
        self, rows: Array | slice, draws: FreeDraws, rng: np.random.Generator, gibbs: bool
    ) -> Predictive:
        """New observations at training rows, with the latent variables that those have."""
        model, regression = self.model, self.regression
        if is_normal_over_rows(model.target.rv) and model.by_row:
            arrays = {name: each.array[rows] for name, each in model.by_row.items()}
            new = NewRows(arrays, len(model.target.array[rows]))
            return self._appended(model.by_row, new, draws, rng, gibbs, separable=False)
        separable, arguments = regression.is_separable(draws), regression.training(draws)
        if separable:
            arguments = arguments.of_rows(rows)
        return DrawsPredictive(
            regression.likelihood,
            arguments,
            rng if gibbs else None,
            separable=separable,
            **self._labels,
        )

    def _appended(
        self,
        inputs: Mapping[str, Input],
        new: NewRows,
        draws: FreeDraws,
        rng: np.random.Generator,
        gibbs: bool,
        *,
        separable: bool,
        in_order: bool = True,
    ) -> Predictive:
        def cut(rows: NewRows) -> NewLikelihood:
            return Appending(self.model, inputs, rows, draws, separable=separable).likelihood()

        found = cut(new)
        adds = found.extension.growth or found.extension.innovations.size
        if not (in_order or adds or separable or self.model.target.is_joint or _has_gaps(new)):
            raise ModelError(self.model.across_rows)
        twins = None
        if is_normal_over_rows(self.model.target.rv):
            arrays = {name: np.concatenate([x, x]) for name, x in new.arrays.items()}
            twins = partial(cut, replace(new, arrays=arrays, rows=2 * new.rows))
        return Conditional(found, draws, rng).predictive(gibbs=gibbs, twins=twins, **self._labels)

    def _whole_series(
        self, new: NewRows, draws: FreeDraws, rng: np.random.Generator | None
    ) -> Predictive:
        """The query takes the place of the training inputs."""
        likelihood, arguments = (
            self.regression.likelihood,
            self.regression.at(new.arrays, new.rows, draws),
        )
        try:
            first = arguments.of_draws(np.arange(1))
            fits = len(likelihood.evaluate("log_prob", first)) == new.rows
        except (ValueError, IndexError, AssertionError):
            fits = False
        if not fits:
            raise ModelError(
                f"The model is written for a series of {self.model.rows:,} rows, and cannot take "
                f"{new.rows:,}. Take every length in it from the inputs, as x.shape[0], and make "
                "each array with a value for each row a pm.Data."
            )
        predictive = DrawsPredictive(likelihood, arguments, rng, separable=False, **self._labels)
        predictive.check_parameters()
        return predictive

    def predictive(
        self, draws: FreeDraws, query: Query, rng: np.random.Generator, gibbs: bool
    ) -> tuple[Predictive, list[Diagnostic]]:
        """Average over the draws or, for `gibbs`, take one for each row. Also judge the query."""
        separable = not self.model.target.is_joint and self.regression.is_separable(draws)
        inputs = self.regression.inputs if separable else self.model.by_row
        if not self._target:
            self.model.check_declared()
        if query.inputs is None and not query.steps:
            query = replace(query, inputs=self.graph.model._family.training_query)
        if query.inputs is None and not query.steps:
            rows = slice(1) if separable and not inputs else slice(None)
            return self._in_sample(rows, draws, rng, gibbs), []
        given = column_names(query.inputs)
        upstream = {k: x for k, x in self.model.upstream.items() if k in given or x.dim in given}
        new = self._read(query, inputs := {**inputs, **upstream})
        found = [*new.notes, *boundary_doubts(self.model, inputs, new.arrays)]
        separable &= not _has_gaps(new)
        is_whole = not (separable or query.steps or new.lengths or _has_gaps(new))
        if is_whole and self.regression.reads_earlier_rows(draws):
            return self._whole_series(new, draws, rng if gibbs else None), found
        if new.lengths or not separable:
            how = {"separable": separable, "in_order": bool(query.steps)}
            return self._appended(inputs, new, draws, rng, gibbs, **how), found
        arguments = self.regression.at(new.arrays, new.rows, draws)
        likelihood = self.regression.likelihood
        predictive = DrawsPredictive(likelihood, arguments, rng if gibbs else None, **self._labels)
        try:
            predictive.check_parameters()
        except IndexError as error:
            raise ModelError(f"An input names a group that the model lacks: {error}.") from None
        return predictive, found

    def replicate(self, draws: FreeDraws, which: Array, rng: np.random.Generator) -> Replicas:
        """Copy the training data under the draws numbered `which`."""
        regression = self.regression
        training = regression.training(some_draws(draws, which))
        return replicate(regression.likelihood, training, regression.observed, len(which), rng)

    def test_set(
        self, draws: FreeDraws, held_out: tuple[Query, Any] | None
    ) -> tuple[Forecast, Array]:
        """A way to predict rows on which to score fits, and their targets.

        They are `held_out`, a pair (query, y), or else a spread of the training rows.
        """
        if self.model.target.by_row.ndim > 1:
            raise ModelError(f"{self.model.name!r} has several numbers in a row.")
        if held_out:
            query, classes = held_out[0], self._labels["classes"]
            named = classes and any(
                isinstance(label, str) for label in np.ravel(held_out[1]).tolist()
            )
            y = checks.column(
                "The held-out y", codes_of("y", held_out[1], classes) if named else held_out[1]
            )
            if query.inputs is None:
                query = replace(query, steps=len(y))
            return lambda own, rng, gibbs: self.predictive(own, query, rng, gibbs)[0], y
        y = self.regression.observed
        rows: Array | slice = slice(None)
        if is_normal_over_rows(self.model.target.rv) and self.model.by_row:
            rows = evenly(len(y), _MOST_IN_SAMPLE // 10)
        elif self.regression.is_separable(draws):
            known = np.flatnonzero(np.isfinite(y))
            rows = known[evenly(len(known), _MOST_IN_SAMPLE)]
        return partial(self._in_sample, rows), y[rows]


def _has_gaps(new: NewRows) -> bool:
    return any(np.isnan(values).any() for values in new.arrays.values())
