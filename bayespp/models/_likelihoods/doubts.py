"""Ways in which the residuals contradict a likelihood, each with the change to make.

Arrays have a row for each row of the data, and a column for each posterior draw.
"""

from collections.abc import Iterator

import numpy as np
from scipy import special

from bayespp._core.arrays import Array
from bayespp._core.results.diagnostics import Diagnostic, graded
from bayespp.models._likelihoods.record import Given, Response

DRAWS = 100
_SIMULATED_DRAWS, _REPEATS = 20, 15  # so many data sets are simulated under each draw
_RARE = 0.0015  # a p-value
_MOST_DISPERSION = 1.25  # a ratio of variances, at which intervals are a tenth too narrow
# Of the sum of squares in one row, which then costs a third of a log Bayes factor.
_MOST_SHARE = 1 / 3
_MOST_ZEROS, _ZERO_SDS = 0.02, 3.3  # a share of the rows, and sds of the simulated shares
_MOST_LEVERAGE = 0.8  # beyond it, draws measure a leverage too roughly


def with_copies(response: Response, rows: Array, mean: Array, given: Given) -> tuple[Array, Array]:
    """Pearson's residuals under a few draws, and those of data sets simulated under them."""
    likelihood, rng, some = response.likelihood, np.random.default_rng(0), slice(_SIMULATED_DRAWS)
    mean, given = mean[..., some], {name: x[..., some] for name, x in given.items()}
    copies = likelihood.simulate(rng, np.broadcast_to(mean, (_REPEATS, *mean.shape)), given)

    def residuals(y: Array) -> Array:
        if likelihood.noise:
            return (y - mean) / given["sigma"]
        slopes, weights = likelihood.score(y, mean, given)
        return slopes / np.sqrt(weights + 0.02)  # so that one unlikely event is no pattern

    return residuals(response.y[rows, None]), np.hstack(list(residuals(copies)))


def excess(observed: Array, simulated: Array) -> float:
    """How many times its usual size a statistic is, or 0 if chance could make it so.

    This is a posterior predictive check (Gelman, Meng and Stern 1996). The statistic under a
    typical draw must exceed that of every simulated data set.
    """
    found = float(np.median(observed))
    return found / float(np.median(simulated)) if found > simulated.max() else 0.0


def _overdispersion(
    response: Response, rows: Array, mean: Array, given: Given
) -> Iterator[Diagnostic]:
    sizes = (np.mean(each**2, axis=0) for each in with_copies(response, rows, mean, given))
    if (ratio := excess(*sizes)) > _MOST_DISPERSION:
        what, likelihood = "proportions" if response.columns else "counts", response.likelihood
        message = (
            f"The {what} vary {ratio:.1f} times as much as the {likelihood.name} likelihood "
            "allows, so intervals are too narrow and Bayes factors too strong. "
            f"{likelihood.remedies['overdispersion']}"
        )
        yield graded("overdispersion", message, ratio, _MOST_DISPERSION, bad=True)


def _excess_zeros(
    response: Response, rows: Array, mean: Array, given: Given
) -> Iterator[Diagnostic]:
    copies = response.likelihood.simulate(np.random.default_rng(0), mean, given)
    seen, simulated = np.mean(response.y[rows] == 0), np.mean(copies == 0, axis=0)
    least = max(_MOST_ZEROS, _ZERO_SDS * simulated.std(), _ZERO_SDS / len(rows))
    if (gap := seen - simulated.mean()) > least:
        message = (
            f"{seen:.0%} of the counts are zero, where the {response.likelihood.name} likelihood "
            f"expects {simulated.mean():.0%}. {response.likelihood.remedies['zeros']}"
        )
        yield graded("excess-zeros", message, gap, _MOST_ZEROS, bad=True)


def _error_bars(response: Response, errors: Array) -> Iterator[Diagnostic]:
    """Chi-square at the posterior mean. The draws' spread counts the fitted parameters."""
    assert response.likelihood.noise
    scores = -np.sign(errors) * special.ndtri(
        response.likelihood.noise(-np.abs(errors)).clip(1e-300)
    )
    fitted = scores.var(axis=1, ddof=1).sum()
    squares, dof = np.sum(scores.mean(axis=1) ** 2) - fitted / errors.shape[1], len(errors) - fitted
    if dof > 0.9 and squares > _MOST_DISPERSION * dof and special.chdtrc(dof, squares) < _RARE:
        message = (
            f"The data scatter {(squares / dof) ** 0.5:.2g} times as widely as noise_sd says (chi-"
            f"square {squares:.3g} on {dof:.0f} degrees of freedom), so intervals are too narrow "
            "and Bayes factors too strong. Leave noise_sd out, or add what the model lacks."
        )
        yield graded("error-bars", message, squares / dof, _MOST_DISPERSION, bad=True)


def _last_digit(values: Array) -> float:
    """The power of ten, up to 1, to which the values are rounded, or else zero."""
    return next((10.0**-n for n in range(9) if np.array_equal(values.round(n), values)), 0.0)


def outlier(
    errors: Array, leverages: Array | float, labels: Array, remedy: str, tests: int = 1
) -> Iterator[Diagnostic]:
    """The largest studentised residual, with Bonferroni's correction (Cook and Weisberg 1982)."""
    dof = len(errors) - np.sum(leverages + 0 * errors) - 1
    shares = errors**2 / (1 - np.minimum(leverages, _MOST_LEVERAGE)) / (errors @ errors)
    if dof < 2 or not (share := min(shares[row := shares.argmax()], 1 - 1e-12)) > _MOST_SHARE:
        return
    # Rounded values may lie exactly on a line, so the noise is at least that of their rounding.
    squares = errors @ errors
    variance = max(squares * (1 - share) / dof, _last_digit(labels) ** 2 / 12)
    t = np.sqrt(squares * share / variance)
    if 2 * special.stdtr(dof, -t) * len(errors) * tests < _RARE:
        message = (
            f"The value {labels[row]:g} lies {t:.2g} sds from where the other rows put it, and "
            f"decides much of the answer alone. Check it and, if it is right, {remedy}."
        )
        yield graded("outlier", message, share, _MOST_SHARE, bad=True)


def has_residual_doubts(response: Response) -> bool:
    return bool(
        response.noise_sd
        or {"overdispersion", "outlier", "zeros"} & set(response.likelihood.remedies)
    )


def residual_doubts(response: Response, rows: Array, mean: Array, given: Given) -> list[Diagnostic]:
    remedies, y = response.likelihood.remedies, response.y[rows]
    if response.noise_sd:
        sds = response.noise_sd * response.relative_sd[rows, None]
        return list(_error_bars(response, (y[:, None] - mean) / sds))
    if "outlier" in remedies and (errors := y - mean.mean(axis=1)).any():
        spreads = mean.var(axis=1, ddof=1)
        # The posterior's variance of the noise is about that, whatever its prior.
        noise = (errors @ errors + spreads.sum()) / max(len(y) - 2, 1)
        return list(outlier(errors, spreads / noise, y, remedies["outlier"]))
    tests = {"zeros": _excess_zeros, "overdispersion": _overdispersion}
    return [x for key in tests if key in remedies for x in tests[key](response, rows, mean, given)]
