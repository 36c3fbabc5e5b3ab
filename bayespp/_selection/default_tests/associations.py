"""`correlation_test`, `proportion_test` and `contingency_test`."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
from scipy import special

from bayespp._core.arrays import Array, Seed
from bayespp._core.errors import ModelError
from bayespp._core.inputs import checks
from bayespp._core.inputs.alignment import indexes_of, matched
from bayespp._core.results.diagnostics import Diagnostic, note
from bayespp._core.results.result import FIT_UNCHECKED, verb
from bayespp._core.results.text import counted
from bayespp._selection.default_tests.result import DefaultTest, Plan, tested
from bayespp.models import _tested
from bayespp.models._likelihoods.doubts import outlier
from bayespp.models._likelihoods.readers import check_targets
from bayespp.models._samples import SIGNS

_MOST_CELLS = 10_000


def _outlying_pairs(x: Array, y: Array) -> Iterator[Diagnostic]:
    """Along each variable, and along each principal axis of the two."""
    u, v = ((each - each.mean()) / np.hypot.reduce(each - each.mean()) for each in (x, y))
    for errors, values in ((u, x), (v, y), (u + v, y), (u - v, y)):
        yield from outlier(errors, 1 / len(x), values, "test the ranks of x and y", tests=4)


def _stretched_beta(rho: Array, scale: float) -> Array:
    return (1 - rho**2) ** (1 / scale - 1) / special.beta(0.5, 1 / scale)


@verb
def correlation_test(
    x: Any,
    y: Any,
    *,
    alternative: str = "two-sided",
    prior_scale: float | None = None,
    random_seed: Seed = None,
) -> DefaultTest:
    """Weigh a correlation between two normal variables against none.

    (rho + 1) / 2 has the prior Beta(1 / r, 1 / r), as in R's BayesFactor. Pairs with a missing
    value are dropped, with a note.

    Args:
        x: The first variable.
        y: The second, with a value for each of x.
        alternative: "two-sided", or "greater" or "less" for a correlation of that sign.
        prior_scale: The width r. It is 1/3 by default, and 1 is JASP's uniform prior.
        random_seed: Only for posterior draws. The Bayes factor is exact.

    Returns:
        A `Comparison` of "effect" and "null". Its `effect` is a `Fit` of the "correlation".

    Raises:
        ModelError: There are under 3 pairs, a variable is constant, or the points lie on a line.

    Example:
        >>> import bayespp as bp
        >>> test = bp.correlation_test([1, 2, 3, 4, 5, 6, 7, 8], [2, 1, 4, 3, 7, 8, 6, 9])
        >>> test.best
        'effect'

    References:
        Ly, Verhagen and Wagenmakers (2016), Harold Jeffreys's default Bayes factor hypothesis
            tests.
    """
    checks.one_of("alternative", alternative, SIGNS)
    given = {"x": x, "y": matched("y", y, indexes_of(x))}
    x, y = (checks.column(name, values, allow_missing=True) for name, values in given.items())
    if len(x) != len(y):
        raise ModelError(f"x has {len(x):,} values and y has {len(y):,}.")
    is_complete = ~np.isnan(x + y)
    x, y, dropped = x[is_complete], y[is_complete], int(np.sum(~is_complete))
    if len(x) < 3:
        raise ModelError(f"Too few complete pairs: {len(x)}. A correlation needs at least 3.")
    for name, values in {"x": x, "y": y}.items():
        check_targets(len(x), values, name)
        if not checks.difference(values.max(), values.min()):
            raise ModelError(f"{name} is constant, so it has no correlation.")
    if 1 - abs(r := np.corrcoef(x / np.abs(x).max(), y / np.abs(y).max())[0, 1]) < 1e-15:
        raise ModelError("The points lie exactly on a line, so the evidence is unbounded.")
    title = f"Bayesian correlation test: {alternative}, r = {r:.3f}, {counted(len(x), 'pair')}"
    family, signs = partial(_tested.correlation, x, y), SIGNS[alternative]
    plan = Plan(title, family, signs, 1 / 3, FIT_UNCHECKED, prior=_stretched_beta)
    message = f"Dropped {counted(dropped, 'pair')} that lacked a number."
    found = [note("dropped-rows", message, dropped)] if dropped else []
    found += list(_outlying_pairs(x, y))[:1]
    return tested(plan, prior_scale, checks.generator(random_seed), found)


def _logistic_in_odds(null: float, p: Array, scale: float) -> Array:
    below = special.expit((special.logit(p) - special.logit(null)) / scale)
    return below * (1 - below) / (scale * p * (1 - p))


@verb
def proportion_test(
    successes: int,
    trials: int,
    p: float = 0.5,
    *,
    alternative: str = "two-sided",
    prior_scale: float | None = None,
    random_seed: Seed = None,
) -> DefaultTest:
    """Weigh a proportion that differs from p against one that equals it.

    Its log odds have a logistic prior around those of p, as in R's BayesFactor.

    Args:
        successes: How many trials succeeded.
        trials: How many there were.
        p: The proportion under the null.
        alternative: "two-sided", or "greater" or "less" for a proportion on that side of p.
        prior_scale: The scale of the logistic prior. It is 1/2 by default.
        random_seed: Only for posterior draws. The Bayes factor is exact.

    Returns:
        A `Comparison` of "effect" and "null". Its `effect` is a `Fit` of the "proportion".

    Raises:
        ModelError: The counts are not two whole numbers, or p is not between 0 and 1.

    Example:
        >>> import bayespp as bp
        >>> test = bp.proportion_test(16, 20, alternative="greater")
        >>> round(test.log_bayes_factor("effect", "null"), 2)
        2.87
    """
    checks.one_of("alternative", alternative, SIGNS)
    counts = [checks.counts(name, x) for name, x in (("successes", successes), ("trials", trials))]
    if any(len(each) != 1 for each in counts):
        raise ModelError("successes and trials must be one count each. For groups, use a table.")
    (successes,), (trials,), p = counts[0].tolist(), counts[1].tolist(), checks.probability("p", p)
    if successes > trials or not trials:
        raise ModelError(f"There cannot be a test of {successes:,} successes in {trials:,} trials.")
    title = (
        f"Bayesian test of a proportion: {alternative}, {successes:,} of {trials:,} against {p:g}"
    )
    family, prior = partial(_tested.proportion, successes, trials, p), partial(_logistic_in_odds, p)
    plan = Plan(
        title, family, SIGNS[alternative], 0.5, "It takes the trials as independent.", p, prior
    )
    return tested(plan, prior_scale, checks.generator(random_seed), [])


def _table_of(counts: Any) -> Array:
    values = checks.real_array("counts", counts)
    if values.ndim != 2 or min(values.shape) < 2 or values.size > _MOST_CELLS:
        raise ModelError(
            f"counts must be a table of 2 by 2 or more, with up to {_MOST_CELLS:,} cells, and has "
            f"the shape {values.shape}. From two columns of labels, use pd.crosstab(a, b)."
        )
    if not (table := checks.counts("counts", values.ravel()).reshape(values.shape)).any():
        raise ModelError("The table is empty.")
    if min(table.shape) > 2 and all((x[-1] == x[:-1].sum(axis=0)).all() for x in (table, table.T)):
        raise ModelError(
            "The last row and column are the sums of the others. Leave the totals out."
        )
    return table


@verb
def contingency_test(
    counts: Any,
    *,
    fixed: str | None = None,
    prior_scale: float | None = None,
    random_seed: Seed = None,
) -> DefaultTest:
    """Weigh an association between the rows and the columns of a table against none.

    The priors are Gunel and Dickey's, as in R's BayesFactor.

    Args:
        counts: The table, as an array or a DataFrame, without totals.
        fixed: "rows" or "columns", if the design fixed their totals. By default only the grand
            total is fixed.
        prior_scale: The concentration of the Dirichlet prior in each cell, which is 1 by default
            and no less. A higher one expects a weaker association.
        random_seed: Only for posterior draws. The Bayes factor is exact.

    Returns:
        A `Comparison` of "effect" and "null". Its `effect` is a `Fit` of the "log_odds_ratio" of a
        2 by 2 table, or else of "cramers_v", and of the cells' "probabilities". With fixed totals
        those are by sample, and then by outcome.

    Raises:
        ModelError: The table does not hold counts, or it holds its totals.

    Example:
        >>> import bayespp as bp
        >>> test = bp.contingency_test([[15, 15], [7, 23]])
        >>> round(test.log_bayes_factor("effect", "null"), 2)
        1.44

    References:
        Gunel and Dickey (1974), Bayes factors for independence in contingency tables.
    """
    if fixed is not None:
        checks.one_of("fixed", fixed, ("rows", "columns"))
    table, axes = _table_of(counts), getattr(counts, "axes", [])
    title = "Bayesian test of a {} by {} table: ".format(*table.shape)
    title += counted(int(table.sum()), "observation") + (f", fixed {fixed}" if fixed else "")
    table, axes = (table.T, axes[::-1]) if fixed == "columns" else (table, axes)
    if fixed and not table.sum(axis=1).all():
        raise ModelError(f"One of the fixed {fixed} is empty. Leave it out.")

    def family(scale: float, signs: tuple[int, ...]) -> _tested.TestedFamily:
        if scale < 1:
            raise ModelError(f"A table's prior_scale must be at least 1, not {scale:g}.")
        found = _tested.table(table, bool(fixed), scale, signs)
        found.labels["probabilities"] = [list(axis) for axis in axes]
        return found

    checked = "It takes the observations as independent."
    plan = Plan(title, family, SIGNS["two-sided"], 1.0, checked, least_scale=1.0)
    return tested(plan, prior_scale, checks.generator(random_seed), [])
