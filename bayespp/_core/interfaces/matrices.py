"""A generalised linear model, perhaps with group effects, as matrices and not as a graph."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

import numpy as np

from bayespp._core.arrays import Array


class ThetaPrior(Protocol):
    """Theta has some positive `scales`, and then real numbers that set correlations."""

    @property
    def scales(self) -> int: ...

    @property
    def widths(self) -> Array:
        """The usual size of each element."""

    @property
    def limits(self) -> Array:
        """Two rows, between which a scale is in no conflict with its prior."""

    def draw(self, rng: np.random.Generator, count: int) -> Array: ...

    def log_density(self, theta: Array) -> Array: ...


class Varying(NamedTuple):
    """Column j adds loadings[kinds[j]] * u[normals[j]] to the predictor, for standard normals u.

    The `loadings` are a function of theta. `of_fixed` has the kind of each fixed column whose
    scale is learned, and -1 for the others.
    """

    columns: Any  # a sparse array
    normals: Array
    kinds: Array
    loadings: Callable[[Array], Array]
    prior: ThetaPrior
    of_fixed: Array | None = None


@dataclass(frozen=True)
class Matrices[V]:
    """The coefficients of the `fixed` columns are standard normals.

    `variables` takes theta and all the normals, fixed ones first and with draws last. It gives the
    same draws in the model's own terms.

    The `kernel` is the likelihood of the rows. If it `is_dispersed`, the last loading is its
    dispersion.
    """

    kernel: Any  # a GlmKernel
    offset: Array
    fixed: Any  # an array, or `ClassPairs`
    varying: Varying | None
    variables: Callable[[Array, Array], V]

    def keeping(self, kept: Array) -> "Matrices[V]":
        """The same model for some of the rows."""
        rows, varying = np.flatnonzero(kept), self.varying
        varying = varying and varying._replace(columns=varying.columns[rows])
        return Matrices(
            self.kernel.of_rows(rows), self.offset[rows], self.fixed[rows], varying, self.variables
        )

    def split(self, points: Array) -> tuple[Array, Array]:
        """Theta and the normals."""
        size = len(self.varying.prior.widths) if self.varying else 0
        return points[:size], points[size:]


type NamedMatrices = Matrices[tuple[dict[str, Array], dict[str, Array]]]  # free, and Deterministics
