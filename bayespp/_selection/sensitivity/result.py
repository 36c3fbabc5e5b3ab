"""A Bayes factor as a function of the prior, as a result."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from bayespp._core.results.result import FIT_UNCHECKED, Block, Result
from bayespp._core.results.text import Table, number, ratio, with_error


class SweepLabels(NamedTuple):
    """What the two models and the setting are called, and the setting's default values."""

    model: str = "the model"
    rival: str = "the rival"
    setting: str = "prior setting"
    defaults: tuple[float, ...] = ()

    def mark(self, setting: float) -> str:
        """A setting applies to numbers and to factors, whose defaults differ."""
        kinds = ("",) if len(self.defaults) == 1 else (" for numbers", " for factors")
        marks = dict(zip(self.defaults, kinds, strict=False))
        return f" (default{marks[setting]})" if setting in marks else ""


class SettingRow(NamedTuple):
    setting: float
    log_evidence: float
    log_bayes_factor: float
    mcse: float
    method: str


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class PriorSensitivity(Result):
    """A Bayes factor as a function of the prior, from `prior_sensitivity`.

    Attributes:
        flips: The settings at which the Bayes factor is 1.

    Example:
        >>> import bayespp as bp
        >>> def effect(sd):
        ...     return bp.models.normal_known_variance([0.6] * 25, 1, 0, sd)
        >>> curve = bp.prior_sensitivity(effect, [1, 10, 100], rival=effect(1e-9))
        >>> curve.table["log_bayes_factor"].round(1).tolist()
        [2.7, 0.6, -1.7]
    """

    flips: tuple[float, ...]
    _rows: tuple[SettingRow, ...]
    _labels: SweepLabels

    _plot = "prior_sensitivity"

    @property
    def table(self) -> pd.DataFrame:
        """One row for each setting. `mcse` is the error of the log Bayes factor."""
        return pd.DataFrame(self._rows)

    def _data(self) -> dict[str, Any]:
        return {"flips": self.flips, "settings": [row._asdict() for row in self._rows]}

    def _checked(self) -> str:
        return f"The checks of each evidence passed. {FIT_UNCHECKED}"

    def _methods_in_words(self) -> Iterator[str]:
        yield "The Bayes factor was computed over a range of priors."

    def _blocks(self) -> list[Block]:
        def side(row: SettingRow) -> str:
            if abs(row.log_bayes_factor) <= 2 * np.nan_to_num(row.mcse):
                return "neither"
            name = labels.model if row.log_bayes_factor > 0 else labels.rival
            return (
                name
                if len(name) < 24
                else "the first"
                if row.log_bayes_factor > 0
                else "the second"
            )

        labels = self._labels
        rows = [
            [
                number(row.setting, 3) + labels.mark(row.setting),
                ratio(row.log_bayes_factor),
                with_error(row.log_bayes_factor, row.mcse),
                side(row),
                row.method,
            ]
            for row in self._rows
        ]
        verdict = "The verdict does not flip over these settings."
        if self.flips:
            verdict = f"The verdict flips at {' and '.join(number(x, 3) for x in self.flips)}."
        header = [labels.setting, "Bayes factor", "log", "favours", "method"]
        title = f"Bayes factor of {labels.model} against {labels.rival}, by {labels.setting}"
        return [title, Table(header, rows), verdict]
