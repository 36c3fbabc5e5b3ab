"""Where a table begins in the first lines of a file, what separates its cells, and their names."""

import csv
import re
from argparse import Namespace
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import NamedTuple

from bayespp._cli.reading.values import VALUE
from bayespp._core.errors import ModelError

SEARCHED_LINES = 1000
MARK = r"[ \t]*(?:[#%!]|//)"  # with which a comment starts
RULE = r"(?:[-=_+|:,;\t ]*[-=_]{3}[-=_+|:,;\t ]*)"
_SEPARATORS = (",", ";", "\t", "|", " ")
_NO_SEPARATOR = "\x1f"  # for a single column, whose numbers may hold commas
_MARKER = re.compile(rf"{MARK}+\s*|\s*[^\W\d][\w ]*:\s+")
_UNIT = re.compile(r'\s+[(\[][^")\]]*[)\]](?=\s|$)')
_PROSE = {"against", "and", "are", "by", "for", "from", "is", "of", "the", "versus", "vs", "with"}
_SAMPLED_ROWS, _MOST_LIKE_ROWS = 50, 3
_is_value = re.compile(VALUE).fullmatch


class Header(NamedTuple):
    """`line` counts from 1. Without a header in the file, it is the line above the first row."""

    line: int
    separator: str
    names: list[str]
    text: str  # as in the file
    is_numbered: bool = False


def key(name: str) -> str:
    return " ".join(name.casefold().replace("_", " ").split())


def places_of(names: list[str], wanted: str) -> list[int]:
    """The columns that a name could mean. 'dose#2' is the second of those named 'dose'."""
    places = [i for i, cell in enumerate(names) if cell == wanted]
    places = places or [i for i, cell in enumerate(names) if key(cell) == key(wanted)]
    if not places and (numbered := re.fullmatch(r"(.+)#([1-9]\d*)", wanted)):
        return places_of(names, numbered[1])[int(numbered[2]) - 1 :][:1]
    return places


def position_of(wanted: str) -> int | None:
    return int(wanted) - 1 if re.fullmatch(r"[1-9]\d{0,3}", wanted) else None


def is_content(line: str) -> bool:
    return bool(line.strip(" \t,;")) and not re.match(f"{MARK}|{RULE}$", line)


def _split(line: str, separator: str) -> list[str]:
    line = " ".join(line.split()) if separator == " " else line
    cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
    return [cell.strip() for cell in cells]


def names_in(line: str, separator: str) -> list[str]:
    """Without any marker, such as # or "Data:". Between spaces, a unit in brackets is no name."""
    line = line[marker.end() :] if (marker := _MARKER.match(line)) else line
    return _split(_UNIT.sub("", line) if separator == " " else line, separator)


def either(what: str, lines: Sequence[int], text: str) -> ModelError:
    """`text` is that of the first of these lines."""
    is_run = lines[-1] - lines[0] + 1 == len(lines) > 1
    span = f"{lines[0]}-{lines[-1]}" if is_run else ",".join(map(str, lines[:100]))
    return ModelError(
        f"Line {lines[0]}, {text.strip()[:80]!r}, could be a row of the table, or {what}. Say "
        f"which, with --include {span} or --skip {span}."
    )


def _rows_below(lines: list[str], line: int, separator: str) -> list[list[str]]:
    below = islice(filter(is_content, lines[line:]), _SAMPLED_ROWS)
    return [_split(text, separator) for text in below]


def _usual_width(rows: list[list[str]]) -> int:
    return Counter(map(len, rows)).most_common(1)[0][0] if rows else 0


def _naming(lines: list[str], wanted: Sequence[str]) -> Iterator[Header]:
    """The lines that name the columns, bar sentences and the comments above a header."""
    word = max(re.split(r'[ "#]', key(wanted[0]).split("#")[0]), key=len)  # for a quick first look
    for separator in _SEPARATORS:
        for line, text in filter(lambda each: word in each[1].casefold(), enumerate(lines, 1)):
            readings = [names_in(text, separator), _split(text, separator)]
            for names in readings[: 1 if separator == " " else 2]:
                if not all(places_of(names, name) for name in wanted):
                    continue
                is_prose = separator == " " and _PROSE & {*map(key, names)} - {*map(key, wanted)}
                valued = [any(map(_is_value, x)) for x in _rows_below(lines, line, separator)]
                if not is_prose and (is_content(text) or not any(valued) or valued[0]):
                    yield Header(line, separator if names[1:] else _NO_SEPARATOR, names, text)


def _by_name(lines: list[str], wanted: Sequence[str], row_names: bool) -> Header | None:
    def misfit(header: Header) -> tuple[bool, bool, bool]:
        width = _usual_width(_rows_below(lines, header.line, header.separator))
        return not header.names[1:], width != len(header.names), not is_content(header.text)

    if (header := min(_naming(lines, wanted), key=misfit, default=None)) is None:
        return None
    rows = _rows_below(lines, header.line, header.separator)
    if row_names or _has_row_names(header, rows, lines):
        return header._replace(names=["", *header.names])
    return header


def _has_row_names(header: Header, rows: list[list[str]], lines: list[str]) -> bool:
    """R gives its quoted row names no heading, and a # may head a count of the rows."""
    if _usual_width(rows) != len(header.names) + 1 or not any(row[-1] for row in rows):
        return False
    first = [row[0] for row in rows]
    if header.text.lstrip().startswith("#"):
        return first[:3] in (["0", "1", "2"], ["1", "2", "3"])
    is_quoted = header.text.startswith('"') and lines[header.line].startswith('"')
    return is_quoted and len(set(first)) == len(first)


def _by_number(lines: list[str], places: Sequence[int]) -> Header | None:
    """The separator gives the most rows of one width, and then the most values in them."""
    found = []
    for separator in _SEPARATORS:
        each = {i: _split(text, separator) for i, text in enumerate(lines) if is_content(text)}
        each = {i: x for i, x in each.items() if len(x) > max(places) and _is_value(x[places[0]])}
        width = _usual_width(list(each.values()))
        if rows := {i: cells for i, cells in each.items() if len(cells) == width}:
            share = sum(bool(_is_value(x)) for row in rows.values() for x in row) / width
            found.append((share, separator, rows))
    if not found:
        return None
    _, separator, rows = max(found, key=lambda each: each[0])
    forms = {i: tuple(bool(_is_value(row[place])) for place in places) for i, row in rows.items()}
    usual = Counter(forms.values()).most_common(1)[0][0]
    first = next(i for i, form in forms.items() if form == usual)
    while first - 1 in rows:  # a row with a gap or a bad cell
        first -= 1
    names = [f"column {place + 1}" for place in range(len(rows[first]))]
    above = lines[first - 1] if first else ""
    is_heading = is_content(above) and len(_split(above, separator)) == len(names)
    return Header(first, separator, names, above if is_heading else "", is_numbered=True)


def _check_start(lines: list[str], header: Header) -> None:
    """Without a header, a few numbers that stand apart, or count the rest, may be a preamble."""
    first, *rest = (i for i in range(header.line, len(lines)) if is_content(lines[i]))
    end = next((i for i in rest[:_MOST_LIKE_ROWS] if not is_content(lines[i - 1])), None)
    if end and rest[-1] - end >= _MOST_LIKE_ROWS:
        opening = [i + 1 for i in range(first, end) if is_content(lines[i])]
        if not header.text or any(map(str.strip, lines[opening[-1] : end])):
            raise either(
                "a preamble, since it stands apart from the rows below", opening, lines[first]
            )
    cells, next_rows = _split(lines[first], header.separator), _rows_below(lines, first + 1, " ")
    is_whole = [not re.search(r"\d\.\d", "".join(row)) for row in (cells, *next_rows)]
    if str(len(rest)) in cells and is_whole[0] and not any(is_whole[1:]):
        raise either("a preamble that counts the rows below", [first + 1], lines[first])


def _no_such_column(lines: list[str], wanted: Sequence[str]) -> ModelError:
    """Name the columns of the nearest line above the first numbers that has as many."""
    for separator in _SEPARATORS:
        width = _usual_width(_rows_below(lines, 0, separator))
        rows = [names_in(text, separator) for text in lines]
        rows = [row for row in rows if len(row) == width > (separator != " ")]
        end = next((i for i, row in enumerate(rows) if any(map(_is_value, row))), 1)
        for names in rows[max(end - 1, 0) : end]:
            missing = [name for name in wanted if not places_of(names, name)]
            if missing and not (separator == " " and _PROSE & set(map(key, names))):
                shown = ", ".join(names)[:500]
                return ModelError(f"There is no column {missing[0]!r}. The columns are: {shown}.")
    return ModelError(
        f"No line above the rows names the columns {list(wanted)}. If the file has no header, "
        "give the columns by number, as in --x 1 --y 2."
    )


def find_header(lines: list[str], wanted: Sequence[str], flags: Namespace) -> Header:
    if not any(map(str.strip, top := lines[:SEARCHED_LINES])):
        raise ModelError("The file is empty.")
    named = [name for name in wanted if position_of(name) is None]
    header = _by_name(top, named or wanted, flags.row_names)
    if not named and (numbered := _by_number(top, [int(name) - 1 for name in wanted])):
        # The numbers are names only in a line above the rows, or in pandas' header of 0, 1, 2.
        names = [name for name in header.names if name] if header else ["none"]
        is_above = header and header.line <= numbered.line and is_content(header.text)
        if not (is_above or names == list(map(str, range(len(names))))):
            if flags.row_names:
                raise ModelError("--row-names is for columns that are given by name.")
            if (header := numbered).line + 1 not in flags.include:
                _check_start(lines[: 10 * SEARCHED_LINES], header)
    if header is None:
        raise _no_such_column(top, wanted)
    return header
