"""`cross_validate`."""

from collections.abc import Mapping
from concurrent.futures import Executor
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from bayespp._core.arrays import Seed
from bayespp._core.inputs import checks
from bayespp._core.inputs.options import no_options
from bayespp._core.interfaces.closed_form import PartlySampled
from bayespp._core.model import Model
from bayespp._core.results.result import verb
from bayespp._core.runtime.parallel import check_executor
from bayespp._core.runtime.progress import Progress, progress
from bayespp._inference.fitted import Fit
from bayespp._inference.fitting import closed_form, exact_fit, model_of, solved, wants_closed_form
from bayespp._selection.cv.exact import exact_scores, refuse_too_many
from bayespp._selection.cv.result import CrossValidation
from bayespp._selection.cv.split import RowSplit, Scored, split_rows
from bayespp._selection.folding import Folding
from bayespp._selection.job import Job, Settings

if TYPE_CHECKING:
    import pymc as pm

METHODS = ("auto", "exact", "nuts", "smc")
_REPEATS = 5  # of a closed form that is partly sampled, to find its error


def _exact(
    model: Model, split: RowSplit, rng: np.random.Generator, report: Progress
) -> CrossValidation:
    form = solved(model, rng)
    fit, scored = exact_fit(model, form, rng), Scored(exact_scores(form, split.scheme))
    if isinstance(form, PartlySampled):
        others = [exact_scores(solved(model, rng), split.scheme) for _ in range(_REPEATS - 1)]
        runs = np.array([scored.pointwise, *others])
        scored = Scored(runs.mean(axis=0), runs.sum(axis=1).std(ddof=1) / np.sqrt(_REPEATS))
    return split.result(scored, fit, fit.method, "closed form")


def cv_job(
    source: Any, settings: Settings, rng: np.random.Generator, executor: Executor | None = None
) -> Job[CrossValidation]:
    """`executor` is for the folds."""
    checks.one_of("method", settings.method, METHODS)
    model = model_of(source)
    settings = replace(settings, folding=settings.folding.for_rows(model._family.indexes))
    if not wants_closed_form(model, settings.method):
        from bayespp._selection.cv.of_graph import graph_job

        return graph_job(source, settings, rng, executor)
    no_options("exact", settings.options)
    form = closed_form(model)
    split = split_rows(form.signature.observations, form.rows, settings.folding)
    refuse_too_many(split.scheme, form.rows)
    run = partial(_exact, model, split, rng)
    return Job(run=run, signature=split.signature, quick=True, held_out=split.held_out)


@verb
def cross_validate(
    model_or_fit: "Model | pm.Model | Fit",
    *,
    folds: Any = None,
    groups: Any = None,
    stratify: Any = False,
    joint: bool = False,
    future: int | None = None,
    horizon: int = 1,
    method: str = "auto",
    executor: Executor | None = None,
    random_seed: Seed = None,
    progressbar: bool = True,
    options: Mapping[str, Any] | None = None,
) -> CrossValidation:
    """Score a model by how well it predicts rows that it has not seen.

    Without a closed form, single rows and jointly scored groups are left out by Pareto-smoothed
    importance sampling, with their own latent variables integrated out. Where that fails, and for
    folds, the model is fitted again. Only targets are held out.

    Args:
        model_or_fit: A PyMC, Bambi or bayespp model, or a `Fit` whose draws are to be used.
        folds: A number of folds, a label for each row, a list with the rows of each fold, a
            splitter from scikit-learn, or a list of pairs (train, test). By default one row, or
            one group, is left out at a time.
        groups: A label for each row. Rows that share one are held out together.
        stratify: True to give each fold a like share of the target's values, or labels to
            share out.
        joint: True to give each group, or else each fold, one score: the log density of all its
            rows together. Otherwise each row is scored as if it were the group's first.
        future: Train on this many rows, and score each later one given all before it.
        horizon: With `future`, score each run of this many rows jointly. The runs overlap.
        method: "exact", "nuts" or "smc". "auto" is the closed form where there is one. Otherwise
            it is the route of the evidence, with NUTS as the fallback, and SMC for `future`.
        executor: A `concurrent.futures` executor, over which to spread the folds.
        random_seed: The same seed gives the same result.
        progressbar: Show the progress of a long run, on a terminal only.
        options: For "nuts", arguments of `pm.sample`. For "smc", "particles" in each run.

    Returns:
        A `CrossValidation`.

    Raises:
        ModelError: The folds are not valid, the likelihood has no term for each row, or the
            targets would leak into the fit.

    Example:
        >>> import bayespp as bp
        >>> x, y = [0, 1, 2, 3, 4, 5, 6], [0.1, 1.2, 1.9, 3.2, 3.9, 5.1, 5.8]
        >>> line, flat = (bp.cross_validate(bp.models.polynomial(x, y, d)) for d in (1, 0))
        >>> line.elpd > flat.elpd
        True

    References:
        Vehtari, Gelman and Gabry (2017), Practical Bayesian model evaluation using leave-one-
            out cross-validation and WAIC.
        Bürkner, Gabry and Vehtari (2020), Approximate leave-future-out cross-validation for
            Bayesian time series models.
    """
    check_executor(executor)
    rng = checks.generator(random_seed)
    folding = Folding(folds, groups, stratify, joint, future, horizon, int(rng.integers(2**63)))
    settings = Settings(method, options=options, folding=folding)
    job = cv_job(model_or_fit, settings, rng, executor)
    with progress(progressbar) as report:
        return job.run(report)
