"""The posterior over a formula's submodels: by enumeration or a search, and then corrected."""

from concurrent.futures import Executor
from dataclasses import dataclass, replace

import numpy as np
from scipy import special

from bayespp._core.arrays import Array
from bayespp._core.errors import ModelError
from bayespp._core.results.diagnostics import Diagnostic, graded, note
from bayespp._core.results.text import counted
from bayespp._core.runtime.progress import Progress
from bayespp._numerics.subsets.scores import WeightedModels
from bayespp._numerics.subsets.search import SubsetSearch, search
from bayespp._numerics.subsets.space import log_inclusion_odds
from bayespp._numerics.weights import thin
from bayespp._selection.terms.correction import Corrected, correct
from bayespp._selection.terms.evaluation import Evaluator
from bayespp.models._regression.screening import AveragedCoefficients, Pilot, Screen, has_one_g

MOST_ENUMERATED = 2**24
_QUICKLY_ENUMERATED, _QUICKLY_SCREENED = 2**22, 2**18
_MOST_AVERAGED, _MOST_STAND_INS = 2**16, 256
_MANY, _FEW = 256, 48  # how many models get their true evidence, where that is quick or slow
_PILOTS, _MOST_UNSCREENED = 3, 1024
_ERROR_THAT_MATTERS = 0.05
_GAP_THAT_MATTERS, _MOST_Z = 0.1, 8.0


@dataclass(frozen=True)
class ModelPosterior:
    """`listed` has true log probabilities. `stand_ins` are a few models with all the weight."""

    log_odds: Array  # of each term's inclusion
    mcse: Array  # of its probability
    listed: WeightedModels
    stand_ins: WeightedModels
    source: str
    moments: AveragedCoefficients | None = None
    diagnostics: tuple[Diagnostic, ...] = ()
    every: WeightedModels | None = None  # all that were scored or visited, if more than are listed


def _diagnose_search(found: SubsetSearch, names: list[str]) -> tuple[Diagnostic, ...]:
    gaps = np.ptp(found.by_chain, axis=0)
    gaps[gaps < _MOST_Z * found.within_error] = 0
    term = int(np.argmax(gaps))
    message = (
        f"The chains disagree on {names[term]}: its inclusion probability is from "
        f"{found.by_chain[:, term].min():.2f} to {found.by_chain[:, term].max():.2f}. Several "
        "sets of terms fit, and the search does not pass between them. Try fewer terms."
    )
    disagreement = graded("chains-disagree", message, gaps[term], _GAP_THAT_MATTERS, bad=True)
    return (disagreement,) if gaps[term] > _GAP_THAT_MATTERS else ()


def _thinned(models: WeightedModels, count: int) -> tuple[Array, Array]:
    rows, weights = thin(special.softmax(models.log_weights), count)
    return models.masks[rows], weights


def _after_correction(found: Corrected) -> ModelPosterior:
    count, notes, source = len(found.evaluated.masks), [], "each with its own evidence"
    if count < len(found.factors):
        source = f"screened, and {count} of them evaluated"
        message = (
            f"All models were screened by an approximation, and {count} got their true "
            f"evidence. The others hold {found.sampled_share:.1%} of the probability, and were "
            "corrected from a random sample, with the error that is shown."
        )
        notes.append(note("screened", message, found.sampled_share))
    with np.errstate(divide="ignore"):
        stand_ins = WeightedModels(found.evaluated.masks, np.log(found.stand_ins))
    return ModelPosterior(
        found.log_odds,
        found.mcse,
        found.evaluated,
        stand_ins,
        source,
        None,
        tuple(notes),
        found.every,
    )


def _error_of_reweighting(found: SubsetSearch, factors: Array) -> Array:
    """That of the change in inclusion, which rests on the time that was spent in each model."""
    plain, reweighted = (
        (times @ found.visited.masks) / times.sum(axis=1, keepdims=True)
        for times in (found.by_block, found.by_block * factors)
    )
    return (reweighted - plain).std(axis=0, ddof=1) / np.sqrt(len(plain))


@dataclass(frozen=True)
class Weighing:
    evaluator: Evaluator
    executor: Executor | None
    rng: np.random.Generator
    report: Progress

    def _screen_near(self, mask: Array) -> Screen:
        fit = self.evaluator.of([mask], report=self.report)[0]._fit
        return Screen(self.evaluator.submodels, Pilot.near(fit.model._family, fit._posterior))

    def _screen(self) -> Screen:
        """Match it to the model that it favours, a few times over."""
        submodels = self.evaluator.submodels
        screen = self._screen_near(mask := np.zeros(submodels.space.size, dtype=bool))
        is_linear = (
            submodels.design.response.likelihood.is_conjugate and not submodels.design.groupings
        )
        for _ in range(0 if is_linear else _PILOTS):
            if np.array_equal(mask, better := screen.scores.climb(mask)):
                break
            screen = self._screen_near(mask := better)
        return screen

    def _correct(self, models: WeightedModels, screened: Array, budget: int) -> Corrected:
        """`screened` has the log weights in `models` as the screen gave them, before any search."""
        space = self.evaluator.submodels.space

        def gaps(rows: Array) -> tuple[Array, Array]:
            scores = self.evaluator.of(models.masks[rows], self.executor, self.report)
            values, errors = np.array([score._nats for score in scores]).T
            return values + space.log_prior(models.masks[rows]) - screened[rows], errors

        return correct(models, gaps, budget, self.rng)

    def _exact(self, screen: Screen, models: WeightedModels, log_odds: Array) -> ModelPosterior:
        masks, weights = _thinned(models, _MOST_STAND_INS)
        return ModelPosterior(
            log_odds,
            np.zeros(len(log_odds)),
            WeightedModels(models.masks, special.log_softmax(models.log_weights)),
            WeightedModels(masks, np.log(weights)),
            "closed form",
            screen.average(*_thinned(models, _MOST_AVERAGED)),
        )

    def _searched(self, screen: Screen, budget: int) -> ModelPosterior:
        found = search(screen.scores, self.evaluator.settings.tolerance / 4, self.rng, self.report)
        masks, source = found.visited.masks, f"{found.steps:,} steps of MCMC"
        doubts = _diagnose_search(found, self.evaluator.submodels.names)
        if screen.is_exact:
            own = self._exact(screen, found.visited, found.log_odds)
            own = replace(own, mcse=found.mcse, listed=found.leading, every=found.visited)
            return replace(own, source=source, diagnostics=doubts)
        corrected = self._correct(found.visited, found.log_weights, budget)
        own = _after_correction(corrected)
        plain = log_inclusion_odds(masks, found.visited.log_weights)
        with np.errstate(invalid="ignore"):  # a term that never moved has infinite odds in both
            shift = np.nan_to_num(own.log_odds - plain, posinf=0, neginf=0)
        # The time spent in a model is a noisy weight, where its evidence is known.
        scores, space = self.evaluator.of(own.listed.masks), self.evaluator.submodels.space
        true = [score.log_evidence for score in scores] + space.log_prior(own.listed.masks)
        true = special.log_softmax(true) + special.logsumexp(own.listed.log_weights)
        return replace(
            own,
            log_odds=found.log_odds + shift,
            mcse=np.hypot(own.mcse, found.mcse + _error_of_reweighting(found, corrected.factors)),
            listed=own.listed._replace(log_weights=true),
            source=f"{source}, {own.source}",
            diagnostics=(*doubts, *own.diagnostics),
        )

    def _by_any_means(self, searches: bool | None) -> ModelPosterior:
        submodels = self.evaluator.submodels
        log_count, design = submodels.space.log_count - 1e-9, submodels.design
        if searches is False and log_count > np.log(MOST_ENUMERATED):
            raise ModelError(f"There are over {MOST_ENUMERATED:,} models to list. Use search=True.")
        likelihood = design.response.likelihood
        is_quick = likelihood.is_conjugate or (likelihood.kernel and not design.groupings)
        budget = _MANY if is_quick else _FEW
        if likelihood.contrasts and (searches or log_count > np.log(budget := _MOST_UNSCREENED)):
            raise ModelError(
                f"With several classes there is no search, and up to {_MOST_UNSCREENED:,} models "
                "can be listed. Drop some terms, or name some in keep=."
            )
        if not searches and log_count <= np.log(budget) and not has_one_g(design):
            masks = submodels.space.every_model()
            zeros = np.zeros(len(masks))
            return _after_correction(self._correct(WeightedModels(masks, zeros), zeros, budget))
        screen = self._screen()
        quick = _QUICKLY_ENUMERATED if screen.is_exact else _QUICKLY_SCREENED
        if searches or (searches is None and log_count > np.log(quick)):
            return self._searched(screen, budget)
        self.report(f"scoring {counted(round(np.exp(log_count)), 'model')}")
        models = screen.scores.of_all()
        if screen.is_exact:
            return self._exact(screen, models, log_inclusion_odds(*models))
        # Where rounding hid a model from the screen, it starts from the lowest score.
        values = models.log_weights.clip(models.log_weights[models.log_weights > -np.inf].min())
        return _after_correction(
            self._correct(WeightedModels(models.masks, values), values, budget)
        )

    def run(self, searches: bool | None) -> ModelPosterior:
        found, tolerance = self._by_any_means(searches), self.evaluator.settings.tolerance
        if (error := found.mcse.max()) <= tolerance:
            return found
        limit = max(_ERROR_THAT_MATTERS, tolerance)
        message = (
            f"The inclusion probability of {self.evaluator.submodels.names[found.mcse.argmax()]} "
            f"has an error of {error:.2g}, above the tolerance of {tolerance:g}. Try fewer terms."
        )
        missed = graded("tolerance", message, error, limit, bad=error > limit)
        return replace(found, diagnostics=(*found.diagnostics, missed))
