"""Tables of inputs, given as a DataFrame, a mapping of columns, records or an array."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from bayespp._core.errors import ModelError
from bayespp._core.inputs.alignment import aligned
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
