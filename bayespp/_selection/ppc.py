"""`predictive_check`: whether a fitted model could have made its own data.

Under one posterior draw, the CDF values of the observations are independent and uniform if the
model is right (Johnson 2007). A statistic's median over draws then exceeds any level at most
twice as often as the statistic itself.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from scipy import special

from bayespp._core.arrays import Array, Seed
from bayespp._core.errors import ModelError, reason_for
from bayespp._core.inputs import checks
from bayespp._core.interfaces.predictive import Replicas, subsample_rows
from bayespp._core.model import Model
from bayespp._core.results.diagnostics import Diagnostic, graded, note
from bayespp._core.results.result import Block, Result, verb
from bayespp._core.results.text import Table, counted
from bayespp._inference import fitting
from bayespp._inference.fitted import Fit

if TYPE_CHECKING:
    import pymc as pm

_DRAWS = 41
SIGNIFICANT = 1e-3
_FEWEST_ROWS, _SMOOTH_TERMS, _LARGEST_SCORE = 10, 4, 3.0
_ROWS_IN_A_BIN, _MOST_BINS = 8, 25
_TAILS, _TAIL_PENALTY = 0.1, 10  # the test of the tails adds a tenth to the false alarms
_MOST_INPUTS, _MOST_MEAN_LEVERAGE = 20, 0.2
# For each test, the size that matters, what a miss means, and what to try.
_TESTS = {
    "shape": (
        0.15,
        "The model misses the distribution of the data, by up to {0:.0%} in probability.",
        "Try another likelihood.",
    ),
    "trend": (
        0.3,
        "Along {1}, the errors follow a pattern that the model misses, with {0:.0%} of their "
        "variance.",
        "Try a more flexible curve, such as a higher degree or a spline.",
    ),
    "spread": (
        0.1,
        "The noise is not as the model has it: {1} explains {0:.0%} of the variation in the size "
        "of the errors, so some intervals are too wide and others too narrow.",
        "Try a likelihood whose spread can change with it.",
    ),
    "serial": (
        0.3,
        "Neighbouring errors along {1} are correlated, by {0:.2f}, so the data say less than the "
        "model takes them to.",
        "Try a more flexible curve, averages over longer steps, or a time series model.",
    ),
}


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class PredictiveCheck(Result):
    """Whether a model could have made its own data, from `predictive_check`.

    Attributes:
        passed: False if the data contradict the model, however slightly.

    Example:
        >>> import bayespp as bp
        >>> x, y = [0, 1, 2, 3, 4, 5, 6], [0.1, 1.2, 1.9, 3.2, 3.9, 5.1, 5.8]
        >>> list(bp.predictive_check(bp.models.polynomial(x, y, 1), random_seed=1).table.index)
        ['shape', 'trend', 'spread', 'serial']
    """

    passed: bool
    _tests: tuple[dict[str, Any], ...]
    _replicas: Replicas
    _model: Model
    _along: str  # what the rows were binned by

    _plot = "predictive_check"

    @property
    def table(self) -> pd.DataFrame:
        """The size and the p-value of the miss in "shape", "trend", "spread" and "serial"."""
        return pd.DataFrame(self._tests).set_index("test")

    def _data(self) -> dict[str, Any]:
        return {"passed": self.passed, "tests": self._tests}

    def _checked(self) -> str:
        return "Only these tests were made, and a model can be wrong in other ways."

    def _methods_in_words(self) -> Iterator[str]:
        failed = [test["test"] for test in self._tests if test["p_value"] < SIGNIFICANT]
        outcome = f"it failed in {' and '.join(failed)}" if failed else "no test failed"
        yield (
            "Fit was tested by the probability integral transform of the observations under "
            f"posterior draws (Johnson 2007), and {outcome} at p < {SIGNIFICANT}."
        )

    def _blocks(self) -> list[Block]:
        rows = [[t["test"], f"{t['size']:.3f}", f"{t['p_value']:.2g}"] for t in self._tests]
        count = counted(len(self._replicas.observed), "observation")
        return [
            f"Predictive check of {self._model._family.title}, {count}",
            Table(["test", "size of miss", "p"], rows),
            "The data look like the model's own." if self.passed else "The model misses the data.",
        ]


def _shape(pit: Array) -> tuple[float, float]:
    """Kolmogorov's distance from the uniform, or else an excess of rows outside their intervals.

    The second shows in far fewer rows, where the model's noise is much too small.
    """
    rows = pit.shape[1]
    gaps = np.sort(pit, axis=1) - (np.arange(rows) + 0.5) / rows
    distance = float(np.median(np.abs(gaps).max(axis=1))) + 0.5 / rows
    outside = int(np.median(np.sum(np.abs(pit - 0.5) > (1 - _TAILS) / 2, axis=1)))
    by_distance = 2 * float(special.smirnov(rows, distance))
    by_tails = _TAIL_PENALTY * float(special.bdtrc(outside - 1, rows, _TAILS))
    return distance, min(by_distance, by_tails)


def _places(along: Array) -> Array:
    """From 0 to 1, by rank. Tied rows share a place, so that their order cannot matter."""
    from scipy import stats

    return (stats.rankdata(along, axis=1) - 0.5) / along.shape[1]


def _trend(pit: Array, along: Array) -> tuple[float, float]:
    """The share of variance that lies between bins of neighbouring rows."""
    rows = pit.shape[1]
    bins = np.floor(_places(along) * np.clip(rows // _ROWS_IN_A_BIN, 1, _MOST_BINS)).astype(int)
    squares, counts = [], []
    for own, values in zip(np.broadcast_to(bins, pit.shape), pit - 0.5, strict=True):
        sizes = np.bincount(own)
        squares.append(12 * np.sum(np.bincount(own, values) ** 2 / sizes.clip(1)))
        counts.append(np.count_nonzero(sizes))
    size = np.clip(np.median(np.subtract(squares, counts)) / rows, 0, 1)
    return float(size), float(np.median(special.chdtrc(counts, squares)))


def _standardised(values: Array) -> Array:
    """So that a miss in shape, or in the level of the noise, does not count again."""
    centred = values - values.mean(axis=1, keepdims=True)
    return centred / centred.std(axis=1, keepdims=True).clip(1e-12)


def _normal_scores(pit: Array) -> Array:
    return special.ndtri(pit.clip(0, 1)).clip(-_LARGEST_SCORE, _LARGEST_SCORE)


def _spread(pit: Array, along: Array) -> tuple[float, float]:
    """The share of the variance of the errors' sizes that a smooth function of rank explains.

    A draw adds noise of its own to each error. Where no row has much leverage, it is averaged out.
    """
    if (rows := pit.shape[1]) < _FEWEST_ROWS:
        return 0.0, 1.0
    scores = _normal_scores(pit)
    if (leverages := scores.var(axis=0)).mean() < _MOST_MEAN_LEVERAGE:
        scores = scores.mean(axis=0, keepdims=True) / np.sqrt(1 - leverages.clip(max=0.5))
        along = along.mean(axis=0, keepdims=True)
    powers = (2 * _places(along)[..., None] - 1) ** np.arange(_SMOOTH_TERMS + 1)
    smooth, values, _ = np.linalg.svd(powers, full_matrices=False)
    is_spanned = values > 1e-8 * values[:, :1]
    parts = (_standardised(np.abs(scores))[:, None] @ smooth)[:, 0] * is_spanned
    squares, terms = np.median(np.sum(parts**2, axis=1)), is_spanned.sum(axis=1).max() - 1
    return float(max((squares - terms) / rows, 0)), float(
        special.chdtrc(terms, squares) if terms else 1
    )


def _serial(pit: Array, along: Array) -> tuple[float, float]:
    """The size of the correlation between neighbouring errors. Tied rows count as one."""
    _, places, counts = np.unique(along[0], return_inverse=True, return_counts=True)
    if (rows := len(counts)) < _FEWEST_ROWS:
        return 0.0, 1.0
    sums = np.array([np.bincount(places, own) for own in _normal_scores(pit)])
    scores = _standardised(sums / np.sqrt(counts))
    size = float(np.median(np.abs(np.sum(scores[:, 1:] * scores[:, :-1], axis=1) + 1))) / rows
    return size, 2 * float(special.ndtr(-size * np.sqrt(rows)))


def posterior_predictive_check(fit: Fit, rng: np.random.Generator) -> PredictiveCheck:
    replicas, family = fit._view.replicate(rng, _DRAWS), fit.model._family
    if not np.isfinite(pit := replicas.pit).all():
        raise ModelError("The model's CDF is undefined at some of its data.")
    # A wave that the fit ignores shows only along its input.
    inputs = {
        name: x[None, subsample_rows(len(x))]
        for name, x in islice(fit._numeric_inputs.items(), _MOST_INPUTS)
    }
    orders = (
        inputs if len(fit._curves) == 1 else {"the predicted value": replicas.expected, **inputs}
    )
    outcomes = {"shape": {"": _shape(pit)}}
    for name, statistic, own in (
        ("trend", _trend, orders),
        ("spread", _spread, orders),
        ("serial", _serial, inputs),
    ):
        outcomes |= {name: {key: statistic(pit, x) for key, x in own.items()}} if own else {}
    tests, found, along = [], [], next(iter(orders))
    for name, each in outcomes.items():
        worst, (size, tail) = min(each.items(), key=lambda item: item[1][1])
        p_value = min(1.0, 2 * tail * len(each))  # with Bonferroni's correction
        tests.append({"test": name, "size": size, "p_value": p_value})
        if p_value < SIGNIFICANT:
            matters, meaning, remedy = _TESTS[name]
            message = f"{meaning.format(size, worst)} {family.remedies().get(name, remedy)}"
            found.append(graded("misfit", message, size, matters, bad=size > matters))
            along = worst or along
    named = [
        item
        for item in fit._model_doubts
        if item.level == "doubt" and item.code != "prior-conflict"
    ]
    return PredictiveCheck(
        passed=not (found or named),
        diagnostics=(*found, *fit._with_model_doubts().diagnostics),
        _tests=tuple(tests),
        _replicas=replicas._replace(expected=np.broadcast_to(orders[along], pit.shape)),
        _model=fit.model,
        _along=along.removeprefix("the "),
    )


def check_of_fit(fit: Fit) -> tuple[PredictiveCheck | None, list[Diagnostic]]:
    """The check, if it can be made, and what a result that rests on this fit should say of it."""
    named = [item for item in fit._model_doubts if str(item) not in map(str, fit.diagnostics)]
    try:
        # A seed of its own lets closed forms give the same verdict on every run.
        checked = posterior_predictive_check(fit, np.random.default_rng(0))
    except Exception as error:  # whatever the cause, the result is worth keeping
        return None, [*named, note("not-checked", f"Its fit was not checked. {reason_for(error)}")]
    return checked, named + [item for item in checked.diagnostics if item.code == "misfit"]


@verb
def predictive_check(
    model_or_fit: "Model | pm.Model | Fit", *, random_seed: Seed = None, progressbar: bool = True
) -> PredictiveCheck:
    """Test whether the data look like those that the fitted model makes.

    If the model is right, the probability integral transform of each observation under a
    posterior draw is uniform. The tests look at its shape, for a trend, for noise that changes
    and for serial correlation, along the predicted value and along each numeric input.
    `compare` does this for its winner.

    Args:
        model_or_fit: A `Fit`, or a model to fit first.
        random_seed: The same seed gives the same result.
        progressbar: Show the progress of a long run, on a terminal only.

    Returns:
        A `PredictiveCheck`.

    Raises:
        ModelError: The target cannot be predicted, or is a class. For a class, use
            `plots.calibration`.

    Example:
        >>> import bayespp as bp
        >>> x, y = [0, 1, 2, 3, 4, 5, 6], [0.1, 1.2, 1.9, 3.2, 3.9, 5.1, 5.8]
        >>> bp.predictive_check(bp.models.polynomial(x, y, 1), random_seed=1).passed
        True

    References:
        Johnson (2007), Bayesian model assessment using pivotal quantities.
    """
    rng = checks.generator(random_seed)
    if not isinstance(model_or_fit, Fit):
        model_or_fit = fitting.fit(model_or_fit, random_seed=rng, progressbar=progressbar)
    return posterior_predictive_check(model_or_fit, rng)
