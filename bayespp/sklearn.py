"""A regressor and a classifier for scikit-learn, which need no tuning.

They standardise the columns, learn the scale of their effects, and let the evidence say how far
each effect bends. They need `pip install bayespp[sklearn]`.
"""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.utils import check_random_state
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from bayespp._core.arrays import Array
from bayespp._core.errors import ModelError
from bayespp._core.inputs import checks
from bayespp._core.interfaces.predictive import Query
from bayespp._core.model import Model
from bayespp._core.turns import turn
from bayespp._decision.deciding import Decision, decide
from bayespp._decision.tables import read_loss
from bayespp._inference.fitting import fit
from bayespp._inference.prediction import Interval, Prediction
from bayespp._selection.comparison.plan import ComparisonPlan
from bayespp._selection.comparison.result import Comparison
from bayespp._selection.job import Settings
from bayespp._selection.marginal_likelihood.jobs import evidence
from bayespp.models._from_table import models_of

__all__ = ["BayesianClassifier", "BayesianRegressor"]

_TOLERANCE = 0.1  # nats, which move a model's weight by 0.03 at most


@turn()
def _averaged(models: Mapping[str, Model], seed: int) -> Comparison:
    """No winner is named, so a tie is no cause for doubt."""
    plan = ComparisonPlan("evidence", None, Settings("auto", _TOLERANCE), None, False)
    result = plan.run(models, None, seed)
    kept = (
        item for item in result.diagnostics if item.code not in ("lead-within-error", "weak-lead")
    )
    return replace(result, diagnostics=tuple(kept), _seed=seed)._warned()


class _BayesianEstimator(BaseEstimator):
    terms: str
    rule: str
    random_state: Any

    def _fit(self, x: Array, y: Array, classes: tuple[Any, ...] | None) -> Self:
        checks.one_of("terms", self.terms, ("auto", "linear", "smooth"))
        checks.one_of("rule", self.rule, ("bayes", "gibbs", "map"))
        self._seed = int(check_random_state(self.random_state).randint(2**31))
        names = getattr(self, "feature_names_in_", [f"x{j}" for j in range(x.shape[1])])
        models = models_of(x, y.astype(float), classes, list(names), self.terms)
        settings: dict[str, Any] = {"random_seed": self._seed, "progressbar": False}
        model, *others = models.values()
        if others:
            self.result_: Any = _averaged(models, self._seed)
            model = models[self.result_.best]
        if self.rule == "map":
            self.result_ = fit(model, "map", **settings)
        elif not others:
            self.result_ = evidence(model, tolerance=_TOLERANCE, **settings).fit
        return self

    def _prediction(self, X: Any) -> Prediction:
        """It does not warn again of the doubts that `fit` warned of."""
        check_is_fitted(self)
        query = Query(validate_data(self, X, reset=False, dtype=np.float64))
        rule = "gibbs" if self.rule == "gibbs" else "bayes"
        if isinstance(self.result_, Comparison):
            return self.result_._averaged(query, "average", self._seed, rule)
        return self.result_._predict(query, rule, self._seed)


class BayesianRegressor(RegressorMixin, _BayesianEstimator):
    """Regression with normal noise, and with an error bar for each prediction.

    Args:
        terms: "linear", or "smooth" for a curve in each column as well. "auto" averages the two by
            their evidence, while the table is small enough for curves to be quick.
        rule: "bayes" averages over the posterior. "gibbs" takes one draw from it for each row, and
            "map" its mode.
        random_state: The same one gives the same result.

    Attributes:
        result_: The `Comparison` of the two models, or the `Fit` of one, with any doubts.

    Example:
        >>> from bayespp.sklearn import BayesianRegressor
        >>> x, y = [[0], [1], [2], [3], [4], [5], [6]], [0.1, 1.2, 1.9, 3.2, 3.9, 5.1, 5.8]
        >>> BayesianRegressor(random_state=0).fit(x, y).predict([[2.5]]).round(1)
        array([2.6])
    """

    def __init__(self, terms: str = "auto", rule: str = "bayes", random_state: Any = None) -> None:
        self.terms, self.rule, self.random_state = terms, rule, random_state

    def fit(self, X: Any, y: Any) -> Self:
        """Learn from a table of numbers and a target for each row."""
        X, y = validate_data(self, X, y, dtype=np.float64, y_numeric=True, ensure_min_samples=2)
        return self._fit(X, y, None)

    def predict(self, X: Any, return_std: bool = False) -> Any:
        """The mean for each row and, if asked for, the sd of a new observation there."""
        found = self._prediction(X)
        return (np.array(found.mean), np.array(found.sd)) if return_std else np.array(found.mean)

    def predict_interval(self, X: Any, prob: float = 0.9) -> Interval:
        """The `lower` and `upper` ends of an equal-tailed interval for a new observation."""
        return self._prediction(X).interval(prob)


class BayesianClassifier(ClassifierMixin, _BayesianEstimator):
    """Logistic or softmax regression, which predicts the class of the least expected loss.

    Args:
        terms: As for `BayesianRegressor`.
        rule: As for `BayesianRegressor`.
        loss: `loss[truth][action]`, as a dict of dicts or a matrix in the order of `classes_`. By
            default every mistake costs 1.
        random_state: The same one gives the same result.

    Attributes:
        classes_: The labels, in the order of the columns of `predict_proba`.
        result_: The `Comparison` of the two models, or the `Fit` of one, with any doubts.

    Example:
        >>> from bayespp.sklearn import BayesianClassifier
        >>> x, y = [[0], [1], [2], [3], [4], [5], [6], [7]], list("aaababbb")
        >>> BayesianClassifier(random_state=0).fit(x, y).predict([[0], [7]]).tolist()
        ['a', 'b']
    """

    def __init__(
        self, terms: str = "auto", rule: str = "bayes", loss: Any = None, random_state: Any = None
    ) -> None:
        self.terms, self.rule, self.loss, self.random_state = terms, rule, loss, random_state

    def fit(self, X: Any, y: Any) -> Self:
        """Learn from a table of numbers and a class for each row."""
        X, y = validate_data(self, X, y, dtype=np.float64)
        check_classification_targets(y)
        classes, codes = np.unique(y, return_inverse=True)
        if len(classes) < 2:
            raise ModelError(f"y has only one class, {classes.tolist()[0]!r}.")
        if self.loss is not None:
            read_loss(self.loss, tuple(classes.tolist()))  # so that a bad one fails now
        self.classes_ = classes
        return self._fit(X, codes, tuple(classes.tolist()))

    def predict_proba(self, X: Any) -> Array:
        """The probability of each class, with a column for each of `classes_`."""
        return np.array(self._prediction(X).probs)

    def decide(self, X: Any, reject_cost: float | None = None) -> Decision:
        """Each row's action with its risk. A row is rejected if acting would cost more."""
        loss = "zero_one" if self.loss is None else self.loss
        return decide(self._prediction(X), loss, reject_cost=reject_cost)

    def predict(self, X: Any) -> Array:
        """The class of the least expected loss."""
        if self.loss is None:
            chosen = self._prediction(X).probs.argmax(axis=1)
            return self.classes_[chosen]
        return np.array(self.decide(X).actions.tolist())
