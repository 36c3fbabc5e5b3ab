"""What ArviZ data keep of a fit besides its draws: the method, the diagnostics, and the density.

Users store these attributes, so their names and meanings must not change.
"""

import json
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from bayespp._core.results.diagnostics import Diagnostic

_METHOD, _DIAGNOSTICS, _DENSITY = "bayespp_method", "bayespp_diagnostics", "bayespp_density"


class Stamp(NamedTuple):
    """`density` has a pair for each of a few draws: the sum of its values, and its log density."""

    method: str | None
    diagnostics: list[Diagnostic]
    density: list[list[float]] | None


def stamped(
    idata: Any, method: str, diagnostics: Iterable[Diagnostic], density: Sequence[Sequence[float]]
) -> Any:
    idata = idata.copy()
    if "posterior" in idata.children:
        records = [[d.code, d.level, d.value, d.threshold, d.message] for d in diagnostics]
        idata["posterior"].attrs |= {
            _METHOD: method,
            _DIAGNOSTICS: json.dumps(records),
            _DENSITY: json.dumps(density),
        }
    return idata


def read_stamp(idata: Any) -> Stamp:
    attributes = getattr(getattr(idata, "posterior", None), "attrs", {})
    records = json.loads(attributes.get(_DIAGNOSTICS, "[]"))
    density = json.loads(attributes.get(_DENSITY, "null"))
    return Stamp(attributes.get(_METHOD), [Diagnostic(*record) for record in records], density)
