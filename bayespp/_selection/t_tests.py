"""`t_test`."""

from collections.abc import Hashable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from bayespp._core.arrays import Array, Seed
from bayespp._core.errors import ModelError
from bayespp._core.inputs import checks
from bayespp._core.inputs.alignment import indexes_of, matched
from bayespp._core.interfaces.family import Scalable
from bayespp._core.results.diagnostics import note
from bayespp._core.results.result import Block, FrozenDict, verb
from bayespp._core.results.text import counted
from bayespp._inference.fitted import Fit
from bayespp._selection.comparison.result import Comparison
from bayespp._selection.comparison.winner import diagnose_lead
from bayespp._selection.marginal_likelihood.jobs import exact_evidence
from bayespp._selection.marginal_likelihood.result import Evidence
from bayespp._selection.ppc import posterior_predictive_check
from bayespp.models._base import CatalogueModel
from bayespp.models._designs import check_targets
from bayespp.models._formula.scales import checked_scale
from bayespp.models._samples import SIGNS, Samples, SamplesFamily, SamplesPosterior

_DEFAULT_SCALE = 2**0.5 / 2


def _evidence(samples: Samples, signs: tuple[int, ...], seed: Seed, scale: float) -> Evidence:
    family = SamplesFamily(samples, checked_scale(scale), signs)
    posterior = SamplesPosterior(family, checks.generator(seed))
    fit = Fit(method="exact", model=CatalogueModel(family), _posterior=posterior)
    value = samples.null_log_evidence + family.effect.log_bayes_factor
    return exact_evidence(fit, value, 0.0, samples.signature)


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class TTest(Comparison):
    """A `Comparison` of "effect" and "null", from `t_test`."""

    _samples: Samples
    _kind: str
    _alternative: str

    @property
    def effect(self) -> Fit:
        """The posterior of "effect_size", of the mean or difference, and of "sigma"."""
        return self.scores["effect"].fit

    def _name(self, label: Hashable) -> str:
        return "an effect" if label == "effect" else "the null"

    @property
    def _contrast(self) -> tuple[str, str]:
        return "effect", "null"

    def _scalable(self, label: Hashable) -> Scalable | None:
        signs = SIGNS[self._alternative] if label == "effect" else ()
        build = partial(_evidence, self._samples, signs, 0)
        return Scalable(build, self.scores["null"], (_DEFAULT_SCALE,) if signs else ())

    def _checked(self) -> str:
        return "The Bayes factor is exact. The values passed a check of normal noise."

    def _title(self) -> str:
        t, dof, _ = self._samples.sample
        return f"Bayesian t test: {self._kind}, {self._alternative}, t({dof:,}) = {t:.3f}"

    def _data(self) -> dict[str, Any]:
        lower, upper = self.effect.interval(0.9)["effect_size"]
        size = {"mean": self.effect.mean["effect_size"], "sd": self.effect.sd["effect_size"]}
        return super()._data() | {"effect_size": size | {"lower": lower, "upper": upper}}

    def _blocks(self) -> list[Block]:
        title, table, *conclusion = super()._blocks()
        return [title, table, "If there is an effect:", *self.effect._summary.blocks(), *conclusion]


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
    mu: float = 0,
    alternative: str = "two-sided",
    prior_scale: float | None = None,
    random_seed: Seed = None,
) -> TTest:
    """Weigh an effect against none, in one sample, in pairs, or between two samples.

    The effect size is the mean, or the difference in means, less `mu` and over the sd. Its prior
    is a Cauchy, as in R's BayesFactor and in JASP. Two samples share their variance. Missing
    values are dropped, with a note.

    Args:
        x: A sample.
        y: A second sample, to subtract from the first.
        paired: Whether x and y are two measurements of the same cases.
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
    scale, rng = (
        _DEFAULT_SCALE if prior_scale is None else prior_scale,
        checks.generator(random_seed),
    )
    signs = {"effect": SIGNS[alternative], "null": ()}
    message = f"Dropped {counted(dropped, 'pair' if paired else 'value')} that had no number."
    result = TTest(
        by="evidence",
        scores=FrozenDict({k: _evidence(samples, own, rng, scale) for k, own in signs.items()}),
        failures=FrozenDict(),
        model_prior=FrozenDict(effect=0.5, null=0.5),
        _samples=samples,
        _kind="paired" if paired else "one sample" if second is None else "two samples",
        _alternative=alternative,
    )
    # What needs checking is the shape of the noise, whichever side the mean is on.
    free = _evidence(samples, SIGNS["two-sided"], 0, scale).fit
    checked = posterior_predictive_check(free, np.random.default_rng(0))
    found = [note("dropped-rows", message, dropped)] if dropped else []
    if not checked.passed:
        message = (
            "The values do not look normal with one variance. The test bears that well in large "
            "samples, but not outliers. For those, try a regression with the Student-t likelihood."
        )
        found.append(note("misfit", message, checked.diagnostics[0].value))
    return replace(result, predictive_check=checked, diagnostics=(*diagnose_lead(result), *found))
