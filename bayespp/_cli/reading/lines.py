"""The lines below a header that are no rows. Each goes for its form, and none for a word in it."""

import re
from argparse import Namespace
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from bayespp._cli.reading.headers import MARK, RULE, Header, either, key, names_in
from bayespp._cli.reading.values import ERRORS, VALUE, is_gap
from bayespp._core.errors import ModelError

_MOST_NOTES = 3
_is_value = re.compile(VALUE).fullmatch


class Form(NamedTuple):
    """What the used cells of each line hold, where most of their column is numbers or dates."""

    numeric: list[int]
    has_value: pd.Series
    has_word: pd.Series
    is_marked: pd.Series  # at the start of the line, as a comment is


def form_of(table: pd.DataFrame, unusual: Mapping[int, pd.Series], flags: Namespace) -> Form:
    """`unusual` has the cells that are no plain numbers, of the columns that need not be labels."""
    numeric, has_value = [], pd.Series(False, table.index)
    has_word, is_marked = has_value.copy(), table["text"].str.match(MARK)
    for place, cells in unusual.items():
        codes, distinct = pd.factorize(cells)
        is_value = np.asarray(distinct.str.fullmatch(VALUE))
        is_word = ~is_value & ~is_gap(pd.Series(distinct), flags.missing).to_numpy()
        value, word = (
            pd.Series(own[codes], cells.index).reindex(table.index, fill_value=usual)
            for own, usual in ((is_value, True), (is_word, False))
        )
        if value.sum() > (word & ~is_marked).sum():
            numeric.append(place)
            has_value, has_word = has_value | value, has_word | word
    return Form(numeric, has_value, has_word, is_marked)


def headings(table: pd.DataFrame, form: Form, header: Header) -> pd.Series:
    """Whether each line repeats the header."""
    is_row = form.has_value & ~form.has_word & (not any(map(_is_value, header.names)))
    text_of_words = table["text"][~is_row]
    found = pd.Series(False, table.index)
    if not (names := list(map(key, names_in(header.text, header.separator)))):
        return found
    word = max(" ".join(names).split(), key=len, default="")
    for line, text in text_of_words[
        text_of_words.str.lower().str.contains(word, regex=False)
    ].items():
        cells = list(map(key, names_in(text, header.separator)))
        if cells != names and sorted(cells) == sorted(names):
            raise ModelError(
                f"Line {line} names the columns in another order. Split the file there."
            )
        found[line] = cells == names
    return found


def comments(table: pd.DataFrame, form: Form, used: Sequence[int], flags: Namespace) -> pd.Series:
    """Ruled lines, and those that start with a mark. A mark may also start a label, as in #tag."""
    first, text = table[0], table["text"]
    is_rule = text[~form.has_value].str.fullmatch(RULE).reindex(text.index, fill_value=False)
    if not form.is_marked.any():
        return is_rule
    marked = form.is_marked & ~first.isin(ERRORS) & ~table.index.isin(flags.include)
    like_a_row = table["fits"] & ~form.has_word & (form.has_value | (not form.numeric))
    unclear, plain = first[marked & like_a_row], first[~marked & like_a_row]
    if len(unclear) > len(plain):
        marked &= ~like_a_row
    elif len(unclear) and (0 in used or not plain.str.fullmatch(VALUE).all()):
        unmarked = unclear.str.replace(f"^{MARK}+", "", regex=True)
        is_label = unclear.duplicated(keep=False) & ~unmarked.isin(plain)
        if len(odd := unclear.index[~is_label | unmarked.str.startswith(" ")]):
            raise either("one that was commented out", odd[:1], text[odd[0]])
        marked &= ~like_a_row
    return marked | is_rule


def _wordy(table: pd.DataFrame, form: Form, labelled: Sequence[int]) -> pd.Series:
    """Lines with no number where the rows have numbers, and with none of the rows' labels."""
    wordy = ~form.has_value.reindex(table.index) & bool(form.numeric)
    for place in labelled if wordy.any() else ():
        wordy &= ~table[place].isin(set(table[place][form.has_value].unique()) - {""})
    return wordy


def units(
    table: pd.DataFrame, form: Form, labelled: Sequence[int], is_heading: pd.Series
) -> pd.Series:
    """The wordy lines right under the header, or under a repeat of it."""
    if not (wordy := _wordy(table, form, labelled) & form.has_word.reindex(table.index)).any():
        return wordy
    for place in form.numeric:  # a reading past a limit of detection is no unit
        wordy &= ~table[place].str.match("[<>\u2264\u2265]")
    is_under = is_heading.astype(float).mask(wordy & ~is_heading).ffill().fillna(1) == 1
    return wordy & is_under


def ask_about_more_headers(table: pd.DataFrame, used: Sequence[int], flags: Namespace) -> None:
    """A survey's export has questions and ids under its names, where the rows have numbers."""
    top = table.iloc[:_MOST_NOTES]
    for place in used if len(table) > 3 * _MOST_NOTES else ():
        is_word = ~top[place].str.fullmatch(VALUE) & ~is_gap(top[place], flags.missing)
        is_json = top[place].str.match(r"\{.*\}")
        # A few words at the top of a column of labels may be levels, unless they are phrases.
        is_phrase = is_word.iloc[0] and " " in top[place].iloc[0]
        count = is_json.to_numpy().nonzero()[0].max(initial=-1) + 1
        if is_phrase and not count:
            rest = table[place].iloc[is_word.cummin().sum() :]
            is_numeric = (rest.str.fullmatch(VALUE) | is_gap(rest, flags.missing)).all()
            count = is_word.cummin().sum() * is_numeric
        if len(asked := top.index[:count].difference(flags.include)):
            raise either("a further header", asked, table["text"][asked[0]])


def footnotes(
    table: pd.DataFrame, form: Form, labelled: Sequence[int], flags: Namespace
) -> pd.Series:
    """The wordy lines that close the file, from the first that is not laid out as a row is."""
    if not (wordy := _wordy(table, form, labelled)).any():
        return wordy
    starts = table.index[wordy & table["after_blank"]]
    below = table.index[form.has_value[table.index] & (table.index > starts.min())]
    if len(below) <= _MOST_NOTES < len(table) / 3 and len(asked := below.difference(flags.include)):
        raise either(
            "a footnote, since it follows a line of text", asked[:1], table["text"][asked[0]]
        )
    closing = wordy[::-1].cummin()[::-1]
    last = table[closing]
    filled = (last.drop(columns=["text", "fits", "after_blank"]) != "").sum(axis="columns")
    is_apart = (last["after_blank"] | ~last["fits"] | (filled == 1)).cummax()
    return is_apart.reindex(table.index, fill_value=False).astype(bool)
