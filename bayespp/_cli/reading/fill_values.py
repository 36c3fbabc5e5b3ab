"""Numbers that probably stand for "no value", such as -999.99."""

import re
from itertools import takewhile
from typing import Any

import numpy as np
import pandas as pd

from bayespp._core.results.diagnostics import Diagnostic, doubt
from bayespp._core.results.text import counted

_CONVENTIONAL = re.compile(r"-?9+\.?9+|-32768|-32767|65535|-?9\.9\d*e\+\d+|-?1e\+[23]\d")
_SURVEY_CODE = re.compile(r"-?(?:9|7{2,}|8{2,}|9+[78])")
# How far a value must stand from all the others, in units of their range.
_NEAR, _APART, _FAR = 0.1, 1.0, 5.0
_MOST_CODES = 4  # at one end, as 97, 98 and 99 are
_FEWEST_DISTINCT = 5  # with fewer, as of doses, a value may stand far off by design


def _doubt(column: pd.Series, value: Any, text: str) -> Diagnostic:
    rows = column.index[column == value]
    message = (
        f"{column.name!r} is {text} in {counted(len(rows), 'row')}, from line {rows[0]}, unlike "
        f"its other values. If that marks a missing value, say --missing={text}."
    )
    return doubt("fill-value", message, float(value))


def _is_code(text: str) -> bool:
    return bool(_CONVENTIONAL.fullmatch(text) or _SURVEY_CODE.fullmatch(text))


def _least_gap(text: str, is_repeated: bool, distinct: int) -> float:
    if _CONVENTIONAL.fullmatch(text):
        return _NEAR if is_repeated and distinct >= _FEWEST_DISTINCT else _APART
    if distinct >= _FEWEST_DISTINCT:
        return _FAR if is_repeated else np.inf
    return _FAR if distinct > 2 and _SURVEY_CODE.fullmatch(text) else np.inf


def fill_value_doubts(column: pd.Series) -> list[Diagnostic]:
    """A fill value is the lowest or the highest of its column, and stands apart."""
    if column.dtype.kind == "O":  # among labels, such a number is a mark wherever it lies
        odd = [level for level in column.dropna().unique() if _CONVENTIONAL.fullmatch(level)]
        return [_doubt(column, level, level) for level in odd if level.startswith("-")]
    if column.dtype.kind != "f":
        return []
    values, counts = np.unique(column.dropna(), return_counts=True)
    texts = [f"{value:.12g}" for value in [*values[:_MOST_CODES], *values[-_MOST_CODES:]]]
    low, high = (max(len(list(takewhile(_is_code, x))), 1) for x in (texts, texts[::-1]))
    found = []
    for step, own, other in ((1, low, high), (-1, high, low)):
        ordered, repeats = values[::step], counts[::step]
        for size in range(min(own, _MOST_CODES, len(values) - 1), 0, -1):
            # The other end may be fill values too, so it is left out while some range remains.
            others = ordered[size:-other] if len(values) > size + other + 1 else ordered[size:]
            text, spread = f"{ordered[0]:.12g}", np.ptp(others) or abs(others[0]) or 1.0
            least = _least_gap(text, bool(repeats[:size].sum() > 1), len(values))
            if abs(ordered[size - 1] - ordered[size]) > least * spread:
                found += [_doubt(column, value, f"{value:.12g}") for value in ordered[:size]]
                break
    return found


def query_fill_doubts(column: pd.Series, data: pd.Series) -> list[Diagnostic]:
    """Any other value may lie far from the data on purpose."""
    if column.dtype.kind != "f":
        return []
    spread = data.max() - data.min()
    far = column[~column.between(data.min() - _APART * spread, data.max() + _APART * spread)]
    texts = {value: f"{value:.12g}" for value in far.dropna().unique()}
    return [_doubt(column, x, text) for x, text in texts.items() if _CONVENTIONAL.fullmatch(text)]
