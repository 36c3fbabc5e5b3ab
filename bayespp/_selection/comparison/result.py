"""Several models side by side, as a result."""

from collections.abc import Hashable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from bayespp._core.arrays import Array, Seed
from bayespp._core.errors import ModelError
from bayespp._core.inputs import checks
from bayespp._core.interfaces.family import Scalable
from bayespp._core.interfaces.posterior import Extensible
from bayespp._core.interfaces.predictive import Query
from bayespp._core.results.diagnostics import about, is_concern
from bayespp._core.results.result import FIT_UNCHECKED, Block, FrozenDict, Result
from bayespp._core.results.text import Table, and_more, counted, favouring, naming_event, ratio
from bayespp._inference.averaging import Average
from bayespp._inference.fitted import Fit, forecast_query
from bayespp._inference.prediction import Origin, Prediction, lasting
from bayespp._selection.comparison.criteria import CRITERIA, Criterion
from bayespp._selection.ppc import PredictiveCheck
from bayespp._selection.score import Score, describe_checks

LEADING = 10  # the models that are shown, where there are many
_MOST_SHOWN, _MOST_DEGREES_SHOWN = 20, 3
_NEGLIGIBLE_WEIGHT = 1e-9


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Comparison(Result):
    """Several models side by side, from `compare` or `select_polynomial`.

    With any failure there are no `weights` and no `best`.

    Attributes:
        by: "evidence", "cv" or "mdl".
        scores: The result for each finished model, by label.
        failures: The reason for each of the others.
        model_prior: The prior weight of each model.
        predictive_check: That of the best model, or None if it could not be checked.

    Example:
        >>> import bayespp as bp
        >>> fair, any_bias = (bp.models.beta_binomial(18, 20, a, a) for a in (1000, 1))
        >>> ranking = bp.compare({"fair": fair, "any bias": any_bias})
        >>> round(ranking.log_bayes_factor("any bias", "fair"), 1)
        5.5
    """

    by: str
    scores: Mapping[Any, Any]
    failures: Mapping[Any, str]
    model_prior: Mapping[Any, float]
    predictive_check: PredictiveCheck | None = None
    _beside: Mapping[str, Mapping[Any, Score]] = field(default_factory=dict)
    _noun: str = "model"
    _ordered: bool = False  # whether the labels are steps along a scale, as degrees are

    _needs_a_winner: ClassVar[bool] = True  # or a tie for first place does no harm
    _plot = "comparison"

    @property
    def _criterion(self) -> Criterion:
        return CRITERIA[self.by]

    def _name(self, label: Hashable) -> str:
        is_named = self._ordered and isinstance(label, str)  # a spline among the degrees
        return str(label) if is_named else f"{self._noun} {label}"

    @property
    def _unit(self) -> str:
        """What to call the models as a whole."""
        return "model" if any(isinstance(x, str) for x in self._shown) else self._noun

    @cached_property
    def _merits(self) -> dict[Any, float]:
        """Each score in nats, with the model's prior."""
        if self.failures:
            raise ModelError(
                f"The comparison is incomplete, without {list(self.failures)}, so it has no "
                "weights. To compare the finished models alone, use "
                f"bp.compare(result.scores, by={self.by!r})."
            )
        with np.errstate(divide="ignore"):
            return {k: s._nats[0] + np.log(self.model_prior[k]) for k, s in self.scores.items()}

    @cached_property
    def weights(self) -> Mapping[Any, float]:
        """Posterior probabilities by evidence, 2^-bits by MDL, and stacking weights by CV."""
        shares = self._criterion.weights(list(self.scores.values()), list(self._merits.values()))
        return FrozenDict(zip(self.scores, shares.tolist(), strict=True))

    @property
    def best(self) -> Any:
        """The label of the most probable model, or of the one with the best score."""
        return max(self.scores, key=self._merits.__getitem__)

    def log_bayes_factor(self, a: Hashable, b: Hashable) -> float:
        """log p(data | a) - log p(data | b), in nats."""
        if not self._criterion.has_bayes_factors:
            raise ModelError(f"Only evidence has Bayes factors, and this is by {self.by!r}.")
        return float(self._score(a).log_evidence - self._score(b).log_evidence)

    def _score(self, label: Hashable) -> Any:
        if label not in self.scores:
            raise ModelError(f"{label!r} has no score. The labels are {list(self.scores)[:50]}.")
        return self.scores[label]

    def _leading(self, count: int) -> list[Any]:
        """The labels of the best models, in order, after any that failed."""
        merits = {k: s._nats[0] for k, s in self.scores.items()} if self.failures else self._merits
        return [*self.failures, *sorted(merits, key=lambda label: -merits[label])][:count]

    @property
    def _shown(self) -> list[Any]:
        """All the labels in the order given, unless they are too many to read."""
        is_short = len(self.model_prior) <= _MOST_SHOWN or self._ordered
        return list(self.model_prior) if is_short else self._leading(LEADING)

    @property
    def _contrast(self) -> tuple[Any, Any]:
        """The two models whose Bayes factor sums up the comparison."""
        first, second = self._leading(2)
        return first, second

    def _best_fit(self) -> Fit:
        """With all that puts the choice of that model in question."""
        fit = self._score(self.best)._fit
        own = {item.code for item in fit.diagnostics}
        found = [d for d in self.diagnostics if is_concern(d) and d.code not in own]
        return replace(fit, diagnostics=(*found, *fit.diagnostics), _seed=self._seed)

    def _scalable(self, label: Hashable) -> Scalable | None:
        return self._score(label)._fit.model._family.scalable()

    def predict(
        self,
        inputs: Any = None,
        *,
        using: str = "average",
        new_groups: bool = False,
        random_seed: Seed = None,
    ) -> Prediction:
        """Predict by the weighted "average" of the models, or by the "best" one alone.

        The other arguments are those of `Fit.predict`. Each model reads the inputs that it has.
        """
        return self._predict(Query.asked(inputs, new_groups), using, random_seed)

    def forecast(
        self,
        steps: int,
        inputs: Any = None,
        *,
        using: str = "average",
        new_groups: bool = False,
        random_seed: Seed = None,
    ) -> Prediction:
        """Predict the next rows of a series, as `Fit.forecast` does, `using` as in `predict`."""
        return self._predict(forecast_query(steps, inputs, new_groups), using, random_seed)

    def _shares(self, query: Query) -> dict[Any, float]:
        """The weights of the models that an averaged prediction needs."""
        return {k: weight for k, weight in self.weights.items() if weight > _NEGLIGIBLE_WEIGHT}

    def _shared(self, query: Query) -> Query:
        """Let each model pass over the inputs of the others, unless no model has one of them."""
        views = [score._fit._view for score in self.scores.values()]
        if isinstance(query.inputs, Mapping):
            keys = {k for view in views if isinstance(view, Extensible) for k in view.query_keys()}
            return replace(query, lenient=keys.issuperset(query.inputs))
        return replace(query, lenient=True)

    def _predict(self, query: Query, using: str, seed: Seed) -> Prediction:
        found = self._averaged(query, using, seed := lasting(seed))
        return replace(found, _origin=Origin(self, query, using, seed))._warned()

    def _data_of(self, variable: str | None) -> Any:
        return self._score(self.best)._fit._data_of(variable)

    def _mean_draws(self, query: Query, predictive: Any) -> Array:
        """Each model gives its share of the draws, at the same places for every query."""
        is_average = isinstance(predictive, Average)
        shares = self._shares(query) if is_average else {self.best: 1.0}
        parts = predictive.parts if is_average else [predictive]
        fits = (self._score(label)._fit for label in shares)
        each = [fit._mean_draws(query, part) for fit, part in zip(fits, parts, strict=True)]
        count, ends = max(map(len, each)), np.cumsum(list(shares.values()))
        owners = np.searchsorted(ends / ends[-1], (np.arange(count) + 0.5) / count)
        return np.array([each[k][i % len(each[k])] for i, k in enumerate(owners)])

    def _averaged(self, query: Query, using: str, seed: Seed, rule: str = "bayes") -> Prediction:
        """Under the "gibbs" rule, each query has a model of its own, drawn by the weights."""
        checks.one_of("using", using, ("average", "best"))
        shares = self._shares(query) if using == "average" else {self.best: 1.0}
        query, rng = self._shared(query), checks.generator(seed)
        parts = {k: self._score(k)._fit._predict(query, rule, rng) for k in shares}
        own = [
            item
            for label, part in parts.items()
            for item in about(self._name(label), part._predictive.diagnostics)
        ]
        # The models share the query, so one speaks for all.
        own += {item.code: item for part in parts.values() for item in part._about_query}.values()
        first, *others = parts.values()
        predictive = first._predictive
        if others:
            each = [part._predictive for part in parts.values()]
            predictive = Average(each, list(shares.values()), rng if rule == "gibbs" else None)
        return Prediction(
            rule="average" if (using, rule) == ("average", "bayes") else first.rule,
            _predictive=predictive,
            _history=first._history,
            _indexes=first._indexes,
            diagnostics=(*self.diagnostics, *own),
        )

    def _gap_to_best(self, label: Hashable) -> tuple[float, float]:
        """How far a score lies below the best in nats, and the error of that."""
        if self.failures:
            return np.nan, np.nan
        score, best = self.scores[label], self.scores[self.best]
        return score._nats[0] - best._nats[0], self._criterion.gap_error(score, best)

    def _rows(self) -> list[dict[str, Any]]:
        def columns(by: str, score: Score | None) -> dict[str, float]:
            return {name: getattr(score, key, np.nan) for name, key in CRITERIA[by].columns.items()}

        rows = []
        for label, prior in self.model_prior.items():
            score = self.scores.get(label)
            gaps = dict(zip(self._criterion.gap_columns, self._gap_to_best(label), strict=False))
            row = {"label": label, **columns(self.by, score), **gaps}
            row |= {"prior": prior, "weight": np.nan if self.failures else self.weights[label]}
            for by, scores in self._beside.items():
                row |= columns(by, scores.get(label))
            method = score.method if score else None
            rows.append(row | {"method": method, "reliable": bool(score and score.reliable)})
        return rows

    @property
    def table(self) -> pd.DataFrame:
        """One row for each model. Bayes factors and differences are against the best."""
        return pd.DataFrame(self._rows()).set_index("label")

    def _data(self) -> dict[str, Any]:
        best = None if self.failures else self.best
        return {"by": self.by, "best": best, "models": self._rows(), "failures": self.failures}

    def _title(self) -> str:
        title = f"{self._criterion.name} for {counted(len(self.model_prior), self._unit)}"
        if count := max(s._signature.observations.count for s in self.scores.values()):
            title += f", {counted(count, 'observation')}"
        events = {score._fit.model._family.event for score in self.scores.values()} - {None}
        title += "".join(map(naming_event, events))
        sources = dict.fromkeys(map(self._criterion.source, self.scores.values()))
        return f"{title} ({'; '.join(sources)})"

    def _blocks(self) -> list[Block]:
        def column(by: str, scores: Mapping[Any, Score], absent: str) -> tuple[str, list[str]]:
            cells = [scores[k]._cell if k in scores else absent for k in labels]
            return CRITERIA[by].result._heading, cells

        criterion, labels = self._criterion, self._shown
        columns = [(self._noun, list(map(str, labels))), column(self.by, self.scores, "unfinished")]
        verdict = []
        if not self.failures:
            if criterion.gap_heading:
                gaps = [self._gap_to_best(label) for label in labels]
                columns.append((criterion.gap_heading, [criterion.gap_cell(*x) for x in gaps]))
                if criterion.has_bayes_factors:
                    columns.append(("Bayes factor", [ratio(gap) for gap, _ in gaps]))
            columns.append((criterion.weight_name, [f"{self.weights[k]:.3f}" for k in labels]))
            verdict = self._conclusion()
        columns += [column(by, scores, "-") for by, scores in self._beside.items()]
        header, body = zip(*columns, strict=True)
        table = Table(header, list(zip(*body, strict=True)))
        return [self._title(), table, *and_more(len(self.model_prior) - len(labels)), *verdict]

    def _fits(self) -> dict[str, Fit]:
        labels = self._leading(_MOST_DEGREES_SHOWN if self._ordered else LEADING)
        return {self._name(k): self._score(k)._fit for k in labels if k not in self.failures}

    def _models_in_words(self) -> Iterator[str]:
        """Which models were compared, and under what prior."""
        if self._ordered:
            degrees = [label for label in self.model_prior if not isinstance(label, str)]
            splines = len(self.model_prior) - len(degrees)
            more = f", and {counted(splines, 'natural cubic spline')}" if splines else ""
            yield f"The models were polynomials of degree 0 to {max(degrees)}{more}."
        if not self._criterion.holds_out_rows:
            equal = len(set(self.model_prior.values())) == 1
            yield f"They had {'equal' if equal else 'unequal'} prior probabilities."

    def _methods_in_words(self) -> Iterator[str]:
        yield from (self._criterion.in_words, *self._models_in_words())
        scores = [self._score(k) for k in self._leading(LEADING) if k not in self.failures]
        for result in filter(None, [*scores, self.predictive_check]):
            yield from result._methods_in_words()
        if error := max((score.mcse for score in scores if score.mcse > 0), default=0):
            yield f"Each score had a Monte Carlo error of at most {error:.2g}."

    def _conclusion(self) -> list[str]:
        share = f"{self._criterion.weight_name} {self.weights[self.best]:.2f}"
        lines = [f"Best: {self._name(self.best)}, with {share}."]
        if self._criterion.has_bayes_factors and len(self.scores) > 1:
            first, second = self._contrast
            error = float(np.hypot(self._score(first).mcse, self._score(second).mcse))
            gap = self.log_bayes_factor(first, second)
            lines.append(favouring(self._name(first), self._name(second), gap, error))
        return lines

    def _checked(self) -> str:
        fits = "The best model passed the check of fit." if self.predictive_check else FIT_UNCHECKED
        return f"{describe_checks(map(self._score, self._leading(LEADING)))} {fits}"

    def _verdict(self) -> str:
        if self.failures:
            return "The comparison is incomplete, so no model is named best."
        return " ".join(self._conclusion())
