"""Numbers that probably stand for "no value", such as -999.99."""

import re
from typing import Any

import numpy as np
import pandas as pd

from bayespp._core.results.diagnostics import Diagnostic, doubt
from bayespp._core.results.text import counted

_CONVENTIONAL = re.compile(r"-?9+\.?9+|-32768|-32767|65535|-?9\.9\d*e\+\d+|-?1e\+[23]\d")
# How far a value must stand from all the others, in units of their range.
_IF_CONVENTIONAL_AND_REPEATED, _IF_CONVENTIONAL, _IF_REPEATED = 0.1, 1.0, 5.0
_FEWEST_DISTINCT = 5


def _doubt(column: pd.Series, value: Any, text: str) -> Diagnostic:
    rows = column.index[column == value]
    message = (
        f"{column.name!r} is {text} in {counted(len(rows), 'row')}, from line {rows[0]}, unlike "
        f"its other values. If that marks a missing value, say --missing={text}."
    )
    return doubt("fill-value", message, float(value))


def fill_value_doubts(column: pd.Series) -> list[Diagnostic]:
    """A fill value is the lowest or the highest of its column, and stands apart."""
    if column.dtype.kind == "O":  # among words, such a number is a mark wherever it lies
        odd = [level for level in column.dropna().unique() if _CONVENTIONAL.fullmatch(level)]
        return [_doubt(column, level, level) for level in odd if level.startswith("-")]
    if column.dtype.kind != "f":
        return []
    values, counts = np.unique(column.dropna(), return_counts=True)
    found = []
    for end, neighbour in ((0, 1), (-1, -2)) if len(values) >= _FEWEST_DISTINCT else ():
        text, is_repeated = f"{values[end]:.12g}", counts[end] > 1
        least = _IF_REPEATED if is_repeated else np.inf
        if _CONVENTIONAL.fullmatch(text):
            least = _IF_CONVENTIONAL_AND_REPEATED if is_repeated else _IF_CONVENTIONAL
        if abs(values[end] - values[neighbour]) > least * np.ptp(values[1:-1]):
            found.append(_doubt(column, values[end], text))
    return found
