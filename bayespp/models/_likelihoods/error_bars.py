"""A known noise sd for each row."""

from collections.abc import Callable, Collection
from typing import Any

import numpy as np

from bayespp._core.arrays import Array
from bayespp._core.errors import ModelError
from bayespp._core.inputs import checks
from bayespp._core.inputs.columns import column_names, read_columns
from bayespp._core.results.diagnostics import Diagnostic, note

KEY = "noise_sd"  # under which a query gives its own


def _positive(values: Any) -> Array:
    sds = checks.column(KEY, values)
    if np.any(bad := (sds < 1e-120) | (sds > 1e120)):
        row = int(np.argmax(bad))
        raise ModelError(f"{checks.row_name(KEY, values, row)} must be positive, not {sds[row]:g}.")
    return sds


class ErrorBars:
    """Dividing each row by its `relative` sd leaves the same noise, `scale`, in all of them.

    The weights, 1 / relative^2, have a mean of 1. A query may give its own under the `column`
    that they came from.
    """

    def __init__(self, noise_sd: Any, rows: int, column: str = KEY) -> None:
        self.column = column
        sds = _positive(noise_sd)
        if len(sds) != rows:
            raise ModelError(f"{KEY} has {len(sds):,} values and y has {rows:,}.")
        self.scale, self.typical = float(np.mean(sds**-2) ** -0.5), float(np.median(sds))
        self.sds, self.relative = sds, sds / self.scale

    def key_in(self, inputs: Any) -> str | None:
        return next((key for key in (KEY, self.column) if key in column_names(inputs)), None)

    def at(self, inputs: Any, rows: int) -> Array:
        """The relative sds of a query."""
        if inputs is None:
            return self.relative
        if not (key := self.key_in(inputs)):
            return np.full(rows, self.typical / self.scale)
        return _positive(read_columns("inputs", inputs, [key])[key]) * np.ones(rows) / self.scale


def noise_notes(
    bars: ErrorBars | None, inputs: Any, columns: Callable[[], Collection[Any]]
) -> list[Diagnostic]:
    """What to know of a query's error bars. The model has these `columns` as inputs."""
    is_given = KEY in column_names(inputs)
    if is_given and not bars and KEY not in columns():
        raise ModelError(
            f"The inputs have {KEY!r}, but the model was given no error bar for each point. Remove "
            f"it from the inputs, or give the model an array as {KEY}=."
        )
    if not bars or bars.key_in(inputs) or inputs is None:
        return []
    message = (
        f"The sd and the interval are for a new measurement with the median error bar, "
        f"{bars.typical:.3g}. For other error bars, give the inputs a column {bars.column!r}. For "
        "the curve alone, use interval(of='mean')."
    )
    return [note("typical-error", message, bars.typical)]
