"""Tables of inputs, given as a DataFrame, a mapping of columns, records or an array."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from bayespp._core.errors import ModelError
from bayespp._core.inputs.alignment import aligned, indexes_of
from bayespp._core.inputs.checks import unmasked


def has_names(table: Any) -> bool:
    records = isinstance(table, list | tuple) and table and isinstance(table[0], Mapping)
    return bool(records) or isinstance(table, Mapping) or hasattr(table, "columns")


def column_names(table: Any) -> list[str]:
    """As text. A table without names has none."""
    if not has_names(table):
        return []
    keys = table[0] if isinstance(table, list | tuple) else getattr(table, "columns", table)
    return list(map(str, keys))


def _named(name: str, table: Any) -> dict[Any, Any]:
    if isinstance(table, list | tuple):
        return {key: [row.get(key) for row in table] for key in table[0]}
    table = aligned(table) if isinstance(table, Mapping) else table
    keys = list(table if isinstance(table, Mapping) else table.columns)
    if len(set(keys)) < len(keys):
        twice = next(key for key in keys if keys.count(key) > 1)
        raise ModelError(f"{name} has two columns named {twice!r}. Rename one.")
    return {key: table[key] if np.ndim(table[key]) else [table[key]] for key in keys}


def read_columns(name: str, table: Any, wanted: Sequence[Any] | None = None) -> dict[Any, Any]:
    """The `wanted` columns, by name where the table has names and by position where it has none."""
    is_row = isinstance(table, pd.Series) and wanted and len(wanted) > 1
    if is_row and table.index.isin(wanted).any():
        table = table.to_frame().T.infer_objects()
    if has_names(table):
        columns = _named(name, table)
        if missing := [key for key in wanted or () if key not in columns]:
            raise ModelError(f"{name} has no column {missing[0]!r}, only {list(columns)}.")
        columns = {key: columns[key] for key in wanted or columns}
    else:
        array = np.atleast_1d(
            table if hasattr(table, "dtype") else np.array(unmasked(table), object)
        )
        if array.ndim == 1:
            array = array[None] if wanted and len(wanted) > 1 else array[:, None]
        if array.ndim != 2 or (wanted and array.shape[1] != len(wanted)):
            width = len(wanted) if wanted else "columns"
            raise ModelError(f"{name} must have the shape (rows, {width}), not {np.shape(table)}.")
        alone = getattr(table, "name", None) or "x"
        numbered = [alone] if array.shape[1] == 1 else [f"x{i}" for i in range(array.shape[1])]
        columns = dict(zip(wanted or numbered, array.T, strict=True))
    lengths = {len(column) for column in columns.values()}
    if len(lengths) > 1:
        raise ModelError(f"The columns of {name} differ in length: {sorted(lengths)}.")
    if not any(lengths):
        raise ModelError(f"{name} has no rows, or no columns.")
    return columns


def as_table(name: str, data: Any, wanted: Sequence[str]) -> pd.DataFrame:
    """Blank text counts as missing. A single value stands for every row."""
    if not has_names(data):
        raise ModelError(f"{name} must be a DataFrame or a dict of columns, to go with a formula.")
    if missing := [key for key in wanted if key not in column_names(data)]:
        raise ModelError(
            f"{name} has no column {missing[0]!r}, only {column_names(data)[:50]}. In a formula, "
            "put a name with spaces or symbols in backticks."
        )
    data = used_part(data, wanted)
    if isinstance(data, Mapping):
        rows = max((len(column) for column in data.values() if np.ndim(column)), default=1)
        data = {key: x if np.ndim(x) else [x] * rows for key, x in data.items()}
    columns = {str(key): column for key, column in read_columns(name, data).items()}
    rows = pd.RangeIndex(len(next(iter(columns.values()))))
    own = {key: _series(key, columns[key]) for key in wanted}
    return pd.DataFrame(own, index=rows).set_axis(next(iter(indexes_of(columns)), rows))


def used_part(data: Any, wanted: Sequence[str]) -> Any:
    """A column that is not wanted has no say. If none is, the others still count the rows."""
    if wanted and isinstance(data, Mapping):
        values = [x for key, x in data.items() if str(key) in wanted]
        if any(map(np.ndim, values)):
            return {key: x for key, x in data.items() if str(key) in wanted}
    if wanted and isinstance(data, pd.DataFrame):
        return data.loc[:, data.columns.map(str).isin(wanted)]
    return data


def _series(name: str, column: Any) -> pd.Series:
    if np.ndim(column) != 1:
        raise ModelError(f"{name!r} must be one column, but has the shape {np.shape(column)}.")
    series = pd.Series(column).reset_index(drop=True)
    if series.dtype.kind in "OU" and not isinstance(series.dtype, pd.CategoricalDtype):
        series = series.mask(series.map(lambda x: isinstance(x, str) and not x.strip()) == 1)
    return series


def complete_table(inputs: Any, wanted: Sequence[str], beside: Sequence[str] = ()) -> pd.DataFrame:
    """For a query. Only the columns `beside` those that are wanted may have gaps."""
    table = as_table("inputs", inputs, list(dict.fromkeys([*wanted, *beside])))
    if gaps := [name for name in wanted if table[name].isna().any()]:
        raise ModelError(f"The input {gaps[0]!r} has a missing value. Remove that row.")
    return table


def is_dated(x: Any) -> bool:
    return getattr(getattr(x, "dtype", None), "kind", "") == "M"


def in_days(x: Any) -> Any:
    """Dates count in days since 1970."""
    if not is_dated(x):
        return x
    return (np.asarray(x, "datetime64[us]") - np.datetime64(0, "us")) / np.timedelta64(1, "D")
