"""Polynomial and linear regression, and classification."""

from dataclasses import replace
from typing import Any, NamedTuple

from bayespp._core.errors import ModelError
from bayespp._core.inputs import checks
from bayespp._core.inputs.alignment import aligned, indexes_of
from bayespp._core.model import Model
from bayespp.models._designs.base import ArrayDesign
from bayespp.models._designs.curves import MOST_DEGREE, Points, Powers, Spline
from bayespp.models._designs.features import Features
from bayespp.models._likelihoods.record import Likelihood, Response, checked_scale
from bayespp.models._likelihoods.table import (
    BERNOULLI,
    CATEGORICAL,
    NORMAL,
    likelihood_of,
    of_the_mean,
)
from bayespp.models._recipes import maker
from bayespp.models._regression.family import regression_model


def read_rows(x: Any, y: Any, likelihood: Likelihood, noise_sd: Any = None) -> tuple[Any, Response]:
    """The inputs and the response, with any labelled rows in the order of y."""
    rows, name = aligned({"y": y, "x": x, "noise_sd": noise_sd}), getattr(y, "name", None) or "y"
    response = Response(str(name), likelihood, *likelihood.read("y", rows["y"]))
    return rows["x"], replace(response, indexes=indexes_of(rows)).with_noise(rows["noise_sd"])


def unless_normal(likelihood: Likelihood) -> str:
    return "" if likelihood is NORMAL else f", likelihood={likelihood.name!r}"


class ArrayPrior(NamedTuple):
    """At most one of these is given."""

    prior_sd: float | None
    prior_scale: float | None

    def model(self, title: str, design: ArrayDesign) -> Model:
        if None not in self:
            raise ModelError(
                "prior_scale widens the default prior, and prior_sd replaces it. Give one."
            )
        scale = None if self.prior_scale is None else checked_scale(self.prior_scale)
        return regression_model(
            title, design.with_prior_sd(self.prior_sd), design.default_scales.changed(scale)
        )

    def polynomial(self, points: Points, degree: int) -> Model:
        kind = unless_normal(points.response.likelihood)
        return self.model(f"polynomial(degree={degree}{kind})", Powers(points, degree))

    def spline(self, points: Points, freedom: int) -> Model:
        kind = unless_normal(points.response.likelihood)
        return self.model(f"spline(df={freedom}{kind})", Spline(points, freedom))


@maker
def polynomial(
    x: Any,
    y: Any,
    degree: int,
    *,
    likelihood: str = "normal",
    prior_sd: float | None = None,
    prior_scale: float | None = None,
    noise_sd: Any = None,
) -> Model:
    """Regress y on a polynomial in x.

    A fit reports "coefficients", in ascending raw powers of x, and any noise as "sigma".

    Args:
        x: The inputs.
        y: The targets.
        degree: From 0 to 50.
        likelihood: "normal", "student-t" for outliers, "poisson" or "negative-binomial" for
            counts, or "bernoulli" for two classes. Only the first has a closed form.
        prior_sd: Gives the coefficients independent Normal(0, prior_sd) priors, as in Bishop
            (2006). The default needs no scale, and does not depend on the units of x.
        prior_scale: The width of that default. With noise it is 1, where a formula has 0.354.
        noise_sd: Fixes the noise: one number, or an error bar for each point. By default log
            sigma has a flat prior.

    Returns:
        A `Model`. Print it to see its priors.

    Raises:
        ModelError: x or y is not valid, or x has too few distinct values for the degree.

    Example:
        >>> import bayespp as bp
        >>> x, y = [0, 1, 2, 3, 4, 5, 6], [0.1, 1.2, 1.9, 3.2, 3.9, 5.1, 5.8]
        >>> bp.fit(bp.models.polynomial(x, y, 1)).mean["coefficients"].round(1)
        array([0.2, 1. ])

    References:
        Liang, Paulo, Molina, Clyde and Berger (2008), Mixtures of g priors for Bayesian
            variable selection.
        Bishop (2006), Pattern Recognition and Machine Learning, chapter 3.
    """
    degree = checks.whole("degree", degree, 0, MOST_DEGREE)
    x, response = read_rows(x, y, likelihood_of(likelihood, of_the_mean), noise_sd)
    return ArrayPrior(prior_sd, prior_scale).polynomial(Points(x, response, degree), degree)


@maker
def linear_regression(
    X: Any,
    y: Any,
    *,
    likelihood: str = "normal",
    prior_sd: float | None = None,
    prior_scale: float | None = None,
    noise_sd: Any = None,
) -> Model:
    """Regress y on the columns of a table.

    "coefficients" has the intercept first, so X needs no constant column. A column of text or
    of categories gives one indicator for each value but the first.

    Args:
        X: The inputs: an array, a DataFrame or a dict of columns. Text and categories become
            indicators.
        y: The targets.
        likelihood: As in `polynomial`.
        prior_sd: Gives the coefficients independent Normal(0, prior_sd) priors. The default is
            that of `polynomial`, and needs no scale.
        prior_scale: As in `polynomial`.
        noise_sd: Fixes the noise: one number, or an error bar for each point. By default log
            sigma has a flat prior.

    Returns:
        A `Model`. Print it to see its priors.

    Raises:
        ModelError: The inputs are not valid, or some columns depend on each other and there is
            no `prior_sd`.

    Example:
        >>> import bayespp as bp
        >>> table = {"dose": [1, 2, 3, 4, 5], "site": ["a", "b", "a", "b", "a"]}
        >>> list(bp.fit(bp.models.linear_regression(table, [1.1, 3.0, 2.8, 5.1, 5.0])).table.index)
        ['sigma', 'coefficients[intercept]', 'coefficients[dose]', 'coefficients[site=b]']

    References:
        Liang, Paulo, Molina, Clyde and Berger (2008), Mixtures of g priors for Bayesian
            variable selection.
    """
    design = Features(*read_rows(X, y, likelihood_of(likelihood, of_the_mean), noise_sd))
    return ArrayPrior(prior_sd, prior_scale).model("linear_regression", design)


@maker
def logistic_regression(
    X: Any, y: Any, *, prior_sd: float | None = None, prior_scale: float | None = None
) -> Model:
    """Classify between two labels of any type, from inputs as in `linear_regression`.

    "coefficients" are log odds for the last declared class of a pandas categorical. Otherwise they
    are for the label that reads as yes, or else for the later in order.

    Args:
        X: The inputs: an array, a DataFrame or a dict of columns. Text and categories become
            indicators.
        y: Two labels of any type.
        prior_sd: Gives the coefficients independent Normal(0, prior_sd) priors. The default is
            Normal(0, 2.5) on standardised, orthogonal columns.
        prior_scale: Takes the place of that 2.5, for all but the intercept.

    Returns:
        A `Model`, with no closed form.

    Raises:
        ModelError: y does not have two classes, or the inputs are not valid.

    Example:
        >>> import bayespp as bp
        >>> model = bp.models.logistic_regression([1, 2, 3, 4], ["no", "yes", "no", "yes"])
        >>> bp.fit(model, "map", random_seed=1).predict([2.5]).mean.round(2)
        array([0.5])

    References:
        Gelman, Jakulin, Pittau and Su (2008), A weakly informative default prior distribution
            for logistic and other regression models.
    """
    design = Features(*read_rows(X, y, BERNOULLI))
    return ArrayPrior(prior_sd, prior_scale).model("logistic_regression", design)


@maker
def softmax_regression(
    X: Any, y: Any, *, prior_sd: float | None = None, prior_scale: float | None = None
) -> Model:
    """Classify among up to 100 labels of any type, from inputs as in `linear_regression`.

    "coefficients" has a column for each class, in sorted order, and each row sums to zero. The
    log odds of any two classes have the prior of `logistic_regression`.

    Args:
        X: The inputs: an array, a DataFrame or a dict of columns. Text and categories become
            indicators.
        y: Labels of any type.
        prior_sd: Gives the coefficients independent Normal(0, prior_sd) priors. The default is
            Normal(0, 2.5) on standardised, orthogonal columns.
        prior_scale: Takes the place of that 2.5, for all but the intercept.

    Returns:
        A `Model`, with no closed form.

    Raises:
        ModelError: y has under 2 or over 100 classes, or the inputs are not valid.

    Example:
        >>> import bayespp as bp
        >>> model = bp.models.softmax_regression([1, 2, 3, 4, 5, 6], list("aabbcc"))
        >>> list(bp.decide(bp.fit(model, "map", random_seed=1).predict([0, 9])).actions)
        ['a', 'c']
    """
    design = Features(*read_rows(X, y, CATEGORICAL))
    return ArrayPrior(prior_sd, prior_scale).model("softmax_regression", design)


@maker
def spline(
    x: Any, y: Any, freedom: int, likelihood: str, prior_scale: float | None, noise_sd: Any
) -> Model:
    """One of those that `select_polynomial` compares."""
    x, response = read_rows(x, y, likelihood_of(likelihood, of_the_mean), noise_sd)
    return ArrayPrior(None, prior_scale).spline(Points(x, response, 1), freedom)
