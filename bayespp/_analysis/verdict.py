"""The result of `map_vs_posterior`, and the thresholds behind its verdict."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from bayespp._core.results.result import FIT_UNCHECKED, Block, Result
from bayespp._core.results.text import Table, and_more, number, percent
from bayespp._inference.fitted import Fit
from bayespp._inference.methods import FIT_METHODS

MOST_GAP = 0.3  # posterior standard deviations
LEAST_SPREAD = 0.95  # of the Bayes-optimal predictive sd
MOST_LOSS = 0.02  # nats for each held-out observation
TYPICAL_SHARE = 0.05  # of draws within one nat of the mode's density
_SHOWN = 20
WRONG_MODEL = "The model misses the data, so neither its MAP nor its posterior describes them."
RULES = {"ml": "ML", "map": "MAP", "gibbs": "Gibbs", "bayes": "Bayes optimal"}


class ParameterRow(NamedTuple):
    parameter: str
    ml: float
    map: float
    mean: float
    median: float
    sd: float
    lower: float
    upper: float
    gap: float
    unconstrained_map: float
    shift: float


class RuleRow(NamedTuple):
    rule: str
    width: float
    coverage: float
    log_score: float
    relative_sd: float
    loss: float
    loss_se: float


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class MapVsPosterior(Result):
    """What a MAP estimate costs, from `map_vs_posterior`.

    Attributes:
        reasons: Why the MAP is not adequate. Empty if it is.
        fits: The "posterior", and the "map" and "ml" where they exist.
        near_mode: The share of draws whose density is within one nat of the mode's.
        held_out: Whether predictions were scored on held-out rows.
        prob: The probability of the intervals.

    Example:
        >>> import bayespp as bp
        >>> few = bp.fit(bp.models.beta_binomial(1, 4), "smc", random_seed=1)
        >>> verdict = bp.map_vs_posterior(few, random_seed=1)
        >>> verdict.table["map"].round(2).tolist()
        [0.25]
    """

    reasons: tuple[str, ...]
    fits: Mapping[str, Fit]
    near_mode: float
    held_out: bool
    prob: float
    _parameters: tuple[ParameterRow, ...]
    _rules: tuple[RuleRow, ...]
    _passed_fit: bool

    _plot = "map_vs_posterior"

    @property
    def map_is_adequate(self) -> bool:
        """Whether the MAP passed every test. `reasons` lists those that it failed."""
        return not self.reasons

    @property
    def mode_is_typical(self) -> bool:
        """Whether at least 5% of the draws come within one nat of the mode's density."""
        return bool(self.near_mode >= TYPICAL_SHARE)

    @property
    def table(self) -> pd.DataFrame:
        """One row for each parameter. `gap` and `shift` are in posterior standard deviations."""
        return pd.DataFrame(self._parameters).set_index("parameter")

    @property
    def predictions(self) -> pd.DataFrame:
        """One row for each rule. `loss` is the log score given up against Bayes optimal."""
        return pd.DataFrame(self._rules, columns=RuleRow._fields).set_index("rule")

    def _data(self) -> dict[str, Any]:
        names = ("map_is_adequate", "reasons", "mode_is_typical", "near_mode", "held_out", "prob")
        return {name: getattr(self, name) for name in names} | {
            "parameters": [row._asdict() for row in self._parameters],
            "predictions": [row._asdict() for row in self._rules],
        }

    def _worst(self, count: int) -> list[ParameterRow]:
        """The single numbers, and then the entries of vectors with the largest gaps."""
        gaps = np.nan_to_num([abs(row.gap) for row in self._parameters])
        is_entry = np.array([row.parameter.endswith("]") for row in self._parameters])
        order = np.lexsort((-gaps, is_entry))
        return [self._parameters[i] for i in np.sort(order[:count])]

    def _fits(self) -> dict[str, Fit]:
        return {"": self.fits["posterior"]}

    def _checked(self) -> str:
        fits = "The model passed the check of fit." if self._passed_fit else FIT_UNCHECKED
        return f"The sampler's checks passed. {fits}"

    @property
    def _advice(self) -> str:
        return "Change the model" if WRONG_MODEL in self.reasons else "Use the full posterior"

    def _verdict(self) -> str:
        if self.map_is_adequate:
            return "The MAP is adequate as an estimate. It still gives no uncertainty."
        return " ".join([f"{self._advice}.", *self.reasons])

    def _methods_in_words(self) -> Iterator[str]:
        for fit in self.fits.values():
            yield from fit._methods_in_words()

    def _blocks(self) -> list[Block]:
        span = f"{percent(self.prob)} interval"
        rows, has_ml = self._worst(_SHOWN), "ml" in self.fits
        table = Table.of(
            rows,
            {
                "": lambda row: row.parameter,
                "ML": (lambda row: number(row.ml)) if has_ml else None,
                "MAP": lambda row: number(row.map),
                "mean": lambda row: number(row.mean),
                "median": lambda row: number(row.median),
                span: lambda row: f"{number(row.lower)} to {number(row.upper)}",
                "gap": lambda row: _signed(row.gap),
                "shift": lambda row: _signed(row.shift),
            },
        )
        blocks: list[Block] = [
            f"MAP against the posterior of {self.fits['posterior'].model._family.title}",
            table,
            *and_more(len(self._parameters) - len(rows), " in the table"),
            f"{FIT_METHODS[self.fits['posterior'].method].title}.",
        ]
        if "map" in self.fits:
            blocks += [
                "In posterior sds, gap is MAP minus mean, and shift is how far the mode moves in "
                "the unconstrained parameters.",
                f"The mode is {'' if self.mode_is_typical else 'not '}typical: "
                f"{self.near_mode:.0%} of the draws come within one nat of its density.",
            ]
        if self._rules:
            where = "on held-out data" if self.held_out else "in sample, which flatters ML and MAP"
            scores = [
                [RULES[row.rule], number(row.width), f"{row.coverage:.1%}", number(row.log_score)]
                for row in self._rules
            ]
            header = ["", f"width of {span}", "coverage", "log score"]
            blocks += [f"Prediction {where}:", Table(header, scores)]
        if self.map_is_adequate:
            return [*blocks, self._verdict()]
        return [*blocks, f"{self._advice}:", *(f"  - {reason}" for reason in self.reasons)]


def _signed(value: float) -> str:
    return "-" if np.isnan(value) else f"{value:+.2f}"


def reasons_from_parameters(rows: tuple[ParameterRow, ...]) -> list[str]:
    reasons = []
    for column, text in (
        ("gap", "The MAP of {} is {:.1f} posterior sds from its mean."),
        ("shift", "The mode of {} moves by {:.1f} posterior sds when reparameterised."),
    ):
        sizes = np.nan_to_num([abs(getattr(row, column)) for row in rows])
        if sizes.max() > MOST_GAP:
            reasons.append(text.format(rows[int(sizes.argmax())].parameter, sizes.max()))
    return reasons


def reasons_from_predictions(rows: tuple[RuleRow, ...], *, held_out: bool) -> list[str]:
    reasons = []
    for row in rows:
        if row.rule == "map" and row.relative_sd < LEAST_SPREAD:
            reasons.append(f"The MAP's predictions are {1 - row.relative_sd:.0%} too narrow.")
        if row.rule == "map" and held_out and row.loss > np.fmax(MOST_LOSS, 2 * row.loss_se):
            reasons.append(f"The MAP loses {row.loss:.2g} nats on each held-out observation.")
    return reasons
