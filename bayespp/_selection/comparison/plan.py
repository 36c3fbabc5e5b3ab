"""`compare`."""

from collections.abc import Hashable, Mapping, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass, replace
from os import PathLike
from typing import Any

import numpy as np

from bayespp._core.arrays import Seed
from bayespp._core.errors import ModelError
from bayespp._core.files.checkpoints import folder_of
from bayespp._core.inputs import checks
from bayespp._core.results.diagnostics import Diagnostic, about, doubt, note
from bayespp._core.results.result import FrozenDict, verb
from bayespp._core.runtime import parallel
from bayespp._core.runtime.progress import Progress, progress
from bayespp._inference.fitting import TOLERANCE
from bayespp._selection.comparison.comparable import check_censoring, check_comparable
from bayespp._selection.comparison.criteria import CRITERIA, prepare
from bayespp._selection.comparison.result import Comparison
from bayespp._selection.comparison.winner import with_checks
from bayespp._selection.folding import Folding
from bayespp._selection.job import Job, Settings, run_jobs
from bayespp._selection.score import Score

_INTERRUPTED = "It was interrupted."

type ModelPrior = Mapping[Any, float] | Sequence[float] | None


def read_model_prior(model_prior: ModelPrior, labels: Sequence[Hashable]) -> dict[Any, float]:
    if model_prior is None:
        return dict.fromkeys(labels, 1 / len(labels))
    if hasattr(model_prior, "keys"):
        by_label = dict(model_prior)
        if set(by_label) != set(labels):
            raise ModelError(
                f"model_prior must have the labels {list(labels)}, not {list(by_label)}."
            )
        model_prior = [by_label[label] for label in labels]
    values = checks.column("model_prior", model_prior)
    if len(values) != len(labels) or values.min() < 0 or not values.any():
        raise ModelError(
            f"model_prior needs {len(labels)} weights, none negative and not all zero."
        )
    return dict(zip(labels, (values / values.sum()).tolist(), strict=True))


def _check_jobs(by: str, jobs: Mapping[Any, Job[Any]]) -> list[Diagnostic]:
    found = check_comparable({label: job.signature for label, job in jobs.items()})
    (first, job), *rest = jobs.items()
    for label, other in rest if CRITERIA[by].holds_out_rows else ():
        if not np.array_equal(np.asarray(job.held_out), np.asarray(other.held_out)):
            raise ModelError(
                f"{first!r} and {label!r} do not hold out the same rows. Give both one term for "
                "each row, and the same folds."
            )
    return found


@dataclass(frozen=True)
class ComparisonPlan:
    """How to compare models."""

    by: str
    beside: str | Sequence[str] | None
    settings: Settings
    executor: Executor | None
    progressbar: bool
    noun: str = "model"
    ordered: bool = False  # whether the labels are steps along a scale, as degrees are

    def __post_init__(self) -> None:
        for name, criterion in [("by", self.by), *(("beside", c) for c in self._others)]:
            checks.one_of(name, criterion, CRITERIA)
        holds_out_rows = any(CRITERIA[by].holds_out_rows for by in (self.by, *self._others))
        if self.settings.folding.asked_for and not holds_out_rows:
            raise ModelError("folds, groups, stratify, joint and future belong to by='cv'.")
        parallel.check_executor(self.executor)

    @property
    def _others(self) -> list[str]:
        beside = "evidence" if self.beside is None else self.beside
        return [c for c in ([beside] if isinstance(beside, str) else beside) if c != self.by]

    def _finish(self, jobs: Mapping[Any, Any], report: Progress) -> dict[Any, Any]:
        """The score or the exception of each job that ended before any interruption."""
        ended = {}
        try:
            for label, outcome in run_jobs(jobs, self.executor, report, self.noun):
                ended[label] = outcome
        except KeyboardInterrupt:
            if not any(isinstance(outcome, Score) for outcome in ended.values()):
                raise
        return {label: ended[label] for label in jobs if label in ended}

    def _column(
        self,
        by: str,
        scores: Mapping[Any, Score],
        settings: Settings,
        seed: np.random.Generator,
        report: Progress,
    ) -> tuple[dict[Any, Score], list[Diagnostic]]:
        """Another criterion for the table. It shows only the scores that can be trusted."""
        settings, name = replace(settings, method="auto", options=None), CRITERIA[by].name.lower()
        try:
            jobs = {
                label: prepare(by, label, score._fit, settings, rng)
                for (label, score), rng in zip(scores.items(), seed.spawn(len(scores)), strict=True)
            }
            found = _check_jobs(by, jobs)
            ended = self._finish(jobs, report)
        except (ModelError, KeyboardInterrupt) as error:
            return {}, [note("not-shown", f"The {name} is not shown. {str(error) or _INTERRUPTED}")]
        shown = {}
        for label in jobs:
            outcome = ended.get(label, _INTERRUPTED)
            if isinstance(outcome, Score) and outcome.reliable:
                shown[label] = outcome
                continue
            reasons = [d.message for d in getattr(outcome, "diagnostics", ()) if d.level == "doubt"]
            reason = reasons[0] if reasons else outcome
            found.append(
                note("not-shown", f"The {name} of {self.noun} {label} is not shown. {reason}")
            )
        return shown, found

    def run(self, models: Mapping[Any, Any], model_prior: ModelPrior, seed: Seed) -> Comparison:
        if CRITERIA[self.by].holds_out_rows and model_prior is not None:
            raise ModelError("Cross-validation has no model_prior: its weights come from the data.")
        prior, rng = read_model_prior(model_prior, list(models)), checks.generator(seed)
        folding = replace(self.settings.folding, seed=int(rng.integers(2**63)))
        settings = replace(self.settings, folding=folding)
        jobs = {
            label: prepare(self.by, label, source, settings, stream)
            for (label, source), stream in zip(models.items(), rng.spawn(len(models)), strict=True)
        }
        check_censoring(models)
        diagnostics, beside = _check_jobs(self.by, jobs), dict[str, Any]()
        with progress(self.progressbar) as report:
            ended = self._finish(jobs, report)
            scores = {label: end for label, end in ended.items() if isinstance(end, Score)}
            if not scores:
                raise next(iter(ended.values()))
            for by in self._others if len(scores) == len(jobs) else ():
                shown, found = self._column(by, scores, settings, rng, report)
                beside |= {by: shown} if shown else {}
                diagnostics += [item for item in found if str(item) not in map(str, diagnostics)]

        failures = {
            k: f"{type(ended[k]).__name__}: {ended[k]}" if k in ended else "interrupted"
            for k in jobs
            if k not in scores
        }
        noun = self.noun.capitalize()
        for label, reason in failures.items():
            diagnostics.append(doubt("incomplete", f"{noun} {label} did not finish: {reason}"))
        for label, score in scores.items():
            own = [item for item in score.diagnostics if item.code != "improper-prior"]
            diagnostics += about(f"{noun} {label}", own)
        result = Comparison(
            by=self.by,
            scores=FrozenDict(scores),
            failures=FrozenDict(failures),
            model_prior=FrozenDict(prior),
            diagnostics=tuple(diagnostics),
            _beside=beside,
            _noun=self.noun,
            _ordered=self.ordered,
        )
        return with_checks(result)


@verb
def compare(
    models: Mapping[Any, Any] | Sequence[Any],
    *,
    by: str = "evidence",
    beside: str | Sequence[str] | None = None,
    method: str = "auto",
    model_prior: ModelPrior = None,
    folds: Any = None,
    groups: Any = None,
    stratify: Any = False,
    joint: bool = False,
    future: int | None = None,
    horizon: int = 1,
    tolerance: float = TOLERANCE,
    executor: Executor | None = None,
    checkpoint: str | PathLike[str] | None = None,
    random_seed: Seed = None,
    progressbar: bool = True,
    options: Mapping[str, Any] | None = None,
) -> Comparison:
    """Rank models of the same data, and check that the best one fits them.

    If a model fails, or you interrupt, the result keeps the finished scores and has no weights.

    Args:
        models: Models, fits or finished scores, by label. A list is labelled 0, 1, ...
        by: "evidence", "cv" or "mdl".
        beside: More of those, to show in the table. By default the evidence. Use () for none.
        method: As in `evidence`, `cross_validate` or `mdl`.
        model_prior: Prior weights, by label or in order. They are equal by default.
        folds: As in `cross_validate`. All the models share them.
        groups: As in `cross_validate`.
        stratify: As in `cross_validate`.
        joint: As in `cross_validate`.
        future: As in `cross_validate`.
        horizon: As in `cross_validate`.
        tolerance: As in `evidence`.
        executor: A `concurrent.futures` executor, over which to spread the models.
        checkpoint: A folder in which to keep each finished model. The same call then resumes
            from there, with the same answer. Whatever has changed is computed again.
        random_seed: The same seed gives the same result, however the work is spread.
        progressbar: Show the progress of a long run, on a terminal only.
        options: As in `evidence` or `cross_validate`.

    Returns:
        A `Comparison`.

    Raises:
        ModelError: The models differ in their data or their improper priors, or none of them
            can be scored.

    Example:
        >>> import bayespp as bp
        >>> fair, any_bias = (bp.models.beta_binomial(18, 20, a, a) for a in (1000, 1))
        >>> ranking = bp.compare({"fair": fair, "any bias": any_bias})
        >>> ranking.best
        'any bias'

    References:
        Kass and Raftery (1995), Bayes factors.
        Yao, Vehtari, Simpson and Gelman (2018), Using stacking to average Bayesian predictive
            distributions.
    """
    if isinstance(models, list | tuple):
        models = dict(enumerate(models))
    if not isinstance(models, Mapping) or not models:
        raise ModelError('compare takes a dict of models, such as {"line": a, "curve": b}.')
    folding = Folding(folds, groups, stratify, joint, future, horizon)
    settings = Settings(
        method, tolerance, options, folding=folding, checkpoint=folder_of(checkpoint)
    )
    plan = ComparisonPlan(by, beside, settings, executor, progressbar)
    return plan.run(models, model_prior, random_seed)
