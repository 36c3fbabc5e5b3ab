"""The table of the scores by which models are compared."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import Any

import numpy as np
from scipy import special

from bayespp._core.arrays import Array
from bayespp._core.errors import ModelError, errors_prefixed
from bayespp._core.results.result import FrozenDict
from bayespp._core.results.text import with_error
from bayespp._selection.comparison.stacking import stacking_weights
from bayespp._selection.cv.jobs import cv_job
from bayespp._selection.cv.result import CrossValidation, error_of_sum
from bayespp._selection.description_length.jobs import mdl_job
from bayespp._selection.description_length.result import DescriptionLength
from bayespp._selection.job import Job, Settings, finished_job
from bayespp._selection.marginal_likelihood.jobs import evidence_job
from bayespp._selection.marginal_likelihood.result import Evidence
from bayespp._selection.score import Score

_ODDS_THAT_MATTER = 3.0  # below this, "not worth more than a bare mention" (Kass and Raftery 1995)


class Criterion:
    """All that a comparison needs to know of one score. The defaults suit a log probability."""

    name: str
    in_words: str  # for a report
    result: type[Score]
    job: Callable[[Any, Settings, np.random.Generator], Job[Any]]
    columns: Mapping[str, str]  # of the table, each with the attribute of the score that fills it
    gap_columns: tuple[str, ...] = ()  # for the gap to the best model, and then for its error
    gap_heading: str | None = None
    weight_name = "weight"
    has_bayes_factors = False
    holds_out_rows = False

    # For the plot: the column of the error bars, and two labels.
    error_column: str | None = None
    axis_label: str
    weights_title = "Weight"

    def weights(self, scores: Sequence[Any], merits: Sequence[float]) -> Array:
        """`merits` are the scores in nats, with the log prior of each model added."""
        return special.softmax(merits)

    def gap_error(self, score: Any, other: Any) -> float:
        """How the gap between two scores would vary with the data, where that is known."""
        return np.nan

    def gap_cell(self, gap: float, error: float) -> str:
        return f"{gap:.2f}"

    def source(self, score: Score) -> str:
        """How a score was computed, for the title of a comparison."""
        return score.method

    def least_lead(self, first: Any, second: Any, lead: float) -> tuple[float, str]:
        """The smallest lead that matters, and what to say of one that is smaller."""
        odds = np.exp(min(lead, 10))
        return np.log(_ODDS_THAT_MATTER), f" is too small to matter: odds of {odds:.1f} to 1"


class _ByEvidence(Criterion):
    name, result, job = "Evidence", Evidence, staticmethod(evidence_job)
    columns = FrozenDict(log_evidence="log_evidence", mcse="mcse")
    gap_columns, gap_heading = ("log_bayes_factor",), "log Bayes factor"
    weight_name, weights_title = "probability", "Posterior probability"
    has_bayes_factors = True
    in_words = (
        "Models were compared by their marginal likelihoods, whose ratios are Bayes factors (Kass "
        "and Raftery 1995)."
    )
    error_column, axis_label = "mcse", "log evidence (nats)"


class _ByCrossValidation(Criterion):
    name, result, job = "Cross-validation", CrossValidation, staticmethod(cv_job)
    columns = FrozenDict(elpd="elpd", se="se", elpd_mcse="mcse")
    gap_columns, gap_heading = ("elpd_diff", "diff_se"), "against the best"
    weight_name, weights_title = "stacking weight", "Stacking weight"
    holds_out_rows = True
    in_words = (
        "Models were compared by cross-validation (Vehtari, Gelman and Gabry 2017), and weighted "
        "by stacking (Yao et al. 2018)."
    )
    error_column, axis_label = "diff_se", "elpd, with 2 se against the best"

    def weights(self, scores: Sequence[Any], merits: Sequence[float]) -> Array:
        return stacking_weights(np.array([score.pointwise for score in scores]))

    def gap_error(self, score: Any, other: Any) -> float:
        with np.errstate(invalid="ignore"):
            return error_of_sum(score.pointwise - other.pointwise, score._units)

    def gap_cell(self, gap: float, error: float) -> str:
        return with_error(gap, error)

    def source(self, score: Score) -> str:
        return score._source

    def least_lead(self, first: Any, second: Any, lead: float) -> tuple[float, str]:
        return 2 * self.gap_error(first, second), f", {lead:.2f} nats, is under two standard errors"


class _ByDescriptionLength(Criterion):
    name, result, job = "Description length", DescriptionLength, staticmethod(mdl_job)
    columns = FrozenDict(bits="bits", model_bits="model_bits", data_bits="data_bits")
    axis_label = "bits"
    in_words = "Models were compared by the length of a two-part code (Wallace and Freeman 1987)."


CRITERIA: dict[str, Criterion] = {
    "evidence": _ByEvidence(),
    "cv": _ByCrossValidation(),
    "mdl": _ByDescriptionLength(),
}


def prepare(
    by: str, label: Hashable, source: Any, settings: Settings, rng: np.random.Generator
) -> Job[Any]:
    """The job that scores `source`, which may be a model, a fit or a finished score.

    A finished score is computed again if the settings ask for anything in particular.
    """
    if isinstance(source, Score):
        own = next(name for name, each in CRITERIA.items() if isinstance(source, each.result))
        if own != by:
            raise ModelError(f"{label!r} is a {type(source).__name__}. Use by={own!r}.")
        asks_anew = settings.options or settings.method not in ("auto", source.method)
        if not (asks_anew or (settings.folding.asked_for and CRITERIA[by].holds_out_rows)):
            return finished_job(source)
        source = source._fit
    seed = rng.bit_generator.state, repr(rng.bit_generator.seed_seq)  # before any is used
    with errors_prefixed(f"Model {label!r}"):
        job = CRITERIA[by].job(source, settings, rng)
    if settings.checkpoint is None or job.quick:
        return job
    from bayespp._selection.checkpoints.resuming import resumable

    return resumable(job, CRITERIA[by].result, source, settings, seed)
