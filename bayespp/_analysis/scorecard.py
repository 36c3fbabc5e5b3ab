"""Estimates beside exact values, as a result."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import special

from bayespp._core.errors import ModelError
from bayespp._core.model import Model
from bayespp._core.results.diagnostics import Diagnostic, graded
from bayespp._core.results.result import FIT_UNCHECKED, Block, Result
from bayespp._core.results.text import Table, and_more, counted, number

FALSE_ALARMS = 0.005
LEAST_EFFECTIVE_SIZE = 400
# An MCSE is itself an estimate, so z has heavier tails than a normal.
_DOF = 40
_SHOWN = 25


class Row(NamedTuple):
    engine: str
    quantity: str
    statistic: str
    estimate: float
    exact: float
    mcse: float
    ess: float = np.inf

    @property
    def z(self) -> float:
        error = self.estimate - self.exact
        if self.mcse > 0 and np.isfinite(error):
            return error / self.mcse
        return 0.0 if abs(error) <= 1e-12 * abs(self.exact) else np.inf


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Check(Result):
    """Estimates beside their exact values, from `check`.

    Attributes:
        passed: Whether every z is within the bound, with enough draws to have seen an error.
        threshold: The bound on the size of z.

    Example:
        >>> import bayespp as bp
        >>> coin = bp.models.beta_binomial(7, 10, alpha=2, beta=2)
        >>> checked = bp.check(bp.fit(coin, "smc", random_seed=1))
        >>> list(checked.table["statistic"][:3])
        ['mean', 'sd', '5% quantile']
    """

    passed: bool
    threshold: float
    _rows: tuple[Row, ...]
    _model: Model | None = None

    _plot = "check"

    def _records(self) -> list[dict[str, Any]]:
        return [row._asdict() | {"z": row.z} for row in self._rows]

    @property
    def table(self) -> pd.DataFrame:
        """One row for each comparison. For a point estimate, `mcse` is a numerical tolerance."""
        return pd.DataFrame(self._records())

    def _data(self) -> dict[str, Any]:
        return {"passed": self.passed, "threshold": self.threshold, "rows": self._records()}

    def _checked(self) -> str:
        return f"This checks the computation. {FIT_UNCHECKED}"

    def _blocks(self) -> list[Block]:
        worst = np.sort(np.argsort([-abs(row.z) for row in self._rows], kind="stable")[:_SHOWN])
        rows = [
            [
                f"{row.engine}: {row.statistic} of {row.quantity}",
                *(number(x, 5) for x in (row.estimate, row.exact)),
                number(row.mcse, 2),
                f"{row.z:+.1f}",
            ]
            for row in (self._rows[i] for i in worst)
        ]
        return [
            f"Check against exact values, {counted(len(self._rows), 'comparison')}",
            Table(["", "estimate", "exact", "MCSE", "z"], rows),
            *and_more(len(self._rows) - len(rows), " with smaller |z|"),
            f"Passed: every |z| is within {self.threshold:.1f}." if self.passed else "Not passed.",
        ]


def score(rows: Iterable[Row], inherited: Iterable[Diagnostic]) -> Check:
    """Share the false-alarm rate among the rows (Bonferroni)."""
    rows = tuple(rows)
    if not rows:
        raise ModelError("The reference has no finite value to check against.")
    threshold = float(-special.stdtrit(_DOF, FALSE_ALARMS / 2 / len(rows)))
    found = []
    worst = max(rows, key=lambda row: abs(row.z))
    if count := sum(abs(row.z) > threshold for row in rows):
        message = (
            f"{count} of {len(rows)} estimates miss their exact value. The worst is the "
            f"{worst.statistic} of {worst.quantity} by {worst.engine}, at z = {worst.z:+.1f}."
        )
        found.append(graded("mismatch", message, abs(worst.z), threshold, bad=True))
    thinnest = min(rows, key=lambda row: row.ess)
    if thinnest.ess < LEAST_EFFECTIVE_SIZE:
        message = (
            f"The draws of {thinnest.quantity} are worth {thinnest.ess:.0f} independent ones, too "
            'few to tell. Try options={"draws": 4000}.'
        )
        found.append(graded("too-few-draws", message, thinnest.ess, LEAST_EFFECTIVE_SIZE, bad=True))
    return Check(
        passed=not found, threshold=threshold, diagnostics=(*found, *inherited), _rows=rows
    )
