"""What an evaluation of a model's density costs, beyond the arithmetic that can be counted."""

from typing import NamedTuple

import numpy as np

from bayespp._core.runtime.metering import current_meter


class Cost(NamedTuple):
    """Calls are dear where each runs a user's function, which may take any time at all."""

    calls_are_dear: bool

    @property
    def is_limited(self) -> bool:
        return current_meter().limit < np.inf

    @property
    def counts_evaluations(self) -> bool:
        """Whether the number of evaluations is what counts, and not the time."""
        return self.calls_are_dear or self.is_limited

    def points(self, usual: int, few: int) -> int:
        """How many a check may evaluate."""
        return min(usual, few) if self.calls_are_dear else usual

    def spend(self, count: int) -> None:
        """A black box counts its own calls."""
        current_meter().spend(0 if self.calls_are_dear else count)
