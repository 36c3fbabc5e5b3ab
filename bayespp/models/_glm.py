"""Regression of counts and classes, through a link function."""

import math
from typing import Any

import numpy as np
from scipy import linalg

from bayespp._core.arrays import Array
from bayespp._core.inputs.labels import classes_of
from bayespp._core.interfaces.matrices import Matrices, NamedMatrices
from bayespp._core.interfaces.posterior import Posterior
from bayespp._core.results.text import naming_event
from bayespp.models._designs import Design
from bayespp.models._linear import RegressionFamily

# The prior sds of the intercept and of the other terms, on orthogonal columns of mean square 1.
# Those of log odds follow Gelman et al. (2008), and a term of 1 multiplies a rate by e.
INTERCEPT_SDS = {"poisson": 10.0, "bernoulli": 2.5, "binomial": 2.5, "softmax": 2.5}
INTERCEPT_SDS["negative-binomial"] = INTERCEPT_SDS["poisson"]
_TERM_SDS = {"poisson": 1.0, "bernoulli": 2.5, "softmax": 2.5}
_LINES = {
    "poisson": "Poisson(exp({}))",
    "bernoulli": "Bernoulli(logistic({}))",
    "softmax": "Categorical(softmax({}))",
}
_INVERSE_LINKS = {"poisson": "{e}**({predictor})", "bernoulli": "1/(1 + {e}**-({predictor}))"}


def former_event(classes: tuple[Any, ...] | None) -> str | None:
    """What releases that ignored the declared order of two classes took for the event."""
    if classes is None or len(classes) != 2 or classes == classes_of(classes):
        return None
    return f"the event was {classes[0]!r}, and is now the last declared class, {classes[1]!r}"


class GLM(RegressionFamily):
    reported = ("coefficients",)

    def __init__(
        self,
        title: str,
        design: Design,
        likelihood: str,
        prior_sd: float | None,
        classes: tuple[Any, ...] | None,
    ) -> None:
        self.event = classes[1] if classes and likelihood == "bernoulli" else None
        super().__init__(title + naming_event(self.event), design, prior_sd)
        self.likelihood, self.classes = likelihood, classes
        self.link = {"poisson": "log", "bernoulli": "logit"}.get(likelihood, "softmax")
        self.effects = ("coefficients",)
        sds = (
            f"an sd of {self.prior_sd:g}"
            if self.prior_sd
            else f"sds of {INTERCEPT_SDS[likelihood]:g} for the intercept and "
            f"{_TERM_SDS[likelihood]:g} for the other terms, once standardised and made orthogonal"
        )
        self.priors_in_words = (
            f"The likelihood was {likelihood}, with a {self.link} link. Coefficients had normal "
            f"priors, with {sds}."
        )

    def _predictor(self, posterior: Posterior, x: Array) -> Array:
        weights = posterior.mean()["coefficients" if self.prior_sd else "weights"]
        return self.encode(x)["design"] @ weights

    def former_meaning(self) -> str | None:
        return former_event(self.classes)

    def _precision(self) -> float:
        return 0.01

    def equation(self, posterior: Posterior) -> str | None:
        text = super().equation(posterior)
        return text and _INVERSE_LINKS[self.likelihood].format(e=math.e, predictor=text)

    def priors(self) -> list[str]:
        intercept, terms = INTERCEPT_SDS[self.likelihood], _TERM_SDS[self.likelihood]
        lines = [f"intercept ~ Normal(0, {intercept:g}), at the mean of the centred terms"]
        if self.design.size > 1:
            lines.append(
                f"other terms ~ Normal(0, {terms:g}), on orthogonal columns of mean square 1"
            )
        if self.prior_sd:
            lines = [f"coefficients ~ Normal(0, {self.prior_sd:g})"]
        if self.likelihood == "softmax":
            lines.append("these hold for the log odds of each pair of classes")
        lines.append(f"y ~ {_LINES[self.likelihood].format(self.design.summary)}")
        if self.classes:
            lines.append(f"classes: {', '.join(map(str, self.classes))}")
        return lines

    @property
    def _scales(self) -> Array:
        intercept, terms = INTERCEPT_SDS[self.likelihood], _TERM_SDS[self.likelihood]
        defaults = np.r_[intercept, np.full(self.design.size - 1, terms)]
        return np.full(self.design.size, self.prior_sd) if self.prior_sd else defaults

    def _variables(self, theta: Array, u: Array) -> tuple[dict[str, Array], dict[str, Array]]:
        weights = self._scales[:, None] * u
        if self.prior_sd:
            return {"coefficients": weights}, {}
        return {"weights": weights}, {"coefficients": self.design.to_raw() @ weights}

    @property
    def matrices(self) -> NamedMatrices | None:
        if self.likelihood == "softmax":
            return None
        y, columns = self.design.y, self.encode(None)["design"] * self._scales
        trials = None if self.likelihood == "poisson" else np.ones(len(y))
        return Matrices(y, trials, np.zeros(len(y)), columns, None, self._variables)

    def build(self, pm: Any) -> None:
        y, scales = self.design.y.astype(int), self._scales
        if self.likelihood == "softmax":
            # Orthonormal contrasts sum to zero over the classes, and favour none of them.
            contrasts = linalg.helmert(len(self.classes or ())) / np.sqrt(2)
            weights = (
                pm.Normal("contrasts", 0, np.outer(scales, np.ones(len(contrasts)))) @ contrasts
            )
        else:
            weights = pm.Normal("coefficients" if self.prior_sd else "weights", 0, scales)
        if weights.name != "coefficients":
            reported = weights if self.prior_sd else self.design.to_raw() @ weights
            pm.Deterministic("coefficients", reported)
        predictor = pm.Data("design", self.encode(None)["design"]) @ weights
        if self.likelihood == "poisson":
            pm.Poisson("y", pm.math.exp(predictor), observed=y)
        else:
            family = pm.Bernoulli if self.likelihood == "bernoulli" else pm.Categorical
            family("y", logit_p=predictor, observed=y)
