"""Reading a table of class probabilities, and a table of losses."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from bayespp._core.arrays import Array
from bayespp._core.errors import ModelError
from bayespp._core.inputs import checks
from bayespp._core.inputs.alignment import aligned
from bayespp._core.inputs.labels import as_labels
from bayespp._core.results.result import Result
from bayespp._inference.prediction import Prediction

type Labels = tuple[Any, ...]


def read_probabilities(source: Any, classes: Sequence[Any] | None) -> tuple[Array, Labels]:
    """Return an array (rows, classes), and the labels of its columns."""
    named: Any = None
    if isinstance(source, Result) and not isinstance(source, Prediction):
        raise ModelError(f"This takes a Prediction, not a {type(source).__name__}. Call predict().")
    if isinstance(source, Prediction):
        source, named = source.probs, source.classes
    elif hasattr(source, "keys"):  # a DataFrame, a dict or a Series, by class
        source = aligned(source) if isinstance(source, Mapping) else source
        named = list(source.keys())
        if len(set(named)) < len(named):
            raise ModelError(f"The table names a class twice: {named}.")
        source = checks.real_array("The table", [source[label] for label in named]).T
    table = np.atleast_2d(checks.real_array("The table", source))
    if table.ndim != 2:
        raise ModelError(f"The table needs a column for each class, not the shape {table.shape}.")
    try:
        checks.probabilities("The table", table)
    except ModelError as error:
        if 1 not in table.shape:
            raise
        hint = "It needs a column for each class, as in np.column_stack([1 - p, p])."
        raise ModelError(f"{error} {hint}") from None
    labels = tuple(range(table.shape[1]) if named is None else named)
    if classes is None:
        return table, labels
    given = tuple(as_labels("classes", classes))
    if len(given) != table.shape[1] or len(set(given)) != len(given):
        raise ModelError(f"classes must name the {table.shape[1]} columns, once each.")
    if set(given) == set(labels) and named is not None:
        return table[:, [labels.index(label) for label in given]], given
    return table, given


def _in_class_order(loss: Any, classes: Labels) -> tuple[list[Any], Labels | None]:
    """The rows of a loss that is keyed by class, and its actions if every row names them."""
    if missing := [label for label in classes if label not in loss]:
        raise ModelError(
            f"The loss has no row for the class {missing[0]!r}. It is loss[truth][action], and "
            f"has the rows {list(loss.keys())}."
        )
    rows = [loss[label] for label in classes]
    if not all(hasattr(row, "keys") for row in rows):
        return rows, None
    rows = [dict(row) for row in rows]
    actions = tuple(dict.fromkeys(action for row in rows for action in row))
    for label, row in zip(classes, rows, strict=True):
        if missing := [action for action in actions if action not in row]:
            raise ModelError(f"loss[{label!r}] lacks the action {missing[0]!r}.")
    return [[row[action] for action in actions] for row in rows], actions


def read_loss(loss: Any, classes: Labels) -> tuple[Array, Labels]:
    """Return the matrix loss[truth, action], and the labels of the actions."""
    if isinstance(loss, str):
        checks.one_of("For classes, loss", loss, ("zero_one",))
        return 1 - np.eye(len(classes)), classes
    if hasattr(loss, "columns"):  # a DataFrame has the truth down its side
        loss = dict(loss.iterrows())
    actions = None
    if hasattr(loss, "keys"):
        loss, actions = _in_class_order(loss, classes)
    matrix = checks.real_array("loss", loss)
    if matrix.ndim != 2 or len(matrix) != len(classes) or not matrix.size:
        raise ModelError(
            f"loss needs a row for each of the classes {list(classes)} and a column for each "
            f"action, but has the shape {matrix.shape}."
        )
    if not np.all(matrix > -np.inf):
        raise ModelError("loss has a missing value, or minus infinity.")
    unnamed = classes if matrix.shape[1] == len(classes) else tuple(range(matrix.shape[1]))
    return matrix, actions or unnamed
