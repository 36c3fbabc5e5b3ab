"""Scoring held-out rows by fitting the model again without them."""

from collections.abc import Iterable, Mapping
from functools import partial
from typing import Any
from uuid import uuid4

import numpy as np
from scipy import special

from bayespp._core.arrays import Array
from bayespp._core.errors import ModelError
from bayespp._core.inputs import checks
from bayespp._core.results.diagnostics import Diagnostic, about, graded, gravest
from bayespp._core.runtime import parallel
from bayespp._core.runtime.progress import Progress
from bayespp._inference import engines
from bayespp._inference.convergence import diagnose_chains, mcse_of_mean
from bayespp._inference.draws import Draws
from bayespp._inference.fitted import Fit
from bayespp._numerics.smc.population import RUNS
from bayespp._pymc.engine.posterior_check import check_posterior
from bayespp._pymc.engine.problem import Problem
from bayespp._pymc.mcmc.refitting import OPTIONS, Refitter
from bayespp._pymc.model.pointwise import Pointwise
from bayespp._pymc.structure.own_effects import own_effects
from bayespp._selection.cv.mending import Mender, Suspect, can_afford
from bayespp._selection.cv.split import Scored
from bayespp._selection.cv.support_probe import helped_by_a_rare_state
from bayespp._selection.schemes import Fold, Folds

_FEWEST_FOR_A_ROW, _FEWEST_FOR_A_GROUP = 10, 100  # effective draws behind one density
_FEWEST_FOLD_DRAWS, _FOLD_DRAWS, _FOLD_WORK = 280, 800, 2e8  # the last in array elements
# With a smaller share of effective draws, latent variables are integrated out if they can be.
_PLENTY = 0.1

_compiled: dict[str, Refitter] = {}  # the latest only, so that a worker compiles once too


def _averaged(blocks: Iterable[Array], count: int, least: float) -> tuple[Array, Array, Array]:
    """The log of each entry's mean density and its effective number of draws.

    Then the influence of each draw on the sum of those entries that have `least` draws.
    """
    scores, sizes, influence = [], [], np.zeros(count)
    with np.errstate(all="ignore"):
        for block in blocks:
            scores.append(special.logsumexp(block, axis=1) - np.log(count))
            ratios = np.nan_to_num(np.exp(block - scores[-1][:, None]))
            sizes.append(np.nan_to_num(ratios.sum(axis=1) ** 2 / np.sum(ratios**2, axis=1)))
            influence += ratios[is_good := sizes[-1] >= least].sum(axis=0)
            # The log of a mean is too low by half its variance, which adds up over many rows.
            scores[-1] += np.where(is_good, (1 / sizes[-1] - 1 / count) / 2, 0)
    return np.concatenate(scores), np.concatenate(sizes), influence


def far_in_tail(row: int, size: float, least: float, advice: str) -> Diagnostic:
    message = (
        f"Row {row} is so far in the tail that its density rests on {size:.0f} draws. {advice}"
    )
    return graded("far-in-tail", message, size, least, bad=True)


class Refits:
    """Fits of one model to subsets of its rows."""

    def __init__(
        self, problem: Problem, pointwise: Pointwise, method: str, options: Mapping[str, Any]
    ) -> None:
        self.pointwise, self.method, self.options = pointwise, method, options
        self.problem, self._token, self._draws = problem, uuid4().hex, _FOLD_DRAWS
        if method == "nuts" and (unknown := [name for name in options if name not in OPTIONS]):
            raise ModelError(f"With folds, options takes {list(OPTIONS)}, not {unknown[0]!r}.")
        if "tune" in options:  # without any, nutpie panics
            checks.whole("tune", options["tune"], 1)

    def fit(self, kept: Array, rng: np.random.Generator, report: Progress) -> Fit:
        graph = self.pointwise.graph
        if self.method == "smc":
            return engines.by_smc(
                self.problem.keeping(self.pointwise, kept), rng, self.options, report
            )
        self.pointwise.refuse_unconfined(kept)
        if self.method == "auto":
            problem = self.problem.keeping(self.pointwise, kept)
            if fit := engines.by_the_engine(problem, rng, report, self._draws):
                return fit
        report("NUTS")
        if self._token not in _compiled:
            _compiled.clear()
            _compiled[self._token] = Refitter(self.pointwise)
        seed = int(rng.integers(2**31))
        points, statistics = _compiled[self._token].sample(kept, seed, self.options)
        draws = Draws.at(graph, points, statistics.sizes["chain"])
        draws.idata()["sample_stats"] = statistics
        # The folds share their priors, so only the fit to all the rows is checked.
        found = check_posterior(self.problem, points, rng) if kept.all() else []
        return engines.of_draws("nuts", draws, [*diagnose_chains(draws), *found])

    def _score_fold(
        self, fold: Fold, least: float, rng: np.random.Generator, report: Progress
    ) -> tuple[Scored, Array]:
        """The fold's entries in order, and the effective number of draws behind each."""
        pointwise, kept = self.pointwise, fold.kept(self.pointwise.rows)
        fit = self.fit(kept, rng, report)
        draws = engines.draws_of(fit)
        blocks = pointwise.held_out(draws.points, fold.test, fold.entries, kept)
        scores, sizes, influence = _averaged(blocks, draws.count, least)
        effects = None
        if sizes.min() < _PLENTY * draws.count and (
            effects := own_effects(pointwise, fold.test, fold.entries, draws.points, rng)
        ):
            scores, sizes, influence = _averaged(effects.held_out(draws.points), draws.count, least)
        sizes[helped_by_a_rare_state(pointwise, draws, fold, scores, effects, rng)] = 0
        return Scored(scores, mcse_of_mean(influence, draws.chains), fit.diagnostics), sizes

    def score(self, scheme: Folds, mender: Mender) -> Scored:
        least = _FEWEST_FOR_A_GROUP if scheme.is_joint else _FEWEST_FOR_A_ROW
        if not scheme.is_joint:  # a costly model has many rows, and a standard error to match
            affordable = _FOLD_WORK / (self.problem.work + 1)
            self._draws = RUNS * int(np.clip(affordable, _FEWEST_FOLD_DRAWS, _FOLD_DRAWS) / RUNS)
        tasks = {
            number: partial(self._score_fold, fold, least, stream)
            for number, (fold, stream) in enumerate(
                zip(scheme.each, mender.rng.spawn(len(scheme.each)), strict=True)
            )
        }
        scores, sizes = np.empty((2, len(scheme.rows)))
        variance, found = 0.0, []
        ended = parallel.outcomes(tasks, mender.executor, mender.report, "fold")
        for number, (scored, own_sizes) in parallel.gather(tasks, ended).items():
            entries = np.unique(scheme.each[number].entries)
            scores[entries], sizes[entries] = scored.pointwise, own_sizes
            variance += scored.mcse**2
            found += about(f"Without fold {number}", scored.diagnostics)
        scored, bad = Scored(scores, variance**0.5, gravest(found)), np.flatnonzero(sizes < least)
        failures = dict.fromkeys(bad.tolist(), "Look for outliers.")
        if can_afford(len(bad), joint=scheme.is_joint):
            folds = {entry: scheme.each[scheme.folds[entry]] for entry in failures}
            rows = self.pointwise.rows
            suspects = {k: Suspect(f.test[f.entries == k], f.kept(rows)) for k, f in folds.items()}
            scored, failures = mender.mend(scored, suspects)
        if not failures:
            return scored
        worst = min(failures, key=lambda entry: sizes[entry])
        doubt = far_in_tail(scheme.rows[worst], sizes[worst], least, failures[worst])
        return scored._replace(diagnostics=[*scored.diagnostics, doubt])
