"""`t_test`."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from scipy import special

from bayespp._core.arrays import Array, Seed
from bayespp._core.errors import ModelError
from bayespp._core.inputs import checks
from bayespp._core.inputs.alignment import indexes_of, matched
from bayespp._core.results.diagnostics import Diagnostic, graded, note
from bayespp._core.results.result import FIT_UNCHECKED, verb
from bayespp._core.results.text import counted
from bayespp._selection.default_tests.result import DefaultTest, Plan, tested
from bayespp._selection.ppc import posterior_predictive_check
from bayespp.models._likelihoods.doubts import outlier
from bayespp.models._likelihoods.readers import check_targets
from bayespp.models._samples import SIGNS, Samples, SamplesFamily
from bayespp.models._tested import two_spreads

_DEFAULT_SCALE = 2**0.5 / 2
_ROBUSTLY = "use select_terms with likelihood='student-t'"
_UNEQUAL, _MISLEADING = 0.01, 1.15  # a p-value, and a ratio of standard errors


def _cauchy(effect: Array, scale: float) -> Array:
    return scale / (np.pi * (scale**2 + effect**2))


def _unequal_spreads(first: Array, second: Array, samples: Samples) -> list[Diagnostic]:
    """Pooling misleads only where the samples differ in size as well as in spread."""
    counts = np.array([len(first), len(second)])
    if counts.min() < 2:
        return []
    variances = np.array([first.var(ddof=1), second.var(ddof=1)]).clip(1e-300)
    pooled = samples.squares / samples.sample.dof / samples.sample.size
    factor = float(np.sqrt(variances @ (1 / counts) / pooled))
    below = special.fdtr(*(counts - 1), min(variances[0] / variances[1], 1e300))
    if 2 * min(below, 1 - below) > _UNEQUAL or max(factor, 1 / factor) < _MISLEADING:
        return []
    message = (
        "The samples have sds of {:.3g} and {:.3g}, and differ in size, so pooling them ".format(
            *np.sqrt(variances)
        )
        + f"{'overstates' if factor > 1 else 'understates'} the evidence for an effect. Use "
        "equal_variance=False."
    )
    return [graded("unequal-spreads", message, max(factor, 1 / factor), _MISLEADING, bad=True)]


def _refuse_rounding_error(first: Array, second: Array, dtypes: list[Any]) -> None:
    """The differences carry the rounding error of the values, however small they are themselves."""
    epsilon = max(np.finfo(each if each.kind == "f" else float).eps for each in dtypes)
    if np.any(known := np.isfinite(shifts := first - second)):
        shift, (first, second) = np.median(shifts[known]), (first[known], second[known])
        noise = 4 * epsilon * np.fmax(np.abs(first), np.abs(second))
        if known.sum() > 1 and np.all(np.abs(shifts[known] - shift) <= noise + np.median(noise)):
            raise ModelError(
                "The differences do not vary, save by rounding error, so the noise cannot be "
                "estimated."
            )


def _complete(x: Any, y: Any, paired: bool) -> tuple[Array, Array | None, int]:
    """The one or two samples, and how many values or pairs were missing."""
    y = matched("y", y, indexes_of(x)) if paired else y
    first = checks.column("x", x, allow_missing=True)
    second = None if y is None else checks.column("y", y, allow_missing=True)
    if paired:
        if second is None or len(first) != len(second):
            raise ModelError("A paired test needs x and y, with one value in each for every pair.")
        _refuse_rounding_error(first, second, [np.asarray(each).dtype for each in (x, y)])
        first, second = first - second, None
    kept = [values[~np.isnan(values)] for values in (first, second) if values is not None]
    if not all(map(len, kept)) or sum(map(len, kept)) <= len(kept):
        raise ModelError(
            f"Too few values to show the noise: {' and '.join(str(len(v)) for v in kept)}."
        )
    for values in kept:
        check_targets(len(values), values, "x")
    dropped = len(first) + (0 if second is None else len(second)) - sum(map(len, kept))
    return kept[0], None if second is None else kept[1], dropped


@verb
def t_test(
    x: Any,
    y: Any = None,
    *,
    paired: bool = False,
    equal_variance: bool = True,
    mu: float = 0,
    alternative: str = "two-sided",
    prior_scale: float | None = None,
    random_seed: Seed = None,
) -> DefaultTest:
    """Weigh an effect against none, in one sample, in pairs, or between two samples.

    The effect size is the mean, or the difference in means, less `mu` and over the sd. Its prior
    is a Cauchy, as in R's BayesFactor and in JASP. Missing values are dropped, with a note.

    Args:
        x: A sample.
        y: A second sample, to subtract from the first.
        paired: Whether x and y are two measurements of the same cases.
        equal_variance: Whether two samples share their sd. If not, the effect size is in units of
            the root of the mean of their variances.
        mu: The mean, or the difference, under the null.
        alternative: "two-sided", or "greater" or "less" for an effect of that sign.
        prior_scale: The scale of the Cauchy prior. It is 0.707 by default.
        random_seed: Only for posterior draws. The Bayes factor is exact.

    Returns:
        A `Comparison` of "effect" and "null". Its attribute `effect` is a `Fit` with the
        posterior of "effect_size".

    Raises:
        ModelError: There are too few values, they do not vary, or pairs do not match.

    Example:
        >>> import bayespp as bp
        >>> test = bp.t_test([1.2, 2.4, 1.3, 1.3, 0.0, 1.0, 1.8, 0.8, 4.6, 1.4])
        >>> round(test.log_bayes_factor("effect", "null"), 2)
        2.85

    References:
        Rouder, Speckman, Sun, Morey and Iverson (2009), Bayesian t tests for accepting and
            rejecting the null hypothesis.
    """
    checks.one_of("alternative", alternative, SIGNS)
    first, second, dropped = _complete(x, y, paired)
    samples = Samples(first, second, checks.number("mu", mu))
    if not equal_variance and second is None:
        raise ModelError("equal_variance=False is for two samples that are not paired.")
    message = f"Dropped {counted(dropped, 'pair' if paired else 'value')} that had no number."
    found = [note("dropped-rows", message, dropped)] if dropped else []
    kind, (t, dof, _) = (
        "paired" if paired else "one sample" if second is None else "two samples",
        samples.sample,
    )
    title = f"Bayesian t test: {kind}, {alternative}, t({dof:,}) = {t:.3f}"
    checked = "The values passed a check of normal noise."
    plan = Plan(
        title,
        partial(SamplesFamily, samples),
        SIGNS[alternative],
        _DEFAULT_SCALE,
        checked,
        0,
        _cauchy,
    )
    rng, sizes = checks.generator(random_seed), np.bincount(samples.group)
    errors = samples.y - (np.bincount(samples.group, samples.y) / sizes)[samples.group]
    # With unequal variances, each sample is judged by its own.
    parts = [samples.group >= 0] if equal_variance else [samples.group == k for k in (0, 1)]
    for own in parts:
        leverages = 1 / sizes[samples.group[own]]
        found += outlier(errors[own], leverages, samples.y[own], _ROBUSTLY, len(parts))
    if not equal_variance:
        title = f"Bayesian t test: two samples with unequal variances, {alternative}"
        plan = plan._replace(
            title=title, family=partial(two_spreads, samples), checked=FIT_UNCHECKED
        )
        return tested(plan, prior_scale, rng, found)
    found += [] if second is None else _unequal_spreads(first, second, samples)
    # What needs checking is the shape of the noise, whichever side the mean is on.
    free = plan.evidence(SIGNS["two-sided"], np.random.default_rng(0), _DEFAULT_SCALE)._fit
    check = posterior_predictive_check(free, np.random.default_rng(0))
    if not check.passed:
        message = (
            "The values do not look normal with one variance. The test bears that well in large "
            "samples, but not outliers. For those, try a regression with the Student-t likelihood."
        )
        found.append(note("misfit", message, check.diagnostics[0].value))
    return replace(tested(plan, prior_scale, rng, found), predictive_check=check)
