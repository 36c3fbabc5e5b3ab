"""Finding named columns in a text file or a workbook, as people save them."""

import csv
import io
import re
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from decimal import Decimal
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

import pandas as pd

from bayespp._cli.headers import (
    SEARCHED_LINES,
    Header,
    find_header,
    is_content,
    key,
    places_of,
    position_of,
)
from bayespp._cli.trimming import count_rows, units_and_totals, without_comments, without_footnotes
from bayespp._cli.values import Reader, plain_numbers
from bayespp._core.errors import ModelError
from bayespp._core.results.diagnostics import Diagnostic, doubt, note
from bayespp._core.results.text import counted
from bayespp.models._designs import MOST_ROWS

_MOST_BYTES = 2**30


@dataclass(frozen=True)
class Cells:
    """A table of text, indexed by line number. The wanted columns are at `places`."""

    table: pd.DataFrame
    names: list[str]
    places: list[int]
    separator: str
    header_line: int
    notes: list[Diagnostic]

    def _column(self, place: int) -> pd.Series:
        return self.table[place].astype(str).rename(self.names[place])

    @property
    def columns(self) -> list[pd.Series]:
        return list(map(self._column, self.places))

    def others(self) -> list[pd.Series]:
        """Those that have a name and a value. One without a name usually numbers the rows."""
        places = (place for place, name in enumerate(self.names) if name)
        each = (self._column(place) for place in places if place not in self.places)
        return [column for column in each if (column != "").any()]

    def beside_the_others(self, wanted: pd.DataFrame, reader: Reader) -> pd.DataFrame:
        """The whole table in its own order, given the values of the wanted columns."""
        read = {place: wanted[name] for place, name in zip(self.places, wanted, strict=True)}
        places = (p for p, name in enumerate(self.names) if name or (self.table[p] != "").any())
        each = [read[p] if p in read else reader.unharmed(self._column(p)) for p in places]
        return pd.concat(each, axis="columns")


def _as_text(cell: Any) -> str:
    """A workbook's number has no decimal mark to doubt, so it is written without one."""
    if isinstance(cell, float) and "." in repr(cell):
        places = max(0, -int(Decimal(repr(cell)).as_tuple().exponent))
        return f"{Decimal(repr(cell)).scaleb(places):f}e-{places}"
    return " ".join(str(cell).split())


def _workbook_text(path: Path, wanted: Sequence[str], sheet: str | None) -> str:
    try:
        sheets = pd.read_excel(
            path, None, header=None, dtype=object, na_filter=False, engine="openpyxl"
        )
    except (BadZipFile, KeyError, ValueError, SyntaxError):
        raise ModelError(f"{path} is not an xlsx workbook. Save it as xlsx or as CSV.") from None
    names = [name for name in sheets if sheet is None or key(name) == key(sheet)]
    if not names:
        raise ModelError(f"There is no sheet {sheet!r}. The sheets are: {', '.join(sheets)}.")

    named = [name for name in wanted if position_of(name) is None]

    def has_columns(name: str) -> bool:
        top = sheets[name].head(SEARCHED_LINES).map(_as_text).to_numpy().tolist()
        return any(all(places_of(row, column) for column in named) for row in top)

    if len(fitting := list(filter(has_columns, names))) > 1:
        raise ModelError(f"The sheets {fitting} all have these columns. Choose one with --sheet.")
    if not fitting and len(names) > 1:
        raise ModelError(
            f"None of the sheets {names} has the columns {list(wanted)}. To see those of one, "
            "name it with --sheet."
        )
    table = sheets[(fitting or names)[0]].map(_as_text)
    return str(table.to_csv(sep="\t", header=False, index=False, lineterminator="\n"))


def _file_text(path: Path, encoding: str) -> str:
    try:
        if str(path) == "-":
            text = io.TextIOWrapper(io.BytesIO(sys.stdin.buffer.read()), encoding).read()
        else:
            text = path.read_text(encoding=encoding)
    except UnicodeError:
        text = "\0"
    except LookupError:
        raise ModelError(f"There is no encoding {encoding!r}.") from None
    if "\0" in text[:1000]:
        raise ModelError(
            f"{path} is not {encoding} text. Save it as xlsx or as CSV in UTF-8, or name its "
            "encoding, as in --encoding cp1252 or --encoding utf-16."
        )
    return text.removeprefix("\ufeff")


def _too_many_cells(line: int, header: Header) -> ModelError:
    advice = "If the header is at fault, mend it or give the columns by number."
    if header.separator in ", ":
        mark = "commas" if header.separator == "," else "spaces"
        advice = f"Put a cell that contains {mark} in quotes. {advice}"
    return ModelError(f"Line {line} has more cells than the header. {advice}")


def _body(rows: str, header: Header) -> pd.DataFrame:
    """`rows` is the text below the header."""
    # Blank lines stand for those above, so that errors still give true line numbers. The first
    # line sets the width, with one spare column that shows a row with too many cells.
    width, separator = len(header.names), header.separator
    top = separator.join("c" * (width + 1)) + "\n" * max(header.line, 1)
    table = pd.read_csv(
        io.StringIO(top + (rows.replace("\t", " ") if separator == " " else rows)),
        sep=separator,
        header=None,
        dtype=str,
        na_filter=False,
        skip_blank_lines=False,
        skipinitialspace=True,
    )
    table.index = table.index + min(header.line, 1)
    table = table.loc[header.line + 1 :].apply(lambda column: column.str.strip())
    table = table[(table != "").any(axis="columns")]
    if len(long := table[table[width] != ""]):
        raise _too_many_cells(long.index[0], header)
    return table


def _place(header: Header, flag: str, name: str) -> int:
    if not (places := places_of(header.names, name)):
        if (position := position_of(name)) is None or position >= len(header.names):
            raise ModelError(f"There is no column {name!r}, in a table of {len(header.names)}.")
        return position
    if len(places) > 1:
        advice = f"Choose one, as with {flag} '{name}#2' for the second." if flag[0] == "-" else ""
        raise ModelError(f"{len(places)} columns are named {name!r}. {advice or 'Rename one.'}")
    return places[0]


def _check_widths(table: pd.DataFrame, header: Header, places: list[int]) -> list[Diagnostic]:
    """Between spaces a missing cell leaves no mark, so those after it would shift."""
    count = max(place for place, name in enumerate(header.names) if name) + 1
    if header.separator == " ":
        short = table[table[count - 1] == ""]
        if len(short) < len(table):  # a few rows that lack a wanted cell are only dropped
            short = short[short[max(places)] != ""]
        if len(short):
            raise ModelError(
                f"Line {short.index[0]} has {(short.iloc[0] != '').sum()} cells where {count} are "
                "expected, so the columns cannot be told apart. Mark each gap with NA, put names "
                "with spaces in quotes, or give the columns by number."
            )
    if not 0 < header.row_width < count or (table[count - 1] != "").any():
        return []
    message = (
        f"The header on line {header.line} names {count} columns, but the rows have "
        f"{header.row_width}. They were matched from the left. Check that, or give the columns by "
        "number."
    )
    return [doubt("header-width", message, count - header.row_width)]


def _skipped(lines: list[int]) -> list[Diagnostic]:
    shown = ", ".join(map(str, sorted(lines)[:10])) + (", ..." if len(lines) > 10 else "")
    message = (
        f"Skipped {counted(len(lines), 'line')} of comments, headings, units or totals: {shown}."
    )
    return [note("skipped-lines", message, len(lines))] if lines else []


def _blanked(table: pd.DataFrame, missing: Sequence[str]) -> pd.DataFrame:
    """A declared number counts in any spelling, such as -999.990 or -999,99."""
    values = plain_numbers(pd.Series(missing, dtype=str)).dropna()
    return table.apply(lambda x: x.mask(x.isin(missing) | plain_numbers(x).isin(values), ""))


def read_cells(
    path: Path, wanted: dict[str, str], encoding: str, sheet: str | None, missing: Sequence[str]
) -> Cells:
    """`wanted` has each column's name or number, by the flag that gave it."""
    names = list(wanted.values())
    if path.is_file() and path.stat().st_size > _MOST_BYTES:
        raise ModelError(f"{path} is over the limit of 1 GiB.")
    is_workbook = path.suffix.lower() in (".xlsx", ".xlsm")
    text = _workbook_text(path, names, sheet) if is_workbook else _file_text(path, encoding)
    try:
        header = find_header(text, names)
        *above, rows = f"{text}\n".split("\n", header.line)
        if count_rows(rows, MOST_ROWS) > MOST_ROWS:
            raise ModelError(f"{path} is over the limit of {MOST_ROWS:,} rows.")
        rows, skipped = without_comments(rows, header)
        if len(header.names) > 1:
            rows, footnotes = without_footnotes(rows, header.separator)
            skipped += footnotes
        table = _body(rows, header)
    except (pd.errors.ParserError, csv.Error) as error:
        if line := re.search(r"Expected \d+ fields in line (\d+)", str(error)):
            raise _too_many_cells(int(line[1]) - (header.line == 0), header) from None
        raise ModelError(f"{path} is not a regular table: {' '.join(str(error).split())}") from None
    places = [_place(header, flag, name) for flag, name in wanted.items()]
    others = [place for place, name in enumerate(header.names) if name and place not in places]
    extras = units_and_totals(table, [*places, *others][: max(len(places), 2)])
    table, skipped = table.drop(extras), [*extras, *(header.line + line for line in skipped)]
    if header.is_numbered:  # what lies above the first row could be meant as data
        skipped += [1 + i for i, line in enumerate(above) if is_content(line)]
    notes = [*_check_widths(table, header, places), *_skipped(skipped)]
    table = _blanked(table, missing) if missing else table
    return Cells(table, header.names, places, header.separator, header.line, notes)
