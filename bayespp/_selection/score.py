"""What `compare` needs of the result of each way to score a model."""

import math
from abc import abstractmethod
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar

from bayespp._core.interfaces.data_signature import DataSignature
from bayespp._core.results.result import FIT_UNCHECKED, Result
from bayespp._core.results.text import counted
from bayespp._inference.fitted import Fit


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Score(Result):
    mcse: float
    method: str
    _fit: Fit
    _signature: DataSignature
    _source: str

    _heading: ClassVar[str]

    @cached_property
    def fit(self) -> Fit:
        """The posterior that came with the score, with any doubts about how the model fits."""
        return self._fit._with_model_doubts()._warned()

    @property
    @abstractmethod
    def _nats(self) -> tuple[float, float]:
        """The score, higher for a better model, and its Monte Carlo error."""

    @property
    @abstractmethod
    def _cell(self) -> str: ...

    def _checked(self) -> str:
        return f"{describe_checks([self])} {FIT_UNCHECKED}"

    def _verdict(self) -> str:
        return f"For {self._fit.model._family.title}, {self._heading} = {self._cell}."

    def _fits(self) -> dict[str, Fit]:
        return {"": self._fit}

    def _title(self, what: str) -> str:
        count = self._signature.observations.count
        title = f"{what} of {self._fit.model._family.title}"
        return f"{title}, {counted(count, 'observation')}" if count else title


def describe_checks(scores: Iterable[Score]) -> str:
    """What stands behind these numbers, if none of them is in doubt."""
    if not (inexact := [score for score in scores if score.method not in ("exact", "enumeration")]):
        return "The arithmetic is exact."
    if any(math.isnan(score.mcse) or score.method == "laplace" for score in inexact):
        return "An approximation was used, whose error was not measured."
    return "The sampler's checks passed."
