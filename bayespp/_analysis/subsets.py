"""The scores of the prediction rules, for a PyMC model that is fitted to some of its rows."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import numpy as np
from scipy import special

from bayespp._core.arrays import Array
from bayespp._core.errors import ModelError
from bayespp._core.results.diagnostics import Diagnostic
from bayespp._core.runtime.progress import SILENT
from bayespp._inference import engines
from bayespp._pymc.engine.optima import find_optimum
from bayespp._pymc.model.dependent_rows import rows_of
from bayespp._pymc.predict.likelihood import evenly
from bayespp._selection.cv.refits import Refits

_STARTS = 50  # draws, from the best of which each climb starts


class SubsetScorer:
    def __init__(self, source: Any, rng: np.random.Generator) -> None:
        self.problem, self.rng = engines.problem_of(source, rng), rng
        self.pointwise = rows_of(self.problem.graph, in_order=False)
        if not self.pointwise.is_additive or not self.problem.graph.layout.dimension:
            raise ModelError(
                "A learning curve needs parameters to learn, and rows that are independent given "
                "them. For a series, use cross_validate with future=."
            )
        self.refits = Refits(self.problem, self.pointwise, "auto", {})

    def _scores(self, points: Array, test: Array) -> Array:
        return np.vstack(list(self.pointwise.held_out(points, test, test, None)))

    def __call__(self, train: Array, test: Array) -> tuple[dict[str, float], Sequence[Diagnostic]]:
        kept = np.isin(np.arange(self.pointwise.rows), train)
        fit = self.refits.fit(kept, self.rng, SILENT)
        points = engines.draws_of(fit).points
        each, problem = self._scores(points, test), self.problem.keeping(self.pointwise, kept)
        bayes = special.logsumexp(each, axis=1) - np.log(each.shape[1])
        scores = {"gibbs": float(each.mean()), "bayes": float(bayes.mean())}
        near = points[:, evenly(points.shape[1], _STARTS)]
        for goal in ("ml", "map"):
            with suppress(ModelError):  # the result notes a missing estimate
                found = find_optimum(problem, goal, self.rng, SILENT, near=near, is_local=True)
                if not any(item.level == "doubt" for item in found.diagnostics):
                    scores[goal] = float(self._scores(found.mode.point[:, None], test).mean())
        return scores, fit.diagnostics
