"""Class labels of any type, and the codes 0, 1, ... that stand for them."""

import numbers
import re
from collections.abc import Callable, Iterable, Sequence
from decimal import Decimal
from typing import Any

import numpy as np

from bayespp._core.arrays import Array
from bayespp._core.errors import ModelError
from bayespp._core.inputs.checks import row_name

_YES = {"+", "pos", "positive", "t", "true", "y", "yes"}


def is_missing(label: Any) -> bool:
    try:
        return label is None or bool(label != label)
    except TypeError:  # pandas' NA has no truth value
        return True


def spelling(label: Any) -> str:
    """308, 308.0 and "308" are one label, as a file or a table may turn one into another."""
    return str(int(label) if isinstance(label, float) and label.is_integer() else label)


def number_in(label: Any) -> Decimal | None:
    """The number that a label spells, with all its digits."""
    text = spelling(label).strip().replace(",", ".")
    return Decimal(text) if re.fullmatch(r"[+-]?(?:\d+\.?\d*|\.\d+)", text) else None


def place_of(levels: Sequence[Any]) -> Callable[[Any], int | None]:
    """A function that finds a label among these levels.

    The number 2 finds the text "2.0", and the other way round. Two texts must be the same.
    """
    places = {spelling(level): place for place, level in enumerate(levels)}
    places |= {level: place for place, level in enumerate(levels)}
    by_value: dict[Decimal | None, list[int]] = {}
    for place, level in enumerate(levels):
        by_value.setdefault(number_in(level), []).append(place)

    def find(label: Any) -> int | None:
        if (place := places.get(label, places.get(spelling(label)))) is not None:
            return place
        alike = [] if (value := number_in(label)) is None else by_value.get(value, [])
        alike = [i for i in alike if not (isinstance(label, str) and isinstance(levels[i], str))]
        if len(alike) > 1:
            raise ModelError(
                f"{label!r} could be any of {[levels[i] for i in alike]}. Give it as text."
            )
        return alike[0] if alike else None

    return find


def as_labels(name: str, values: Any) -> list[Any]:
    """Copy one column into a list of plain Python values."""
    if getattr(values, "ndim", 0) > 1:
        if values.shape[1:] != (1,):
            raise ModelError(f"{name} must be one column, but has the shape {values.shape}.")
        values = np.asarray(values)[:, 0]
    given, values = values, values.tolist() if hasattr(values, "tolist") else values
    if isinstance(values, str) or not isinstance(values, Iterable):
        values = [values]
    labels = [value.item() if isinstance(value, np.generic) else value for value in values]
    try:
        distinct = set(labels)
    except TypeError:
        raise ModelError(f"{name} must hold one label in each row, not lists.") from None
    if any(map(is_missing, distinct)):
        index = next(i for i, label in enumerate(labels) if is_missing(label))
        raise ModelError(f"{row_name(name, given, index)} is missing. Remove that row.")
    return labels


def index_of_yes(classes: Sequence[Any]) -> int:
    """Of two classes, the larger number, the word that reads as yes, or else the second."""
    if all(isinstance(label, numbers.Real) for label in classes):
        return int(classes[1] > classes[0])
    first, second = (str(label).strip().lower() in _YES for label in classes)
    return int(second or not first)


def has_yes(classes: Sequence[Any]) -> bool:
    """Whether one of two classes is plainly the positive one."""
    numeric = all(isinstance(label, numbers.Real) for label in classes)
    return len(classes) == 2 and (numeric or any(str(c).strip().lower() in _YES for c in classes))


def classes_of(labels: Iterable[Any]) -> tuple[Any, ...]:
    """The distinct labels in order. Of two, yes comes last. True or 1 alone implies its twin."""
    distinct = set(labels)
    if distinct <= {0, 1}:
        return (False, True) if all(isinstance(label, bool) for label in distinct) else (0, 1)
    try:
        ordered = tuple(sorted(distinct))
    except TypeError:
        ordered = tuple(sorted(distinct, key=repr))
    return ordered[::-1] if len(ordered) == 2 and not index_of_yes(ordered) else ordered


def declared_order(values: Any) -> list[Any]:
    """The categories of a pandas column that has them."""
    return as_labels("categories", getattr(getattr(values, "dtype", None), "categories", []))


def codes_of(name: str, values: Any, classes: Sequence[Any]) -> Array:
    places = {label: code for code, label in enumerate(classes)}
    try:
        return np.array([places[label] for label in as_labels(name, values)], dtype=int)
    except KeyError as error:
        known = ", ".join(map(repr, classes[:20]))
        raise ModelError(f"{name} holds {error.args[0]!r}, which is not one of {known}.") from None


def label_array(labels: Sequence[Any]) -> Array:
    """An array whose entries are exactly these labels, even if they are tuples or of mixed type."""
    if all(isinstance(label, numbers.Real) for label in labels):
        return np.array(labels)
    return np.fromiter(labels, dtype=object, count=len(labels))


def ordered_levels(labels: Sequence[Any]) -> list[Any]:
    """The distinct labels, with numerals in the order of their values."""
    distinct = {spelling(label): label for label in dict.fromkeys(labels)}
    ordered = sorted(distinct.values(), key=str)
    values = {label: value for label in ordered if (value := number_in(label)) is not None}
    return sorted(values, key=values.__getitem__) if len(values) == len(ordered) else ordered
