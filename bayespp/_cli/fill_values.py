"""Numbers that probably stand for "no value", such as -999.99."""

import re

import numpy as np
import pandas as pd

from bayespp._core.results.diagnostics import Diagnostic, doubt
from bayespp._core.results.text import counted

_CONVENTIONAL = re.compile(r"-?9+\.?9+|-32768|-32767|65535|-?9\.9\d*e\+\d+|-?1e\+[23]\d")
# How far a value must stand from all the others, in units of their range.
_IF_CONVENTIONAL_AND_REPEATED, _IF_CONVENTIONAL, _IF_REPEATED = 0.1, 1.0, 5.0
_FEWEST_DISTINCT = 5


def fill_value_doubts(column: pd.Series) -> list[Diagnostic]:
    """A fill value is the lowest or the highest of its column, and stands apart."""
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
            message = (
                f"{column.name!r} is {text} in {counted(counts[end], 'row')}, from line "
                f"{(column == values[end]).idxmax()}, far from its other values. If that marks a "
                f"missing value, say --missing={text}."
            )
            found.append(doubt("fill-value", message, values[end]))
    return found
