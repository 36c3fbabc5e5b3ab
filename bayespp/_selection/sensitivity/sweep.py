"""`prior_sensitivity`."""

from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass
from itertools import pairwise
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from bayespp._core.arrays import Seed
from bayespp._core.errors import ModelError
from bayespp._core.inputs import checks
from bayespp._core.results.diagnostics import Diagnostic, about, note
from bayespp._core.results.result import Block, Result, verb
from bayespp._core.results.text import Table, number, with_error
from bayespp._core.runtime import parallel
from bayespp._core.runtime.progress import Progress, progress
from bayespp._inference.fitting import TOLERANCE
from bayespp._selection.comparison.comparable import check_comparable
from bayespp._selection.comparison.criteria import prepare
from bayespp._selection.job import Settings, run_jobs
from bayespp._selection.marginal_likelihood.jobs import EstimatorJob
from bayespp._selection.marginal_likelihood.result import Evidence

if TYPE_CHECKING:
    import pandas as pd

_MOST_SETTINGS = 1000
_REFINEMENTS = 6
_RIVAL = "rival"


class Row(NamedTuple):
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
        diagnostics: Notes and doubts. `reliable` is false if there is a doubt.

    Example:
        >>> import bayespp as bp
        >>> def effect(sd):
        ...     return bp.models.normal_known_variance([0.6] * 25, 1, 0, sd)
        >>> curve = bp.prior_sensitivity(effect, [1, 10, 100], rival=effect(1e-9))
        >>> curve.table["log_bayes_factor"].round(1).tolist()
        [2.7, 0.6, -1.7]
    """

    flips: tuple[float, ...]
    _rows: tuple[Row, ...]

    @property
    def table(self) -> "pd.DataFrame":
        """One row for each setting. `mcse` is the error of the log Bayes factor."""
        import pandas as pd

        return pd.DataFrame(self._rows)

    def _data(self) -> dict[str, Any]:
        return {"flips": self.flips, "settings": [row._asdict() for row in self._rows]}

    def _blocks(self) -> list[Block]:
        def side(row: Row) -> str:
            if abs(row.log_bayes_factor) <= 2 * np.nan_to_num(row.mcse):
                return "neither"
            return "model" if row.log_bayes_factor > 0 else "rival"

        rows = [
            [number(row.setting), with_error(row.log_bayes_factor, row.mcse), side(row), row.method]
            for row in self._rows
        ]
        verdict = "The verdict does not flip over these settings."
        if self.flips:
            verdict = f"The verdict flips at {' and '.join(number(x, 3) for x in self.flips)}."
        header = ["setting", "log Bayes factor", "favours", "method"]
        return ["Bayes factor against the rival, by prior setting", Table(header, rows), verdict]


class _Sweep:
    """Works out rows, and collects their diagnostics."""

    def __init__(
        self,
        build: Callable[[float], Any],
        settings: Settings,
        rng: np.random.Generator,
        executor: Executor | None,
        report: Progress,
    ) -> None:
        self.build, self.settings, self.rng = build, settings, rng
        self.executor, self.report = executor, report
        self.diagnostics: list[Diagnostic] = []
        self.scores: dict[Any, Evidence] = {}

    def job(self, setting: float) -> Any:
        return prepare(
            "evidence", setting, self.build(setting), self.settings, self.rng.spawn(1)[0]
        )

    def finish(self, jobs: Mapping[Any, Any]) -> None:
        finished = parallel.gather(jobs, run_jobs(jobs, self.executor, self.report, "setting"))
        self.scores |= finished
        for key, score in finished.items():
            own = [item for item in score.diagnostics if item.code != "improper-prior"]
            self.diagnostics += about("The rival" if key == _RIVAL else f"Setting {key:g}", own)

    def row(self, setting: float, reused: tuple[float, float] | None = None) -> Row:
        value, mcse = reused or self.scores[setting]._nats
        rival, method = self.scores[_RIVAL], "reweighted" if reused else self.scores[setting].method
        error = float(np.hypot(mcse, rival.mcse))
        return Row(setting, value, value - rival.log_evidence, error, method)

    def curve(self, rival: Any, jobs: Mapping[float, Any]) -> tuple[Row, ...]:
        """Halve each span in turn. Its middle reuses the draws of its ends where that is sound."""
        first, *inner, last = jobs
        self.finish({_RIVAL: rival, first: jobs[first], last: jobs[last]})
        spans, reused = [(first, inner, last)], {}
        while spans := [span for span in spans if span[1]]:
            halves, wave = [], {}
            for left, inside, right in spans:
                middle = len(inside) // 2
                setting, ends = inside[middle], (right, left)
                if isinstance(job := jobs[setting], EstimatorJob) and job.method == "smc":
                    from bayespp._selection.sensitivity.reweighting import reweighted

                    reused[setting] = reweighted(job, (self.scores[left], self.scores[right]))
                if not reused.get(setting):
                    wave[setting], ends = job, (setting, setting)
                halves += [(left, inside[:middle], ends[0]), (ends[1], inside[middle + 1 :], right)]
            self.finish(wave)
            spans = halves
        return tuple(self.row(setting, reused.get(setting)) for setting in jobs)

    def flip(self, low: Row, high: Row) -> float:
        """False position, on a log scale for positive settings."""
        there, back = (np.log, np.exp) if low.setting > 0 else (float, float)
        for step in range(_REFINEMENTS + 1):
            share = low.log_bayes_factor / (low.log_bayes_factor - high.log_bayes_factor)
            setting = float(back((1 - share) * there(low.setting) + share * there(high.setting)))
            if step == _REFINEMENTS:
                break
            self.finish({setting: self.job(setting)})
            row = self.row(setting)
            if abs(row.log_bayes_factor) <= max(1e-3, np.nan_to_num(row.mcse)):
                break
            low, high = (
                (row, high) if row.log_bayes_factor * low.log_bayes_factor > 0 else (low, row)
            )
        return setting


@verb
def prior_sensitivity(
    build: Callable[[float], Any],
    settings: Sequence[float],
    rival: Any,
    *,
    method: str = "auto",
    tolerance: float = TOLERANCE,
    executor: Executor | None = None,
    random_seed: Seed = None,
    progressbar: bool = True,
    options: Mapping[str, Any] | None = None,
) -> PriorSensitivity:
    """Trace the Bayes factor of a model against a rival as one setting of its prior changes.

    A posterior forgets a wide prior, but a Bayes factor never does.

    Args:
        build: Takes a setting, such as a prior's sd, and returns the model. It is also called
            between the settings, to locate a flip.
        settings: At least two numbers.
        rival: A model of the same data, or its `Evidence`.
        method: As in `evidence`.
        tolerance: As in `evidence`.
        executor: A `concurrent.futures` executor, over which to spread the settings.
        random_seed: The same seed gives the same result.
        progressbar: Show the progress of a long run, on a terminal only.
        options: As in `evidence`.

    Returns:
        A `PriorSensitivity`.

    Raises:
        ModelError: There are under two settings, or the models differ in their data.

    Example:
        >>> import bayespp as bp
        >>> def effect(sd):
        ...     return bp.models.normal_known_variance([0.6] * 25, 1, 0, sd)
        >>> curve = bp.prior_sensitivity(effect, [1, 10, 100], rival=effect(1e-9))
        >>> [round(setting) for setting in curve.flips]
        [18]

    References:
        Kass and Raftery (1995), Bayes factors.
    """
    if not callable(build):
        raise ModelError("build must be a function that takes a setting and returns a model.")
    parallel.check_executor(executor)
    values = np.unique(checks.column("settings", settings)).tolist()
    checks.whole("The number of distinct settings", len(values), 2, _MOST_SETTINGS)
    shared, rng = Settings(method, tolerance, options), checks.generator(random_seed)
    with progress(progressbar) as report:
        sweep = _Sweep(build, shared, rng, executor, report)
        rival = prepare("evidence", _RIVAL, rival, shared, rng.spawn(1)[0])
        jobs = {setting: sweep.job(setting) for setting in values}
        found = check_comparable({k: job.signature for k, job in {_RIVAL: rival, **jobs}.items()})
        rows = sweep.curve(rival, jobs)
        flips = tuple(
            sweep.flip(low, high)
            for low, high in pairwise(rows)
            if (low.log_bayes_factor > 0) != (high.log_bayes_factor > 0)
        )
    if flips:
        found.append(note("verdict-flips", "Which model wins depends on the prior.", len(flips)))
    return PriorSensitivity(flips=flips, _rows=rows, diagnostics=(*found, *sweep.diagnostics))
