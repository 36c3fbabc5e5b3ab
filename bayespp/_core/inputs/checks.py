"""Checks on what users pass in."""

import math
import numbers
from collections.abc import Collection, Iterable
from typing import Any

import numpy as np

from bayespp._core.arrays import Array, Seed
from bayespp._core.errors import ModelError


def one_of(name: str, value: Any, choices: Collection[str]) -> None:
    if not isinstance(value, str) or value not in choices:
        raise ModelError(f"{name} must be one of {', '.join(map(repr, choices))}, not {value!r}.")


def positive(name: str, value: Any) -> float:
    if not isinstance(value, numbers.Real) or not 0 < float(value) < math.inf:
        raise ModelError(f"{name} must be a positive number, not {value!r}.")
    return float(value)


def probability(name: str, value: Any) -> float:
    if not isinstance(value, numbers.Real) or not 0 < float(value) < 1:
        raise ModelError(f"{name} must lie between 0 and 1, such as 0.9, not {value!r}.")
    return float(value)


def whole(name: str, value: Any, low: int = 0, high: float = math.inf) -> int:
    integral = isinstance(value, numbers.Integral) and not isinstance(value, bool)
    if not integral or not low <= value <= high:
        span = f"from {low} to {high:,}" if high < math.inf else f"of at least {low}"
        raise ModelError(f"{name} must be a whole number {span}, not {value!r}.")
    return int(value)


def generator(seed: Seed) -> np.random.Generator:
    try:
        return np.random.default_rng(seed)
    except (TypeError, ValueError) as error:
        raise ModelError(
            f"random_seed must be a whole number of at least 0 or a Generator, not {seed!r}."
        ) from error


def refuse_sample_dims(names: Iterable[str]) -> None:
    if taken := [name for name in names if name in ("chain", "draw")]:
        raise ModelError(f"The name {taken[0]!r} is that of an axis of the draws. Rename it.")


def unmasked(values: Any) -> Any:
    """With NaN for what is masked, inside lists and tuples too."""
    if np.ma.isMaskedArray(values):
        return np.ma.filled(values.astype(float if values.dtype.kind in "biuf" else object), np.nan)
    if isinstance(values, list | tuple):
        kinds = set(map(type, values))
        if any(issubclass(kind, list | tuple | np.ma.MaskedArray) for kind in kinds):
            return [unmasked(each) for each in values]
    return values


def real_array(name: str, values: Any) -> Array:
    """Copy into an array of floats, with NaN for what is missing."""
    values = unmasked(values)
    if getattr(getattr(values, "dtype", None), "kind", "") in ("c", "m", "M"):
        raise ModelError(f"{name} must hold real numbers, not {values.dtype}. Convert it first.")
    try:
        return np.array(values, dtype=float)
    except (TypeError, ValueError) as error:
        raise ModelError(f"{name} must hold numbers only: {error}.") from error


def column(name: str, values: Any, *, allow_missing: bool = False) -> Array:
    """Copy into a vector of finite floats."""
    array = np.atleast_1d(real_array(name, values))
    if array.ndim == 2 and array.shape[1] == 1:
        array = array[:, 0]
    if array.ndim != 1:
        raise ModelError(f"{name} must be one column of numbers, but has the shape {array.shape}.")
    bad = np.isinf(array) if allow_missing else ~np.isfinite(array)
    if bad.any():
        index = int(np.argmax(bad))
        raise ModelError(f"{row_name(name, values, index)} is {array[index]}. Remove that row.")
    return array


def row_name(name: str, values: Any, position: int) -> str:
    """A row of a pandas column goes by its label."""
    return f"{name}[{values.index[position] if hasattr(values, 'iloc') else position}]"


def difference(first: Any, second: Any) -> Array:
    """With zero where the two differ by rounding error alone. Whole numbers have none."""
    gap = np.subtract(first, second)
    is_noise = np.abs(gap) <= 4 * np.finfo(float).eps * np.fmax(np.abs(first), np.abs(second))
    return np.where(is_noise & (np.abs(gap) < 1), 0.0, gap)


def counts(name: str, values: Any) -> Array:
    """Copy into a vector of whole numbers, none negative."""
    array = column(name, values)
    if np.any(bad := (array != np.floor(array)) | (array < 0) | (array > 2**53)):
        index = int(np.argmax(bad))
        raise ModelError(f"{name} must be whole numbers of at least 0, not {array[index]:g}.")
    return array.astype(np.int64)


def number(name: str, value: Any, low: float = -math.inf, below: float = math.inf) -> float:
    if not (
        isinstance(value, numbers.Real) and math.isfinite(value) and low <= float(value) < below
    ):
        span = f" of at least {low:g}" if low > -math.inf else ""
        span += f" and under {below:g}" if below < math.inf else ""
        raise ModelError(f"{name} must be a number{span}, not {value!r}.")
    return float(value)


def probabilities(name: str, values: Any, tolerance: float = 1e-5) -> Array:
    """Copy distributions that lie on the last axis."""
    array = real_array(name, values)
    rows = array.reshape(-1, array.shape[-1]) if array.size else np.zeros((1, 0))
    sums = rows.sum(axis=1)
    for bad, fault in (
        (~np.isfinite(sums), "are missing or infinite"),
        (np.any(rows < 0, axis=1), "are negative"),
        (np.abs(sums - 1) > tolerance, "do not sum to one"),
    ):
        if bad.any():
            index = int(np.argmax(bad))
            place = f" in row {index}" if len(rows) > 1 else ""
            shown = ", ".join(f"{value:g}" for value in rows[index, :10])
            raise ModelError(f"{name} has probabilities that {fault}{place}: {shown}.")
    return array
