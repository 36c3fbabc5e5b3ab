"""The columns of a table of inputs."""

from functools import cached_property, partial
from itertools import chain
from typing import Any

import numpy as np
import pandas as pd

from bayespp._core.arrays import Array
from bayespp._core.errors import ModelError
from bayespp._core.inputs import checks
from bayespp._core.inputs.columns import has_names, read_columns
from bayespp._core.inputs.labels import as_labels, classes_of, codes_of
from bayespp._core.interfaces.linear_predictor import CONSTANT, Functions, Part
from bayespp._exact.linear.priors import nested_least_squares
from bayespp.models._designs.base import ArrayDesign, Whitening
from bayespp.models._designs.curves import Points, Powers
from bayespp.models._likelihoods.readers import check_targets
from bayespp.models._likelihoods.record import Response

MOST_COLUMNS = 1000


def _levels(name: Any, column: Any) -> tuple[Any, ...] | None:
    """The categories of a column of text, or None for one of numbers."""
    dtype = getattr(column, "dtype", np.dtype(object))
    if dtype.kind not in "OUST":
        return None
    levels = classes_of(as_labels(str(name), column))
    words = [level for level in levels if isinstance(level, str)]
    if dtype.name == "category":
        return levels
    numerals = [w for w in words if w.strip(" +-").replace(".", "", 1).isdecimal()]
    if words and (len(words) < len(levels) or len(numerals) > len(words) / 2):
        odd = next((word for word in words if word not in numerals), words[0])
        raise ModelError(
            f"The column {name!r} has numbers mixed with text, or held as text: {odd!r}. Convert "
            "it to numbers, or to the dtype 'category'."
        )
    return levels if words else None


class Features(ArrayDesign):
    """A column of categories becomes one indicator for each but the first."""

    summary = "linear in the inputs"

    def __init__(self, table: Any, response: Response) -> None:
        columns, y, scales = read_columns("X", table), response.y, 1 / response.relative_sd
        self.named = has_names(table)
        self._levels = {name: _levels(name, column) for name, column in columns.items()}
        self.levels = {str(name): levels for name, levels in self._levels.items() if levels}
        for name, levels in self.levels.items():
            if len(levels) == len(y) > 2:
                raise ModelError(f"The column {name!r} has other text in every row. Drop it.")
        labels = (
            [f"{name}={level}" for level in own[1:]] if own else [name]
            for name, own in self._levels.items()
        )
        self.names = ("intercept", *chain.from_iterable(labels))
        width = checks.whole("The number of coefficients", len(self.names), 1, MOST_COLUMNS)
        super().__init__(response, width, self.names)
        self.training = self.raw(columns)
        check_targets(len(self.training), y, "X")
        self.white = Whitening(self.training[:, 1:], scales)
        self.rank, self.basis = self.white.rank + 1, self.white.basis / scales[:, None]
        self.fit = nested_least_squares(self.white.basis.T, y * scales)[-1]

    def _columns(self, name: str, column: Any) -> Array:
        if levels := self.levels.get(name):
            return codes_of(name, column, levels)[:, None] == np.arange(1, len(levels))
        return checks.column(name, column)[:, None]

    def raw(self, inputs: Any) -> Array:
        if inputs is None:
            return self.training
        if not self.named and not set(self._levels) <= set(
            getattr(inputs, "columns", self._levels)
        ):
            inputs = np.asarray(inputs)  # trained without names, so position is all there is
        columns = read_columns("inputs", inputs, list(self._levels))
        parts = [self._columns(str(name), column) for name, column in columns.items()]
        return np.column_stack([np.ones(len(parts[0])), *parts])

    @cached_property
    def table(self) -> pd.DataFrame:
        """From the columns, since the user's own table may have changed."""
        found, start = {}, 1
        for name, levels in self._levels.items():
            own = self.training[:, start : (start := start + (len(levels) - 1 if levels else 1))]
            codes = (own @ np.arange(1, own.shape[1] + 1)).astype(int)
            found[str(name)] = np.array(levels, object)[codes] if levels else own[:, 0]
        return pd.DataFrame(found)

    @property
    def parts(self) -> dict[str, Part]:
        def at(name: str, table: pd.DataFrame) -> Array:
            return self._columns(name, table[name])

        return {name: Part([name], partial(at, name)) for name in map(str, self._levels)}

    def of_functions(self, functions: Functions) -> Array:
        constants, raw = functions[CONSTANT], np.hstack([functions[name] for name in self.parts])
        centred = (raw - constants * self.white.centre) @ self.white.matrix
        return np.hstack([constants, raw if self.prior_sd else centred])

    def without_terms(self) -> ArrayDesign:
        points = Points(np.zeros(len(self.y)), self.response, 0)
        return Powers(points, 0).with_prior_sd(self.prior_sd)

    def orthogonal(self, inputs: Any) -> Array:
        if inputs is None:
            return self.basis
        return self.white.at(self.raw(inputs)[:, 1:])

    def to_raw(self) -> Array:
        terms = np.vstack([-self.white.centre @ self.white.matrix, self.white.matrix])
        return np.column_stack([np.eye(self.width)[0], terms])

    def from_raw(self) -> Array:
        centre, terms = self.white.centre, self.white.inverse
        return np.block([[np.ones((1, 1)), centre[None]], [np.zeros((len(terms), 1)), terms]])

    def rank_error(self) -> ModelError:
        names = [self.names[1 + place] for place in self.white.dependent]
        return ModelError(
            f"The columns {names[:10]} are constant or depend on each other in these "
            f"{len(self.y):,} rows. Drop some, or give prior_sd."
        )
