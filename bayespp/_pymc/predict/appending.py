"""Working out which latent variables grow when rows are appended, and checking the result.

A graph seldom says what its axes mean. So each axis that is as long as the rows, or as a set of
groups that has grown, may grow. A choice is right if all the lengths then fit, and if the old
rows and entries keep the distributions that they had.
"""

from collections.abc import Iterator, Mapping, Sequence
from itertools import combinations, islice

import numpy as np

from bayespp._core.arrays import Array
from bayespp._core.errors import ModelError
from bayespp._pymc.internals import Cholesky
from bayespp._pymc.model.layout import Parameter
from bayespp._pymc.model.series import is_normal_over_rows
from bayespp._pymc.predict.extension import Extension, Growth, NewLikelihood
from bayespp._pymc.predict.growth import refuse_growth
from bayespp._pymc.predict.inputs import NEEDS_DATA, Input, ModelInputs
from bayespp._pymc.predict.likelihood import draw_count, evenly, some_draws
from bayespp._pymc.predict.queries import NewRows
from bayespp._pymc.predict.regression import FreeDraws

_MISFITS = (ValueError, IndexError, TypeError, AssertionError)  # of lengths, in NumPy or PyTensor
_MOST_TRIALS = 64
_KEPT_ROWS = 3  # of the training rows, if the new ones do not depend on them
_UNCHANGED = 1e-5
MOST_CORRELATED_ROWS = 2000


def _is_unchanged(old: Array, new: Array) -> bool:
    if old.dtype.kind != "f":  # a size, which does change
        return True
    same = new[tuple(map(slice, old.shape))]
    scale = np.abs(old[np.isfinite(old)]).max(initial=0)
    return bool(np.allclose(same, old, rtol=_UNCHANGED, atol=_UNCHANGED * scale, equal_nan=True))


class Appending:
    """If the rows are `separable`, only groups can grow."""

    def __init__(
        self,
        model: ModelInputs,
        inputs: Mapping[str, Input],
        new: NewRows,
        draws: FreeDraws,
        *,
        separable: bool,
    ) -> None:
        self.model, self.graph, self.inputs, self.new = model, model.graph, inputs, new
        self.few = some_draws(draws, evenly(draw_count(draws), 2))
        rows = model.rows
        self.kept, self.lengths = min(rows, _KEPT_ROWS) if separable else rows, dict(new.lengths)
        if not separable:  # a series may have one step fewer than rows
            self.lengths = ({rows - 1: rows - 1 + new.rows} if rows > 2 else {}) | self.lengths
            self.lengths[rows] = rows + new.rows
            self._refuse_too_many()

    def _refuse_too_many(self) -> None:
        reached = [v for v in (self.model.target.rv, *self.model.everything) if v.owner]
        is_dense = any(
            is_normal_over_rows(v) or isinstance(getattr(v.owner.op, "core_op", None), Cholesky)
            for v in reached
        )
        if is_dense and self.new.rows > MOST_CORRELATED_ROWS:
            raise ModelError(
                f"{self.new.rows:,} correlated rows are over the limit of "
                f"{MOST_CORRELATED_ROWS:,}. Predict fewer at a time."
            )

    def _choices(self) -> Iterator[Growth]:
        shapes = {p: s for p, s in self.graph.shapes.items() if p.rv in self.model.everything}
        axes = [(p, a) for p, s in shapes.items() for a, n in enumerate(s) if n in self.lengths]
        for count in range(len(axes), -1, -1):
            for chosen in combinations(axes, count):
                yield {
                    p: tuple(
                        self.lengths[n] if (p, a) in chosen else n for a, n in enumerate(shapes[p])
                    )
                    for p, _ in chosen
                }

    def _refuse_without_estimates(self, parameter: Parameter) -> None:
        for parent in self.graph.parents([parameter.name]):
            if np.isnan(self.few[parent.name]).any():
                raise ModelError(
                    f"New entries of {parameter.name!r} need {parent.name!r}, which has no ML "
                    "estimate since the likelihood does not read it. Use another method of fitting."
                )

    def _changed(self, growth: Growth) -> ModelError:
        if self.kept == self.model.rows and self.inputs:
            return ModelError(self.model.across_rows)
        return ModelError(
            f"New entries of {[p.name for p in growth]} would change the fitted rows of "
            f"{self.model.name!r}, as through a mean over all the entries."
        )

    def _trial(self, growth: Growth) -> NewLikelihood:
        for parameter in growth:
            refuse_growth(self.graph, parameter)
            self._refuse_without_estimates(parameter)
        unchanged = {p: self.graph.shapes[p] for p in growth}
        before = Extension(self.model, self.inputs, self.kept, None, {}, unchanged)
        after = Extension(self.model, self.inputs, self.kept, self.new, self.lengths, growth)
        old, new = before.distributions(self.few), after.distributions(self.few)
        if self.model.target.is_joint:
            cut = NewLikelihood(
                after, [not v.broadcastable[0] for v in after.target_parameters()[1]]
            )
            after.simulate(after.path, self.few, draw_count(self.few), np.random.default_rng(0))
        else:
            count = len(after.target_parameters()[1])
            pairs = zip(old[:count], new[:count], strict=True)
            cut = NewLikelihood(after, [a.shape[:1] != b.shape[:1] for a, b in pairs])
            self._check_lengths(cut, new)
        if not all(map(_is_unchanged, old, new)):
            raise self._changed(growth)
        return cut

    def _check_lengths(self, cut: NewLikelihood, parameters: Sequence[Array]) -> None:
        """With the old rows too, an array that kept its old length cannot fit by chance."""
        own = [parameters[int(name)] for name in cut.likelihood.placeholders]
        arguments = cut.arguments(own, self.kept + self.new.rows)
        if len(cut.likelihood.evaluate("log_prob", arguments)) != arguments.rows:
            raise ValueError("the rows do not fit")

    def _obstacle(self, error: Exception) -> ModelError:
        known = [*self.inputs.values(), *self.new.by_group]
        if not (fixed := self.model.fixed_arrays(self.lengths, known)):
            reason = " ".join(str(error).split())[:200]
            return ModelError(f"The model of {self.model.name!r} cannot take new rows: {reason}")
        if not self.inputs and not self.new.lengths:
            return ModelError(self.model.without_inputs)
        (array,) = self.graph.snapshot.evaluate(fixed[:1])
        length = next(n for n in array.shape if n in self.lengths)
        what = repr(fixed[0].name) if fixed[0].name else "an array"
        unit = "groups" if length in self.new.lengths else "training rows"
        return ModelError(
            f"{self.model.name!r} also depends on {what} with one fixed entry for each of the "
            f"{length} {unit}. {NEEDS_DATA}"
        )

    def likelihood(self) -> NewLikelihood:
        """The new rows' likelihood under the first right choice, trying the most axes first."""
        errors = []
        for growth in islice(self._choices(), _MOST_TRIALS):
            try:
                return self._trial(growth)
            except _MISFITS as error:
                errors.append(error)
        refusals = [error for error in errors if isinstance(error, ModelError)]
        raise refusals[0] if refusals else self._obstacle(errors[0]) from errors[0]
