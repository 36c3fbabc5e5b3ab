"""Where a table begins in the first lines of a file, what separates its cells, and their names."""

import csv
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice

from bayespp._core.errors import ModelError

SEARCHED_LINES = 1000
NO_SEPARATOR = "\x1f"  # for a single column, whose numbers may hold commas
# A spreadsheet's error, such as #N/A or #DIV/0!, and a code such as "#12," are no comments.
COMMENT = r"[ \t]*(?:#(?!N/A|[A-Z/0]+[!?]|\d+[,;\t|])|[%!](?![,;\t|])|//)"
RULE = r"[-=_+|:\t ]*[-=_]{3}[-=_+|:\t ]*$"
_SEPARATORS = (",", ";", "\t", "|", " ")
VALUE = re.compile(r"[-+\u2212]?[.,]?\d[\d.,:/'\sTZeE+-]*")
_MARKER = re.compile(rf"{COMMENT}+\s*|\s*[^\W\d][\w ]*:\s+")
_UNIT = re.compile(r'\s+[(\[][^")\]]*[)\]](?=\s|$)')
_PROSE = {"against", "and", "are", "by", "for", "from", "is", "of", "the", "versus", "vs", "with"}
_SAMPLED_ROWS = 50


@dataclass(frozen=True)
class Header:
    """`line` counts from 1. Without a header in the file, it is the line above the first row."""

    line: int
    separator: str
    names: list[str]
    row_width: int  # the most cells in the first rows
    text: str = ""  # as in the file, so that a repeat of it is known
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


def split(line: str, separator: str) -> list[str]:
    line = " ".join(line.split()) if separator == " " else line
    cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
    return [cell.strip() for cell in cells]


def is_content(line: str) -> bool:
    return bool(line.strip(" \t,;")) and not re.match(f"{COMMENT}|{RULE}", line)


def _is_data(cells: list[str]) -> bool:
    return sum(map(bool, map(VALUE.fullmatch, cells))) >= max(sum(map(bool, cells)) / 2, 1)


def _has_value(cells: list[str]) -> bool:
    return any(map(VALUE.fullmatch, cells))


def _filled(cells: list[str]) -> int:
    """The width without empty cells at the end."""
    return max((place + 1 for place, cell in enumerate(cells) if cell), default=0)


class _Top:
    """The first lines of a file, cut at one separator."""

    def __init__(self, lines: list[str], separator: str) -> None:
        self.lines, self.separator = lines, separator
        self.rows = {i: split(line, separator) for i, line in enumerate(lines) if is_content(line)}

    def readings(self, number: int) -> list[list[str]]:
        """A line's cells without any marker, such as # or "Data:", and as it stands."""
        line = self.lines[number]
        texts = [line[marker.end() :], line] if (marker := _MARKER.match(line)) else [line]
        if self.separator == " ":  # a unit in brackets belongs to the name before it
            is_a_name = line.split()[:1] == ["#"] and self._counts_rows(number)
            texts = [_UNIT.sub("", text) for text in texts[: 2 if is_a_name else 1]]
        return [split(text, self.separator) for text in texts]

    def _below(self, number: int, count: int) -> list[list[str]]:
        return list(islice((cells for i, cells in self.rows.items() if i > number), count))

    def _counts_rows(self, number: int) -> bool:
        """Whether the first column numbers the rows, so that a # above it could be its name."""
        return [cells[0] for cells in self._below(number, 3)] in (["0", "1", "2"], ["1", "2", "3"])

    def width_below(self, number: int) -> int:
        below = self._below(number, _SAMPLED_ROWS)
        widths = [len(cells) for cells in below if _has_value(cells)]
        widths = widths or list(map(len, below))
        if self.separator == " " and widths:
            return Counter(widths).most_common(1)[0][0]
        return max(widths, default=0)

    def _heads_the_rows(self, number: int, names: list[str], wanted: Sequence[str]) -> bool:
        """A comment or a phrase must stand right above the rows, or above their units."""
        if self.separator == " " and _PROSE & {*map(key, names)} - {*map(key, wanted)}:
            return False
        if is_content(self.lines[number]) and self.separator != " ":
            return True
        first = next((i for i, x in self.rows.items() if i > number and _is_data(x)), number + 1)
        between = [x for x in self.lines[number + 1 : first] if re.search(r"[^\W_]", x)]
        if is_content(self.lines[number]):
            return sum(map(is_content, between)) <= 1
        return not any(map(is_content, between)) and (len(between) <= 1 or self.separator != " ")

    def headers(self, wanted: Sequence[str]) -> Iterator[Header]:
        """The lines that name the columns, each in the reading that is nearest the rows' width."""
        for number, line in enumerate(self.lines):
            fitting = [
                names
                for names in self.readings(number)
                if all(places_of(names, name) for name in wanted)
                and self._heads_the_rows(number, names, wanted)
            ]
            if fitting:
                width = self.width_below(number)
                names = min(fitting, key=lambda each: not _filled(each) <= width <= len(each))
                yield Header(number + 1, self.separator, names, width, line)

    def first_row(self, places: Sequence[int]) -> tuple[int, int, int]:
        """The number of rows that have these columns, the first of them, and its width."""
        good = [
            (number, len(cells))
            for number, cells in self.rows.items()
            if len(cells) > max(places) and VALUE.fullmatch(cells[places[0]])
        ]
        if not good:
            return 0, 0, 0
        width, count = Counter(width for _, width in good).most_common(1)[0]
        starts = [number for number, own in good if own == width]
        # Unlike a note such as "14 observations", a row has more of its kind below it.
        sound = (
            x
            for x in starts
            if all(len(row) == width and _has_value(row) for row in self._below(x, 2))
        )
        return count, next(sound, starts[0]), width


def _matches(header: Header) -> bool:
    return not header.row_width or _filled(header.names) <= header.row_width <= len(header.names)


def _last_above_the_rows(top: _Top, headers: list[Header]) -> Header:
    """Notes may mention the columns before the header does. A repeated header comes later."""
    first = headers[0].line
    end = next((i for i, cells in top.rows.items() if i >= first and _is_data(cells)), first)
    return [header for header in headers if header.line <= end][-1]


def _by_name(tops: list[_Top], wanted: Sequence[str]) -> Header | None:
    found = [(top, list(top.headers(wanted))) for top in tops]
    for top, headers in found:
        if fitting := [x for x in headers if _matches(x) and len(x.names) > 1]:
            return _last_above_the_rows(top, fitting)
    for top, headers in found:
        if headers and len(headers[0].names) == 1:
            return Header(headers[0].line, NO_SEPARATOR, headers[0].names, 1, headers[0].text)
        if unmarked := [x for x in headers if is_content(x.text)]:
            return _last_above_the_rows(top, unmarked)
    return next((headers[-1] for _, headers in found if headers), None)


def _by_number(tops: list[_Top], places: Sequence[int]) -> Header | None:
    """The separator is the one that gives the most rows, and then the most numbers in them."""

    def merit(top: _Top) -> tuple[int, float]:
        count, number, _ = top.first_row(places)
        cells = top.rows.get(number, [""])
        return count, sum(map(_is_number, cells)) / len(cells)

    top = max(tops, key=merit)
    count, number, width = top.first_row(places)
    names = [f"column {place + 1}" for place in range(width)]
    above = top.rows.get(number - 1, [])
    text = top.lines[number - 1] if len(above) == width and not _is_data(above) else ""
    return Header(number, top.separator, names, width, text, is_numbered=True) if count else None


def _is_number(cell: str) -> bool:
    return bool(re.fullmatch(r"[-+\u2212]?(?:\d+[.,]?\d*|[.,]\d+)(?:[eE][+-]?\d+)?", cell))


def _no_such_column(tops: list[_Top], wanted: Sequence[str]) -> ModelError:
    """Name the columns of the line above the first row of numbers, if it has as many."""
    for top in tops:
        least = 1 if top is tops[-1] else 2  # any separator leaves a single column whole
        first = next((i for i, x in top.rows.items() if len(x) >= least and _is_data(x)), 0)
        above = [i for i in range(first) if re.search(r"[^\W\d_]", top.lines[i])][-2:]
        for names in (each for number in above for each in top.readings(number)):
            missing = [name for name in wanted if not places_of(names, name)]
            is_prose = top.separator == " " and _PROSE & set(map(key, names))
            if missing and len(names) == len(top.rows[first]) and not is_prose:
                shown = ", ".join(names)[:500]
                return ModelError(f"There is no column {missing[0]!r}. The columns are: {shown}.")
    return ModelError(
        f"No line above the rows names the columns {list(wanted)}. If the file has no header, "
        "give the columns by number, as in --x 1 --y 2."
    )


def find_header(text: str, wanted: Sequence[str]) -> Header:
    lines = text.split("\n", SEARCHED_LINES)[:SEARCHED_LINES]
    if not any(map(str.strip, lines)):
        raise ModelError("The file is empty.")
    tops = [_Top(lines, separator) for separator in _SEPARATORS]
    named = [name for name in wanted if position_of(name) is None]
    header = _by_name(tops, named or wanted)
    if not named and (positional := _by_number(tops, [int(name) - 1 for name in wanted])):
        # The numbers are names only in a line above the rows, or in pandas' header of 0, 1, 2.
        names = [name for name in header.names if name] if header else []
        is_above = header is not None and header.line <= positional.line and _matches(header)
        if not (is_above or (names and names == list(map(str, range(len(names)))))):
            header = positional
    if header is None:
        raise _no_such_column(tops, wanted)
    return header
