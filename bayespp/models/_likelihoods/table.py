"""The likelihoods, one record each.

With noise, the scales are those of Rouder et al. (2012), as BayesFactor and JASP set them. Those of
log odds follow Gelman et al. (2008). On the log of a rate, an effect of 1 multiplies it by e.
"""

import re
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from scipy import linalg, special

from bayespp._core.arrays import Array
from bayespp._core.inputs import checks
from bayespp._numerics.glm import kernels
from bayespp._numerics.glm.classes import Softmax
from bayespp.models._likelihoods import readers
from bayespp.models._likelihoods.record import (
    IDENTITY,
    LIKELIHOODS,
    LOG,
    LOGIT,
    Extra,
    Given,
    Likelihood,
    Link,
    Response,
    Scales,
    register,
)

STUDENT_DOF = 4  # the usual choice for robustness (Lange, Little and Taylor 1989)
DISPERSION_SD, CUTPOINT_SD = 1.0, 2.5
CUTPOINTS, CENSORED_AT = "centred_cutpoints", "censored_at"  # the second is 0 for an event
_OF_NOISE, _OF_RATES, _OF_ODDS = Scales(2**0.5 / 4, 0.5, 1.0), Scales(1, 1, 1), Scales(2.5, 2.5, 1)
_SPELLINGS = {"student": "studentt", "t": "studentt", "negbin": "negativebinomial"}
_UNEVEN_NOISE = "Try an error bar for each point, the log of y, or a model in which sigma varies."

NORMAL = register(
    Likelihood(
        name="normal",
        line="Normal({}, sigma)",
        link=IDENTITY,
        read=readers.real_numbers,
        scales=_OF_NOISE,
        intercept_sd=np.inf,
        observe=lambda pm, name, mean, own, y: pm.Normal(name, mean, own["sigma"], observed=y),
        simulate=lambda rng, mean, own: rng.normal(mean, own["sigma"]),
        score=lambda y, mean, _: (y - mean, np.ones(mean.shape)),
        noise=special.ndtr,
        remedies={
            "spread": _UNEVEN_NOISE,
            "shape": "Try likelihood='student-t', or the log of y.",
            "outlier": "use likelihood='student-t'",
        },
        is_conjugate=True,
    )
)


def _student_score(y: Array, mean: Array, own: Given) -> tuple[Array, Array]:
    weights = (STUDENT_DOF + 1) / (STUDENT_DOF + ((y - mean) / own["sigma"]) ** 2)
    return weights * (y - mean), weights


register(
    replace(
        NORMAL,
        name="student-t",
        line=f"StudentT({STUDENT_DOF}, {{}}, sigma)",
        observe=lambda pm, name, mean, own, y: pm.StudentT(
            name, nu=STUDENT_DOF, mu=mean, sigma=own["sigma"], observed=y
        ),
        simulate=lambda rng, mean, own: (
            mean + own["sigma"] * rng.standard_t(STUDENT_DOF, mean.shape)
        ),
        score=_student_score,
        noise=partial(special.stdtr, STUDENT_DOF),
        remedies={"spread": _UNEVEN_NOISE},
        is_conjugate=False,
        remark=f" The noise was Student-t, with {STUDENT_DOF} degrees of freedom.",
    )
)

_BY_GROUP = "Try a term for each group of rows that may differ."
_MORE_DISPERSED = "Use likelihood='negative-binomial'."
POISSON = register(
    Likelihood(
        name="poisson",
        line="Poisson({})",
        link=LOG,
        read=readers.counts,
        holds="counts",
        scales=_OF_RATES,
        intercept_sd=10.0,
        observe=lambda pm, name, mean, _, y: pm.Poisson(name, mean, observed=y),
        simulate=lambda rng, mean, _: rng.poisson(mean),
        score=lambda y, mean, _: (y - mean, mean),
        remedies=dict.fromkeys(("overdispersion", "spread", "shape"), _MORE_DISPERSED)
        | {"zeros": "Use likelihood='zero-inflated-poisson' or 'negative-binomial'."},
        kernel=lambda response: kernels.Poisson(response.y),
    )
)


def _shape(own: Given) -> Any:
    return own["dispersion"].clip(kernels.LEAST_DISPERSION, np.inf) ** -2


def _dispersed_score(y: Array, mean: Array, own: Given) -> tuple[Array, Array]:
    excess = 1 + mean / _shape(own)
    return (y - mean) / excess, mean / excess


DISPERSION = Extra(
    "dispersion",
    f"HalfNormal({DISPERSION_SD:g})",
    lambda pm, name, _: pm.HalfNormal(name, DISPERSION_SD),
)
NEGATIVE_BINOMIAL = register(
    replace(
        POISSON,
        name="negative-binomial",
        line="NegativeBinomial({}), with the variance mean + (dispersion * mean)^2",
        extras=(DISPERSION,),
        observe=lambda pm, name, mean, own, y: pm.NegativeBinomial(
            name, mean, _shape(own), observed=y
        ),
        simulate=lambda rng, mean, own: rng.poisson(rng.gamma(_shape(own), mean / _shape(own))),
        score=_dispersed_score,
        remedies={
            "spread": _BY_GROUP,
            "zeros": "Use likelihood='zero-inflated-negative-binomial'.",
        },
        kernel=lambda response: kernels.NegativeBinomial(response.y),
    )
)


def _zero_inflated(
    base: Likelihood, observe: Callable[..., Any], at_zero: Callable[..., Array], **more: Any
) -> Likelihood:
    """A `zero_share` of the rows are zero whatever their terms (Lambert 1992)."""

    def score(y: Array, mean: Array, own: Given) -> tuple[Array, Array]:
        share, (slopes, weights) = own["zero_share"], base.score(y, mean, own)
        extra = share / (share + (1 - share) * at_zero(mean, own))  # the chance that a zero is one
        lost = base.score(0 * mean, mean, own)[0] ** 2 * at_zero(mean, own) * extra
        return slopes * (1 - extra * (y == 0)), (1 - share) * (weights - lost).clip(1e-12)

    return replace(
        base,
        name=f"zero-inflated-{base.name}",
        line=f"0 with the probability zero_share, and else {base.line}",
        extras=(*base.extras, Extra("zero_share", "Uniform(0, 1)", lambda pm, x, _: pm.Uniform(x))),
        observe=observe,
        simulate=lambda rng, mean, own: (
            base.simulate(rng, mean, own) * (rng.random(mean.shape) > own["zero_share"])
        ),
        score=score,
        expected=lambda mean, own, _: (1 - own["zero_share"]) * mean,
        kernel=None,
        **more,
    )


register(
    _zero_inflated(
        POISSON,
        lambda pm, name, mean, own, y: pm.ZeroInflatedPoisson(
            name, 1 - own["zero_share"], mean, observed=y
        ),
        lambda mean, _: np.exp(-mean),
        remedies=dict.fromkeys(
            ("overdispersion", "spread", "shape"),
            "Use likelihood='zero-inflated-negative-binomial'.",
        ),
    )
)
register(
    _zero_inflated(
        NEGATIVE_BINOMIAL,
        lambda pm, name, mean, own, y: pm.ZeroInflatedNegativeBinomial(
            name, 1 - own["zero_share"], mean, _shape(own), observed=y
        ),
        lambda mean, own: (1 + mean / _shape(own)) ** -_shape(own),
        remedies={"spread": _BY_GROUP},
    )
)

GAMMA = register(
    Likelihood(
        name="gamma",
        line="Gamma, with the mean {} and the sd dispersion * mean",
        link=LOG._replace(name="log mean"),
        read=readers.positive_numbers,
        scales=_OF_RATES,
        intercept_sd=np.inf,  # so that the units of y play no part
        extras=(DISPERSION,),
        observe=lambda pm, name, mean, own, y: pm.Gamma(
            name, _shape(own), _shape(own) / mean, observed=y
        ),
        simulate=lambda rng, mean, own: rng.gamma(_shape(own), mean / _shape(own)),
        score=lambda y, mean, own: (_shape(own) * (y / mean - 1), _shape(own) + 0 * mean),
        remedies={"spread": _BY_GROUP, "shape": "Try the log of y, with normal noise."},
    )
)


def _log_normal(name: str, centre: float, sd: float) -> Extra:
    return Extra(
        name, f"LogNormal({centre:g}, {sd:g})", lambda pm, x, _: pm.LogNormal(x, centre, sd)
    )


def _weibull(pm: Any, name: str, scale: Any, own: Given, y: Array) -> Any:
    if (end := own.get(CENSORED_AT)) is None:
        return pm.Weibull(name, own["shape"], scale, observed=y)
    times = pm.Weibull.dist(own["shape"], scale)
    return pm.Censored(name, times, upper=pm.math.switch(end > 0, end, np.inf), observed=y)


def _weibull_times(rng: np.random.Generator, scale: Array, own: Given) -> Array:
    end = own.get(CENSORED_AT, 0)
    times = scale * rng.weibull(own["shape"], scale.shape)
    return np.where((end > 0) & (times > end), end, times)


def _weibull_score(y: Array, scale: Array, own: Given) -> tuple[Array, Array]:
    hazard, is_event = (y / scale) ** own["shape"], y != own.get(CENSORED_AT, 0)
    weights = np.broadcast_to(own["shape"] ** 2 * is_event.mean(), hazard.shape)
    return own["shape"] * (hazard - is_event), weights


register(
    replace(
        GAMMA,
        name="weibull",
        line="Weibull(shape, with the scale {})",
        link=LOG._replace(name="log time"),
        second_column="event",
        extras=(_log_normal("shape", 0, 1),),
        observe=_weibull,
        simulate=_weibull_times,
        score=_weibull_score,
        expected=lambda scale, own, _: scale * special.gamma(1 + 1 / own["shape"]),
        remedies={
            "spread": _BY_GROUP,
            "shape": "The hazard may rise and then fall, or the reverse.",
        },
    )
)


def _beta_shapes(mean: Any, own: Given) -> tuple[Any, Any]:
    return own["precision"] * mean, own["precision"] * (1 - mean)


def _beta_score(y: Array, mean: Array, own: Given) -> tuple[Array, Array]:
    """Ferrari and Cribari-Neto (2004)."""
    (a, b), slope = _beta_shapes(mean, own), own["precision"] * mean * (1 - mean)
    misses = special.logit(y.clip(1e-15, 1 - 1e-15)) - special.digamma(a) + special.digamma(b)
    return slope * misses, slope**2 * (special.polygamma(1, a) + special.polygamma(1, b))


register(
    Likelihood(
        name="beta",
        line="Beta, with the mean {} and the variance mean (1 - mean) / (1 + precision)",
        link=LOGIT,
        read=readers.shares,
        scales=_OF_ODDS,
        intercept_sd=2.5,
        extras=(_log_normal("precision", 3, 2.5),),
        observe=lambda pm, name, mean, own, y: pm.Beta(name, *_beta_shapes(mean, own), observed=y),
        simulate=lambda rng, mean, own: rng.beta(*_beta_shapes(mean, own)),
        score=_beta_score,
        remedies={"spread": _BY_GROUP},
    )
)

BERNOULLI = register(
    Likelihood(
        name="bernoulli",
        line="Bernoulli({})",
        link=LOGIT,
        read=readers.two_classes,
        holds="classes",
        scales=_OF_ODDS,
        intercept_sd=2.5,
        observe=lambda pm, name, p, _, y: pm.Bernoulli(name, p, observed=y),
        simulate=lambda rng, p, _: rng.binomial(1, p),
        score=lambda y, p, _: (y - p, p * (1 - p)),
        kernel=lambda response: kernels.Binomial(response.y, np.ones(len(response.y))),
    )
)

_ROW_EFFECT = "Number the rows in a column, and add (1 | that column)."
register(
    replace(
        BERNOULLI,
        name="binomial",
        line="Binomial(trials, {})",
        read=readers.counts,
        holds="counts",
        second_column="trials",
        observe=lambda pm, name, p, own, y: pm.Binomial(name, own["trials"], p, observed=y),
        simulate=lambda rng, p, own: rng.binomial(own["trials"], p),
        score=lambda y, p, own: (y - own["trials"] * p, own["trials"] * p * (1 - p)),
        remedies=dict.fromkeys(("overdispersion", "spread", "shape"), _ROW_EFFECT),
        kernel=lambda response: kernels.Binomial(response.y, response.columns["trials"]),
    )
)


def _cutpoints(pm: Any, name: str, response: Response) -> Any:
    shares = np.cumsum(np.bincount(response.y.astype(int)))[:-1] / len(response.y)
    in_order = {"transform": pm.distributions.transforms.ordered, "initval": special.logit(shares)}
    return pm.Normal(name, 0, CUTPOINT_SD, shape=len(shares), **in_order)


def _ordinal_score(y: Array, eta: Array, own: Given) -> tuple[Array, Array]:
    cuts = np.pad(own[CUTPOINTS], ((1, 1), (0, 0)), constant_values=(-np.inf, np.inf))
    draws = np.arange(cuts.shape[1])
    below = special.expit([cuts[y.astype(int) + side, draws] - eta for side in (0, 1)])
    return below.sum(axis=0) - 1, np.sum(below * (1 - below), axis=0)


def _expected_class(eta: Array, own: Given, response: Response) -> Array:
    values: Any = response.class_values
    steps = zip(np.diff(values), own[CUTPOINTS], strict=True)
    return values[0] + sum(step * special.expit(eta - cut) for step, cut in steps)


register(
    Likelihood(
        name="ordinal",
        line="OrderedLogistic({}, cutpoints)",
        link=Link("logit"),  # on the odds of lying above each cutpoint
        read=readers.ranks,
        holds="ranks",
        scales=_OF_ODDS,
        intercept_sd=0.0,
        extras=(
            Extra(
                CUTPOINTS,
                f"Normal(0, {CUTPOINT_SD:g}), in order, at the mean of the terms",
                _cutpoints,
            ),
        ),
        observe=lambda pm, name, eta, own, y: pm.OrderedLogistic(
            name, eta, own[CUTPOINTS], compute_p=False, observed=y
        ),
        simulate=lambda rng, eta, own: np.sum(rng.logistic(eta)[..., None, :] > own[CUTPOINTS], -2),
        score=_ordinal_score,
        expected=_expected_class,
        kernel=lambda response: kernels.Ordinal.of_classes(response.y),
    )
)


def _one_class(rng: np.random.Generator, p: Array, _: Given) -> Array:
    return np.argmax(np.log(p) + rng.gumbel(size=p.shape), axis=-2)


def _class_score(y: Array, p: Array, _: Given) -> tuple[Array, Array]:
    return (y[..., None, :] == np.arange(p.shape[-2])[:, None]) - p, p * (1 - p)


CATEGORICAL = register(
    Likelihood(
        name="categorical",
        line="Categorical({})",
        link=Link(
            "softmax",
            partial(special.softmax, axis=-2),
            lambda pm, x: pm.math.softmax(x, axis=-1),
            "softmax({})",
        ),
        read=readers.classes,
        holds="classes",
        scales=_OF_ODDS,
        intercept_sd=2.5,
        observe=lambda pm, name, p, _, y: pm.Categorical(name, p, observed=y),
        simulate=_one_class,
        score=_class_score,
        # Orthonormal contrasts sum to zero over the classes, and favour none of them.
        contrasts=lambda count: linalg.helmert(count) / np.sqrt(2),
        kernel=lambda response: Softmax(response.y, len(response.classes or ())),
        remark=" The priors held for the log odds of each pair of classes.",
    )
)


def likelihood_of(given: Any, suits: Callable[[Likelihood], bool] = bool) -> Likelihood:
    """Allow for the usual spellings, such as StudentT and student_t."""
    choices = {name: record for name, record in LIKELIHOODS.items() if suits(record)}
    bare = re.sub("[-_ ]", "", str(given).lower())
    names = {name.replace("-", ""): name for name in choices}
    checks.one_of("likelihood", name := names.get(_SPELLINGS.get(bare, bare), given), choices)
    return choices[name]


def of_the_mean(likelihood: Likelihood) -> bool:
    """Arrays and curves need one column as the response, and one mean for each row."""
    is_the_mean = likelihood.expected is Likelihood.expected
    return is_the_mean and not (likelihood.second_column or likelihood.contrasts)
