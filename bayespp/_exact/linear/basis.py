"""Polynomials that are orthogonal on the data."""

import numpy as np

from bayespp._core.arrays import Array

_EXHAUSTED = 1e-9  # a new direction this small is rounding error


class OrthogonalBasis:
    """Row j of `values` is a polynomial of degree j at x, times `row_scale`.

    Each row, like `row_scale` itself, has mean square 1.

    Built by Arnoldi's iteration (Brubeck, Nakatsukasa and Trefethen 2021), which stays accurate
    where raw powers are collinear. It stops early if x supports no higher degree.
    """

    def __init__(self, x: Array, degree: int, row_scale: Array | float = 1.0) -> None:
        self.centre = x.min() / 2 + x.max() / 2
        self.scale = np.abs(x - self.centre).max() or 1.0
        t = (x - self.centre) / self.scale
        values = np.empty((degree + 1, len(x)))
        values[0] = row_scale
        # t * p[j] = sum over i of recurrence[i, j] * p[i]
        self.recurrence = np.zeros((degree + 1, degree + 1))
        self.degree = degree
        for j in range(degree):
            row = t * values[j]
            size = np.linalg.norm(row)
            # In exact arithmetic the last two rows suffice. The full pass removes rounding error.
            for earlier in (slice(max(j - 1, 0), j + 1), slice(j + 1)):
                overlap = values[earlier] @ row / len(x)
                row -= overlap @ values[earlier]
                self.recurrence[earlier, j] += overlap
            if (left := np.linalg.norm(row)) <= _EXHAUSTED * size:
                self.degree = j
                break
            self.recurrence[j + 1, j] = left / np.sqrt(len(x))
            values[j + 1] = row / self.recurrence[j + 1, j]
        self.values = values[: self.degree + 1]

    def at(self, x: Array, degree: int) -> Array:
        """The design matrix at new points, with one column for each polynomial."""
        t = (x - self.centre) / self.scale
        values = np.ones((degree + 1, len(x)))
        for j in range(degree):
            values[j + 1] = t * values[j] - self.recurrence[: j + 1, j] @ values[: j + 1]
            values[j + 1] /= self.recurrence[j + 1, j]
        return values.T

    def to_powers(self, degree: int) -> Array:
        """Column j holds the coefficients of polynomial j in ascending raw powers of x."""
        powers = np.zeros((degree + 1, degree + 1))
        powers[0, 0] = 1
        for j in range(degree):
            times_t = (np.roll(powers[:, j], 1) - self.centre * powers[:, j]) / self.scale
            powers[:, j + 1] = times_t - powers[:, : j + 1] @ self.recurrence[: j + 1, j]
            powers[:, j + 1] /= self.recurrence[j + 1, j]
        return powers

    def from_powers(self, degree: int) -> Array:
        """Column j holds x^j, on the data, as a combination of the polynomials."""
        size = min(degree, self.degree) + 1
        times_x = self.scale * self.recurrence[:size, :size] + self.centre * np.eye(size)
        columns = [np.eye(size)[0]]
        for _ in range(degree):
            columns.append(times_x @ columns[-1])
        return np.array(columns).T
