"""`select_terms`."""

from collections.abc import Sequence
from concurrent.futures import Executor
from os import PathLike
from typing import Any

from bayespp._core.arrays import Seed
from bayespp._core.errors import ModelError
from bayespp._core.files.checkpoints import folder_of
from bayespp._core.inputs import checks
from bayespp._core.results.result import verb
from bayespp._core.runtime import parallel
from bayespp._core.runtime.progress import progress
from bayespp._inference.fitting import TOLERANCE
from bayespp._selection.job import Settings
from bayespp._selection.terms.assembly import assemble
from bayespp._selection.terms.evaluation import Evaluator
from bayespp._selection.terms.result import TermSelection
from bayespp._selection.terms.weighing import Weighing
from bayespp.models._from_formula import read_formula
from bayespp.models._likelihoods.record import PriorScale
from bayespp.models._regression.submodels import Submodels

MODEL_PRIORS = ("beta-binomial", "uniform")


@verb
def select_terms(
    formula: str,
    data: Any,
    *,
    likelihood: str = "normal",
    prior_scale: PriorScale = None,
    noise_sd: Any = None,
    keep: str | Sequence[str] = (),
    model_prior: str = "beta-binomial",
    search: bool | None = None,
    tolerance: float = TOLERANCE,
    executor: Executor | None = None,
    checkpoint: str | PathLike[str] | None = None,
    random_seed: Seed = None,
    progressbar: bool = True,
) -> TermSelection:
    """Find which terms of a formula matter, by comparing the models made from their subsets.

    An interaction comes only with its main effects, and s(x) only with x. Group terms are in every
    model. All the models use the same rows. Numeric terms under normal noise are scored exactly, by
    the million. Other models are screened, and those that carry the weight get their true evidence.

    Args:
        formula: The largest model, as in `models.regression`. "y ~ ." takes every column.
        data: A DataFrame, or a dict of columns.
        likelihood: As in `models.regression`.
        prior_scale: As in `models.regression`.
        noise_sd: As in `models.regression`.
        keep: Terms that every model has.
        model_prior: "beta-binomial" makes every size equally probable, and "uniform" every model.
        search: True to explore the models by MCMC, and False to list them all. By default they
            are listed while that is quick.
        tolerance: As in `evidence`. An inclusion probability should be at least this accurate too.
        executor: A `concurrent.futures` executor, over which to spread the slower models.
        checkpoint: A folder in which to keep each finished model. The same call then resumes
            from there, with the same answer. Whatever has changed is computed again.
        random_seed: The same seed gives the same result.
        progressbar: Show the progress of a long run, on a terminal only.

    Returns:
        A `Comparison`, whose labels are terms joined by " + ", or "1" for none. It also has two
        tables. `inclusion` gives each term's `prior` and `posterior` probability, the `mcse` of
        the latter, its `log_bayes_factor` and its `matched_log_bayes_factor`. `coefficients`, or
        `summary(prob)`, gives each effect over all the models, with its interval.
        After a search or a screen, `weights` holds the leading models only.

    Raises:
        ModelError: As for `models.regression`, or there is no term to choose.

    Example:
        >>> import bayespp as bp
        >>> data = {"y": [0.1, 1.2, 1.9, 3.2, 3.9, 5.1, 5.8], "x": range(7)}
        >>> terms = bp.select_terms("y ~ x + z", data | {"z": [3, 1, 4, 1, 5, 9, 2]})
        >>> terms.best, list(terms.inclusion["posterior"] > 0.5)
        ('x', [True, False])

    References:
        Clyde, Ghosh and Littman (2011), Bayesian adaptive sampling for variable selection and
            model averaging.
        Scott and Berger (2010), Bayes and empirical-Bayes multiplicity adjustment in the
            variable-selection problem.
        Zanella and Roberts (2019), Scalable importance tempering and Bayesian variable selection.
    """
    checks.one_of("model_prior", model_prior, MODEL_PRIORS)
    if search not in (None, True, False):
        raise ModelError(f"search must be True, False or None, not {search!r}.")
    parallel.check_executor(executor)
    settings, rng = (
        Settings("auto", tolerance, checkpoint=folder_of(checkpoint)),
        checks.generator(random_seed),
    )
    design, scales = read_formula(formula, data, likelihood, prior_scale, noise_sd)
    submodels = Submodels(design, scales, keep, by_size=model_prior == "beta-binomial")
    evaluator = Evaluator(submodels, settings, int(rng.integers(2**63)))
    with progress(progressbar) as report:
        return assemble(evaluator, Weighing(evaluator, executor, rng, report).run(search))
