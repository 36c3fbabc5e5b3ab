"""A text file or a workbook as lines, and its lines as cells of text."""

import csv
import io
import re
import sys
from argparse import Namespace
from collections.abc import Sequence
from datetime import timedelta
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow.csv
from python_calamine import CalamineError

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
from bayespp.models._likelihoods.readers import MOST_ROWS

_MOST_BYTES = 2**30


def _workbook_text(path: Path, wanted: Sequence[str], flags: Namespace) -> str:
    def as_text(cell: Any) -> str:
        if isinstance(cell, timedelta):
            minutes, seconds = divmod(cell.total_seconds(), 60)
            return f"{minutes // 60:.0f}:{minutes % 60:02.0f}:{seconds:09.6f}"
        mark = flags.decimal if isinstance(cell, float) else None
        return " ".join(str(cell).split()).replace(".", mark or ".")

    def has_columns(name: str) -> bool:
        top = sheets[name].head(SEARCHED_LINES).map(as_text).to_numpy().tolist()
        named = [column for column in wanted if position_of(column) is None]
        return any(all(places_of(row, column) for column in named) for row in top)

    try:  # calamine reads no styles, which openpyxl is strict about
        sheets = pd.read_excel(
            path, None, header=None, dtype=object, na_filter=False, engine="calamine"
        )
    except CalamineError:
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


def _of_regular_lines(text: pd.Series, header: Header, is_quoted: bool) -> pd.DataFrame:
    """Arrow splits them ten times as fast as Python."""
    names = list(map(str, range(len(header.names))))
    content = "\n".join([header.separator.join(names), *np.asarray(text), ""]).encode()
    parsing = {"quote_char": is_quoted and '"', "ignore_empty_lines": False}
    table = pyarrow.csv.read_csv(
        pyarrow.BufferReader(content),
        pyarrow.csv.ReadOptions(use_threads=False, block_size=len(content)),
        pyarrow.csv.ParseOptions(delimiter=header.separator, **parsing),
        pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, "string")),
    ).to_pandas()
    table = table.set_axis(text.index).set_axis(range(len(names)), axis="columns")
    table[len(names)], table["fits"] = text.str[:0], True
    return table


def _of_any_lines(
    text: pd.Series, lines: list[str], header: Header, quotes: bool | None
) -> pd.DataFrame:
    reader = csv.reader(
        [*(text + "\n").tolist(), "\n"],
        delimiter=header.separator,
        skipinitialspace=True,
        quoting=csv.QUOTE_NONE if quotes is False else csv.QUOTE_MINIMAL,
    )
    rows, starts, width = [], [0], len(header.names)
    for row in reader:
        if reader.line_num > starts[-1] + 1 and quotes is None:
            first, last = header.line + starts[-1] + 1, header.line + reader.line_num
            _refuse_swallowed_rows(lines, first, last, header)
        if len(row) > width:  # which may be a comment, or bare separators
            row[width:] = [] if re.match(MARK, row[width]) else ["".join(row[width:])]
        rows.append((*row, *[""] * (width + 1 - len(row)), len(row) >= width))
        starts.append(reader.line_num)
    index = np.r_[text.index, len(lines) + 1][starts[:-1]]
    return pd.DataFrame(rows, index, [*range(width + 1), "fits"])


def read_cells(lines: list[str], header: Header, flags: Namespace) -> pd.DataFrame:
    """A row for each line below the header that is not blank, indexed by its number.

    The columns 0, 1, ... hold the cells, and one more holds any beyond the header's. There is also
    the line's "text", whether it "fits" the header, and whether it comes "after_blank".
    """
    width, separator = len(header.names), header.separator
    below = pd.Series(lines[header.line :], range(header.line + 1, len(lines) + 1), dtype=str)
    if separator == " ":
        below = below.str.replace("\t", " ").str.strip()
    has_quotes = below.str.contains('"', regex=False) & (flags.quotes is not False)
    text = below.str.replace('"NA"', f'"{QUOTED_NA}"') if has_quotes.any() else below
    cell = f'(?:"[^"]*"|[^"{separator}]{"+" if separator == " " else "*"})'
    is_regular = text.str.fullmatch(f"[{separator}]".join([cell] * width))
    is_regular &= not (has_quotes & ~is_regular).any()  # such a quote may run through other lines
    parts = [_of_regular_lines(text[is_regular], header, flags.quotes is not False)]
    if not is_regular.all():
        parts.append(_of_any_lines(text[~is_regular], lines, header, flags.quotes))
    table = pd.concat(part.astype(dict.fromkeys(range(width + 1), str)) for part in parts)
    table, is_blank = table.sort_index(), True
    for place in range(width + 1):
        table[place] = table[place].str.strip()
        is_blank &= table[place] == ""
    table["fits"] &= table[width] == ""
    table["text"], table["after_blank"] = below, pd.Series(is_blank).shift(fill_value=False)
    return table.loc[~is_blank] if np.any(is_blank) else table
