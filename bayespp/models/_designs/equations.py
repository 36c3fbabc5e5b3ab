"""Curves as Python expressions in x, with as few digits as reproduce them."""

from collections.abc import Callable, Iterable
from typing import NamedTuple

import numpy as np
from numpy.polynomial import Chebyshev, Polynomial

from bayespp._core.arrays import Array
from bayespp._core.errors import ModelError

_DIGITS, _MOST_IN_RAW_POWERS = range(4, 18), 7


class Sum(NamedTuple):
    """Each term has a coefficient, a text, and its values on a grid. A constant has no text."""

    coefficients: Array
    texts: list[str]
    values: Array

    def written(self, curve: Array, tolerance: float, digits: Iterable[int]) -> str | None:
        """With the first number of digits that is enough, or None."""
        for count in digits:
            numbers = [f"{value:.{count}g}" for value in self.coefficients]
            with np.errstate(all="ignore"):
                rounded = np.array(numbers, dtype=float)
                rounding = 2e-16 * np.abs(self.values) @ np.abs(rounded)  # of evaluating the text
                error = np.abs(self.values @ rounded - curve) + rounding
            if error.max() <= tolerance:
                terms = (f"{n}*{t}" if t else n for n, t in zip(numbers, self.texts, strict=True))
                return " + ".join(terms).replace("+ -", "- ")
        return None


def _shifted(centre: float) -> str:
    return f"x - {centre!r}".replace("- -", "+ ")


def _round_frame(grid: Array) -> tuple[float, float]:
    """A round centre and half-width of the data."""
    half = float(f"{np.ptp(grid) / 2:.2g}") or 1.0
    return round(float(grid.min() / 2 + grid.max() / 2), 1 - int(np.floor(np.log10(half)))), half


def _powers(coefficients: Array, base: str, values: Array) -> Sum:
    texts = ["", base, *(f"{base}**{k}" for k in range(2, len(coefficients)))]
    with np.errstate(over="ignore"):
        columns = np.vander(values, len(coefficients), increasing=True)
    return Sum(coefficients, texts[: len(coefficients)], columns)


def _or_refuse(text: str | None) -> str:
    if text is None:
        raise ModelError(
            "No short expression reproduces this curve in floating point. Use predict."
        )
    return text


def polynomial_text(
    curve: Callable[[Array], Array], degree: int, grid: Array, tolerance: float
) -> str:
    """In raw powers if a few digits will do, and otherwise centred and scaled."""
    (centre, half), target = _round_frame(grid), curve(grid)
    in_t = Chebyshev.interpolate(lambda t: curve(centre + half * t), degree).convert(
        kind=Polynomial
    )
    with np.errstate(all="ignore"):
        in_x = in_t(Polynomial([-centre / half, 1 / half]))
    raw = _powers(in_x.coef, "x", grid)
    scaled = _powers(in_t.coef, f"(({_shifted(centre)})/{half!r})", (grid - centre) / half)
    short = raw.written(target, tolerance, _DIGITS[: _MOST_IN_RAW_POWERS - _DIGITS[0] + 1])
    return _or_refuse(short or scaled.written(target, tolerance, _DIGITS))


def spline_text(
    curve: Callable[[Array], Array], knots: Array, grid: Array, tolerance: float
) -> str:
    """A natural cubic spline is a line plus a multiple of |x - knot|^3 for each knot."""
    (centre, half), target = _round_frame(grid), curve(grid)

    def columns(x: Array) -> Array:
        return np.c_[np.ones(len(x)), (x - centre) / half, np.abs((x[:, None] - knots) / half) ** 3]

    line = columns(knots)[:, :2].T  # beyond the knots, the cubes must cancel to a line
    system = np.vstack([columns(knots), np.c_[np.zeros((2, 2)), line]])
    coefficients = np.linalg.solve(system, np.r_[curve(knots), 0, 0])
    cubes = [f"abs(({_shifted(knot)})/{half!r})**3" for knot in knots.tolist()]
    terms = Sum(coefficients, ["", f"({_shifted(centre)})/{half!r}", *cubes], columns(grid))
    return _or_refuse(terms.written(target, tolerance, _DIGITS))
