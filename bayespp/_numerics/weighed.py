"""What every route to a normalising constant gives, or else raises."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace

from bayespp._core.arrays import Array
from bayespp._core.results.diagnostics import Diagnostic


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
    """With why each route before it declined. If the last declines too, that is raised."""
    declined: dict[str, DeclinedError] = {}
    for name, route in routes:
        try:
            found = route()
        except DeclinedError as reason:
            declined[name] = reason
        else:
            reasons = {name: str(reason) for name, reason in declined.items()}
            return replace(found, declined=reasons | dict(found.declined))
    raise declined[name]
