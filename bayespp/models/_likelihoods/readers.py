"""The values of a response, as numbers, counts, classes or ranks."""

import numbers
from typing import Any

import numpy as np

from bayespp._core.arrays import Array
from bayespp._core.errors import ModelError
from bayespp._core.inputs import checks
from bayespp._core.inputs.labels import (
    as_labels,
    classes_of,
    codes_of,
    declared_order,
    number_in,
    ordered_levels,
)
from bayespp._core.results.diagnostics import note
from bayespp.models._likelihoods.record import Reading

MOST_ROWS = 5_000_000
_MOST_CLASSES, _MOST_RANKS = 100, 30


def check_targets(rows: int, y: Array, inputs: str) -> None:
    if rows != len(y):
        raise ModelError(f"{inputs} has {rows} values and y has {len(y)}.")
    if rows > MOST_ROWS:
        raise ModelError(f"{rows:,} rows are over the limit of {MOST_ROWS:,}.")
    if not rows:
        raise ModelError(f"{inputs} and y are empty.")
    if (size := np.abs(y).max()) and not 1e-120 < size < 1e120:
        raise ModelError(f"y reaches {size:g}, too extreme to square. Change its units.")


def real_numbers(name: str, values: Any) -> Reading:
    return Reading(checks.column(name, values))


def _within(name: str, values: Any, high: float, advice: str) -> Reading:
    y = checks.column(name, values)
    if np.any(outside := (y <= 0) | (y >= high)):
        raise ModelError(f"{name} holds {y[outside][0]:g}, but {advice}")
    return Reading(y)


def positive_numbers(name: str, values: Any) -> Reading:
    return _within(name, values, np.inf, "this likelihood is for numbers above 0.")


def shares(name: str, values: Any) -> Reading:
    advice = (
        "the beta likelihood is for shares strictly between 0 and 1. Divide percentages by 100. "
        "For a count out of a total, use 'binomial'."
    )
    return _within(name, values, 1, advice)


def counts(name: str, values: Any) -> Reading:
    return Reading(checks.counts(name, values).astype(float))


def _coded(name: str, labels: Any, found: tuple[Any, ...], most: int) -> Reading:
    if not 2 <= len(found) <= most:
        hint = " For more, use softmax_regression." if len(found) > most == 2 else ""
        wanted = "two classes" if most == 2 else f"from 2 to {most} classes"
        raise ModelError(
            f"{name} must have {wanted}, but has {len(found):,}: {list(found[:5])}.{hint}"
        )
    return Reading(codes_of(name, labels, found).astype(float), found)


def classes(name: str, values: Any) -> Reading:
    return _coded(name, labels := as_labels(name, values), classes_of(labels), _MOST_CLASSES)


def two_classes(name: str, values: Any) -> Reading:
    """The event is the last that is declared, or else the one that says yes."""
    found = classes_of(labels := as_labels(name, values))
    if declared := declared_order(values):
        found = tuple(x for x in declared if len(declared) == 2 or x in found)
    return _coded(name, labels, found, 2)


def _as_number(label: Any) -> float | None:
    found = label if isinstance(label, numbers.Real) else number_in(label)
    return None if found is None else float(found)


def ranks(name: str, column: Any) -> Reading:
    """Words have an order only if one was declared. pandas sorts categories by default."""
    labels, declared = column.tolist(), declared_order(column)
    seen, is_ordered = ordered_levels(labels), getattr(column.dtype, "ordered", False)
    if not (is_ordered or declared != sorted(declared, key=str)):
        if None in map(_as_number, seen):
            raise ModelError(
                f"The classes of {name!r} have no order: {seen[:10]}. Give one, with "
                "pd.Categorical(values, [lowest, ..., highest], ordered=True) or --order."
            )
        declared = sorted(seen, key=lambda x: _as_number(x) or 0)
    found = tuple(label for label in declared if label in seen)
    unseen = [label for label in declared if label not in seen]
    message = f"No row has {name} in {unseen[:10]}, so the model lacks those classes."
    values, places = list(map(_as_number, found)), list(map(declared.index, found))
    return _coded(name, labels, found, _MOST_RANKS)._replace(
        class_values=1.0 + np.array(places) if None in values else np.array(values),
        notes=(note("empty-cells", message, len(unseen)),) if unseen else (),
    )
