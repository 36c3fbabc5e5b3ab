"""The evidence of single submodels, each computed once and only when it is needed."""

from collections.abc import Iterable
from concurrent.futures import Executor

import numpy as np

from bayespp._core.arrays import Array
from bayespp._core.errors import errors_prefixed
from bayespp._core.runtime.progress import SILENT, Progress
from bayespp._selection.comparison.criteria import prepare
from bayespp._selection.job import Settings, run_jobs
from bayespp._selection.marginal_likelihood.result import Evidence
from bayespp.models._regression.submodels import Submodels


class Evaluator:
    def __init__(self, submodels: Submodels, settings: Settings, seed: int) -> None:
        self.submodels, self.settings, self.seed = submodels, settings, seed
        self.known: dict[str, Evidence] = {}

    def of(
        self, masks: Iterable[Array], executor: Executor | None = None, report: Progress = SILENT
    ) -> list[Evidence]:
        """A model's draws depend on its terms, and not on when it is asked for."""
        wanted = [(self.submodels.label(mask), mask) for mask in masks]
        jobs = {
            label: prepare(
                "evidence",
                label,
                self.submodels.model(mask),
                self.settings,
                np.random.default_rng([self.seed, *np.packbits(mask).tolist()]),
            )
            for label, mask in wanted
            if label not in self.known or not self.known[label]._fit  # as after `load`
        }
        for label, outcome in run_jobs(jobs, executor, report, "model"):
            if isinstance(outcome, BaseException):
                with errors_prefixed(f"Model {label!r}"):
                    raise outcome
            self.known[label] = outcome
        return [self.known[label] for label, _ in wanted]

    def one(self, mask: Array) -> Evidence:
        return self.of([mask])[0]
