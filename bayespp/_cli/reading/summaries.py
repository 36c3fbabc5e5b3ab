"""The lines that hold the sums, means or the like of a table's rows, found by their arithmetic."""

import warnings
from collections.abc import Collection
from decimal import Decimal

import numpy as np
import pandas as pd

from bayespp._cli.reading.headers import either
from bayespp._core.arrays import Array

_MOST_LINES, _FEWEST_ROWS, _MOST_SORTED = 12, 3, 100_000
# The chance that rows would match by luck, below which they are skipped, or asked about.
_SURE, _SUSPECT, _SUSPECT_IF_ODD = 1e-5, 1e-3, 0.2
_STALE = 0.1  # how far a total may be from the sum, and still be asked about


def _statistics(rows: Array) -> Array:
    """One on each row: the sum first, then the mean."""
    count = np.isfinite(rows).sum(axis=0)
    sd = np.nanstd(rows, axis=0, ddof=1)
    found = [np.nansum(rows, axis=0), np.nanmean(rows, axis=0), count, sd, sd**2]
    found += [sd / np.sqrt(count), sd * np.sqrt(1 - 1 / count)]
    if len(rows) <= _MOST_SORTED:
        found += list(np.nanquantile(rows, np.linspace(0, 1, 5), axis=0))
    return np.array(found)


def _luck(line: pd.Series, rows: Array, statistics: Array) -> float | None:
    """The chance that a row would match a statistic as this line does. None for no match."""
    given = line.notna().to_numpy()
    values, rows, statistics = line[given].to_numpy(float), rows[:, given], statistics[:, given]
    half_digit = np.array([0.5 * 10.0 ** int(Decimal(x).as_tuple().exponent) for x in line[given]])
    slack = half_digit + 1e-9 * np.abs(values)
    close = np.abs(statistics - values) <= slack
    is_sum_or_mean = close[:2].any(axis=0).all()
    if not (given.any() and (is_sum_or_mean or close.all(axis=1).any())):
        return None
    # By a Cauchy density around the rows, or by the share of them that match too.
    sd = np.fmax(statistics[3], slack)
    density = 1 / (np.pi * sd * (1 + ((values - statistics[1]) / sd) ** 2))
    each = np.fmax(np.minimum(2 * slack * density, 1), (rows == values).mean(axis=0))
    chance = max(np.prod(each), np.all(np.abs(rows - values) <= slack, axis=1).mean())
    return min(1.0, chance * (2 if is_sum_or_mean else len(statistics)))


def _closing(text: pd.DataFrame, labels: pd.DataFrame, is_odd: pd.Series, most: int) -> list[int]:
    """Up to `most` last lines. A line that has a label of the rows above is one of them."""
    values, blocks = text.to_numpy(float), []
    codes = [pd.factorize(column)[0] for _, column in labels.items()]  # in order of appearance
    for size in range(1, most + 1):
        new = [x[:-size] for x in codes if x[-size:].min() > x[:-size].max()]
        if codes and not new:
            continue
        rows, lines = values[:-size], list(text.index[-size:])
        odd = is_odd[lines].all() or any(np.bincount(above).min() > size for above in new)
        statistics = _statistics(rows)
        lucks = [_luck(text.loc[line], rows, statistics) for line in lines]
        matched = [luck for luck in lucks if luck is not None]
        if len(matched) == size:
            luck = float(np.prod(matched))
            if luck < (_SUSPECT_IF_ODD if odd else _SUSPECT):
                blocks.append((luck, luck < (_SUSPECT if odd else _SURE), lines))
        elif min(matched, default=1) < (_SUSPECT if odd else _SURE):
            blocks.append((min(matched), False, lines))
    _, is_sure, lines = min(blocks, default=(1.0, True, []))
    if not is_sure:
        raise either("a summary of the rows above, whose sum, mean or the like it matches", lines)
    return lines


def _refuse_others(text: pd.DataFrame, included: Collection[int]) -> None:
    """Summaries that do not close the table, or are out of date, are asked about."""

    def ask(what: str, lines: pd.Index) -> None:
        if asked := sorted(set(lines).difference(included)):
            raise either(what, asked)

    values = text.astype(float)
    for line in values.index[[0, -1]]:
        own, others = values.loc[line], values.drop(line)
        is_near = (own - others.sum()).abs() < _STALE * own.abs()
        if (is_near & (own.abs() > 3 * others.abs().max())).any():
            ask("a total, since it is near the sum of the others", pd.Index([line]))
    # Subtotals, wherever they stand, are the largest rows, and hold half of each column's sum.
    ranked = values.loc[values.iloc[:, 0].abs().nlargest(len(values) // 4).index]
    digits = 10.0 ** text.apply(
        lambda x: x.str.replace(r"^[^.]*\.?", "", regex=True).str.len().max()
    )
    is_half = np.isclose(2 * ranked.cumsum(), values.sum(), 1e-9, 0).all(axis=1)
    if (is_half := is_half & ((ranked.abs() * digits).prod(axis=1) > 1 / _SUSPECT)).any():
        ask(
            "a subtotal, one of those that sum to the other rows",
            ranked.index[: is_half.argmax() + 1],
        )
    for rows in (values, values[::-1]):  # a summary may follow its rows, or head them
        blocks = rows.groupby(np.cumsum(abs(rows.index.diff()) > 1))
        is_sum = np.isclose(2 * rows, blocks.cumsum(), 1e-9, 0) & (rows > blocks.cummax().shift())
        is_rare = (digits > 1).any() | (rows.abs().prod(axis="columns") > 1 / _SUSPECT)
        is_sum = is_sum.all(axis="columns") & is_rare & (blocks.cumcount() >= _FEWEST_ROWS)
        ask("a subtotal, since it is the sum of the rows beside it", rows.index[is_sum])
        for block in (rows, blocks.get_group(0)):
            others = block.to_numpy()[:-1]
            if len(others) >= _FEWEST_ROWS:
                luck = _luck(text.loc[block.index[-1]], others, _statistics(others))
                if luck is not None and luck < _SURE:
                    ask("a summary of the rows beside it", block.index[-1:])


def summaries(
    text: pd.DataFrame, labels: pd.DataFrame, is_odd: pd.Series, included: Collection[int]
) -> list[int]:
    """The closing lines, given the used columns: the `text` of their numbers, and their `labels`.

    A line `is_odd` if its form already sets it apart from the rows.
    """
    free = int(np.sum(text.index > max(included, default=0)))
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):  # of an empty column
        lines = _closing(text, labels, is_odd, min(free, _MOST_LINES, len(text) - _FEWEST_ROWS))
        if len(text) - len(lines) > _FEWEST_ROWS:
            _refuse_others(text.drop(lines), included)
    return lines
