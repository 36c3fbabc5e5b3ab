"""The result of fitting a model."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from bayespp._core.arrays import Array, Seed
from bayespp._core.errors import ModelError
from bayespp._core.inputs import checks
from bayespp._core.interfaces.family import Curve
from bayespp._core.interfaces.linear_predictor import RATIOS
from bayespp._core.interfaces.posterior import Extensible, OfGraph, Posterior
from bayespp._core.interfaces.predictive import Predictive, Query
from bayespp._core.model import Model
from bayespp._core.results.diagnostics import Diagnostic, note
from bayespp._core.results.result import FIT_UNCHECKED, Block, Result
from bayespp._core.results.text import estimate
from bayespp._core.turns import turn
from bayespp._inference.leading_modes import LeadingModes
from bayespp._inference.methods import FIT_METHODS
from bayespp._inference.prediction import Interval, Origin, Prediction, lasting
from bayespp._inference.storing import labelled, stamped
from bayespp._inference.summaries import ParameterSummary, summarise

_MOST_STEPS = 10_000


def forecast_query(steps: int, inputs: Any, new_groups: bool) -> Query:
    return Query.asked(inputs, new_groups, checks.whole("steps", steps, 1, _MOST_STEPS))


def _in_closed_form(
    posterior: Posterior, query: Query, rng: np.random.Generator | None
) -> Predictive:
    predictive = posterior.gibbs(query.inputs, rng) if rng else posterior.predictive(query.inputs)
    query.check_steps(predictive.size)
    return predictive


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Fit(Result):
    """A posterior or a point estimate, from `fit` or `from_idata`.

    `mean`, `sd`, `point` and `interval()` map each variable's name to its value.

    Attributes:
        method: How the fit was made.
        model: The model that was fitted.
        other_modes: The further modes that a search found, highest first.

    Example:
        >>> import bayespp as bp
        >>> coin = bp.models.beta_binomial(7, 10, alpha=2, beta=2)
        >>> lower, upper = bp.fit(coin).interval(0.9)["p"]
        >>> round(lower, 2), round(upper, 2)
        (0.43, 0.83)
    """

    method: str
    model: Model
    other_modes: tuple[Mapping[str, Any], ...] = ()
    _posterior: Posterior
    _point: Mapping[str, Any] | None = None
    _modes: tuple[Any, Any] | None = None  # for `LeadingModes`
    _problem: Any = None  # the engine's, with what it has found out about the model

    _plot = "posterior"

    @property
    def point(self) -> Mapping[str, Any]:
        """The estimate of a point fit, or the mode of a Laplace fit."""
        if self._point is None:
            raise ModelError(
                f"A fit by {self.method!r} is a distribution, not a point. Use .mean, or "
                "bp.fit(model, 'map')."
            )
        return self._point

    @cached_property
    def _leading(self) -> LeadingModes | None:
        return self._modes and LeadingModes(self._posterior, *self._modes)

    @property
    def modes(self) -> tuple[Mapping[str, Any], ...]:
        """The leading modes, where a scan found very many. Otherwise it is empty.

        Each has its "share" of the mass, and the "mean" and "sd" there of the rough parameters.
        """
        return self._leading.listed if self._leading else ()

    @property
    def _is_point(self) -> bool:
        return FIT_METHODS[self.method].gives == "point"

    @property
    def _is_sampled(self) -> bool:
        if self.method == "importance":  # of the g's of a closed form, or of all the parameters
            return self.model._family.closed_form is None
        return FIT_METHODS[self.method].gives == "draws"

    @property
    def _has_twins(self) -> bool:
        """Then its draws may show one labelling, and so be only a part of the posterior."""
        return any(item.code == "labellings" for item in self.diagnostics)

    @property
    def _calls_are_dear(self) -> bool:
        return not self.model._family.matrices and self._posterior.graph.cost.calls_are_dear  # type: ignore[attr-defined]

    @cached_property
    def _summary(self) -> ParameterSummary:
        return summarise(self._posterior, self.model._family, is_point=self._is_point)

    @property
    def _view(self) -> Posterior:
        return self._summary.posterior

    @cached_property
    def probs(self) -> Mapping[Any, float]:
        """The probability of each hypothesis, where the only variable is one discrete choice."""
        if not hasattr(self._view, "probs") or (found := self._view.probs()) is None:
            raise ModelError(
                "Only a finite set of hypotheses has probs. Use mean or interval(), or "
                "predict().probs for a class."
            )
        return found

    @property
    def mean(self) -> Mapping[str, Any]:
        """Each variable's posterior mean or point estimate. NaN for labels that are not numbers."""
        return self._summary.mean

    @property
    def sd(self) -> Mapping[str, Any]:
        """Each variable's posterior standard deviation. NaN for a point fit."""
        return self._summary.sd

    def _point_summary(self) -> ParameterSummary:
        if not self._is_point:
            raise ModelError(f"A fit by {self.method!r} is a distribution. Use its .sd.")
        return self._summary

    @property
    def standard_errors(self) -> Mapping[str, Any]:
        """Those of an ML or MAP estimate, from the curvature in the parameters as you wrote them.

        A variable whose estimate is on its boundary has NaN. The errors of the others are then
        those with that variable fixed. If the estimate is no smooth mode, all have NaN.
        """
        return self._point_summary().standard_errors

    @property
    def correlations(self) -> pd.DataFrame:
        """Those between the errors of an ML or MAP estimate, labelled as in `table`."""
        return self._point_summary().correlations()

    def interval(self, prob: float = 0.9) -> Mapping[str, Interval]:
        """Each variable's equal-tailed interval of probability `prob`. NaN for a point fit."""
        return self._summary.interval(checks.probability("prob", prob))

    @property
    def table(self) -> pd.DataFrame:
        """Each parameter with its 90% interval, or each hypothesis that is still possible."""
        return self._summary.table()

    def summary(
        self, prob: float = 0.9, *, variables: str | Sequence[str] | None = None
    ) -> pd.DataFrame:
        """Each parameter's `mean`, `sd`, and the `lower` and `upper` ends of its interval.

        Effects on the log odds or the log rate also have their `odds_ratio` or `rate_ratio`.
        `variables` chooses among the keys of `mean`, in that order.
        """
        if self._is_point:
            raise ModelError(
                "A point estimate has no interval. See its table, or use bp.fit(model)."
            )
        names = [variables] if isinstance(variables, str) else variables
        if names is not None and not len(names):
            raise ModelError("variables is empty. Leave it out for all of them.")
        for name in names or ():
            checks.one_of("Each of variables", name, self.mean)
        return self._summary.table(checks.probability("prob", prob), ratios=True, names=names)

    @property
    def equation(self) -> str:
        """The curve of a polynomial, a spline or a text, as a Python expression in x.

        It has enough digits to reproduce the curve, and is centred and scaled where raw powers
        would need many. For counts and classes it is the curve of the mean coefficients.
        """
        if (text := self.model._family.equation(self._view)) is None:
            raise ModelError(
                "Only a polynomial, a spline or a curve given as text has an equation."
            )
        return text

    @cached_property
    def _curves(self) -> list[Curve]:
        """The data as y along x, for each x that could be the model's only input."""
        if curve := self.model._family.curve:
            return [curve]
        posterior = self._posterior
        is_own = self.model._family.is_as_written
        return posterior.curves() if is_own and isinstance(posterior, OfGraph) else []

    @property
    def _numeric_inputs(self) -> Mapping[str, Array]:
        """Each has a value for each row, along which the errors should show no pattern."""
        if len(self._curves) != 1:
            return self.model._family.numeric_inputs()
        ((x, _, (name, _), dated, *_),) = self._curves
        return {f"{name}, in days since 1970" if dated else name: x}

    @property
    def idata(self) -> Any:
        """The draws as ArviZ data. A point fit has one draw."""
        idata = stamped(self._posterior.idata(), self.method, self.diagnostics, self._probes)
        return labelled(idata, self.model._family)

    @cached_property
    def _draws(self) -> Any:
        """The posterior as `Draws` of the PyMC model."""
        from bayespp._inference.draws import Draws
        from bayespp._pymc.model.graph import ModelGraph

        if isinstance(self._posterior, Draws):
            return self._posterior
        return Draws.read(ModelGraph(self.model), self._posterior.idata(), complete=False)

    @cached_property
    def _probes(self) -> list[list[float]]:
        """What lets `from_idata` tell this model from another."""
        from bayespp._pymc.mcmc.traces import density_probes

        return density_probes(self._draws.graph, self._draws.free, with_prior=self.method != "ml")

    def _mean_draws(self, query: Query, predictive: Predictive) -> Array:
        if hasattr(predictive, "mean_draws"):
            return predictive.mean_draws()
        if self._is_point:
            return predictive.mean()[None]
        if hasattr(self._posterior, "mean_draws"):
            return self._posterior.mean_draws(query)
        return self._draws.extended(query, np.random.default_rng(0), False)[0].mean_draws()

    def _data_of(self, variable: str | None) -> tuple[Mapping[str, Array], Array | None, str]:
        """The training inputs by name, then the values of a target if it has any, and its name."""
        family = self.model._family
        if family.is_as_written or variable:
            predictor = self._draws.predictor_of(variable)
            values = None if predictor.is_of_a_deterministic else predictor.history()
            return predictor.training_inputs(), values, predictor.model.name
        if curve := family.curve:
            return {curve.names[0]: curve.x}, curve.y, curve.names[1]
        values = self._view.history() if isinstance(self._view, Extensible) else None
        return family.numeric_inputs(), values, self.model.target or "prediction"

    @turn()
    def predict(
        self,
        inputs: Any = None,
        *,
        variable: str | None = None,
        rule: str = "bayes",
        new_groups: bool = False,
        random_seed: Seed = None,
    ) -> Prediction:
        """Predict the target at new rows, given all that was fitted.

        A latent variable that the rows add, such as a new group's effect or a Gaussian process at
        a new input, is drawn from its prior given the fitted ones. Rows that share it share the
        draw. If rows read the inputs of earlier rows, as with a lag, the query is a whole series,
        in place of the one that was fitted.

        Args:
            inputs: A mapping or DataFrame, or an array if the model has one input. The name of a
                `pm.Data` takes values as the model does, so an index takes positions. The name of
                a dimension takes its labels. None means the training inputs or, for a model
                without inputs, one new observation.
            variable: A Deterministic or an observed variable, to predict in place of the target.
            rule: "bayes" averages over the posterior. "gibbs" takes one draw for each query.
                A point fit has one hypothesis, so both plug it in.
            new_groups: Whether a label or a position that the model lacks is a new group.
            random_seed: The same seed gives the same result.

        Returns:
            A `Prediction`, with a distribution for each query.

        Raises:
            ModelError: The inputs do not fit the model, or it cannot take new rows.
        """
        query = replace(Query.asked(inputs, new_groups), variable=variable)
        return self._predict(query, rule, random_seed)._warned()

    def forecast(
        self,
        steps: int,
        inputs: Any = None,
        *,
        rule: str = "bayes",
        new_groups: bool = False,
        random_seed: Seed = None,
    ) -> Prediction:
        """Predict the next rows of a series, observed or latent.

        Args:
            steps: How many rows.
            inputs: Their inputs, if the model has any, as in `predict`.
            rule: As in `predict`.
            new_groups: As in `predict`.
            random_seed: The same seed gives the same result.

        Returns:
            A `Prediction`. Its `sample()` gives whole paths, and its plot shows the history too.

        Raises:
            ModelError: The inputs do not fit the model, or its series cannot be continued.
        """
        return self._predict(forecast_query(steps, inputs, new_groups), rule, random_seed)._warned()

    def _predict(self, query: Query, rule: str, seed: Seed) -> Prediction:
        checks.one_of("rule", rule, ("bayes", "gibbs"))
        if query.variable == self.model.target:
            query = replace(query, variable=None)
        posterior, history = self._draws if query.variable else self._view, None
        rng, found = checks.generator(seed := lasting(seed)), list[Diagnostic]()
        if isinstance(posterior, Extensible):
            predictive, found = posterior.extended(query, rng, rule == "gibbs")
            history = posterior.history() if query.steps else None
        else:
            predictive = _in_closed_form(posterior, query, rng if rule == "gibbs" else None)
        found += self.model._family.query_notes(query.inputs)
        is_in_sample = query.inputs is None and not query.steps
        return Prediction(
            rule="plug-in" if self._is_point else rule,
            _predictive=predictive,
            _history=history,
            _indexes=self.model._family.indexes if is_in_sample else query.indexes,
            _about_query=tuple(found),
            _origin=Origin(self, query, rule, seed),
            diagnostics=(*self.diagnostics, *predictive.diagnostics, *found),
        )

    def _data(self) -> dict[str, Any]:
        data = {"method": self.method, **self._summary.data()}
        if self.model._family.curve:
            with suppress(ModelError):  # at an extreme degree there is none, as the printout says
                data["equation"] = self.equation
        if (event := self.model._family.event) is not None:
            data["event"] = event
        if self.modes:
            data["modes"] = self.modes
        if self._point is not None:
            data |= {"point": self._point, "other_modes": self.other_modes}
        return data

    @cached_property
    def _model_doubts(self) -> list[Diagnostic]:
        try:
            with turn(), np.errstate(all="ignore"):
                return self.model._family.model_doubts(self._posterior)
        except (ModelError, np.linalg.LinAlgError) as error:  # the fit is still worth keeping
            return [note("not-checked", f"The fit to the data was not checked. {error}")]

    def _with_model_doubts(self) -> "Fit":
        known = {(item.code, item.level) for item in self.diagnostics}  # as of a stored fit
        found = [item for item in self._model_doubts if (item.code, item.level) not in known]
        return replace(self, diagnostics=(*found, *self.diagnostics)) if found else self

    def _findings(self) -> list[str]:
        """The slope of each number in a formula. A factor's findings are its marginal means."""
        family, found = self.model._family, []
        if self._is_point or not family.effects:
            return []
        table, name = self.summary(0.95), RATIOS.get(family.link)
        keys = [name, f"{name}_lower", f"{name}_upper"] if name else ["mean", "lower", "upper"]
        for slope in (x for x in family.effects if np.ndim(self.mean[x]) == 0):
            size, what = (
                estimate(table.loc[slope, keys], 0.95),
                (name or "slope").replace("_", " "),
            )
            found.append(f"For each unit of {slope}, the {what} was {size}.")
        return found

    def _fits(self) -> dict[str, "Fit"]:
        return {"": self}

    def _checked(self) -> str:
        return f"{FIT_METHODS[self.method].checked} {FIT_UNCHECKED}"

    def _verdict(self) -> str:
        return f"{self._blocks()[0]}."

    def _methods_in_words(self) -> Iterator[str]:
        yield from (self.model._family.priors_in_words, FIT_METHODS[self.method].in_words)

    def _blocks(self) -> list[Block]:
        title = f"{FIT_METHODS[self.method].title} of {self.model._family.title}"
        modes = self._leading.blocks() if self._leading else []
        return [
            title,
            *self._summary.blocks(),
            *modes,
            *self.model._family.printing_advice(self._view),
        ]
