"""`select_polynomial`."""

from collections.abc import Mapping, Sequence
from concurrent.futures import Executor
from dataclasses import replace
from os import PathLike
from typing import Any

import numpy as np

from bayespp._core.arrays import Seed
from bayespp._core.errors import ModelError
from bayespp._core.files.checkpoints import folder_of
from bayespp._core.inputs import checks
from bayespp._core.model import Model
from bayespp._core.results.diagnostics import Diagnostic, graded, note
from bayespp._core.results.result import verb
from bayespp._core.results.text import counted, ratio
from bayespp._inference.fitting import TOLERANCE, closed_form
from bayespp._selection.comparison.plan import ComparisonPlan, ModelPrior, read_model_prior
from bayespp._selection.comparison.result import Comparison
from bayespp._selection.folding import Folding
from bayespp._selection.job import Settings
from bayespp.models._designs.curves import MOST_DEGREE, Points
from bayespp.models._from_arrays import ArrayPrior, read_rows
from bayespp.models._likelihoods.table import likelihood_of, of_the_mean
from bayespp.models._recipes import Recipe, snapshot

DEFAULT_MAX_DEGREE = 9
_FEWEST_ROWS = 3
_SPLINE_SIZES = (3, 4, 5, 6, 7, 8, 10, 12, 15, 20, 25, 30)  # degrees of freedom
_FURTHEST_DEGREE, _MOST_CELLS_BEYOND = 30, 20_000_000
_MUCH_BETTER = float(np.log(150))  # "very strong" (Kass and Raftery 1995)


def _highest_supported(points: Points) -> int:
    """Refuse data that leave nothing to choose."""
    rows, x_name, y_name = len(points.y), points.inputs.names[0], points.response.name
    if rows < _FEWEST_ROWS:
        raise ModelError(f"Too few rows: {rows}. Choosing a degree needs at least {_FEWEST_ROWS}.")
    for name, values in ((x_name, points.x), (y_name, points.y)):
        if not checks.difference(values.max(), values.min()):
            raise ModelError(f"{name} is constant ({values[0]:g}), so there is no curve to fit.")
    if not points.response.fits_noise:
        return points.basis.degree
    highest = min(points.basis.degree, rows - 2)  # one row must be left to show the noise
    for degree in range(highest + 1):
        if points.fits[degree].exact:
            raise ModelError(
                f"{y_name} is an exact polynomial of degree {degree} in {x_name}, with zero "
                "residual. Without noise the evidence for that degree is unbounded."
            )
    return highest


def _splines(points: Points, prior: ArrayPrior) -> dict[str, Model]:
    """Each leaves half the rows to show the noise."""
    most = min(len(points.distinct) - 1, len(points.y) // 2)
    sizes = (size for size in _SPLINE_SIZES if size <= most)
    return {f"spline {size}": prior.spline(points, size) for size in sizes}


def _diagnose_beyond(
    tried: Mapping[Any, Model], points: Points, prior: ArrayPrior
) -> list[Diagnostic]:
    """Whether a degree past the default range has a much higher evidence than any tried."""
    rows = len(points.y)
    furthest = min(_FURTHEST_DEGREE, rows // 2, _MOST_CELLS_BEYOND // rows)
    if furthest <= DEFAULT_MAX_DEGREE:
        return []
    wide, values = Points(points.x, points.response, furthest), {}
    for degree in range(DEFAULT_MAX_DEGREE + 1, wide.basis.degree + 1):
        try:
            model = prior.polynomial(wide, degree)
            values[degree] = closed_form(model).log_evidence()
        except ModelError:  # the fit is exact or the powers overflow, as they would from here on
            break
    if not values:
        return []
    best = max(values, key=values.__getitem__)
    gain = values[best] - max(closed_form(model).log_evidence() for model in tried.values())
    message = (
        f"Degree {best}, which was not among those tried, beats them all by a Bayes factor of "
        f"{ratio(gain)} ({gain:.1f} nats). Raise max_degree (--max-degree), or add splines "
        "(--splines)."
    )
    found = graded("better-degree", message, gain, _MUCH_BETTER, bad=True)
    return [found] if gain > _MUCH_BETTER else []


def _diagnose_range(
    result: Comparison, points: Points, highest: int, asked: int
) -> list[Diagnostic]:
    found, best = [], None if result.failures else result.best
    if best == highest:
        advice = "Raise max_degree" if highest == asked else "More distinct x values are needed"
        message = f"The best degree, {highest}, is the highest tried. {advice} to see past it."
        found.append(note("highest-degree", message, highest))
    elif best == list(result.model_prior)[-1]:
        message = f"The best model, {best}, is the largest tried. The curve may need more yet."
        found.append(note("highest-degree", message, highest))
    if highest < asked:
        message = (
            f"Degrees above {highest} were left out: {counted(len(points.y), 'row')} at "
            f"{len(points.distinct):,} distinct values of {points.inputs.names[0]} cannot support "
            "them."
        )
        found.append(note("degrees-left-out", message, highest))
    return found


@verb
def select_polynomial(
    x: Any,
    y: Any,
    max_degree: int = DEFAULT_MAX_DEGREE,
    *,
    method: str = "auto",
    likelihood: str = "normal",
    prior_sd: float | None = None,
    prior_scale: float | None = None,
    noise_sd: Any = None,
    splines: bool = False,
    by: str = "evidence",
    beside: str | Sequence[str] | None = None,
    model_prior: ModelPrior = None,
    folds: Any = None,
    groups: Any = None,
    stratify: Any = False,
    joint: bool = False,
    future: int | None = None,
    horizon: int = 1,
    tolerance: float = TOLERANCE,
    executor: Executor | None = None,
    checkpoint: str | PathLike[str] | None = None,
    random_seed: Seed = None,
    progressbar: bool = True,
    options: Mapping[str, Any] | None = None,
) -> Comparison:
    """Compare the polynomials of degree 0 to `max_degree`.

    The default prior is Zellner and Siow's, which needs no scale and does not depend on the
    units of x or y. Degrees that the data cannot support are left out, with a note.

    Args:
        x: The inputs: numbers or dates.
        y: The targets.
        max_degree: The highest degree to try, up to 50. With the default and normal noise, a
            much better degree up to 30 is named in a doubt.
        method: How to compute each score, as in `evidence`, `cross_validate` or `mdl`.
        likelihood: As in `models.polynomial`.
        prior_sd: Gives the raw coefficients independent Normal(0, prior_sd) priors.
        prior_scale: The width of the default prior, as in `models.polynomial`.
        noise_sd: Fixes the noise: one number, or an error bar for each point. By default log
            sigma has a flat prior.
        splines: Also compare natural cubic splines, under the same default prior. One with 5
            degrees of freedom has the label "spline 5".
        by: What to rank by: "evidence", "cv" or "mdl".
        beside: More of those, to show in the table.
        model_prior: Prior weights, by degree. They are equal by default. Each spline gets their
            mean.
        folds: For "cv", a number of folds, or the fold of each row.
        groups: For "cv", labels of rows that are held out together.
        stratify: For "cv", True or labels, to share out evenly among the folds.
        joint: For "cv", whether each group gets one score.
        future: For "cv", the number of rows to train on before predicting each next one.
        horizon: With `future`, the number of rows that are predicted together.
        tolerance: The Monte Carlo error to work towards, in nats.
        executor: A `concurrent.futures` executor, over which to spread the degrees.
        checkpoint: A folder in which to keep each finished model. The same call then resumes
            from there, with the same answer. Whatever has changed is computed again.
        random_seed: The same seed gives the same result.
        progressbar: Show the progress of a long run, on a terminal only.
        options: Settings of the sampler, as in `evidence` or `cross_validate`.

    Returns:
        A `Comparison`, labelled by degree.

    Raises:
        ModelError: There are under 3 rows, x or y is constant or not finite, or y is exactly a
            polynomial.

    Example:
        >>> import bayespp as bp
        >>> x, y = [0, 1, 2, 3, 4, 5, 6], [0.1, 1.2, 1.9, 3.2, 3.9, 5.1, 5.8]
        >>> bp.select_polynomial(x, y, max_degree=3).best
        1

    References:
        Liang, Paulo, Molina, Clyde and Berger (2008), Mixtures of g priors for Bayesian
            variable selection.
    """
    if splines and prior_sd is not None:
        raise ModelError("Splines have no raw powers, so they compare only without prior_sd.")
    folding = Folding(folds, groups, stratify, joint, future, horizon)
    settings = Settings(
        method, tolerance, options, folding=folding, checkpoint=folder_of(checkpoint)
    )
    plan = ComparisonPlan(by, beside, settings, executor, progressbar, "degree", ordered=True)
    max_degree = checks.whole("max_degree", max_degree, 0, MOST_DEGREE)
    prior = read_model_prior(model_prior, range(max_degree + 1))
    given = {"x": x, "y": y, "likelihood": likelihood, "prior_scale": prior_scale}
    given = snapshot(given | {"noise_sd": noise_sd})
    x, response = read_rows(x, y, likelihood_of(likelihood, of_the_mean), noise_sd)
    points, of_terms = Points(x, response, max_degree), ArrayPrior(prior_sd, prior_scale)
    highest = _highest_supported(points)
    models: dict[Any, Model] = {d: of_terms.polynomial(points, d) for d in range(highest + 1)}
    models |= _splines(points, of_terms) if splines else {}
    for label, model in models.items():
        model._recipe = Recipe("polynomial", given | {"degree": label, "prior_sd": prior_sd})
        if isinstance(label, str):
            model._recipe = Recipe("spline", given | {"freedom": int(label.split()[1])})
    weights = [prior.get(label, 1 / len(prior)) for label in models]
    result = plan.run(models, None if model_prior is None else weights, random_seed)
    found = _diagnose_range(result, points, highest, max_degree)
    if highest == max_degree == DEFAULT_MAX_DEGREE and response.likelihood.is_conjugate:
        found[:0] = [] if result.failures else _diagnose_beyond(models, points, of_terms)
    return replace(result, diagnostics=(*found, *result.diagnostics))
