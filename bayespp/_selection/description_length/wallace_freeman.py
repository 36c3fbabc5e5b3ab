"""The two-part code of Wallace and Freeman (1987), from a mode and the mass around it."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from scipy import special

from bayespp._core.interfaces.closed_form import ModeMass
from bayespp._selection.description_length.result import NATS_PER_BIT, DescriptionLength
from bayespp._selection.marginal_likelihood.result import Evidence

_MOST_LAPLACE_ERROR = 0.25


def rounding_cost(dimension: int) -> float:
    """The nats by which a two-part code exceeds -log evidence (Wallace and Freeman 1987).

    It is (d/2)(1 + log 2 pi k), with k the lattice constant of a sphere: 1/12 in one dimension.
    """
    if not dimension:
        return 0.0
    log_k = 2 / dimension * special.gammaln(dimension / 2 + 1) - np.log((dimension + 2) * np.pi)
    return float(dimension / 2 * (1 + np.log(2 * np.pi) + log_k))


def laplace_holds(mode: ModeMass, found: Evidence) -> bool:
    return abs(mode.log_mass - found.log_evidence) <= _MOST_LAPLACE_ERROR


def two_part_code(
    found: Evidence, mode: ModeMass, source: str, point: Mapping[str, Any] | None = None
) -> DescriptionLength:
    total = rounding_cost(mode.dimension) - mode.log_mass
    data = mode.dimension / 2 - mode.log_likelihood  # rounding costs half a nat a dimension
    if not found._signature.improper:  # under a proper prior, the first part is never negative
        data = min(data, total)
    return DescriptionLength(
        bits=total / NATS_PER_BIT,
        model_bits=(total - data) / NATS_PER_BIT,
        data_bits=data / NATS_PER_BIT,
        mcse=float(np.nan_to_num(found.mcse)) / NATS_PER_BIT,
        point=point,
        method=found.method,
        _fit=found._fit,
        diagnostics=found.diagnostics,
        _signature=found._signature,
        _source=source,
    )
