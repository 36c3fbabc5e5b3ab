"""Putting a `TermSelection` together, with all that there is to know about it."""

from functools import partial
from typing import Any

import numpy as np
from scipy import special

from bayespp._core.results.diagnostics import Diagnostic, about, note
from bayespp._core.results.result import FrozenDict
from bayespp._selection.comparison.winner import with_checks
from bayespp._selection.marginal_likelihood.result import Evidence
from bayespp._selection.terms.evaluation import Evaluator
from bayespp._selection.terms.listing import ByLabel, Listing
from bayespp._selection.terms.result import TermSelection
from bayespp._selection.terms.weighing import ModelPosterior

_SHARE_THAT_MATTERS = 1e-3


def _score(evaluator: Evaluator, listing: Listing, row: int) -> Evidence:
    return evaluator.one(listing.masks[row])


def _prior(listing: Listing, row: int) -> float:
    return float(np.exp(listing.submodels.space.log_prior(listing.masks[row])))


def _of_the_models(evaluator: Evaluator, posterior: ModelPosterior) -> list[Diagnostic]:
    """Every doubt, and the notes of the models that carry weight."""
    submodels, (masks, log_weights) = evaluator.submodels, posterior.stand_ins
    weighty = set(map(submodels.label, masks[special.softmax(log_weights) > _SHARE_THAT_MATTERS]))
    shared = {"improper-prior", "dropped-rows", "missing-main-effect"}
    return [
        item
        for label, score in evaluator.known.items()
        for item in about(f"Model {label}", score.diagnostics)
        if item.code not in shared and (item.level == "doubt" or label in weighty)
    ]


def listed(evaluator: Evaluator, posterior: ModelPosterior, **fields: Any) -> TermSelection:
    listing = Listing(evaluator.submodels, posterior.listed)
    return TermSelection(
        by="evidence",
        scores=ByLabel(listing, partial(_score, evaluator, listing)),
        failures=FrozenDict(),
        model_prior=ByLabel(listing, partial(_prior, listing)),
        _evaluator=evaluator,
        _posterior=posterior,
        _listing=listing,
        **fields,
    )


def assemble(evaluator: Evaluator, posterior: ModelPosterior) -> TermSelection:
    submodels = evaluator.submodels
    (masks, log_weights), found = posterior.listed, submodels.design.notes()
    if (most := submodels.space.most) < submodels.space.size:
        message = f"Models with over {most:,} of the terms were left out, for lack of rows."
        found.append(note("sizes-left-out", message, most))
    evaluator.one(masks[np.argmax(log_weights)])  # refuses an exact fit
    found += [*posterior.diagnostics, *_of_the_models(evaluator, posterior)]
    return with_checks(listed(evaluator, posterior, diagnostics=tuple(found)))
