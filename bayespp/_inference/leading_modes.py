"""The leading modes of a posterior with many peaks, in the terms of the user's variables."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from bayespp._core.arrays import Array
from bayespp._core.results.result import Block, FrozenDict
from bayespp._core.results.text import Table, with_error
from bayespp._inference.summaries import element_name

_LISTED, _PRINTED, _LEAST_SHARE = 20, 5, 0.002
_LARGEST_DERIVED = 8  # elements


@dataclass(frozen=True)
class LeadingModes:
    """`ranks` has the mode of each draw. `rough` has the name, index and range of each element."""

    draws: Any  # a `Draws`, whose module imports PyMC
    ranks: Array
    rough: tuple[tuple[str, tuple[int, ...], Array], ...]

    @cached_property
    def _columns(self) -> Mapping[str, Array]:
        """Each rough element, and each Deterministic that is another spelling of one."""
        columns, variables = {}, self.draws.variables
        for name, index, _ in self.rough:
            columns[element_name(name, index)] = own = variables[name][index]
            for other, values in variables.items():
                if other in self.draws.free or values[..., 0].size > _LARGEST_DERIVED:
                    continue
                for place in np.ndindex(values.shape[:-1]):
                    steps = np.diff(values[place][own.argsort()].astype(float))
                    if steps.any() and ((steps >= 0).all() or (steps <= 0).all()):
                        columns[element_name(other, place)] = values[place]
        return columns

    def _described(self, rank: int) -> Mapping[str, Any]:
        values = {label: x[self.ranks == rank] for label, x in self._columns.items()}
        return FrozenDict(
            share=float(np.mean(self.ranks == rank)),
            mean=FrozenDict({label: float(x.mean()) for label, x in values.items()}),
            sd=FrozenDict({label: float(x.std()) for label, x in values.items()}),
        )

    @cached_property
    def listed(self) -> tuple[Mapping[str, Any], ...]:
        count = np.count_nonzero(np.bincount(self.ranks) >= _LEAST_SHARE * len(self.ranks))
        return tuple(map(self._described, range(np.clip(count, 1, _LISTED))))

    def blocks(self) -> list[Block]:
        shown = self.listed[:_PRINTED]
        rows = [
            [f"{m['share']:.1%}", *(with_error(m["mean"][k], m["sd"][k]) for k in self._columns)]
            for m in shown
        ]
        rest = 1 - sum(mode["share"] for mode in shown)
        elsewhere = [f"  The other {rest:.1%} lies elsewhere."] if rest > 1e-9 else []
        return ["Leading modes:", Table(["share", *self._columns], rows), *elsewhere]
