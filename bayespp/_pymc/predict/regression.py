"""A model's target as a function of its parameters and of inputs with any number of rows."""

from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
import pytensor.tensor as pt

from bayespp._core.arrays import Array
from bayespp._pymc.backend import BatchedFunction, generators
from bayespp._pymc.model.expressions import is_integer, values_from
from bayespp._pymc.model.reshaping import Rebuilder
from bayespp._pymc.model.series import one_step_normal, series_of
from bayespp._pymc.predict.inputs import Input, ModelInputs
from bayespp._pymc.predict.likelihood import (
    Arguments,
    RowLikelihood,
    draw_count,
    evenly,
    some_draws,
)

type FreeDraws = Mapping[str, Array]  # each free variable, with the draws on a last axis


class FittedRows:
    """The latent variables keep their fitted values. If the rows depend on each other, each is
    given those before it, and the first rows of a series are left out of `observed`."""

    def __init__(self, model: ModelInputs) -> None:
        self.model, self.graph, target = model, model.graph, model.target
        self.observed, self._rv = np.atleast_1d(target.by_row), target.rv
        if series := series_of(target.rv):
            self._rv = series.one_step(series.time_first(target.value))
            self.observed = self.observed[series.start :]
        elif target.is_joint:
            self._rv = one_step_normal(target.rv, target.value, model.rows)
        self.slots = {p.rv: p.rv.type() for p in self.graph.layout.parameters}
        self.inputs = {} if target.is_joint else model.direct
        try:
            self.likelihood = self._likelihood()
        except TypeError:  # an operation that was built for integers
            for name, each in list(self.inputs.items()):
                self.inputs[name] = replace(each, whole=each.whole or is_integer(each.variables[0]))
            self.likelihood = self._likelihood()

    def _fitted(self) -> Rebuilder:
        """Puts in the parameters' slots and the data."""
        rebuild = Rebuilder(self.graph.snapshot, self.slots)
        for each in self.model.others:
            rebuild.made[each.variable] = rebuild(each.value)
        return rebuild

    def _likelihood(self) -> RowLikelihood:
        placeholders = {name: each.placeholder() for name, each in self.inputs.items()}
        rebuild = self._fitted()
        replacements = self.slots | {o.variable: rebuild(o.variable) for o in self.model.others}
        for name, each in self.inputs.items():
            replacements |= each.replacements(placeholders[name])
        placeholders |= {
            rv.name: slot for rv, slot in self.slots.items() if rv.name not in self.inputs
        }
        event = self.observed.shape[1:]
        return RowLikelihood(
            self.graph, self.model.name, self._rv, replacements, placeholders, event
        )

    def _stored(self, each: Input, draws: FreeDraws) -> Array:
        """The training values of an input, with the imputed ones as they are in each draw."""
        if each.modelled is None or np.isfinite(each.array).all():
            return each.typed(each.array)[..., None]
        value = self.graph.snapshot.freeze([self._fitted()(each.variables[0])])
        return BatchedFunction(list(self.slots.values()), value)(
            *(draws[rv.name] for rv in self.slots)
        )[0]

    def _shared(self, draws: FreeDraws) -> dict[str, Array]:
        return {name: x for name, x in draws.items() if name in self.likelihood.placeholders}

    def training(self, draws: FreeDraws) -> Arguments:
        by_row = {name: self._stored(each, draws) for name, each in self.inputs.items()}
        return Arguments(by_row, self._shared(draws), len(self.observed))

    def at(self, arrays: Mapping[str, Array], rows: int, draws: FreeDraws) -> Arguments:
        by_row = {name: each.typed(arrays[name])[..., None] for name, each in self.inputs.items()}
        return Arguments(by_row, self._shared(draws), rows)

    def is_separable(self, draws: FreeDraws) -> bool:
        """Whether each row can be predicted on its own, as far as a few training rows show."""
        if self.model.target.is_joint:
            return False
        count = max((x.shape[-1] for x in draws.values()), default=1)
        training = self.training(some_draws(draws, evenly(count, 3)))
        y, last = np.where(np.isnan(self.observed), 1, self.observed), training.rows - 1
        whole = self.likelihood.evaluate("log_prob", training, y)
        for chosen in map(np.array, ([last, 0, last // 3], [last // 2, 0], [last])):
            try:
                part = self.likelihood.evaluate("log_prob", training.of_rows(chosen), y[chosen])
            except (ValueError, IndexError, AssertionError):
                return False
            if part.shape != whole[chosen].shape or not np.allclose(
                part, whole[chosen], rtol=1e-7, atol=1e-9, equal_nan=True
            ):
                return False
        return not self._has_row_statistic(training.of_draws(np.arange(1)))

    def reads_earlier_rows(self, draws: FreeDraws) -> bool:
        """Whether rows read the inputs of those before them, as with a lag, and of no later one."""
        model, rows = self.model, len(self.observed)
        if model.target.is_joint or set(model.latent_by_row) & model.everything or rows < 4:
            return False
        training = self.training(some_draws(draws, evenly(draw_count(draws), 3)))
        y = np.where(np.isnan(self.observed), 1, self.observed)
        whole = self.likelihood.evaluate("log_prob", training, y)

        def changes(moved: Array, factor: float) -> Array:
            arrays = dict(training.by_row)
            for name, x in arrays.items():
                if not self.inputs[name].lookups:
                    stretched = (x * factor + (factor > 1)).astype(x.dtype)
                    arrays[name] = np.where(moved.reshape(-1, *[1] * (x.ndim - 1)), stretched, x)
            found = self.likelihood.evaluate("log_prob", replace(training, by_row=arrays), y)
            return ~np.isclose(found, whole, 1e-9, 1e-9, equal_nan=True).all(axis=-1)

        order, cuts = np.arange(rows), (rows // 4, rows // 2, rows - 1)
        with np.errstate(all="ignore"):
            if any(changes(order >= cut, x)[:cut].any() for cut in cuts for x in (0.0, -50, 50)):
                return False
            return any(changes(order < cut, 2)[cut:].any() for cut in cuts)

    @cached_property
    def _shapes(self) -> BatchedFunction | None:
        """The shape of everything in the graph that takes its values from the inputs."""
        likelihood = self.likelihood
        inputs: list[Any] = [v for k, v in likelihood.placeholders.items() if k in self.inputs]
        made = values_from(inputs, likelihood.rv.owner.inputs)
        shapes = [
            v.shape for v in made if isinstance(v.type, pt.TensorType) and not generators([v])
        ]
        placeholders = [likelihood.count, *likelihood.placeholders.values()]
        return BatchedFunction(placeholders, shapes) if shapes else None

    def _has_row_statistic(self, training: Arguments) -> bool:
        """Whether anything made from the inputs keeps its shape when there are more rows.

        Such a value sums up the rows, as a maximum does, even if no subset of them shows that.
        """
        if self._shapes is None:
            return False
        few, more = (
            self._shapes.at_once(
                np.array([rows]), *self.likelihood.given(training.of_rows(np.zeros(rows, int)))
            )
            for rows in (2, 3)
        )
        return any(np.array_equal(*pair) for pair in zip(few, more, strict=True))
