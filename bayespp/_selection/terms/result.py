"""The choice of terms, as a result."""

from collections.abc import Hashable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from bayespp._core.arrays import Array, Seed
from bayespp._core.inputs import checks
from bayespp._core.interfaces.linear_predictor import LinearPredictor, with_ratios
from bayespp._core.interfaces.predictive import Query
from bayespp._core.results.result import Block
from bayespp._core.results.text import (
    INCONCLUSIVE,
    Table,
    and_more,
    counted,
    naming_event,
    number,
    ratio,
    strength,
)
from bayespp._inference.averaging import Matched
from bayespp._inference.prediction import Prediction
from bayespp._inference.summaries import element_name
from bayespp._numerics.weights import thin
from bayespp._selection.comparison.result import LEADING, Comparison
from bayespp._selection.means.margins import Member, summarised
from bayespp._selection.terms.evaluation import Evaluator
from bayespp._selection.terms.listing import ByLabel, Listing
from bayespp._selection.terms.weighing import ModelPosterior
from bayespp.models._regression.predictor import RegressionPredictor

_MOST_IN_TABLE, _MOST_IN_JSON, _MOST_TERMS_SHOWN = 2**16, 100, 25
_MOST_PREDICTED, _FEWEST_PARTS = 500_000, 32  # rows times models, and models


def _weight(listing: Listing, row: int) -> float:
    return float(np.exp(listing.log_weights[row]))


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class TermSelection(Comparison):
    """A `Comparison` of the subsets of a formula's terms, from `select_terms`.

    Example:
        >>> import bayespp as bp
        >>> terms = bp.select_terms("y ~ x", {"y": [0.1, 1.2, 1.9, 3.2, 3.9, 5.1], "x": range(6)})
        >>> round(terms.inclusion["posterior"].item(), 2)
        1.0
    """

    _evaluator: Evaluator
    _posterior: ModelPosterior
    _listing: Listing

    _needs_a_winner = False

    @cached_property
    def weights(self) -> Mapping[Any, float]:
        """The posterior probability of each listed model, the highest first."""
        return ByLabel(self._listing, partial(_weight, self._listing))

    @property
    def best(self) -> Any:
        """The label of the most probable model."""
        listing = self._listing
        return listing.submodels.label(listing.masks[np.argmax(listing.log_weights)])

    def _name(self, label: Hashable) -> str:
        return "the null model" if label == "1" else f"model {label}"

    def _score(self, label: Hashable) -> Any:
        return self._evaluator.one(self._listing.submodels.mask(label))

    def _leading(self, count: int) -> list[Any]:
        return list(self._listing.labels(count))

    @cached_property
    def _merits(self) -> dict[Any, float]:
        """Those of the two leading models."""
        rows = self._listing.ranking[:2]
        return dict(zip(self._leading(2), self._listing.log_weights[rows], strict=True))

    @property
    def _contrast(self) -> tuple[Any, Any]:
        """The best model, or the best with any term, against the smallest."""
        submodels = self._listing.submodels
        smallest = submodels.label(np.zeros(submodels.space.size, dtype=bool))
        others = [label for label in self._leading(2) if label != smallest]
        return others[0], smallest

    @property
    def inclusion(self) -> pd.DataFrame:
        """By term: its `prior` and `posterior` probability, the `mcse` of that, and the log of the
        Bayes factor for its inclusion. A kept term has probability 1, and no Bayes factor.

        `matched_log_bayes_factor` sets the models that have the term, and no interaction that
        contains it, against the same models without it. It is the mean of those pairs' Bayes
        factors, weighted by the probabilities of the models without the term."""
        return self._inclusion.copy()

    @cached_property
    def _inclusion(self) -> pd.DataFrame:
        submodels, found = self._listing.submodels, self._posterior
        prior = submodels.space.prior_inclusion
        columns = {
            "prior": prior,
            "posterior": special.expit(found.log_odds),
            "log_bayes_factor": found.log_odds - special.logit(prior),
            "mcse": found.mcse,
            "matched_log_bayes_factor": submodels.space.matched(
                *(found.every or found.listed), found.log_odds
            ),
        }
        every = pd.Index([term.name for term in submodels.design.terms], name="term")
        table = pd.DataFrame(columns, index=submodels.names).reindex(every)
        return table.fillna({"prior": 1.0, "posterior": 1.0, "mcse": 0.0})

    @cached_property
    def _members(self) -> list[Member]:
        return [Member(self._score(k)._fit, weight) for k, weight in self._shares(None).items()]

    @property
    def _predictor(self) -> LinearPredictor:
        """That of the whole formula, which may be too large to be a model."""
        family: Any = self._members[0].fit.model._family
        return RegressionPredictor(family, self._listing.submodels.design)

    def summary(self, prob: float = 0.9) -> pd.DataFrame:
        """Each effect over all the models, as 0 where its term is absent.

        It has the `mean`, the `sd`, the `lower` and `upper` ends of an interval, any odds or rate
        ratio, and the `inclusion` probability of its term.
        """
        prob, design = checks.probability("prob", prob), self._listing.submodels.design
        labels, shares, inclusion = [], [], self._inclusion["posterior"]
        by_class = [design.response.classes or ()] * bool(design.response.likelihood.contrasts)
        terms = {"Intercept": by_class} | {t.name: [*t.axes, *by_class] for t in design.terms}
        for name, axes in terms.items():
            cells = list(np.ndindex(tuple(map(len, axes))))
            labels += [element_name(name, cell, axes) for cell in cells]
            shares += [inclusion.get(name, 1.0)] * len(cells)
        functions, rng = design.effect_functions(), np.random.default_rng(0)
        columns = summarised(self._members, functions, prob, rng)
        if moments := self._posterior.moments:  # of all the models, and not only of the stand-ins
            mean, variance = moments.effects()
            columns |= {"mean": mean, "sd": np.sqrt(variance.clip(0))}
        columns = with_ratios(columns, self._members[0].fit.model._family.link)
        table = pd.DataFrame(columns | {"inclusion": shares}, index=labels)
        return table if design.response.likelihood.intercept_sd else table.iloc[1:]

    @cached_property
    def _coefficients(self) -> pd.DataFrame:
        return self.summary()

    @property
    def coefficients(self) -> pd.DataFrame:
        """`summary()`, with its 90% intervals."""
        return self._coefficients.copy()

    def _shares(self, query: Query | None) -> dict[Any, float]:
        submodels, (masks, log_weights) = self._listing.submodels, self._posterior.stand_ins
        rows = len(submodels.design.query(query.inputs)) if query else 1
        weights = special.softmax(log_weights)
        kept, weights = thin(
            weights * (weights > 1e-9), max(_MOST_PREDICTED // rows, _FEWEST_PARTS)
        )
        shares: dict[Any, float] = {}
        for label, weight in zip(map(submodels.label, masks[kept]), weights, strict=True):
            shares[label] = shares.get(label, 0) + weight
        return shares

    def _averaged(self, query: Query, using: str, seed: Seed, rule: str = "bayes") -> Prediction:
        design, moments, averaged = (
            self._listing.submodels.design,
            self._posterior.moments,
            super()._averaged,
        )
        if query.inputs is not None:  # every model then gets a table with names
            query = replace(query, inputs=design.query(query.inputs))
        if using != "average" or moments is None:
            return averaged(query, using, seed, rule)
        matched = Matched(
            lambda: averaged(query, using, seed)._predictive,
            *moments.curve(query.inputs),
            moments.noise,
        )
        return Prediction(
            rule="average",
            _predictive=matched,
            _indexes=design.response.indexes if query.inputs is None else query.indexes,
            diagnostics=(*self.diagnostics, *design.query_notes(query.inputs)),
        )

    def _mean_draws(self, query: Query, predictive: Any) -> Array:
        if query.inputs is not None:
            query = replace(query, inputs=self._listing.submodels.design.query(query.inputs))
        if isinstance(predictive, Matched):
            return predictive.forward(super()._mean_draws(query, predictive.some), "mean")
        return super()._mean_draws(query, predictive)

    def _shared(self, query: Query) -> Query:
        return replace(query, lenient=True)

    def _rows(self, count: int = _MOST_IN_TABLE) -> list[dict[str, Any]]:
        listing, best = self._listing, self._score(self.best)
        rows = listing.ranking[:count]
        log_priors = listing.submodels.space.log_prior(listing.masks[rows])
        gaps = listing.log_weights[rows] - log_priors
        found = []
        for row, label, gap, log_prior in zip(
            rows, listing.labels(count), gaps - gaps[0], log_priors, strict=True
        ):
            score = best if self._posterior.moments else self._evaluator.known[label]
            found.append(
                {"label": label, "log_evidence": best.log_evidence + gap, "mcse": score.mcse}
                | {"log_bayes_factor": gap, "prior": np.exp(log_prior)}
                | {"weight": _weight(listing, row), "method": score.method}
                | {"reliable": score.reliable}
            )
        return found

    def _data(self) -> dict[str, Any]:
        return {
            "by": self.by,
            "best": self.best,
            "models": self._rows(_MOST_IN_JSON),
            "failures": self.failures,
            "inclusion": self.inclusion.reset_index().to_dict("records"),
            "coefficients": self.coefficients.reset_index(names="effect").to_dict("records"),
        }

    def _title(self) -> str:
        submodels = self._listing.submodels
        design, log_count = submodels.design, submodels.space.log_count
        count = f"{round(np.exp(log_count)):,}" if log_count < 20 else ratio(log_count)
        event = naming_event(self._score(self.best)._fit.model._family.event)
        return (
            f"Terms for {design.parsed.response}: {count} models, "
            f"{counted(len(design.y), 'observation')}{event} ({self._posterior.source})"
        )

    def _models_in_words(self) -> Iterator[str]:
        submodels, source = self._listing.submodels, self._posterior.source
        yield (
            f"The models were the subsets of the terms of {submodels.design.formula[:300]} in "
            "which each interaction has its main effects."
        )
        if np.ptp(submodels.space.log_priors):
            yield "Every size of model was equally probable beforehand (Scott and Berger 2010)."
        else:
            yield "Every model was equally probable beforehand."
        if "MCMC" in source:
            yield "The search was by tempered Gibbs sampling (Zanella and Roberts 2019)."
        if "screened" in source:
            yield "They were screened by least squares, and the screen was then corrected."

    def _leading_terms(self, count: int) -> pd.DataFrame:
        """All in the formula's order, or else the most probable."""
        table = self._inclusion
        return table if len(table) <= count else table.nlargest(count, "posterior")

    @property
    def _has_interactions(self) -> bool:
        return any(self._listing.submodels.space.needs)

    def _findings(self) -> list[str]:
        found = []
        for name, row in self._leading_terms(_MOST_TERMS_SHOWN).iterrows():
            is_matched = self._has_interactions and np.isfinite(row["matched_log_bayes_factor"])
            value = row["matched_log_bayes_factor" if is_matched else "log_bayes_factor"]
            if np.isnan(value):
                continue
            grade = strength(value)
            side = "on" if grade == INCONCLUSIVE else "for" if value > 0 else "against"
            found.append(
                f"The data gave {grade} evidence {side} "
                f"{'an interaction' if ':' in str(name) else 'an effect'} of {name} (inclusion "
                f"Bayes factor{' across matched models' * bool(is_matched)} {ratio(value)})."
            )
        return found

    def _blocks(self) -> list[Block]:
        rows, shown = self._rows(LEADING), self._leading_terms(_MOST_TERMS_SHOWN)
        is_sampled = shown["mcse"].max() >= 0.0005
        models = Table.of(
            rows,
            {
                "model": lambda row: row["label"],
                "prior": lambda row: f"{row['prior']:.3g}",
                "posterior": lambda row: f"{row['weight']:.3g}",
                "Bayes factor to best": lambda row: ratio(row["log_bayes_factor"]),
                "log": lambda row: f"{row['log_bayes_factor']:.2f}",
            },
        )
        terms = Table.of(
            shown.itertuples(),
            {
                "term": lambda row: row.Index,
                "prior": lambda row: f"{row.prior:.3f}",
                "posterior": lambda row: (
                    f"{row.posterior:.3f}" + f" ± {row.mcse:.3f}" * bool(is_sampled)
                ),
                "inclusion Bayes factor": lambda row: ratio(row.log_bayes_factor),
                "log": lambda row: number(row.log_bayes_factor, 3),
                "matched": (lambda row: ratio(row.matched_log_bayes_factor))
                if self._has_interactions
                else None,
            },
        )
        design = self._listing.submodels.design
        always = [*design.parsed.offsets, *(each.text for each in design.groupings)]
        return [
            self._title(),
            *([f"  Every model has {' + '.join(always)}."] if always else []),
            models,
            *and_more(len(self.weights) - len(rows)),
            "",
            terms,
            *and_more(len(design.terms) - len(shown), ", all less probable"),
            *self._conclusion(),
        ]
