"""Reading a column of text, indexed by line, as numbers, dates or labels."""

import re
from argparse import Namespace
from collections.abc import Sequence

import numpy as np
import pandas as pd
import pyarrow

from bayespp._core.errors import ModelError

QUOTED_NA = "NA\ue000"  # stands for "NA" in quotes, since a CSV reader does not report them
ERRORS = ["#N/A", "#DIV/0!", "#VALUE!", "#REF!", "#NAME?", "#NUM!", "#NULL!", "#SPILL!", "#CALC!"]
_NO_NUMBER = ["", "na", "n/a", "<na>", "n.a.", "nan", "nat", "null", "none", "missing", ".", "?"]
_NO_NUMBER += ["-", "--", "\u2013", "\u2014", *map(str.lower, [QUOTED_NA, *ERRORS])]
_FIRST_ROWS = 1000
_GAP_OR_LABEL = ["n/a", "N/A", "NaN", "nan", "<NA>"]


def _number(mark: str) -> str:
    thousands = "[" + ("." if mark == "," else ",") + " '\u00a0\u202f]"
    whole = f"(?:[1-9][0-9]{{0,2}}(?:{thousands}[0-9]{{3}})+|[0-9]+)"
    return f"[-+\u2212]?(?:{whole}(?:[{mark}][0-9]*)?|[{mark}][0-9]+)(?:[eE][-+\u2212]?[0-9]+)?"


NUMBER = f"(?:{_number('.')}|{_number(',')})"
_MONTH = (
    "(?i:jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?"
    "|sep(?:t|tember)?|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?)"
)
_WEEKDAY, _DAY = r"(?:(?i:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?", r"\d\d?(?:st|nd|rd|th)?"
_DAY_AND_MONTH = rf"{_WEEKDAY}(?:\d\d?[-/.]\d\d?[-/.]|{_DAY}\W*{_MONTH}\W*|{_MONTH}\W*{_DAY}\W+)"
_TIME = r"(?:[T ,]+\d\d?:\d\d.*)?"
_DATE = (
    rf"(?:{_DAY_AND_MONTH}(?:\d\d:\d\d.* )?(?:\d{{4}}|\d\d)|{_MONTH}\W*\d{{4}}"
    rf"|\d{{4}}[-/](?:\d\d?|{_MONTH})(?:[-/]\d\d?)?|\d{{4}}\.\d\d?\.\d\d?){_TIME}"
)
_PACKED = r"^((?:19|20)\d\d)(0[1-9]|1[0-2])(0[1-9]|[12]\d|3[01])$"  # ISO 8601's basic format
ELAPSED = r"(\d+):([0-5]\d):([0-5]\d(?:\.\d+)?)"  # hours, minutes and seconds
VALUE = f"(?:{NUMBER}|{_DATE}|{ELAPSED})"
PLAIN = r"-?[0-9]+(?:\.[0-9]+)?(?:e-[0-9]+)?"  # most cells are, and so need no closer look


def is_gap(cells: pd.Series, declared: Sequence[str]) -> pd.Series:
    """In a column of numbers or dates."""
    return cells.str.lower().isin(_NO_NUMBER) | cells.isin(declared)


def are_dates(cells: pd.Series) -> pd.Series:
    """A column of seasons, such as 2009-10 and 2010-11, holds no months."""
    if (dated := cells.str.fullmatch(_PACKED)).all():
        return dated
    dated = cells.str.fullmatch(_DATE)
    years = cells[dated].drop_duplicates().str.extract(r"^(\d{4})[-/](\d\d)$").astype(float)
    return dated & (not ((years[0] + 1) % 100 == years[1]).all())


def decimal_mark(columns: Sequence[pd.Series], usual: str) -> str:
    """Decide by the numbers that can be read in one way only. The first few mostly settle it."""
    for count in (_FIRST_ROWS, None):
        cells = pd.concat([pd.Series(dtype=str), *(column.iloc[:count] for column in columns)])
        cells = cells[cells.str.contains("[.,]")]
        point, comma = (cells.str.fullmatch(_number(mark)) for mark in ".,")
        if (point != comma).any():
            return "." if point.sum() >= comma.sum() else ","
    unclear = [cells[point & cells.str.contains("," if usual == "." else ".", regex=False)]]
    for column in columns:  # as 1.020 is beside 870 and 945
        is_grouped = column.str.contains(usual, regex=False)
        if column[~is_grouped].str.fullmatch(r"-?\d{3}").any():
            unclear.append(column[is_grouped & column.str.fullmatch(NUMBER)])
    if len(odd := pd.concat(unclear)):
        raise ModelError(
            f"Line {odd.index[0]} has {odd.iloc[0]!r}, which could have a decimal mark or a "
            "thousands separator. Say which mark is decimal, with --decimal . or --decimal ,"
        )
    return usual


def numerals(cells: pd.Series, mark: str) -> pd.Series:
    """The numbers as Python spells them, and NaN for any other cell. Elapsed times are in hours."""
    text = cells.where(cells.str.fullmatch(_number(mark))).str.replace("\u2212", "-")
    text = text.str.replace(f"[^-0-9eE{mark}]", "", regex=True).str.replace(",", ".")
    if len(times := cells[cells.str.fullmatch(ELAPSED)]) and text.isna().all():
        hours = times.str.extract(ELAPSED).astype(float) @ [1, 1 / 60, 1 / 3600]
        return hours.astype(str).reindex(cells.index).rename(cells.name)
    return text


def as_floats(numerals: pd.Series) -> pd.Series:
    """Arrow parses ten times as fast as Python."""
    floats = pyarrow.array(numerals, "large_string", from_pandas=True).cast("float64")
    return pd.Series(np.array(floats), numerals.index, name=numerals.name)


def refuse_cell(cells: pd.Series, kind: str, advice: str = "") -> ModelError:
    line, cell = cells.index[0], cells.iloc[0][:60]
    return ModelError(
        f"Column {cells.name!r} has {cell!r} on line {line}, which is not {kind}. If that marks a "
        f"missing value, say --missing={cell!r}. If the line is no row, say --skip {line}.{advice}"
    )


def numbers(cells: pd.Series, read: pd.Series, declared: Sequence[str]) -> pd.Series:
    """`read` are the cells' values. One that is declared missing counts in any spelling."""
    odd = cells[~np.isfinite(read)]
    if len(bad := odd[~is_gap(odd, declared)]):
        raise refuse_cell(bad, "a finite number")
    if not declared:
        return read.rename(cells.name)
    fills = numerals(pd.Series(declared, dtype=str).str.replace(",", "."), ".").astype(float)
    return read.mask(read.isin(fills) | cells.isin(declared)).rename(cells.name)


def date_order(cells: pd.Series, usual: str | None) -> str | None:
    """Decide by the dates that can be read in one way only. None if nothing depends on it."""
    parts = cells.str.extract(r"^(\d\d?)[-/.](\d\d?)[-/.](\d+)").dropna().astype(int)
    spans = parts.max() - parts.min()
    if parts[1].max() <= 12 and parts[2].between(1, 31).all() and spans[0] < spans[2]:
        if usual:
            return usual
        raise ModelError(
            f"Line {parts.index[0]} has the date {cells[parts.index[0]]!r}, which could have the "
            "year first or last. Say which, with --date-order ymd, dmy or mdy."
        )
    if (large := (parts[[0, 1]] > 12).sum()).any():
        return "dmy" if large[0] >= large[1] else "mdy"
    if not usual and len(odd := cells[parts.index[parts[0] != parts[1]]]):
        raise ModelError(
            f"Line {odd.index[0]} has the date {odd.iloc[0]!r}, which could have the day or the "
            "month first. Say which, with --date-order dmy or --date-order mdy."
        )
    return usual


def _with_centuries(text: pd.Series, first_year: int | None) -> pd.Series:
    """As in POSIX, two digits are a year from 1969, unless that tears the dates apart."""
    parts = text.str.extract(rf"^({_DAY_AND_MONTH})(\d\d)({_TIME})$").dropna()
    start = first_year or 1969
    years = (parts[1].astype(int) - start) % 100 + start
    steps = np.diff(distinct := np.unique(years))
    if first_year is None and steps.max(initial=0) > 100 - steps.sum():
        line = years.index[years == (year := distinct[steps.argmax() + 1])][0]
        raise ModelError(
            f"Line {line} has the date {text[line]!r}, which could be in {year - 100} or {year}. "
            f"Give the earliest year that two digits can mean, as in --first-year {year - 100}."
        )
    return (parts[0] + years.astype(str) + parts[2]).reindex(text.index).fillna(text)


def dates(cells: pd.Series, order: str | None, flags: Namespace) -> pd.Series:
    """Times with an offset are moved to UTC."""
    text = cells[~is_gap(cells, flags.missing)].str.replace(_PACKED, r"\1-\2-\3", regex=True)
    if order == "ymd":
        text = text.str.replace(r"^(\d\d)[-/.](\d\d?)[-/.](\d\d?)\b", r"\3-\2-\1", regex=True)
    text = _with_centuries(text, flags.first_year)
    text = text.where(text.str.fullmatch(_DATE), "")
    year_first = r"\3-\1-\2" if order == "mdy" else r"\3-\2-\1"
    text = text.str.replace(r"^(\d\d?)[-/.](\d\d?)[-/.](\d{4})", year_first, regex=True)
    # dateutil would turn the sign of GMT+2 round, and take a month over 12 for the day.
    text = text.str.replace(r"(?:GMT|UTC) ?([-+][\d:]+)(?: \(.*)?", r"\1", regex=True)
    text = text.mask(text.str.match(r"\d{4}\W(?:1[3-9]|[2-9]\d)"), "")
    zones = text.str.extract(r":\d\d[.\d]* ?(?i:[ap]m)? ?([-+]\d|Z|[A-Z]{3,})")[0]
    named = zones.str.fullmatch("[A-Z]{3,}", na=False) & ~zones.isin(["GMT", "UTC"])
    if len(odd := text[named | (zones.isna() & zones.notna().any() & (text != ""))]):
        raise ModelError(
            f"The time zone of {cells[odd.index[0]]!r}, on line {odd.index[0]}, is not clear. "
            "Give every time an offset, such as +02:00, or none of them."
        )
    values = pd.to_datetime(text, format="mixed", errors="coerce", utc=True)
    if len(bad := values.index[values.isna()]):
        raise refuse_cell(cells[bad], "a date")
    return values.dt.tz_localize(None).reindex(cells.index).rename(cells.name)


def _respelled(text: pd.Series, known: Sequence[str], spellings: str | None) -> pd.Series:
    """Labels that differ in case, in width or by a final full stop may be one, or several.

    So may a label to predict at, such as 2.0, and one that is `known` from the data, such as 2.
    """
    distinct = pd.Series([*known, *text.dropna().unique()], dtype=str).drop_duplicates()
    folded = distinct.str.normalize("NFKC").str.casefold().str.rstrip(".")
    if len(known):
        folded = folded.str.replace(r"^(\d+)[.,]0+$", r"\1", regex=True)
    first = distinct.groupby(folded).transform("first").mask(distinct.isin(known), distinct)
    if spellings is None and len(odd := distinct[distinct != first]):
        raise ModelError(
            f"Column {text.name!r} has {odd.iloc[0]!r} on line {(text == odd.iloc[0]).idxmax()}, "
            f"beside {first[odd.index[0]]!r}. If such spellings name one level, say --spellings "
            "merge. If they name two, say --spellings keep."
        )
    return text.map(dict(zip(distinct, first, strict=True))) if spellings == "merge" else text


def labels(
    cells: pd.Series, flags: Namespace, known: Sequence[str] = (), *, is_quoted: bool
) -> pd.Series:
    """`is_quoted` says that the file quotes its text, as R does, so that a bare NA is none."""
    codes, distinct = pd.factorize(cells)[0], cells.drop_duplicates()
    gaps = [gap for gap in ["", "NA", *ERRORS, *flags.missing] if gap not in flags.label]
    has_codes = not is_quoted and any(
        re.fullmatch("[A-Z]{2,}", label) for label in {*distinct, *known} - {"NA"}
    )
    unclear = {*_GAP_OR_LABEL, *["NA"] * has_codes} - {*flags.missing, *flags.label}
    if len(odd := distinct[distinct.isin(unclear)]):
        raise ModelError(
            f"Column {cells.name!r} has {odd.iloc[0]!r} on line {odd.index[0]}. If that is a "
            f"level, say --label={odd.iloc[0]!r}. If it is a gap, say --missing={odd.iloc[0]!r}."
        )
    if len(odd := distinct[distinct == '"']):
        raise ModelError(
            f'Line {odd.index[0]} has a ditto mark, ", for {cells.name!r}. Fill it in.'
        )
    given = cells[cells != ""]
    if 1 < len(given) < len(cells) / 2 and given.is_unique and "" not in flags.missing:
        raise ModelError(
            f"Column {cells.name!r} is mostly empty, and names each level once, as merged cells "
            "do. Fill it in, or say --missing='' to drop the other rows."
        )
    text = distinct.mask(distinct.isin(gaps)).str.replace(QUOTED_NA, "NA").str.normalize("NFC")
    text = _respelled(text.mask(text.isin(flags.missing)), known, flags.spellings)
    return text.iloc[codes].set_axis(cells.index)
