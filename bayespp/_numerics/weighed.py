"""What every route to a normalising constant gives, or else raises."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace

import numpy as np

from bayespp._core.arrays import Array
from bayespp._core.results.diagnostics import Diagnostic
from bayespp._core.runtime.metering import OutOfEvaluationsError


class DeclinedError(Exception):
    """A check failed, so the next route must take over. The message says which.

    If the route got as far as an estimate, that is the `doubtful` result.
    """

    def __init__(self, reason: str, doubtful: "Weighed | None" = None) -> None:
        super().__init__(reason)
        self.doubtful = doubtful


@dataclass(frozen=True)
class Modes:
    """The rank of each draw's mode, and the range that was searched in each rough row."""

    ranks: Array
    ranges: Mapping[int, Array]


@dataclass(frozen=True)
class Weighed:
    """The first of the `estimates` is the answer, and the others check it.

    The `points` have equal weights, and copies are adjacent, so that an ESS counts them.
    """

    method: str
    estimates: Mapping[str, float]
    mcse: float
    points: Array
    source: str
    diagnostics: tuple[Diagnostic, ...] = ()
    integrated: Mapping[str, str] = field(default_factory=dict)  # how, by the variable's name
    declined: Mapping[str, str] = field(default_factory=dict)  # why, by the quicker route
    modes: Modes | None = None
    may_have_twins: bool = False  # modes that differ only in their labels

    @property
    def log_z(self) -> float:
        return next(iter(self.estimates.values()))

    @property
    def doubts(self) -> tuple[Diagnostic, ...]:
        return tuple(item for item in self.diagnostics if item.level == "doubt")

    def with_diagnostics(self, more: Iterable[Diagnostic]) -> "Weighed":
        return replace(self, diagnostics=(*self.diagnostics, *more))


type Route = tuple[str, Callable[[], Weighed]]


def first_to_pass(routes: Iterable[Route]) -> Weighed:
    """With why each route before it declined. If the last declines too, that is raised.

    Once the evaluations run out, a doubtful result is the best that there is.
    """
    declined: dict[str, DeclinedError] = {}
    try:
        for name, route in routes:
            try:
                found = route()
            except DeclinedError as reason:
                declined[name] = reason
            except np.linalg.LinAlgError as error:
                declined[name] = DeclinedError(f"a matrix could not be factorised ({error})")
            else:
                reasons = {name: str(reason) for name, reason in declined.items()}
                return replace(found, declined=reasons | dict(found.declined))
    except OutOfEvaluationsError:
        if doubtful := [reason.doubtful for reason in declined.values() if reason.doubtful]:
            return doubtful[0]
        raise
    raise declined[name]
