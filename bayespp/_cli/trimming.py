"""Rows of a table that are not data: comments, repeated headers, units, totals and footnotes."""

import csv
import re
from collections.abc import Sequence

import numpy as np
import pandas as pd

from bayespp._cli.headers import COMMENT, RULE, VALUE, Header, key, split
from bayespp._cli.values import plain_numbers, present
from bayespp._core.errors import ModelError

_SUMMARIES = ("total", "totals", "subtotal", "grand total", "sum", "mean", "average", "avg")
_BESIDE_THEM = (
    *("median", "min", "max", "minimum", "maximum", "25%", "50%", "75%", "count", "n"),
    *("sd", "std", "stdev", "std dev", "std. dev.", "variance", "se", "sem", "rsd", "cv"),
)
_MOST_FOOTNOTES, _MOST_UNIT_ROWS = 20, 3
_FEWEST_SUMMED, _MOST_SUMMED = 6, 100_000  # rows, of a table that someone added up in a spreadsheet
_NUMERICAL = r"[-+\u2212]?[.,]?\d.*"


def _spellings(words: Sequence[str]) -> list[str]:
    cases = (str.lower, str.upper, str.title, str.capitalize)
    return [case(word) + end for word in words for case in cases for end in ("", ":")]


def count_rows(text: str, limit: int) -> int:
    """Lines that are neither empty nor comments. Under the `limit`, a quick upper bound will do."""
    if (count := text.count("\n")) <= limit:
        return count
    return count - len(re.findall(rf"\n(?=[ \t,;]*\n|{COMMENT})", text))


def _refuse_another_order(comment: str, header: Header, line: int) -> None:
    names = list(map(key, header.names))
    cells = list(map(key, split(comment.lstrip("#%!/ \t"), header.separator)))
    if cells != names and sorted(cells) == sorted(names):
        raise ModelError(f"Line {line} names the columns in another order. Split the file there.")


def without_comments(rows: str, header: Header) -> tuple[str, list[int]]:
    """Blank the comments, the rules and each repeat of the header, and give their line numbers."""
    repeated = r"[ \t]*" + r"[ \t]+".join(map(re.escape, header.text.split())) + r"[ \t]*$"
    patterns = [RULE, *([repeated] if header.text else [])]
    found = {m.start(): m for m in re.finditer(rf"(?m)^(?:{'|'.join(patterns)})", rows)}
    # Among rows that start with a number, "#12," is one that was commented out, and not a code.
    marks = rf"(?:{COMMENT}|#(?=\d))" if re.search(r"(?m)^[-+]?\d", rows) else COMMENT
    found |= {m.start(): m for m in re.finditer(rf"(?m)^{marks}.*", rows)}
    parts, lines, end, line = [], [], 0, 1
    for start in sorted(found):
        line += rows.count("\n", end, start)
        parts.append(rows[end:start])
        lines.append(line)
        _refuse_another_order(found[start][0], header, header.line + line)
        end = found[start].end()
    rows = "".join([*parts, rows[end:]])
    return (re.sub(r"[ \t]#[ \t].*", "", rows) if header.separator == " " else rows), lines


def without_footnotes(text: str, separator: str) -> tuple[str, list[int]]:
    """Cut the closing lines that hold no number and stand apart, and give their line numbers."""
    body, *tail = text.rsplit("\n", _MOST_FOOTNOTES)
    rows = [[c.strip() for c in row if c.strip()] for row in csv.reader(tail, delimiter=separator)]
    start = len(tail)
    if len(rows) == len(tail):  # else a quoted cell spans lines
        while start and not any(re.fullmatch(_NUMERICAL, cell) for cell in rows[start - 1]):
            start -= 1
    while start < len(tail) and len(rows[start]) > 1:  # a row of text, with no gap above it
        start += 1
    lines = [i for i in range(start, len(tail)) if len(present(pd.Series(rows[i], dtype=str)))]
    if not (start and lines):
        return text, []
    return "\n".join([body, *tail[:start]]), [body.count("\n") + 2 + i for i in lines]


def _units(table: pd.DataFrame, wanted: Sequence[int]) -> set[int]:
    """The first few rows, if they hold words where the next has numbers, and their repeats."""
    top = table.head(_MOST_UNIT_ROWS + 1)[list(wanted)]
    numerical = [any(map(VALUE.fullmatch, row)) for row in top.to_numpy()]
    count = numerical.index(True) if len(wanted) > 1 and any(numerical) else 0
    worded = [line for line in top.index[:count] if len(present(top.loc[line]))]
    repeats = (table.index[(table == table.loc[line]).all(axis="columns")] for line in worded)
    return {line for each in repeats for line in each}


def _labelled_summaries(column: pd.Series) -> set[int]:
    tail = column.tail(_MOST_FOOTNOTES)
    if not tail.isin(_spellings(_SUMMARIES)).any():
        return set()
    beside = tail[tail.isin(_spellings(_BESIDE_THEM))]
    marked = pd.concat([column[column.isin(_spellings(_SUMMARIES))], beside]).sort_index()
    # A word that recurs is a category, unless it marks subtotals.
    subtotals = len(marked) < len(column) / 2 and marked.str.contains("(?i)total").all()
    if not (marked.is_unique or subtotals):
        return set()
    # Under a column of numbers, the words after a summary's label name further summaries.
    above, below = column[column.index < marked.index[0]], tail[tail.index > marked.index[0]]
    has_no_words = not above.tail(_MOST_FOOTNOTES).str.contains(r"[^\W\d]").any()
    further = below.index[below.str.contains(r"[^\W\d]|%")] if has_no_words else []
    lines = {*marked.index, *further}
    # A single such word is a summary only at the very end.
    return lines if len(marked) > 1 or column.index[-1] in lines else set()


def _unlabelled_sum(table: pd.DataFrame, wanted: Sequence[int]) -> set[int]:
    """A last row that is the sum of the others in both of two columns."""
    if not _FEWEST_SUMMED <= len(table) <= _MOST_SUMMED or len(wanted) < 2:
        return set()
    values = table[list(wanted[:2])].apply(plain_numbers)
    last, others = values.iloc[-1], values.iloc[:-1].sum()
    return {table.index[-1]} if np.allclose(last, others, 1e-4, 0) and last.all() else set()


def units_and_totals(table: pd.DataFrame, wanted: Sequence[int]) -> list[int]:
    """The lines of units under the header, and of summaries."""
    lines = _units(table, wanted).union(*(_labelled_summaries(x) for _, x in table.items()))
    return sorted(lines | _unlabelled_sum(table.drop(list(lines)), wanted))
