"""Rows of a table that are not data: comments, repeated headers, units, totals and footnotes."""

import csv
import re
from collections.abc import Sequence

import pandas as pd

from bayespp._cli.headers import COMMENT, RULE, Header
from bayespp._cli.values import present

_SUMMARIES = ("total", "totals", "subtotal", "grand total", "sum", "mean", "average", "avg")
_BESIDE_THEM = ("median", "min", "max", "minimum", "maximum", "sd", "std", "stdev", "count")
_MOST_FOOTNOTES = 20
_NUMERICAL = r"[-+\u2212]?[.,]?\d.*"


def _spellings(words: Sequence[str]) -> list[str]:
    cases = (str.lower, str.upper, str.title, str.capitalize)
    return [case(word) + end for word in words for case in cases for end in ("", ":")]


def count_rows(text: str, limit: int) -> int:
    """Lines that are neither empty nor comments. Under the `limit`, a quick upper bound will do."""
    if (count := text.count("\n")) <= limit:
        return count
    return count - len(re.findall(rf"\n(?=[ \t,;]*\n|{COMMENT})", text))


def without_comments(rows: str, header: Header) -> tuple[str, list[int]]:
    """Blank the comments, the rules and each repeat of the header, and give their line numbers."""
    repeated = r"[ \t]*" + r"[ \t]+".join(map(re.escape, header.text.split())) + r"[ \t]*$"
    patterns = [RULE, *([repeated] if header.text else [])]
    found = {m.start(): m for m in re.finditer(rf"(?m)^(?:{'|'.join(patterns)})", rows)}
    found |= {m.start(): m for m in re.finditer(rf"(?m)^{COMMENT}.*", rows)}
    parts, lines, end, line = [], [], 0, 1
    for start in sorted(found):
        line += rows.count("\n", end, start)
        parts.append(rows[end:start])
        lines.append(line)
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


def units_and_totals(table: pd.DataFrame, wanted: Sequence[int]) -> list[int]:
    """The lines of the row of units, wherever it recurs, and of rows labelled as summaries."""
    lines: set[int] = set()
    if len(table) > 1 and len(wanted) > 1:
        first, second = (present(table.iloc[row][list(wanted)]) for row in (0, 1))
        numerical = [cells.str.contains(r"\d[\d.,]|^\W*\d").any() for cells in (first, second)]
        if len(first) == len(wanted) and numerical == [False, True]:
            lines.update(table.index[(table == table.iloc[0]).all(axis="columns")])
    for _, column in table.items():
        if not column.tail(_MOST_FOOTNOTES).isin(_spellings(_SUMMARIES)).any():
            continue
        marked = column[column.isin(_spellings(_SUMMARIES + _BESIDE_THEM))]
        # Summaries close a table. A word that recurs is a category, unless it marks subtotals.
        subtotals = len(marked) < len(column) / 2 and marked.str.contains("(?i)total").all()
        if marked.index[-1] == column.index[-1] and (marked.is_unique or subtotals):
            lines.update(marked.index)
    return sorted(lines)
