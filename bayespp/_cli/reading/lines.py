"""The lines below a header that are no rows. Each goes for its form, and none for a word in it."""

from argparse import Namespace
from collections.abc import Sequence
from typing import NamedTuple

import pandas as pd

from bayespp._cli.reading.headers import MARK, RULE, Header, either, key, names_in
from bayespp._cli.reading.values import ERRORS, VALUE, is_gap
from bayespp._core.errors import ModelError

_MOST_NOTES = 3


class Form(NamedTuple):
    """What the used cells of each line hold, where most of their column is numbers or dates."""

    numeric: list[int]
    has_value: pd.Series
    has_word: pd.Series


def form_of(table: pd.DataFrame, places: Sequence[int], flags: Namespace) -> Form:
    """`places` are those of the used columns that need not be labels."""
    numeric, has_value = [], pd.Series(False, table.index)
    has_word, is_plain = has_value.copy(), ~table["text"].str.match(MARK)
    for place in places:
        value = table[place].str.fullmatch(VALUE)
        word = ~value & ~is_gap(table[place], flags.missing)
        if value.sum() > (word & is_plain).sum():
            numeric.append(place)
            has_value, has_word = has_value | value, has_word | word
    return Form(numeric, has_value, has_word)


def headings(table: pd.DataFrame, header: Header) -> pd.Series:
    """Whether each line repeats the header."""
    found = pd.Series(False, table.index)
    if not (names := list(map(key, names_in(header.text, header.separator)))):
        return found
    word = max(" ".join(names).split(), key=len, default="")
    for line, text in table["text"][
        table["text"].str.lower().str.contains(word, regex=False)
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
    marked = text.str.match(MARK) & ~first.isin(ERRORS) & ~table.index.isin(flags.include)
    like_a_row = table["fits"] & ~form.has_word & (form.has_value | (not form.numeric))
    unclear, plain = first[marked & like_a_row], first[~marked & like_a_row]
    if len(unclear) > len(plain):
        marked &= ~like_a_row
    elif len(unclear) and (0 in used or not plain.str.fullmatch(VALUE).all()):
        unmarked = unclear.str.replace(f"^{MARK}+", "", regex=True)
        is_label = unclear.duplicated(keep=False) & ~unmarked.isin(plain)
        if len(odd := unclear.index[~is_label | unmarked.str.startswith(" ")]):
            raise either("one that was commented out", odd[:1])
        marked &= ~like_a_row
    return marked | text.str.fullmatch(RULE)


def _wordy(table: pd.DataFrame, form: Form, labelled: Sequence[int]) -> pd.Series:
    """Lines with no number where the rows have numbers, and with none of the rows' labels."""
    wordy = ~form.has_value[table.index] & bool(form.numeric)
    for place in labelled:
        wordy &= ~table[place].isin(set(table[place][form.has_value].unique()) - {""})
    return wordy


def units(
    table: pd.DataFrame, form: Form, labelled: Sequence[int], is_heading: pd.Series
) -> pd.Series:
    """The wordy lines right under the header, or under a repeat of it."""
    wordy = _wordy(table, form, labelled) & form.has_word[table.index]
    for place in form.numeric:  # a reading past a limit of detection is no unit
        wordy &= ~table[place].str.match("[<>\u2264\u2265]")
    is_under = is_heading.astype(float).mask(wordy & ~is_heading).ffill().fillna(1) == 1
    return wordy & is_under


def footnotes(
    table: pd.DataFrame, form: Form, labelled: Sequence[int], flags: Namespace
) -> pd.Series:
    """The wordy lines that close the file, from the first that is not laid out as a row is."""
    wordy = _wordy(table, form, labelled)
    starts = table.index[wordy & table["after_blank"]]
    below = table.index[form.has_value[table.index] & (table.index > starts.min())]
    if len(below) <= _MOST_NOTES < len(table) / 3 and len(asked := below.difference(flags.include)):
        raise either("a footnote, since it follows a line of text", asked[:1])
    closing = wordy[::-1].cummin()[::-1]
    last = table[closing]
    filled = (last.drop(columns=["text", "fits", "after_blank"]) != "").sum(axis="columns")
    is_apart = (last["after_blank"] | ~last["fits"] | (filled == 1)).cummax()
    return is_apart.reindex(table.index, fill_value=False).astype(bool)
