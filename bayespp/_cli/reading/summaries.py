"""The lines that may hold the sums, means or the like of a table's rows.

They are asked about, and never skipped. A real row may well lie at the mean of the others, so any
summary but a sum must also be marked: by its name, or by a label or a gap that the rows lack.
"""

from collections.abc import Collection, Iterator
from decimal import Decimal

import numpy as np
import pandas as pd

from bayespp._cli.reading.headers import either
from bayespp._cli.reading.values import NUMBER
from bayespp._core.arrays import Array

# The rows of `_statistics` that each name may stand for.
_NAMED = {
    r"(?:grand|sub)?[- ]?totals?|sum|all|overall": [0, 1],
    r"(?:grand |overall )?(?:means?|averages?|avg)": [1],
    r"n|count": [2],
    r"s\.?[de]\.?m?|st(?:an)?d\w*\.?(?: ?\w+)?|var(?:iance)?": [3, 4, 5, 6],
    r"min(?:imum)?": [7],
    r"median|q[123]|(?:25|50|75)%|.*quartile": [8, 9, 10],
    r"max(?:imum)?": [11],
}
_FEWEST_ROWS, _MOST_MARKED, _SAMPLED = 3, 300, 200
_TELLING = 1000  # a match to three digits, over all the columns, is no accident
_STALE = 0.1  # how far a total may be from the sum, and still be asked about


def _statistics(rows: Array) -> Array:
    """One on each row: the sum first, then the mean."""
    count, sd = np.full(rows.shape[1], len(rows)), rows.std(axis=0, ddof=1)
    found = [rows.sum(axis=0), rows.mean(axis=0), count, sd, sd**2, sd / np.sqrt(count)]
    return np.vstack([*found, rows.std(axis=0), np.quantile(rows, np.linspace(0, 1, 5), axis=0)])


def _marks(cells: pd.Series) -> Iterator[tuple[Array, list[int]]]:
    """Each set of lines that this column marks alike, with any statistics that it names."""
    is_gap = (cells == "").to_numpy()
    yield (is_gap if is_gap.mean() < 0.5 else ~is_gap), []
    if cells.iloc[:: 1 + len(cells) // _SAMPLED].str.fullmatch(NUMBER).mean() > 0.5:
        yield (is_word := (cells >= "A").to_numpy()), []
        cells = cells.where(is_word, "") if is_word.any() else cells[:0]
    distinct = pd.Series(cells.unique())
    for pattern, named in _NAMED.items() if len(distinct) else ():
        for name in distinct[distinct.str.fullmatch(rf"(?i)(?:{pattern})\W*")].iloc[:_MOST_MARKED]:
            yield (cells == name).to_numpy(), named


class _CompleteRows:
    """The complete rows: the `text` and the `values` of the numbers in use, and all the `cells`."""

    def __init__(self, text: pd.DataFrame, values: pd.DataFrame, cells: pd.DataFrame) -> None:
        self.text, self.values, self.lines = text, values.to_numpy(), values.index.to_numpy()
        marks = (mark for _, column in cells.items() for mark in _marks(column))
        most = min(len(text) / 2, _MOST_MARKED)
        self.marks = [(np.flatnonzero(x), named) for x, named in marks if 0 < x.sum() < most]
        self.starts_a_block = np.diff(self.lines, prepend=-1) > 1

    def _last_digits(self, row: int) -> Array:
        return np.array([10.0 ** int(Decimal(x).as_tuple().exponent) for x in self.text.iloc[row]])

    def _is_telling(self, row: int) -> bool:
        digits = np.abs(self.values[row]) / self._last_digits(row)
        return bool(np.log(digits.clip(1)).sum() > np.log(_TELLING))

    def _holds(self, row: int, statistics: Array, named: list[int]) -> bool:
        own = self.values[row]
        close = np.abs(statistics - own) <= self._last_digits(row) / 2 + 1e-9 * np.abs(own)
        close = close[named] if named else close
        is_sum_or_mean = named in ([], [0, 1]) and close[:2].any(axis=0).all()
        return bool(is_sum_or_mean or close.all(axis=1).any())

    def marked_summaries(self) -> Iterator[int]:
        """A mark counts if all its lines sum up the other rows, or the block beside them."""
        for rows, named in self.marks:
            if self._are_summaries(rows, named):
                yield from rows.tolist()

    def _are_summaries(self, rows: Array, named: list[int]) -> bool:
        # Summaries stand together, each under its own name.
        is_marked = np.isin(np.arange(len(self.lines)), np.hstack([x for x, _ in self.marks]))
        runs = np.cumsum(~is_marked)
        plain = np.flatnonzero(~(is_marked & np.isin(runs, runs[rows])))
        if len(plain) < _FEWEST_ROWS:
            return False
        blocks = np.split(plain, 1 + np.flatnonzero(np.diff(self.lines[plain]) > 1))
        firsts, of_all = [block[0] for block in blocks], _statistics(self.values[plain])

        def is_summary(row: int) -> bool:
            is_apart = not plain[0] < row < plain[-1] or self.starts_a_block[row : row + 2].any()
            place = int(np.searchsorted(firsts, row))
            near = (x for x in blocks[max(place - 1, 0) : place + 1] if len(x) >= _FEWEST_ROWS)
            return (bool(named) or is_apart or self._is_telling(row)) and (
                self._holds(row, of_all, named)
                or self._holds(row, _statistics(np.delete(self.values, rows, axis=0)), named)
                or any(self._holds(row, _statistics(self.values[x]), named) for x in near)
            )

        return all(map(is_summary, rows))

    def totals(self) -> Iterator[int]:
        """At either end, a line that dwarfs the rows and is near their sum. It may be stale."""
        marked = {row for rows, _ in self.marks for row in rows}
        for row in (0, len(self.lines) - 1):
            own, others = self.values[row], np.delete(self.values, row, axis=0)
            is_near = np.abs(own - others.sum(axis=0)) <= _STALE * np.abs(own)
            dwarfs = is_near & (np.abs(own) > 3 * np.abs(others).max(axis=0))
            if dwarfs.any() and (is_near.all() or row in marked or self._is_telling(row)):
                yield row

    def subtotals(self) -> Iterator[int]:
        """Wherever they stand, they are the largest rows, and hold half of each column's sum."""
        values = self.values
        count = min(len(values) // (_FEWEST_ROWS + 1), _MOST_MARKED)
        ranked = np.argpartition(sizes := -np.abs(values[:, 0]), count)[:count]
        ranked = ranked[np.argsort(sizes[ranked])]
        is_half = np.isclose(2 * values[ranked].cumsum(axis=0), values.sum(axis=0), 1e-9, 0)
        if len(ends := np.flatnonzero(is_half.all(axis=1))) and self._is_telling(ranked[ends[0]]):
            yield from ranked[: ends[0] + 1]

    def running_sums(self) -> Iterator[int]:
        """A sum of the rows that it follows or heads in its block, and larger than each."""
        edges = np.r_[np.flatnonzero(self.starts_a_block), len(self.lines)]
        sums = np.vstack([0 * self.values[:1], self.values.cumsum(axis=0)])
        starts, ends = (np.repeat(x, np.diff(edges)) for x in (edges[:-1], edges[1:]))
        after = np.arange(1, len(self.lines) + 1)
        for first, last in ((starts, after - 1), (after, ends)):
            is_sum = np.isclose(sums[last, 0] - sums[first, 0], self.values[:, 0], 1e-7, 0)
            for row in np.flatnonzero(is_sum & (last - first >= _FEWEST_ROWS))[:_MOST_MARKED]:
                own, others = self.values[row], self.values[first[row] : last[row]]
                # In a series such as 0, 10, 20, 30, the next row is larger still.
                beyond = self.values[max(starts[row], row - 1) : min(ends[row], row + 2)]
                is_larger = (np.abs(own) >= np.abs(np.r_[others, beyond]).max(axis=0)).any()
                is_sum_of_all = np.allclose(others.sum(axis=0), own, 1e-9, 0)
                is_long = others.all(axis=1).sum() >= _FEWEST_ROWS
                if is_larger and is_sum_of_all and is_long and self._is_telling(row):
                    yield row


def ask_about_summaries(
    text: pd.DataFrame, values: pd.DataFrame, table: pd.DataFrame, included: Collection[int]
) -> None:
    """`text` and `values` are those of the numbers in use, and `table` is from `read_cells`."""
    if not (is_complete := np.isfinite(values).all(axis="columns")).all():
        text, values, table = (each[is_complete] for each in (text, values, table))
    if len(values) <= _FEWEST_ROWS or values.empty:
        return
    rows = _CompleteRows(text, values, table.drop(columns=["text", "fits", "after_blank"]))
    found = {*rows.marked_summaries(), *rows.totals(), *rows.subtotals(), *rows.running_sums()}
    if asked := sorted(set(rows.lines[list(found)].tolist()).difference(included)):
        what = "a total, a mean or the like of other rows"
        raise either(what, asked, table["text"][asked[0]])
