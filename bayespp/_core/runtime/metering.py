"""Counting and limiting the evaluations of one run, and saying where a black box is to run."""

import threading
from collections.abc import Iterator
from concurrent.futures import Executor
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from bayespp._core.errors import ModelError
from bayespp._core.runtime.progress import SILENT, Progress

_COUNTING = threading.Lock()


class OutOfEvaluationsError(ModelError):
    """The next step would have gone past `max_evaluations`."""


@dataclass
class Meter:
    """`count` has the calls of a black box, or else the points at which a density was evaluated.

    A call that a checkpoint answers is `replayed`. It is spent like any other, so that a run which
    resumes takes the same steps. `memory` is for each black box to keep what it has learned.
    """

    limit: float = float("inf")
    executor: Executor | None = None
    folder: Path | None = None
    report: Progress = SILENT
    count: int = 0
    replayed: int = 0
    memory: dict[Any, Any] = field(default_factory=dict)
    is_a_run: bool = True

    @property
    def left(self) -> float:
        return self.limit - self.count - self.replayed

    def spend(self, count: int, replayed: int = 0) -> None:
        with _COUNTING:
            if count + replayed > self.left:
                raise OutOfEvaluationsError(
                    f"max_evaluations={self.limit:,} is too few for any answer on this model."
                )
            self.count, self.replayed = self.count + count, self.replayed + replayed


_METER: ContextVar[Meter | None] = ContextVar("meter", default=None)


def current_meter() -> Meter:
    """Outside a run, one that nobody reads."""
    return _METER.get() or Meter(is_a_run=False)


@contextmanager
def metered(meter: Meter) -> Iterator[Meter]:
    token = _METER.set(meter)
    try:
        yield meter
    finally:
        _METER.reset(token)
