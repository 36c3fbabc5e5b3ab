"""The variables of a formula: columns of a table and their transforms, as numbers or as levels."""

import ast
import re
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from formulaic import transforms
from scipy import linalg

from bayespp._core.arrays import Array
from bayespp._core.errors import ModelError
from bayespp._core.inputs.columns import has_names, read_columns
from bayespp._core.inputs.expressions import ELEMENTARY, Interpreter, function_name
from bayespp._core.inputs.labels import spelling
from bayespp.models._formula.parsing import FACTORS

_MOST_NUMERALS = 12  # more distinct numbers than this, held as text, are surely measurements
_MOST_BASIS_FUNCTIONS = 200
# These learn a centre or some knots from the training rows, and keep them for new rows.
_STATEFUL: dict[str, Any] = {
    "bs": partial(transforms.basis_spline, extrapolation="extend"),
    "ns": partial(transforms.natural_cubic_spline, constraints="center"),
    "cr": partial(transforms.natural_cubic_spline, constraints="center"),
    "cc": partial(transforms.cyclic_cubic_spline, constraints="center"),
    "poly": transforms.poly,
    "center": transforms.center,
    "scale": transforms.scale,
}
CURVES = ("bs", "ns", "cr", "poly")


def as_table(name: str, data: Any, wanted: Sequence[str] | None = None) -> pd.DataFrame:
    """Blank text counts as missing. A single value stands for every row."""
    if not has_names(data):
        raise ModelError(f"{name} must be a DataFrame or a dict of columns, to go with a formula.")
    if isinstance(data, Mapping):
        rows = max((len(column) for column in data.values() if np.ndim(column)), default=1)
        data = {key: x if np.ndim(x) else [x] * rows for key, x in data.items()}
    columns = {str(key): column for key, column in read_columns(name, data).items()}
    if missing := [key for key in wanted or () if key not in columns]:
        raise ModelError(
            f"{name} has no column {missing[0]!r}, only {list(columns)[:50]}. In a formula, put a "
            "name with spaces or symbols in backticks."
        )
    rows = len(next(iter(columns.values())))
    index = data.index if isinstance(data, pd.DataFrame) else pd.RangeIndex(rows)
    own = {key: _series(key, columns[key]) for key in (columns if wanted is None else wanted)}
    return pd.DataFrame(own, index=pd.RangeIndex(rows)).set_axis(index)


def _series(name: str, column: Any) -> pd.Series:
    if np.ndim(column) != 1:
        raise ModelError(f"{name!r} must be one column, but has the shape {np.shape(column)}.")
    series = pd.Series(column).reset_index(drop=True)
    if series.dtype.kind in "OU" and not isinstance(series.dtype, pd.CategoricalDtype):
        series = series.mask(series.map(lambda x: isinstance(x, str) and not x.strip()) == 1)
    return series


class _Evaluator(Interpreter):
    functions = (
        {name: getattr(np, name) for name in ELEMENTARY}
        | dict.fromkeys(("I", "offset", *FACTORS), lambda values: values)
        | _STATEFUL
    )

    def __init__(self, table: pd.DataFrame, states: dict[str, Any]) -> None:
        self.table, self.states = table, states

    def name(self, name: str) -> Any:
        column = self.table[name].infer_objects()
        if pd.api.types.infer_dtype(column) == "date":
            column = pd.to_datetime(column)
        if column.dtype.kind == "M":  # dates count in days since 1970
            column = pd.to_datetime(column, utc=True) - pd.Timestamp(0, tz="UTC")
        if column.dtype.kind == "m":
            column = column / pd.Timedelta(days=1)
        if column.dtype.kind == "c":
            raise ModelError(f"{name!r} must hold real numbers.")
        numeric = column.dtype.kind in "biuf" or pd.api.types.infer_dtype(column) == "decimal"
        return column.to_numpy(float if numeric else object)

    def call(self, node: ast.Call, **hidden: Any) -> Any:
        if function_name(node) not in _STATEFUL:
            return super().call(node)
        sizes = [*node.args[1:], *(k.value for k in node.keywords if k.arg in ("df", "degree"))]
        if any(np.max(ast.literal_eval(size)) > _MOST_BASIS_FUNCTIONS for size in sizes):
            raise ModelError(f"A basis may have up to {_MOST_BASIS_FUNCTIONS} functions.")
        found = super().call(node, _state=self.states.setdefault(ast.unparse(node), {}))
        found = getattr(found, "__wrapped__", found)
        return np.column_stack(list(found.values())) if isinstance(found, dict) else found


def evaluate(tree: ast.expr, table: pd.DataFrame, states: dict[str, Any]) -> Array:
    """Floats, or else labels. `states` keeps what the transforms learn at their first use."""
    with np.errstate(all="ignore"):
        values = np.asarray(_Evaluator(table, states).value(tree))
    if values.shape[:1] != (len(table),):
        raise ModelError(f"{ast.unparse(tree)} must give a value for each row.")
    if values.dtype.kind == "O":
        return values
    if len(bad := np.flatnonzero(~np.isfinite(values.reshape(len(table), -1)).all(axis=1))):
        raise ModelError(
            f"{ast.unparse(tree)} is not a finite number in the row {table.index[bad[0]]}."
        )
    return values.astype(float)


def _is_numeral(label: Any) -> bool:
    return bool(re.fullmatch(r"\s*[+-]?(?:\d+[.,]?\d*|[.,]\d+)\s*", str(label)))


def _as_number(label: Any) -> Any:
    """So that "2.0" and 2 are one level."""
    return float(str(label).replace(",", ".")) if _is_numeral(label) else str(label)


def ordered_levels(labels: Sequence[Any]) -> list[Any]:
    """The distinct labels, with numerals in the order of their values."""
    distinct = list({spelling(label): label for label in labels}.values())
    if all(map(_is_numeral, distinct)):
        return sorted(distinct, key=_as_number)
    return sorted(distinct, key=str)


class Variable:
    """A factor has `levels`. Any other variable has one or more columns, and their `centre`."""

    def __init__(self, name: str, tree: ast.expr, table: pd.DataFrame) -> None:
        self.name, self.tree, self.states = name, tree, dict[str, Any]()
        values = evaluate(tree, table, self.states)
        self.function = function_name(tree) if isinstance(tree, ast.Call) else None
        self.levels: tuple[Any, ...] | None = None
        if values.dtype.kind == "O" or self.function in FACTORS:
            self.levels = self._levels(values, table)
            # Orthonormal contrasts sum to zero over the levels, and favour none of them.
            self.contrasts = linalg.helmert(len(self.levels)).T
            self.labels: Sequence[Any] = [spelling(level) for level in self.levels]
        else:
            values = values.reshape(len(values), -1)
            if not np.ptp(values, axis=0).any():
                raise ModelError(f"{name!r} is constant, so it can explain nothing. Remove it.")
            if np.abs(values).max() > 1e60:
                raise ModelError(f"{name!r} is too extreme to square. Change its units.")
            self.centre, self.contrasts = values.mean(axis=0), np.eye(values.shape[1])
            self.labels = range(values.shape[1]) if values.shape[1] > 1 else ()

    def _levels(self, values: Array, table: pd.DataFrame) -> tuple[Any, ...]:
        if values.ndim > 1:
            raise ModelError(f"{self.name} has several columns, so it cannot be a factor.")
        levels = ordered_levels(pd.unique(values).tolist())
        declared = getattr(table[self.name].dtype, "categories", None) if self.name in table else []
        numerals = [level for level in levels if _is_numeral(level)]
        if declared is None and len(numerals) > max(_MOST_NUMERALS, len(levels) / 2):
            odd = next((level for level in levels if not _is_numeral(level)), levels[0])
            raise ModelError(
                f"The column {self.name!r} has numbers mixed with text, or held as text: {odd!r}. "
                f"Convert it to numbers or, for a factor, write C({self.name})."
            )
        if len(levels) == 1:
            raise ModelError(f"The factor {self.name!r} has one level, {levels[0]!r}. Remove it.")
        if len(levels) == len(values) > 2 or len(levels) > 2000:
            raise ModelError(
                f"The factor {self.name!r} has {len(levels):,} levels in {len(values):,} rows. "
                f"Remove it or, if it names groups, write (1 | {self.name})."
            )
        if declared is not None and len(declared):
            seen = set(levels)
            return tuple(level for level in pd.Index(declared).tolist() if level in seen)
        return tuple(levels)

    def argument(self, table: pd.DataFrame) -> Array:
        """The values to which its function is applied."""
        assert isinstance(self.tree, ast.Call)
        return evaluate(self.tree.args[0], table, self.states)

    def columns(self, table: pd.DataFrame, *, centred: bool) -> Array:
        values = evaluate(self.tree, table, self.states)
        if self.levels is None:
            if values.dtype.kind == "O":
                raise ModelError(f"{self.name!r} must hold numbers, as it did in the fit.")
            return values.reshape(len(values), -1) - (self.centre if centred else 0)
        codes, distinct = pd.factorize(values)
        places = {_as_number(label): place for place, label in enumerate(self.labels)}
        places |= {level: place for place, level in enumerate(self.levels)}
        found = [places.get(label, places.get(_as_number(label))) for label in distinct.tolist()]
        if None in found:
            raise ModelError(
                f"{self.name!r} holds {distinct.tolist()[found.index(None)]!r}, which is not one "
                f"of its levels: {', '.join(self.labels[:20])}."
            )
        return self.contrasts[np.array(found)[codes]]
