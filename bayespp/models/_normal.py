"""Conjugate models of a normal sample."""

from typing import Any

import numpy as np

from bayespp._core.arrays import Array
from bayespp._core.errors import ModelError
from bayespp._core.inputs import checks
from bayespp._core.inputs.alignment import indexes_of
from bayespp._core.model import Model
from bayespp._exact.conjugate.normal import KnownVariance, UnknownVariance
from bayespp.models._base import CatalogueModel
from bayespp.models._conjugate import ConjugateFamily, improper_variable, prior_settings
from bayespp.models._recipes import maker


def _sample(y: Any) -> Array:
    if not len(values := checks.column("y", y)):
        raise ModelError("y is empty.")
    return values


@maker
def normal_known_variance(
    y: Any,
    noise_sd: float,
    prior_mean: float | None = None,
    prior_sd: float | None = None,
    *,
    prior: str | None = None,
) -> Model:
    """Learn the mean "mu" of a normal sample, under mu ~ Normal(prior_mean, prior_sd).

    Args:
        y: The sample.
        noise_sd: Its known standard deviation.
        prior_mean: The centre of the prior.
        prior_sd: Its width.
        prior: In place of both: "flat" (the default), which is also "jeffreys" and is improper.

    Returns:
        A `Model` with a closed form.

    Raises:
        ModelError: y is empty or not finite, or only half of the prior is given.

    Example:
        >>> import bayespp as bp
        >>> bp.fit(bp.models.normal_known_variance([1, 3, 4], 1, 0, 1)).mean["mu"]
        2.0

    References:
        Murphy (2007), Conjugate Bayesian analysis of the Gaussian distribution.
    """
    named = dict.fromkeys(("flat", "jeffreys"), (0.0, None))
    mean, sd = prior_settings(prior, {"prior_mean": prior_mean, "prior_sd": prior_sd}, named)
    values, noise_sd = _sample(y), checks.positive("noise_sd", noise_sd)
    mean = checks.number("prior_mean", mean)
    precision = 0.0 if sd is None else checks.positive("prior_sd", sd) ** -2

    def build(pm: Any) -> None:
        mu = pm.Normal("mu", mean, sd) if sd else pm.Flat("mu", initval=values.mean())
        pm.Normal("y", mu, noise_sd, observed=values)

    lines = [
        f"mu ~ Normal({mean:g}, {sd:g})" if sd else "mu ~ Flat",
        f"y ~ Normal(mu, {noise_sd:g})",
    ]
    form = KnownVariance(values, noise_sd, mean, precision)
    return CatalogueModel(
        ConjugateFamily("normal_known_variance", form, lines, build), indexes_of(y)
    )


@maker
def normal_unknown_variance(
    y: Any,
    prior_mean: float | None = None,
    prior_count: float | None = None,
    alpha: float | None = None,
    beta: float | None = None,
    *,
    prior: str | None = None,
) -> Model:
    """Learn the mean "mu" and the "variance" of a normal sample.

    The prior is variance ~ InverseGamma(alpha, beta), and mu ~ Normal with the mean `prior_mean`
    and the variance variance / prior_count.

    Args:
        y: The sample.
        prior_mean: The centre of mu's prior.
        prior_count: How many observations that centre is worth.
        alpha: The shape of the variance's prior.
        beta: Its scale.
        prior: In place of all four: "jeffreys" (the default), with the density 1 / variance, or
            "flat" in mu and the variance. Both are improper.

    Returns:
        A `Model` with a closed form.

    Raises:
        ModelError: y is empty or not finite, the prior is incomplete, or the posterior is
            improper.

    Example:
        >>> import bayespp as bp
        >>> bp.fit(bp.models.normal_unknown_variance([1, 3, 4, 8])).mean["mu"]
        4.0

    References:
        Murphy (2007), Conjugate Bayesian analysis of the Gaussian distribution.
    """
    given = {"prior_mean": prior_mean, "prior_count": prior_count, "alpha": alpha, "beta": beta}
    named = {"jeffreys": (0.0, 0.0, -0.5, 0.0), "flat": (0.0, 0.0, -1.5, 0.0)}
    mean, count, shape, scale = prior_settings(prior, given, named)
    values, proper = _sample(y), alpha is not None
    if proper:
        mean = checks.number("prior_mean", mean)
        count, shape, scale = (checks.positive(name, given[name]) for name in list(given)[1:])
    power = shape + 1.5

    def build(pm: Any) -> None:
        if proper:
            variance = pm.InverseGamma("variance", shape, scale)
            mu = pm.Normal("mu", mean, pm.math.sqrt(variance / count))
        else:
            variance = improper_variable(
                pm, "variance", lambda v: -power * pm.math.log(v), "log", np.var(values)
            )
            mu = pm.Flat("mu", initval=values.mean())
        pm.Normal("y", mu, pm.math.sqrt(variance), observed=values)

    lines = [f"p(mu, variance) is proportional to {'1 / variance' if power else '1'}"]
    if proper:
        lines = [
            f"variance ~ InverseGamma({shape:g}, {scale:g})",
            f"mu ~ Normal({mean:g}, sqrt(variance / {count:g}))",
        ]
    form = UnknownVariance(values, mean, count, shape, scale)
    lines.append("y ~ Normal(mu, sqrt(variance))")
    return CatalogueModel(
        ConjugateFamily("normal_unknown_variance", form, lines, build), indexes_of(y)
    )
