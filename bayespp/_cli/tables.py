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

from bayespp._cli.trimming import units_and_totals, without_footnotes
from bayespp._cli.values import Reader
from bayespp._core.errors import ModelError
from bayespp.models._designs import MOST_ROWS

_SEPARATORS = (",", ";", "\t", "|", " ")
_NO_SEPARATOR = "\x1f"  # for a single column, whose numbers may hold commas
_HEADER_WITHIN = 100
_MOST_BYTES = 2**30


@dataclass(frozen=True)
class Cells:
    """A table of text, indexed by line number. The wanted columns are at `places`.

    `skipped` has the lines of units, totals and footnotes.
    """

    table: pd.DataFrame
    names: list[str]
    places: list[int]
    separator: str
    header_line: int
    skipped: list[int]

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


def _key(name: str) -> str:
    return " ".join(name.casefold().replace("_", " ").split())


def _places(header: list[str], name: str) -> list[int]:
    """The columns that a name could mean. 'dose#2' is the second of those named 'dose'."""
    places = [i for i, cell in enumerate(header) if cell == name]
    places = places or [i for i, cell in enumerate(header) if _key(cell) == _key(name)]
    if not places and (numbered := re.fullmatch(r"(.+)#([1-9]\d*)", name)):
        return _places(header, numbered[1])[int(numbered[2]) - 1 :][:1]
    return places


def _split(line: str, separator: str) -> list[str]:
    cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True))
    return [cell.strip() for cell in cells]


def _find_header(text: str, wanted: Sequence[str]) -> tuple[int, str, list[str]]:
    """The header is the line that names the columns, and that settles the separator too."""
    lines = text.split("\n", _HEADER_WITHIN)[:_HEADER_WITHIN]
    rows = [
        (number, separator, _split(line, separator))
        for separator in _SEPARATORS
        for number, line in enumerate(lines)
        if line.strip()
    ]
    if not rows:
        raise ModelError("The file is empty.")
    divided = [len(cells) > 1 for _, separator, cells in rows if separator != " "]
    spaced = sum(divided) <= len(divided) / (len(_SEPARATORS) - 1) / 2
    rows = [row for row in rows if row[1] != " " or spaced]
    for number, separator, cells in rows:
        if all(_places(cells, name) for name in wanted):
            return number, separator if len(cells) > 1 else _NO_SEPARATOR, cells
    cells = max(rows, key=lambda row: sum(cell[:1].isalpha() for cell in row[2]))[2]
    missing = next(name for name in wanted if not _places(cells, name))
    if not any(cell[:1].isalpha() for cell in cells):
        raise ModelError("The file has no header. Add a first line that names the columns.")
    raise ModelError(f"There is no column {missing!r}. The columns are: {', '.join(cells)[:500]}.")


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
    names = [name for name in sheets if sheet is None or _key(name) == _key(sheet)]
    if not names:
        raise ModelError(f"There is no sheet {sheet!r}. The sheets are: {', '.join(sheets)}.")

    def has_columns(name: str) -> bool:
        top = sheets[name].head(_HEADER_WITHIN).map(_as_text).to_numpy().tolist()
        return any(all(_places(row, column) for column in wanted) for row in top)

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


def _body(text: str, number: int, separator: str, width: int) -> pd.DataFrame:
    # Blank out the lines down to the header, so that errors still give true line numbers.
    # The first sets the width, with one spare column that shows a row with too many cells.
    top = separator.join("c" * (width + 1)) + "\n" * (number + 1)
    table = pd.read_csv(
        io.StringIO(top + "".join(text.split("\n", number + 1)[number + 1 :])),
        sep=separator,
        header=None,
        dtype=str,
        na_filter=False,
        skip_blank_lines=False,
        skipinitialspace=True,
    )
    table.index = table.index + 1
    table = table.iloc[number + 1 :].apply(lambda column: column.str.strip())
    table = table[(table != "").any(axis="columns")]
    if len(long := table[table[width] != ""]):
        raise ModelError(
            f"Line {long.index[0]} has more cells than the header. If its numbers contain "
            "commas, quote them or separate the columns with semicolons."
        )
    return table


def read_cells(path: Path, wanted: dict[str, str], encoding: str, sheet: str | None) -> Cells:
    """`wanted` has each column's name, by the flag that gave it. Empty rows are not rows."""
    names = list(wanted.values())
    if path.is_file() and path.stat().st_size > _MOST_BYTES:
        raise ModelError(f"{path} is over the limit of 1 GiB.")
    is_workbook = path.suffix.lower() in (".xlsx", ".xlsm")
    text = _workbook_text(path, names, sheet) if is_workbook else _file_text(path, encoding)
    if text.count("\n") > MOST_ROWS + _HEADER_WITHIN:
        raise ModelError(f"{path} is over the limit of {MOST_ROWS:,} rows.")
    try:
        number, separator, header = _find_header(text, names)
        text, footnotes = without_footnotes(text, separator) if len(header) > 1 else (text, [])
        table = _body(text, number, separator, len(header))
    except (pd.errors.ParserError, csv.Error) as error:
        raise ModelError(f"{path} is not a regular table: {' '.join(str(error).split())}") from None
    places = []
    for flag, name in wanted.items():
        place, *others = _places(header, name)
        if others:
            raise ModelError(
                f"{len(others) + 1} columns are named {name!r}. Choose one, as with "
                f"{flag} '{name}#2' for the second."
            )
        places.append(place)
    others = [place for place, name in enumerate(header) if name and place not in places]
    skipped = units_and_totals(table, [*places, *others][: max(len(places), 2)])
    return Cells(table.drop(skipped), header, places, separator, number + 1, skipped + footnotes)
