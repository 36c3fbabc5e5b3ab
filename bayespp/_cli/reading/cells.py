"""A text file or a workbook as lines, and its lines as cells of text."""

import csv
import io
import re
import sys
from argparse import Namespace
from collections.abc import Sequence
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

import numpy as np
import pandas as pd

from bayespp._cli.reading.headers import (
    MARK,
    SEARCHED_LINES,
    Header,
    is_content,
    key,
    places_of,
    position_of,
)
from bayespp._cli.reading.values import QUOTED_NA
from bayespp._core.errors import ModelError
from bayespp.models._designs import MOST_ROWS

_MOST_BYTES = 2**30


def _workbook_text(path: Path, wanted: Sequence[str], flags: Namespace) -> str:
    def as_text(cell: Any) -> str:
        mark = flags.decimal if isinstance(cell, float) else None
        return " ".join(str(cell).split()).replace(".", mark or ".")

    def has_columns(name: str) -> bool:
        top = sheets[name].head(SEARCHED_LINES).map(as_text).to_numpy().tolist()
        named = [column for column in wanted if position_of(column) is None]
        return any(all(places_of(row, column) for column in named) for row in top)

    try:
        sheets = pd.read_excel(
            path, None, header=None, dtype=object, na_filter=False, engine="openpyxl"
        )
    except (BadZipFile, KeyError, ValueError, SyntaxError):
        raise ModelError(f"{path} is not an xlsx workbook. Save it as xlsx or as CSV.") from None
    names = [name for name in sheets if flags.sheet is None or key(name) == key(flags.sheet)]
    if not names:
        raise ModelError(f"There is no sheet {flags.sheet!r}. The sheets are: {', '.join(sheets)}.")
    if len(fitting := list(filter(has_columns, names))) > 1:
        raise ModelError(f"The sheets {fitting} all have these columns. Choose one with --sheet.")
    if not fitting and len(names) > 1:
        raise ModelError(
            f"None of the sheets {names} has the columns {list(wanted)}. To see those of one, "
            "name it with --sheet."
        )
    table = sheets[(fitting or names)[0]].map(as_text)
    return str(table.to_csv(sep="\t", header=False, index=False, lineterminator="\n"))


def _file_text(path: Path, flags: Namespace) -> str:
    if flags.sheet is not None:
        raise ModelError(f"--sheet is for a workbook, and {path} is text.")
    content = sys.stdin.buffer.read() if str(path) == "-" else path.read_bytes()
    try:
        text = io.TextIOWrapper(io.BytesIO(content), flags.encoding).read()
    except UnicodeError:
        text = "\0"
    except LookupError:
        raise ModelError(f"There is no encoding {flags.encoding!r}.") from None
    if "\0" in text[:1000]:
        raise ModelError(
            f"{path} is not {flags.encoding} text. Save it as xlsx or as CSV in UTF-8, or name its "
            "encoding, as in --encoding cp1252 or --encoding utf-16."
        )
    return text.removeprefix("\ufeff")


def read_lines(path: Path, wanted: Sequence[str], flags: Namespace) -> list[str]:
    """Those of --skip are blank, so that the others keep their numbers."""
    if path.is_file() and path.stat().st_size > _MOST_BYTES:
        raise ModelError(f"{path} is over the limit of 1 GiB.")
    is_workbook = path.suffix.lower() in (".xlsx", ".xlsm")
    text = _workbook_text(path, wanted, flags) if is_workbook else _file_text(path, flags)
    if (count := text.count("\n") - 1) > MOST_ROWS:
        count -= len(re.findall(rf"\n(?=[ \t,;]*\n|{MARK})", text))
    if count > MOST_ROWS:
        raise ModelError(f"{path} is over the limit of {MOST_ROWS:,} rows.")
    lines = text.removesuffix("\n").split("\n")
    if (last := max([0, *flags.skip, *flags.include])) > len(lines):
        raise ModelError(f"There is no line {last}, in a file of {len(lines):,}.")
    if both := set(flags.skip) & set(flags.include):
        raise ModelError(f"Line {min(both)} is in both --skip and --include.")
    for line in flags.skip:
        lines[line - 1] = ""
    return lines


def _refuse_swallowed_rows(lines: list[str], start: int, end: int, header: Header) -> None:
    """A ditto or an inch mark opens a quote that runs on through the rows below."""
    spanned = filter(is_content, lines[start - 1 : end])
    rows = sum(line.count(header.separator) >= len(header.names) - 1 for line in spanned)
    if rows > 1 or end > len(lines):
        raise ModelError(
            f'A " on line {start} opens a quote that runs to line {min(end, len(lines))}. If that '
            "is one cell, say --quotes. If it is a ditto mark or plain text, say --no-quotes."
        )


def read_cells(lines: list[str], header: Header, flags: Namespace) -> pd.DataFrame:
    """A row for each line below the header that is not blank, indexed by its number.

    The columns 0, 1, ... hold the cells, and one more holds any beyond the header's. There is also
    the line's "text", whether it "fits" the header, and whether it comes "after_blank".
    """
    below, width = pd.Series(lines[header.line :], dtype=str), len(header.names)
    if header.separator == " ":
        below = below.str.replace("\t", " ").str.strip()
    reader = csv.reader(
        [*(below.str.replace('"NA"', f'"{QUOTED_NA}"') + "\n").tolist(), "\n"],
        delimiter=header.separator,
        skipinitialspace=True,
        quoting=csv.QUOTE_NONE if flags.quotes is False else csv.QUOTE_MINIMAL,
    )
    rows, counts, ends = [], [], [0]
    for row in reader:
        if reader.line_num > ends[-1] + 1 and flags.quotes is None:
            start = header.line + ends[-1] + 1
            _refuse_swallowed_rows(lines, start, header.line + reader.line_num, header)
        if len(row) > width:  # which may be a comment, or bare separators
            row[width:] = [] if re.match(MARK, row[width]) else ["".join(row[width:])]
        counts.append(len(row))
        rows.append((*row, *[""] * (width + 1 - len(row))))
        ends.append(reader.line_num)
    table = pd.DataFrame(rows, np.array(ends[:-1]), dtype=str).apply(lambda x: x.str.strip())
    is_blank = (table == "").all(axis="columns")
    table["fits"] = (table[width] == "") & (np.array(counts) >= width)
    table["text"], table["after_blank"] = below, is_blank.shift(fill_value=False)
    table = table[~is_blank]
    return table.set_axis(table.index + header.line + 1)
