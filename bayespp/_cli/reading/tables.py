"""The columns of a file that a command uses, each with the type that its use calls for."""

import csv
import re
from argparse import Namespace
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Literal

import pandas as pd

from bayespp._cli.reading import lines, values
from bayespp._cli.reading.cells import read_cells, read_lines
from bayespp._cli.reading.fill_values import fill_value_doubts
from bayespp._cli.reading.headers import find_header, is_content, places_of, position_of
from bayespp._cli.reading.summaries import ask_about_summaries
from bayespp._core.errors import ModelError
from bayespp._core.results.diagnostics import Diagnostic, doubt, note
from bayespp._core.results.text import counted

# The first three are types. The others leave a choice: a "value" is a number or a date, a "term"
# may be a factor too, a "class" is a number or a label, and a "response" must be a number.
type Use = Literal["number", "date", "label", "value", "term", "class", "response"]

_MOST_DOSES, _SAMPLED = 5, 100


@contextmanager
def reading_the_query(path: Path, flag: str = "--predict ") -> Iterator[None]:
    """Errors name this file, and do not advise flags that would change the data instead."""
    try:
        yield
    except ModelError as error:
        advice = (
            r" (?:If the (?:line is no row|first column names)|Say which, with --include)[^.]*\."
        )
        raise ModelError(f"{flag}{path}: {re.sub(advice, '', str(error))}") from None


class DataFile:
    """`wanted` has the name or the number of each column, by the flag that gave it.

    A file of new inputs is read `like` that of the data, where it does not settle a spelling.
    """

    def __init__(
        self,
        path: Path,
        wanted: dict[str, str],
        flags: Namespace,
        like: "DataFile | None" = None,
        *,
        is_query: bool = False,
    ) -> None:
        if like:  # these concern the data's own file
            own = {"sheet": None, "skip": (), "include": (), "row_names": False}
            flags = Namespace(**vars(flags) | own)
        self.flags, self.notes, self.is_query = flags, list[Diagnostic](), is_query or bool(like)
        text = read_lines(path, list(wanted.values()), flags)
        try:
            self.header = header = find_header(text, list(wanted.values()), flags)
            self.table = read_cells(text, header, flags)
        except csv.Error as error:
            raise ModelError(f'{path} is not a regular table: {error}. Is a " left open?') from None
        if above := [line for line in flags.include if line <= header.line]:
            raise ModelError(f"--include names line {above[0]}, which is above the table.")
        self.names = header.names
        self._not_plain, self._read = dict[int, pd.Series](), dict[int, pd.Series]()
        self.places = [self._place(*each) for each in wanted.items()]
        self.decimal: str = like.decimal if like else "," if header.separator == ";" else "."
        self.date_order: str | None = like.date_order if like else None
        # Without a header, what lies above the first row could be meant as data.
        preamble = text[: header.line] if header.is_numbered else []
        self._skipped = [1 + i for i, line in enumerate(preamble) if is_content(line)]

    def _place(self, flag: str, name: str) -> int:
        if not (places := places_of(self.names, name)):
            if (position := position_of(name)) is None or position >= len(self.names):
                raise ModelError(f"There is no column {name!r}, in a table of {len(self.names)}.")
            return position
        if len(places) > 1:
            advice = f"Choose one, as with {flag} '{name}#2' for the second."
            advice = advice if flag.startswith("-") else "Rename one."
            raise ModelError(f"{len(places)} columns are named {name!r}. {advice}")
        return places[0]

    def cells(self, place: int) -> pd.Series:
        return self.table[place].rename(self.names[place])

    def _skip(self, found: pd.Series) -> None:
        found = found & ~self.table.index.isin(self.flags.include)
        if found.any():
            self._skipped += list(self.table.index[found])
            self.table = self.table[~found]
            self._not_plain = {
                k: x[x.index.isin(self.table.index)] for k, x in self._not_plain.items()
            }

    def _unusual(self, place: int) -> pd.Series:
        """The cells that are no plain numbers."""
        if place not in self._not_plain:
            cells = self.cells(place)
            self._not_plain[place] = cells[~cells.str.fullmatch(values.PLAIN)]
        return self._not_plain[place]

    def _numerals(self, place: int) -> pd.Series:
        cells, unusual = self.cells(place), self._unusual(place)
        if self.decimal != "." or unusual.str.fullmatch(values.ELAPSED).any():
            return values.numerals(cells, self.decimal)
        if unusual.empty:
            return cells
        return cells.mask(cells.index.isin(unusual.index), values.numerals(unusual, "."))

    def _floats(self, place: int) -> pd.Series:
        if place not in self._read:
            self._read[place] = values.as_floats(self._numerals(place))
        return self._read[place]

    def _ask_about_summaries(self, form: lines.Form) -> None:
        places = [x for x in form.numeric if self._floats(x).notna().any()]  # dates have none
        text, read = (
            pd.DataFrame({x: of(x) for x in places}) for of in (self._numerals, self._floats)
        )
        ask_about_summaries(text, read, self.table, self.flags.include)

    def _keep_rows(self, uses: Mapping[int, Use]) -> None:
        flags, places = self.flags, [place for place, use in uses.items() if use != "label"]
        form = lines.form_of(self.table, {x: self._unusual(x) for x in places}, flags)
        labelled = [place for place in uses if place not in form.numeric]
        is_heading = lines.headings(self.table, form, self.header)
        self._skip(lines.comments(self.table, form, list(uses), flags) & ~is_heading)
        is_heading = is_heading.reindex(self.table.index)
        is_units = lines.units(self.table, form, labelled, is_heading)
        self._skip(is_heading | is_units & (len(self.names) > 1))
        numeric = [self.cells(place) for place in form.numeric]
        self.decimal = flags.decimal or values.decimal_mark(numeric, self.decimal)
        self._skip(lines.footnotes(self.table, form, labelled, flags) & (len(self.names) > 1))
        if not self.is_query:  # whose grids often hold their own means
            lines.ask_about_more_headers(self.table, labelled, flags)
            self._ask_about_summaries(form)
        self._check_widths(max(uses))
        if skipped := sorted(self._skipped):
            shown = ", ".join(map(str, skipped[:10])) + ", ..." * (len(skipped) > 10)
            count = counted(len(skipped), "line")
            message = f"Skipped {count} of comments, headings, units or footnotes: {shown}."
            self.notes.append(note("skipped-lines", message, len(skipped)))

    def _check_widths(self, last_used: int) -> None:
        table, separator = self.table, self.header.separator
        if len(long := table.index[table[len(self.names)] != ""]):
            mark = {",": "commas", " ": "spaces"}.get(separator, "the separator")
            raise ModelError(
                f"Line {long[0]} has more cells than the header. If the first column names the "
                f"rows, say --row-names. If the line is no row, say --skip {long[0]}. Otherwise "
                f"put a cell that contains {mark} in quotes, or give the columns by number."
            )
        count = max(place for place, name in enumerate(self.names) if name) + 1
        short = table[(table[count - 1] == "") & ~table["fits"]]
        is_all = 0 < len(short) == len(table)
        # Between spaces a missing cell leaves no mark, so those after it would shift.
        if separator == " " and len(short := short if is_all else short[short[last_used] != ""]):
            raise ModelError(
                f"Line {short.index[0]} has {len(short['text'].iloc[0].split())} cells where "
                f"{count} are expected, so the columns cannot be told apart. Mark each gap with "
                "NA, put names with spaces in quotes, or give the columns by number."
            )
        if is_all:
            message = (
                f"The header on line {self.header.line} names {count} columns, but the rows have "
                "fewer. They were matched from the left. Check that, or give the columns by number."
            )
            self.notes.append(doubt("header-width", message, count))

    def _type_of(self, place: int, use: Use) -> Use:
        """A term is numbers or dates if all its cells are, and a factor if most are neither."""
        cells, unusual = self.cells(place), self._unusual(place)
        is_packed = values.are_dates(
            cells.iloc[:_SAMPLED].drop(unusual.index[:_SAMPLED], errors="ignore")
        ).all()
        is_usual = unusual.isin(["", "NA", values.QUOTED_NA]).all()
        if is_usual and not is_packed:
            return "number"
        repeats = cells.value_counts(sort=False)
        filled = (distinct := cells.drop_duplicates())[~values.is_gap(distinct, self.flags.missing)]
        is_number = filled.str.fullmatch(values.NUMBER) | filled.str.fullmatch(values.ELAPSED)
        is_date, repeats = values.are_dates(filled), filled.map(repeats).astype(int)
        numbers, dates = repeats[is_number].sum(), repeats[is_date].sum()
        kind: Use = "date" if dates >= max(numbers, 1) else "number"
        is_factor = repeats[is_number | is_date].sum() < max(repeats.sum() / 2, 1)
        if use == "response" and is_factor and filled.nunique() == 2:
            advice = " For two classes, use --likelihood bernoulli."
            raise values.refuse_cell(filled[~is_number], "a number", advice)
        if use != "term":
            is_class = use == "class" and not is_number.all()
            return "label" if is_class else kind if use == "value" else "number"
        amounts = filled.str.replace(r"^[$€£¥] ?| ?[$€£¥%]$", "", regex=True)
        if is_factor and filled[amounts.str.fullmatch(values.NUMBER)].nunique() <= _MOST_DOSES:
            return "label"
        odd = filled[~(is_date if kind == "date" else is_number)]
        if filled.nunique() <= _MOST_DOSES and not len(odd):  # where None may be a dose of zero
            odd = distinct[(distinct.str.lower() == "none") & ~distinct.isin(self.flags.missing)]
        if len(odd):
            advice = f" Remove any unit, or if the column is a factor, write C({cells.name})."
            raise values.refuse_cell(odd, f"a {kind}", advice)
        return kind

    def column(self, place: int, use: Use, known: Sequence[str] = ()) -> pd.Series:
        """NaN marks a gap. `known` are the labels that the data's own file has in this column."""
        cells, flags = self.cells(place), self.flags
        use = use if use in ("number", "date", "label") else self._type_of(place, use)
        if use == "label":
            is_quoted = self.header.text.startswith('"')
            return values.labels(cells, flags, known, is_quoted=is_quoted)
        if use == "number":
            if self._unusual(place).str.fullmatch(values.ELAPSED).any():
                message = f"The elapsed times of {cells.name!r} were read as hours."
                self.notes.append(note("elapsed-times", message))
            return values.numbers(cells, self._floats(place), flags.missing)
        order = flags.date_order or values.date_order(cells, self.date_order)
        self.date_order = order or self.date_order
        return values.dates(cells, order, flags)

    def read(self, places: Sequence[int], uses: Sequence[Use]) -> list[pd.Series]:
        """The columns at these places. They alone decide which lines are rows."""
        self._keep_rows(dict(zip(places[::-1], uses[::-1], strict=True)))  # the first use counts
        return list(map(self.column, places, uses))

    def read_like(self, columns: Mapping[int, pd.Series]) -> pd.DataFrame:
        """The whole table, with some columns typed and named as these ones of the data are."""
        kinds: dict[str, Use] = {"f": "number", "M": "date"}
        uses = {place: kinds.get(x.dtype.kind, "label") for place, x in columns.items()}
        self._keep_rows(uses)
        found = []
        for place, name in enumerate(self.names):
            if place in columns:
                known = columns[place].dropna().unique() if uses[place] == "label" else ()
                found.append(self.column(place, uses[place], known).rename(columns[place].name))
                self.notes += fill_value_doubts(found[-1], columns[place])
            elif name or (self.table[place] != "").any():
                found.append(self._copied(self.cells(place)))
        self.notes = [
            replace(x, message=f"In the rows to predict: {x.message}") for x in self.notes
        ]
        return pd.concat(found, axis="columns")

    def _copied(self, cells: pd.Series) -> pd.Series:
        """As numbers where they print as they were written, and otherwise as text."""
        numerals = values.numerals(cells, self.decimal)
        numbers = numerals.astype(float).convert_dtypes()
        is_same = numbers.astype(str).str.removesuffix(".0") == numerals.str.removesuffix(".0")
        if (is_same & ~cells.str.startswith("+") | (cells == "")).all():
            return numbers
        return cells.str.replace(values.QUOTED_NA, "NA")
