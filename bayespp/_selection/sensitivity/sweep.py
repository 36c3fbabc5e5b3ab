"""`prior_sensitivity`."""

from collections.abc import Mapping, Sequence
from concurrent.futures import Executor
from itertools import pairwise
from os import PathLike
from typing import Any

import numpy as np

from bayespp._core.arrays import Seed
from bayespp._core.errors import ModelError
from bayespp._core.files.checkpoints import folder_of
from bayespp._core.inputs import checks
from bayespp._core.results.diagnostics import Diagnostic, about, note
from bayespp._core.results.result import verb
from bayespp._core.runtime import parallel
from bayespp._core.runtime.progress import Progress, progress
from bayespp._inference.fitting import TOLERANCE
from bayespp._selection.comparison.comparable import check_comparable
from bayespp._selection.comparison.criteria import prepare
from bayespp._selection.job import Settings, run_jobs
from bayespp._selection.marginal_likelihood.jobs import EstimatorJob
from bayespp._selection.marginal_likelihood.result import Evidence
from bayespp._selection.sensitivity.result import PriorSensitivity, SettingRow
from bayespp._selection.sensitivity.subjects import Subject, subject_of

_MOST_SETTINGS = 1000
_REUSING = ("auto", "smc")  # the methods whose draws may be reweighted
_REFINEMENTS = 6
_RIVAL = "rival"
_OF_THE_DATA = ("dropped-rows", "missing-main-effect")  # and so the same at every setting


class _Sweep:
    """Works out rows, and collects their diagnostics."""

    def __init__(
        self,
        subject: Subject,
        settings: Settings,
        rng: np.random.Generator,
        executor: Executor | None,
        report: Progress,
    ) -> None:
        self.subject, self.settings, self.rng = subject, settings, rng
        self.executor, self.report = executor, report
        self.diagnostics: list[Diagnostic] = []
        self.scores: dict[Any, Evidence] = {}

    def job(self, setting: float) -> Any:
        return self._prepared(setting, self.subject.build(setting))

    def rival_job(self, setting: float) -> Any:
        rival = self.subject.rival
        return self._prepared(_RIVAL, rival(setting) if callable(rival) else rival)

    def _prepared(self, label: Any, model: Any) -> Any:
        return prepare("evidence", label, model, self.settings, self.rng.spawn(1)[0])

    def finish(self, jobs: Mapping[Any, Any]) -> None:
        finished = parallel.gather(jobs, run_jobs(jobs, self.executor, self.report, "setting"))
        self.scores |= finished
        for key, score in finished.items():
            seen = {"improper-prior", *(x.code for x in self.diagnostics if x.code in _OF_THE_DATA)}
            own = [item for item in score.diagnostics if item.code not in seen]
            self.diagnostics += about("The rival" if key == _RIVAL else f"Setting {key:g}", own)

    def row(self, setting: float, reused: tuple[float, float] | None = None) -> SettingRow:
        if callable(self.subject.rival):
            self.finish({_RIVAL: self.rival_job(setting)})
        value, mcse = reused or self.scores[setting]._nats
        rival, method = self.scores[_RIVAL], "reweighted" if reused else self.scores[setting].method
        error = float(np.hypot(mcse, rival.mcse))
        return SettingRow(setting, value, value - rival.log_evidence, error, method)

    def curve(self, rival: Any, jobs: Mapping[float, Any]) -> tuple[SettingRow, ...]:
        """Halve each span in turn. Its middle reuses the draws of its ends where that is sound."""
        first, *inner, last = jobs
        self.finish({_RIVAL: rival, first: jobs[first], last: jobs[last]})
        spans, reused = [(first, inner, last)], {}
        while spans := [span for span in spans if span[1]]:
            halves, wave = [], {}
            for left, inside, right in spans:
                middle = len(inside) // 2
                setting, ends = inside[middle], (right, left)
                if isinstance(job := jobs[setting], EstimatorJob) and job.method in _REUSING:
                    from bayespp._selection.sensitivity.reweighting import reweighted

                    reused[setting] = reweighted(job, (self.scores[left], self.scores[right]))
                if not reused.get(setting):
                    wave[setting], ends = job, (setting, setting)
                halves += [(left, inside[:middle], ends[0]), (ends[1], inside[middle + 1 :], right)]
            self.finish(wave)
            spans = halves
        return tuple(self.row(setting, reused.get(setting)) for setting in jobs)

    def flip(self, low: SettingRow, high: SettingRow) -> float:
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
    build: Any,
    settings: Sequence[float] | None = None,
    rival: Any = None,
    *,
    method: str = "auto",
    tolerance: float = TOLERANCE,
    executor: Executor | None = None,
    checkpoint: str | PathLike[str] | None = None,
    random_seed: Seed = None,
    progressbar: bool = True,
    options: Mapping[str, Any] | None = None,
) -> PriorSensitivity:
    """Trace the Bayes factor of a model against a rival as one setting of its prior changes.

    A posterior forgets a wide prior, but a Bayes factor never does.

    Args:
        build: Takes a setting, such as a prior's sd, and returns the model. It is also called
            between the settings, to locate a flip. To vary `prior_scale`, give instead a model from
            `models.regression`, a comparison of such models, or the result of `select_terms`, or
            of a test such as `t_test`.
        settings: At least two numbers. For `prior_scale` they lie around its default.
        rival: A model of the same data, or its `Evidence`. For a regression it is by default the
            model without its fixed terms. A comparison has its own: see what it prints.
        method: As in `evidence`.
        tolerance: As in `evidence`.
        executor: A `concurrent.futures` executor, over which to spread the settings.
        checkpoint: A folder in which to keep each finished model. The same call then resumes
            from there, with the same answer. Whatever has changed is computed again.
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
    subject = subject_of(build, rival)
    if (settings := subject.usual_settings if settings is None else settings) is None:
        raise ModelError("Give the settings to try, such as [0.1, 1, 10].")
    parallel.check_executor(executor)
    values = np.unique(checks.column("settings", settings)).tolist()
    checks.whole("The number of distinct settings", len(values), 2, _MOST_SETTINGS)
    shared, rng = (
        Settings(method, tolerance, options, checkpoint=folder_of(checkpoint)),
        checks.generator(random_seed),
    )
    with progress(progressbar) as report:
        sweep = _Sweep(subject, shared, rng, executor, report)
        rival = sweep.rival_job(values[0])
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
    found += sweep.diagnostics
    return PriorSensitivity(
        flips=flips, _rows=rows, _labels=subject.labels, diagnostics=tuple(found)
    )
