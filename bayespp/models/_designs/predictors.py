"""The x of a curve: one column or several, which a function gets as its author gave them."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from bayespp._core.arrays import Array
from bayespp._core.errors import ModelError
from bayespp._core.inputs import checks
from bayespp._core.inputs.columns import has_names, in_days, is_dated, read_columns
from bayespp._core.interfaces.family import Curve
from bayespp.models._likelihoods.record import Response


class _SymbolTable(dict[Any, Any]):
    """Columns that answer to x["a"], x.a, x[:, 0] and x.T, as a table of numbers would."""

    def __getattr__(self, name: str) -> Any:
        return tuple(self.values()) if name == "T" else self[name]

    def __missing__(self, key: Any) -> Any:
        if not (isinstance(key, tuple) and key[0] == slice(None)):
            raise KeyError(key)
        return self.T[key[1]]


class Predictors:
    """`values` has a row for each observation and a column for each predictor.

    As in SciPy's `curve_fit`, several have a row each, unless only a column each would fit y.
    """

    def __init__(self, x: Any, rows: int) -> None:
        self.names: list[Any] = [getattr(x, "name", None) or "x"]
        if has_names(x):
            self.form, columns = "mapping", read_columns("x", x)
            self.form, self.names = "frame" if hasattr(x, "columns") else self.form, list(columns)
            self.dated = [is_dated(column) for column in columns.values()]
        elif is_dated(x) or (array := checks.real_array("x", x)).ndim < 2:
            self.form, self.dated = "vector", [is_dated(x)]
        else:
            self.form = "rows" if array.shape[-1] == rows else "columns"
            self.names = [f"x[{k}]" for k in range(array.shape[self.form == "columns"])]
            self.dated = [False] * len(self.names)
        self.values: Array = self.read(np.nan if x is None else x)

    def _columns(self, x: Any) -> Sequence[Any]:
        if has_names(x):
            columns = read_columns("x", x)
            wanted = ["x"] if self.form == "vector" and self.names[0] not in columns else self.names
            return list(read_columns("x", columns, wanted).values())
        if self.form == "vector" or (len(self.names) == 1 and np.ndim(x) < 2):
            return [x]
        array = checks.real_array("x", x)
        array = array[:, None] if array.ndim == 1 else array if self.form == "rows" else array.T
        if array.ndim != 2 or len(array) != len(self.names):
            shape = "({}, points)" if self.form == "rows" else "(points, {})"
            raise ModelError(
                f"x must have the shape {shape.format(len(self.names))}, not {np.shape(x)}."
            )
        return list(array)

    def read(self, x: Any) -> Array:
        if x is None:
            return self.values
        columns = self._columns(x)
        if any(is_dated(c) and not dated for c, dated in zip(columns, self.dated, strict=True)):
            raise ModelError("The inputs are dates, but the model was fitted to numbers.")
        if not len(
            values := np.column_stack([checks.column("x", in_days(column)) for column in columns])
        ):
            raise ModelError("x has no rows.")
        return values

    def as_table(self) -> pd.DataFrame:
        pairs = zip(self.values.T, self.dated, strict=True)
        columns = (pd.to_datetime(x, unit="D") if dated else x for x, dated in pairs)
        return pd.DataFrame(dict(zip(map(str, self.names), columns, strict=True)))

    def curve(self, response: Response) -> Curve | None:
        """None if there are several."""
        names, errors = (str(self.names[0]), response.name), getattr(response.bars, "sds", None)
        found = Curve(self.values[:, 0], response.y, names, self.dated[0], errors)
        return found if len(self.names) == 1 else None

    def count_outside(self, x: Any) -> int:
        """The rows that lie beyond the range of the data."""
        x, seen = self.read(x), self.values
        return int(np.any((x < seen.min(axis=0)) | (x > seen.max(axis=0)), axis=1).sum())

    def as_given(self, values: Array) -> Any:
        """A copy, in case the function writes to it."""
        columns = values.T.copy()
        if self.form in ("frame", "mapping"):
            named = dict(zip(self.names, columns, strict=True))
            return pd.DataFrame(named) if self.form == "frame" else named
        return {"vector": columns[0], "rows": columns, "columns": columns.T}[self.form]

    def as_symbols(self, columns: Sequence[Any]) -> Any:
        if self.form in ("vector", "rows"):
            return columns[0] if self.form == "vector" else tuple(columns)
        return _SymbolTable(zip(self.names, columns, strict=True))

    def by_name(self, columns: Sequence[Any]) -> dict[str, Any]:
        """For a text: x, and any names of its columns."""
        named = dict(zip(map(str, self.names), columns, strict=True))
        named = named if self.form in ("frame", "mapping") else {}
        return {"x": columns[0] if len(columns) == 1 else tuple(columns), **named}
