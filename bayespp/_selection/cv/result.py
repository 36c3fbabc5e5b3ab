"""A cross-validation as a result."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from bayespp._core.arrays import Array
from bayespp._core.results.result import Block
from bayespp._core.results.text import with_error
from bayespp._selection.score import Score

MAX_PARETO_K = 0.7  # above it, importance sampling is unreliable (Vehtari et al. 2024)


def error_of_sum(pointwise: Array, units: Array) -> float:
    """How a sum over rows would vary with the data, taking each unit as independent."""
    totals = np.bincount(units, pointwise)
    if len(totals) < 2 or not np.isfinite(totals).all():
        return np.nan
    return float(np.sqrt(len(totals) * totals.var(ddof=1)))


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class CrossValidation(Score):
    """How well a model predicts held-out rows, from `cross_validate`.

    Attributes:
        elpd: The sum of `pointwise`.
        se: How `elpd` would vary with the data.
        mcse: Its Monte Carlo error.
        pointwise: The log density of each held-out row, or of each group or block that was
            scored jointly.
        folds: The fold of each of those.
        rows: The row of each of those, or its first row.
        pareto_k: The Pareto k of each, and 0 for one that was mended by fitting again. None
            unless they were left out by reweighting.
        method: "exact", "psis", "k-fold" or "future".
        fit: The fit to all the rows.

    Example:
        >>> import bayespp as bp
        >>> x, y = [0, 1, 2, 3, 4, 5, 6], [0.1, 1.2, 1.9, 3.2, 3.9, 5.1, 5.8]
        >>> bp.cross_validate(bp.models.polynomial(x, y, 1)).pointwise.shape
        (7,)
    """

    elpd: float
    se: float
    pointwise: Array
    folds: Array
    rows: Array
    pareto_k: Array | None
    _units: Array
    _by_group: bool

    _heading = "elpd"
    _plot = "cross_validation"

    @property
    def _nats(self) -> tuple[float, float]:
        return self.elpd, self.mcse

    @property
    def _held_out(self) -> Array:
        return np.stack([self.folds, self.rows])

    @property
    def _cell(self) -> str:
        return with_error(self.elpd, self.se)

    def _data(self) -> dict[str, Any]:
        names = ("elpd", "se", "mcse", "method", "pointwise", "folds", "rows", "pareto_k")
        return {name: getattr(self, name) for name in names}

    def _methods_in_words(self) -> Iterator[str]:
        yield self._fit.model._family.priors_in_words
        yield f"Predictive accuracy is the log density of held-out rows ({self._source})."

    def _blocks(self) -> list[Block]:
        error = f", Monte Carlo error {self.mcse:.1g}" if self.mcse else ""
        return [self._title("Cross-validation"), f"  elpd {self._cell}   {self._source}{error}"]
