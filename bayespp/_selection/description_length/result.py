"""A description length as a result."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from bayespp._core.results.result import Block
from bayespp._core.results.text import Table, with_error
from bayespp._selection.score import Score

NATS_PER_BIT = float(np.log(2))


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class DescriptionLength(Score):
    """The length of a two-part code, from `mdl`.

    Attributes:
        bits: The total. For continuous data it is defined up to a constant that models of the
            same data share.
        model_bits: The part that states the hypothesis.
        data_bits: The part that states the data, given it.
        mcse: The Monte Carlo error of `bits`.
        point: The hypothesis that is stated, where all variables are discrete, and else None.
        method: The method that ran.
        fit: The fit that was made on the way.

    Example:
        >>> import bayespp as bp
        >>> model = bp.models.hypotheses({"a": 0.75, "b": 0.25}, {"a": 1 / 64, "b": 1 / 8})
        >>> length = bp.mdl(model)
        >>> length.point["hypothesis"], round(length.model_bits), round(length.data_bits)
        ('b', 2, 3)
    """

    bits: float
    model_bits: float
    data_bits: float
    point: Mapping[str, Any] | None

    _heading = "bits"
    _plot = "description_length"

    @property
    def _nats(self) -> tuple[float, float]:
        return -self.bits * NATS_PER_BIT, self.mcse * NATS_PER_BIT

    @property
    def _cell(self) -> str:
        return with_error(self.bits, self.mcse)

    def _data(self) -> dict[str, Any]:
        names = ("bits", "model_bits", "data_bits", "mcse", "method", "point")
        return {name: getattr(self, name) for name in names}

    def _methods_in_words(self) -> Iterator[str]:
        yield self._fit.model._family.priors_in_words
        yield "Lengths are those of a two-part code (Wallace and Freeman 1987)."

    def _blocks(self) -> list[Block]:
        stated = ", ".join(str(value) for value in (self.point or {}).values())[:80]
        rows = [
            [f"hypothesis: {stated}" if stated else "hypothesis", f"{self.model_bits:.3f}"],
            ["data, given it", f"{self.data_bits:.3f}"],
            ["total", self._cell],
        ]
        return [f"{self._title('Description length')} ({self._source})", Table(["", "bits"], rows)]
