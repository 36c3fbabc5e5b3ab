"""Numbers that probably stand for "no value": written all in nines, and far from their column."""

import re
from typing import Any

import numpy as np
import pandas as pd

from bayespp._core.results.diagnostics import Diagnostic, doubt
from bayespp._core.results.text import counted

_NINES = re.compile(r"-?9+(?:\.9+)?|-?9\.9\d*e\+\d+")
_MOST_CODES = 4  # at one end
# How far one, two or more nines must stand from the other values, in units of their range.
_LEAST_GAPS = 5.0, 2.0, 0.5


def _doubt(column: pd.Series, value: Any, text: str) -> Diagnostic:
    rows = column.index[column == value]
    message = (
        f"{column.name!r} is {text} in {counted(len(rows), 'row')}, from line {rows[0]}, unlike "
        f"its other values. If that marks a missing value, say --missing={text}."
    )
    return doubt("fill-value", message, float(value))


def fill_value_doubts(column: pd.Series, data: pd.Series | None = None) -> list[Diagnostic]:
    """A column to predict at is held against that of the `data`."""
    if column.dtype.kind == "O":  # among labels, such a number is a mark wherever it lies
        odd = [level for level in column.dropna().unique() if _NINES.fullmatch(level)]
        return [_doubt(column, level, level) for level in odd if level.startswith("-")]
    if column.dtype.kind != "f":
        return []
    values, found = np.unique(column.dropna()), []
    texts = {x: f"{x:.12g}" for x in (*values[:_MOST_CODES], *values[-_MOST_CODES:])}
    nines = [x for x, text in texts.items() if _NINES.fullmatch(text)]
    others = values if data is None else np.unique(data.dropna())
    for value in nines:
        # Codes such as -999 and -998, or -999 and 999, must not hide each other.
        is_code = (np.abs(others - value) <= 2) & (others % 1 == 0) & (abs(value) >= 99)
        rest = others[~is_code & ~np.isin(others, nines)]
        spread = (np.ptp(rest) or abs(rest[0]) or 1) if len(rest) else np.inf
        least = _LEAST_GAPS[min(texts[value].count("9"), 3) - 1] * spread
        if len(rest) and max(rest[0] - value, value - rest[-1]) > least:
            codes = np.union1d(value, np.intersect1d(others[is_code], values))
            found += [_doubt(column, code, f"{code:.12g}") for code in codes]
    return found
