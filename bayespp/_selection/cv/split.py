"""Which rows are held out together, and the result that their scores make."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from bayespp._core.arrays import Array, read_only
from bayespp._core.errors import ModelError
from bayespp._core.interfaces.data_signature import DataSignature, Observations
from bayespp._core.results.diagnostics import Diagnostic, note
from bayespp._inference.fitted import Fit
from bayespp._selection.cv.result import CrossValidation, error_of_sum
from bayespp._selection.folding import Folding
from bayespp._selection.schemes import Future, Scheme

_HORIZONS_IN_A_BATCH = 2


class Scored(NamedTuple):
    """The log density of each entry, and the Monte Carlo error of their sum."""

    pointwise: Array
    mcse: float = 0.0
    diagnostics: Sequence[Diagnostic] = ()
    pareto_k: Array | None = None


@dataclass(frozen=True)
class RowSplit:
    """How the rows of one model are held out.

    Entries with the same value in `units` count as one independent observation.
    """

    signature: DataSignature
    scheme: Scheme
    units: Array

    @property
    def held_out(self) -> Array:
        return np.stack([self.scheme.folds, self.scheme.rows])

    def result(self, scored: Scored, fit: Fit, method: str, engine: str) -> CrossValidation:
        found = list(fit.diagnostics)
        if count := int(np.sum(scored.pointwise == -np.inf)):
            message = f"{count} held-out rows had probability zero, so the elpd is minus infinity."
            found.append(note("impossible-rows", message, count))
        return CrossValidation(
            elpd=float(scored.pointwise.sum()),
            se=error_of_sum(scored.pointwise, self.units),
            mcse=scored.mcse,
            pointwise=read_only(scored.pointwise),
            folds=read_only(self.scheme.folds),
            rows=read_only(self.scheme.rows),
            pareto_k=None if scored.pareto_k is None else read_only(scored.pareto_k),
            method=method,
            _fit=fit,
            diagnostics=(*found, *scored.diagnostics),
            _units=self.units,
            _by_group=not isinstance(self.scheme, Future) and self.scheme.is_joint,
            _signature=self.signature,
            _source=f"{self.scheme}, {engine}",
        )


def split_rows(observations: Observations, rows: int, folding: Folding) -> RowSplit:
    if rows < 2:
        raise ModelError(f"Cross-validation needs at least 2 rows, and the model has {rows}.")
    y = np.concatenate([np.zeros(0), *map(np.ravel, observations.arrays)])
    if len(observations.arrays) == 1 and len(y) == rows:
        folding = folding.by_cell(len(np.atleast_1d(observations.arrays[0])), rows)
    if len(observations.arrays) > 1:  # rows are paired across models, so their order counts
        observations = Observations([y], discrete=[observations.discrete_count == len(y)])
    if len(y) != rows and folding.stratify is True:
        raise ModelError("The target has no single value for each row. Give stratify= labels.")
    scheme = folding.scheme(y if len(y) == rows else np.zeros(rows))
    units = np.unique(folding.units(rows)[scheme.rows], return_inverse=True)[1]
    if folding.horizon > 1:  # blocks that overlap share rows, so they count in long batches
        units //= _HORIZONS_IN_A_BATCH * folding.horizon
    return RowSplit(DataSignature(observations, frozenset()), scheme, units)
