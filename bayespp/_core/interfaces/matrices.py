"""A generalised linear model, perhaps with group effects, as matrices and not as a graph."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

from bayespp._core.arrays import Array


class Varying(NamedTuple):
    """Column j adds loadings[kinds[j]] * u[normals[j]] to the predictor, for standard normals u.

    The `loadings` are a function of theta, which has scales and then partial correlations. Each
    scale is HalfNormal(width), and each (partial + 1) / 2 is Beta(shape, shape).
    """

    columns: Any  # a sparse array
    normals: Array
    kinds: Array
    loadings: Callable[[Array], Array]
    widths: Array
    shapes: Array


@dataclass(frozen=True)
class Matrices:
    """The coefficients of the `fixed` columns are standard normals. Without `trials`, y is Poisson.

    `variables` takes theta and all the normals, fixed ones first and with draws last. It gives the
    free variables of the PyMC twin, and its Deterministics.
    """

    y: Array
    trials: Array | None
    offset: Array
    fixed: Array
    varying: Varying | None
    variables: Callable[[Array, Array], tuple[dict[str, Array], dict[str, Array]]]
