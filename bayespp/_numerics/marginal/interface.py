"""What the integrators are given, and what they offer."""

from collections.abc import Callable
from copy import copy
from typing import Protocol, Self

import numpy as np

from bayespp._core.arrays import Array


class Block(Protocol):
    """The terms of a log density that depend on u. Theta may have one column for all points."""

    start: Array
    sizes: list[int]  # of the variables that make up u
    has_theta: bool  # whether the terms depend on theta at all

    @property
    def work(self) -> float:
        """The array elements that one value takes."""

    def value(self, theta: Array, u: Array) -> Array: ...

    def gradient(self, theta: Array, u: Array) -> Array:
        """With respect to u."""


class Groups(Protocol):
    """The same terms, where each of their elements depends on one group of u at most."""

    start: Array
    members: Array  # the rows of u, with the shape (members of a group, groups)

    @property
    def work(self) -> float: ...

    def each(self, theta: Array, u: Array) -> Array:
        """A row for each group, and a last one for the elements that depend on none."""

    @property
    def pull(self) -> Callable[[Array, Array, Array], Array] | None:
        """From theta, u and weights like `each`: the weighted sum's gradient in theta."""


def altered[T](original: T, **attributes: object) -> T:
    """An integrator never changes once it is made, so that runs can share it."""
    vars(other := copy(original)).update(attributes)
    return other


class Integrator(Protocol):
    """The log of the integral over u. NaN means that floating point could not compute it."""

    is_exact: bool  # or else an estimate is random

    @property
    def work(self) -> float:
        """The array elements that one estimate takes."""

    @property
    def elements(self) -> float:
        """The array elements that one estimate holds at a time."""

    @property
    def gradient(self) -> Callable[[Array], Array] | None:
        """The gradient of `approximate`, if it is cheaper than differences."""

    def approximate(self, theta: Array) -> Array:
        """A smooth function close to the log integral, for searching."""

    def estimate(self, theta: Array, through: Array | None = None) -> Array:
        """The log of an unbiased estimate, whose random numbers are a function of theta.

        SMC on such estimates is exact (Andrieu and Roberts 2009). With posterior draws of u to go
        `through`, the random numbers are distributed as they are at the end of that SMC.
        """

    def complete(self, theta: Array, rng: np.random.Generator) -> Array:
        """Draws of u that go with these particles."""

    def centred(self, theta: Array) -> Self:
        """One whose searches for the block's mode start from its mode at this point."""

    def calibrated(self, theta: Array, rng: np.random.Generator) -> Self | None:
        """One that is centred on the first column, and gives an estimate enough work.

        The other columns lie around it. None if no estimate would be precise enough.
        """

    def holds(self, theta: Array, u: Array, rng: np.random.Generator) -> bool:
        """Check the integrator's assumptions at a few posterior draws."""
