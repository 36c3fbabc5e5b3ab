"""A score that is ready to be computed, here or on a worker."""

from collections.abc import Callable, Hashable, Iterator, Mapping
from concurrent.futures import Executor
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from bayespp._core.arrays import Array
from bayespp._core.inputs import checks
from bayespp._core.interfaces.data_signature import DataSignature
from bayespp._core.runtime import parallel
from bayespp._core.runtime.progress import Progress
from bayespp._inference.fitting import TOLERANCE
from bayespp._selection.folding import Folding
from bayespp._selection.score import Score


@dataclass(frozen=True)
class Settings:
    """What the user asked of a score."""

    method: str
    tolerance: float = TOLERANCE
    options: Mapping[str, Any] | None = None
    cross_check: bool = True
    folding: Folding = field(default_factory=Folding)
    checkpoint: Path | None = None

    def __post_init__(self) -> None:
        checks.positive("tolerance", self.tolerance)


@dataclass(frozen=True, kw_only=True)
class Job[S: Score]:
    """Making a job is quick, and refuses unsuitable models. So a sweep fails before it starts.

    A `quick` job is not worth sending to a worker. `held_out` has the folds and the rows
    of a cross-validation. `keep` is given the finished score, in the process that made the job.
    """

    run: Callable[[Progress], S]
    signature: DataSignature
    quick: bool = False
    held_out: Array | None = None
    keep: Callable[[S], None] | None = None


def finished_job[S: Score](score: S) -> Job[S]:
    held_out = getattr(score, "_held_out", None)
    return Job(run=lambda _: score, signature=score._signature, quick=True, held_out=held_out)


def run_jobs[K: Hashable](
    jobs: Mapping[K, Job[Any]], executor: Executor | None, report: Progress, noun: str
) -> Iterator[tuple[K, Any]]:
    """Yield each job's score or exception as it ends, the quick ones first."""
    for quick, where in ((True, None), (False, executor)):
        tasks = {key: job.run for key, job in jobs.items() if job.quick == quick}
        for key, outcome in parallel.outcomes(tasks, where, report, noun):
            if (keep := jobs[key].keep) and isinstance(outcome, Score):
                keep(outcome)
            yield key, outcome
