"""Pairing rows by their pandas labels. With no label in common, they pair by position."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from bayespp._core.errors import ModelError

type Indexes = tuple[Any, ...]  # the ways in which the same rows are labelled


def indexes_of(values: Any) -> Indexes:
    """That of a Series or a DataFrame, or those in a mapping of them."""
    if not isinstance(values, Mapping):
        return (values.index,) if hasattr(values, "iloc") else ()
    found: list[Any] = []
    for index in (index for each in values.values() for index in indexes_of(each)):
        if not any(index.equals(other) for other in found):
            found.append(index)
    return tuple(found)


def _is_fresh(index: Any) -> bool:
    """Whether it may only count the rows, and so not be the labels that another index shuffles."""
    return (getattr(index, "start", None), getattr(index, "step", None)) == (0, 1)


def matched(name: str, values: Any, indexes: Sequence[Any], *, spare: bool = False) -> Any:
    """The values for the rows with these labels, in their order. With `spare` there may be more."""
    if not hasattr(values, "iloc") or any(values.index.equals(index) for index in indexes):
        return values
    for index in indexes:
        is_comparable = len(values) == len(index) or (spare and len(values) > len(index))
        if not (is_comparable and (known := index.isin(values.index)).any()):
            continue
        if not known.all():
            fault = f"it lacks the label {index[~known].tolist()[0]!r}"
        elif values.index.has_duplicates or (index.has_duplicates and not spare):
            fault = "some labels repeat"
        elif len(values) == len(index) and (_is_fresh(index) or _is_fresh(values.index)):
            fault = "one of the two is fresh, as after a scaler or reset_index"
        else:
            return values.iloc[values.index.get_indexer(index)]
        raise ModelError(
            f"{name} has another index than the rows that it goes with, and {fault}. Give both "
            "one index or, to pair them by position, use .to_numpy()."
        )
    return values


def aligned(columns: Mapping[Any, Any]) -> dict[Any, Any]:
    """Each in the order of the first whose labels it shares. A column may be a mapping of more."""
    indexes: list[Any] = []
    moved, unlabelled = [], []

    def place(name: Any, values: Any) -> Any:
        if isinstance(values, Mapping):
            return {key: place(key, each) for key, each in values.items()}
        if (found := matched(str(name), values, indexes)) is not values:
            moved.append(name)
        elif hasattr(values, "iloc"):
            indexes.extend([] if any(map(values.index.equals, indexes)) else [values.index])
        elif isinstance(values, list | tuple | range) or np.ndim(values):
            unlabelled.append(name)
        return found

    result = place(None, columns)
    if moved and unlabelled:
        raise ModelError(
            f"{moved[0]} has its index in another order than the rest, so the rows of "
            f"{unlabelled[0]}, which has no index, could go with either. Put them in one order."
        )
    return result
