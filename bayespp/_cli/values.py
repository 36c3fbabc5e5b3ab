"""Reading a column of text as numbers, dates or labels. Nothing ambiguous is guessed."""

from collections.abc import Collection
from dataclasses import dataclass

import numpy as np
import pandas as pd

from bayespp._core.errors import ModelError

_MISSING = ["", "na", "n/a", "#n/a", "<na>", "n.a.", "nan", "nat", "null", "none", "missing"]
_MISSING += ["-", "--", "\u2013", "\u2014", ".", "?"]
# The errors of a spreadsheet, which a workbook also gives as missing.
_MISSING += ["#div/0!", "#value!", "#ref!", "#name?", "#num!", "#null!", "#spill!", "#calc!"]
# Among words, these are likelier to be levels, as in a dose of "none" or a test that is "-".
_NO_LEVEL = [mark for mark in _MISSING if mark not in ("none", "-", "--")]
_NUMBER = r"[+-]?(?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d+)?"
_YEAR_FIRST = r"\d{4}[-/]\d\d?(?:[-/]\d\d?(?:[tT ].*)?)?|\d{4}\.\d\d?\.\d\d?(?: .*)?"
_YEAR_LAST = r"(\d\d?)[-/.](\d\d?)[-/.](\d{4}|\d\d)((?:,? .*)?)"
_MONTH_NAMED = (
    r"(?=.*\d{4}|\d\d?\W\w+\W\d\d$).*\b(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec).*"
)


def present(cells: pd.Series, marks: Collection[str] = _MISSING) -> pd.Series:
    return cells[~cells.str.lower().isin(marks)].str.replace("\u2212", "-")


def plain_numbers(cells: pd.Series) -> pd.Series:
    """With either decimal mark, and NaN for anything else."""
    text = cells.str.replace(",", ".").str.replace("\u2212", "-")
    return pd.to_numeric(text, errors="coerce").astype(float)


def folded(labels: pd.Series) -> pd.Series:
    """Labels that differ only in case, Unicode form or a final full stop are one label."""
    return labels.str.normalize("NFKC").str.casefold().str.rstrip(".")


def group_labels(cells: pd.Series) -> pd.Series:
    return folded(present(cells)).reindex(cells.index)


def are_dates(cells: pd.Series) -> bool:
    first = present(cells.head(1000)).str.lower()
    pattern = "|".join((_YEAR_FIRST, _YEAR_LAST, _MONTH_NAMED))
    return bool(first.astype(object).str.fullmatch(pattern).sum() > len(first) / 2)


def are_numbers(cells: pd.Series) -> bool:
    first = present(cells.head(1000))
    return bool(
        first.str.fullmatch(r"[+-]?[.,]?\d[\d.,'\s]*(?:[eE][+-]?\d+)?").sum() > len(first) / 2
    )


def decimal_mark(cells: pd.Series, usual: str) -> str:
    """Decide by the values that can be read in one way only."""
    marked = cells[cells.str.contains("[.,]") & cells.str.fullmatch(r"[\d.,+\-eE ]+")]
    clear = marked[~marked.str.fullmatch(r"[+-]?[1-9]\d{0,2}[.,]\d{3}")]
    repeated = clear.str.fullmatch(r"[+-]?\d+(?:(?:,\d{3}){2,}|(?:\.\d{3}){2,})")
    comma_is_decimal = clear.str.contains(r",[^.]*$") != repeated
    if len(clear):
        return "," if comma_is_decimal.mean() > 0.5 else "."
    if len(odd := marked[~marked.str.contains(usual, regex=False)]):
        raise ModelError(
            f"Line {odd.index[0]} has {odd.iloc[0]!r}, which could have a decimal mark or a "
            "thousands separator. Say which mark is decimal, with --decimal . or --decimal ,"
        )
    return usual


def date_order(cells: pd.Series, usual: str | None) -> str | None:
    """Decide by the dates that can be read in one way only. None if nothing depends on it."""
    parts = cells.str.extract(f"^{_YEAR_LAST}$").dropna()
    first, second = parts[0].astype(int), parts[1].astype(int)
    if (first > 12).any() or (second > 12).any():
        return "dmy" if (first > 12).sum() >= (second > 12).sum() else "mdy"
    if not usual and len(odd := cells[parts.index[first != second]]):
        raise ModelError(
            f"Line {odd.index[0]} has the date {odd.iloc[0]!r}, which could have the day or the "
            "month first. Say which, with --date-order dmy or --date-order mdy."
        )
    return usual


@dataclass(frozen=True)
class Reader:
    """Each method gives a value for every cell, or NaN where it is missing."""

    header_line: int
    decimal: str
    date_order: str | None

    def _complete(self, cells: pd.Series, values: pd.Series, kind: str) -> pd.Series:
        if len(bad := values.index[values.isna()]):
            line = int(bad[0])
            raise ModelError(
                f"Column {cells.name!r} has {cells[line][:60]!r} in row {line - self.header_line} "
                f"(line {line} of the file), which is not {kind}."
            )
        return values.reindex(cells.index).rename(cells.name)

    def numbers(self, cells: pd.Series) -> pd.Series:
        text, mark = present(cells), f"[{self.decimal}]"
        thousands = "[" + ("." if self.decimal == "," else ",") + " '\u00a0\u202f]"
        grouped = text.str.fullmatch(rf"[+-]?[1-9]\d{{0,2}}(?:{thousands}\d{{3}})+(?:{mark}\d*)?")
        text = text.where(~grouped, text[grouped].str.replace(thousands, "", regex=True))
        valid = text.str.fullmatch(_NUMBER.replace(r"\.", mark))
        values = text.where(valid).str.replace(",", ".").astype(float)
        return self._complete(cells, values.where(np.isfinite(values)), "a finite number")

    def dates(self, cells: pd.Series) -> pd.Series:
        """Times with an offset are moved to UTC."""
        text = present(cells)
        parts = text.str.extract(f"^{_YEAR_LAST}$").dropna()
        day, month = (0, 1) if self.date_order == "dmy" else (1, 0)
        # Two digits are a year from 1969 to 2068, as in POSIX.
        century = np.where(parts[2].str.len() == 4, "", np.where(parts[2] < "69", "20", "19"))
        year = pd.Series(century, parts.index, dtype=str) + parts[2]
        text[parts.index] = year + "-" + parts[month] + "-" + parts[day] + parts[3]
        shaped = text.str.lower().astype(object).str.fullmatch(f"{_YEAR_FIRST}|{_MONTH_NAMED}")
        values = pd.to_datetime(text.where(shaped), format="mixed", errors="coerce", utc=True)
        return self._complete(cells, values.dt.tz_localize(None), "a date")

    def unharmed(self, cells: pd.Series) -> pd.Series:
        """For copying: numbers where that loses nothing, and otherwise the text as it is."""
        is_code = cells.str.fullmatch(r"0\d.*|\d{16,}").any()
        try:
            values = self.numbers(cells)
        except ModelError:
            return cells
        if is_code or (values.isna() != (cells == "")).any():
            return cells
        return (
            values.astype("Int64")
            if (values.dropna() % 1 == 0).all() and values.abs().max() < 2**53
            else values
        )

    def labels(self, cells: pd.Series, marks: Collection[str] = _MISSING) -> pd.Series:
        """Numbers if all are, and else words in their first spelling."""
        try:
            return self.numbers(cells)
        except ModelError:
            text = present(cells, marks)
            return text.groupby(folded(text)).transform("first").reindex(cells.index)

    def levels(self, cells: pd.Series) -> pd.Series:
        return self.labels(cells, _NO_LEVEL)
