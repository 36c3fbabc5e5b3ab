"""The weight of evidence for a statement, as a result."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from bayespp._core.model import Model
from bayespp._core.results.result import FIT_UNCHECKED, Block, Result
from bayespp._core.results.text import Table, favouring, ratio, with_error


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Hypothesis(Result):
    """A model under a restriction, against the model as it stands. It comes from `hypothesis`.

    Attributes:
        text: The hypothesis.
        log_bayes_factor: log(posterior / prior), in nats.
        mcse: Its Monte Carlo error.
        prior: The probability of the hypothesis before the data. With `==`, it is a density.
        posterior: The same after the data.
        log_bayes_factor_complement: The log Bayes factor of the hypothesis against its negation.
        method: "count" if enough draws met the hypothesis, and "smc" otherwise.

    Example:
        >>> import bayespp as bp
        >>> result = bp.hypothesis(bp.models.beta_binomial(7, 10), "p > 0.5", random_seed=1)
        >>> round(result.prior, 1), round(result.posterior, 1)
        (0.5, 0.9)
    """

    text: str
    log_bayes_factor: float
    mcse: float
    prior: float
    posterior: float
    log_bayes_factor_complement: float
    method: str
    _logs: tuple[float, float]  # of `prior` and `posterior`, which may underflow
    _is_density: bool
    _model: Model

    _plot = "hypothesis"

    def _data(self) -> dict[str, Any]:
        names = ("text", "log_bayes_factor", "mcse", "prior", "posterior")
        return {k: getattr(self, k) for k in (*names, "log_bayes_factor_complement", "method")}

    def _verdict(self) -> str:
        if self._is_density:
            return favouring(self.text, "the unrestricted model", self.log_bayes_factor, self.mcse)
        if math.isnan(self.log_bayes_factor_complement):
            return "The prior makes this certain, so the data cannot speak to it."
        return favouring(self.text, "its negation", self.log_bayes_factor_complement)

    def _checked(self) -> str:
        return f"The Monte Carlo error is within bounds. {FIT_UNCHECKED}"

    def _methods_in_words(self) -> Iterator[str]:
        yield (
            "The Bayes factor of a hypothesis is its posterior over its prior probability, "
            "or density (Klugkist, Kato and Hoijtink 2005)."
        )

    def _blocks(self) -> list[Block]:
        kind, (before, after) = "density" if self._is_density else "probability", self._logs
        value, other = self.log_bayes_factor, self.log_bayes_factor_complement
        rows = [["the unrestricted model", ratio(value), with_error(value, self.mcse)]]
        rows += [] if self._is_density else [["its negation", ratio(other), f"{other:.2f}"]]
        return [
            f"Hypothesis {self.text}, in {self._model._family.title}",
            f"  Its {kind} is {ratio(before)} before the data, and {ratio(after)} after.",
            Table(["against", "Bayes factor", "log"], rows),
            self._verdict(),
        ]
