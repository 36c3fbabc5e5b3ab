"""`map_vs_posterior`."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from bayespp._analysis.verdict import MapVsPosterior
from bayespp._core.arrays import Seed
from bayespp._core.errors import ModelError
from bayespp._core.inputs import checks
from bayespp._core.inputs.alignment import matched
from bayespp._core.inputs.options import pymc_options
from bayespp._core.interfaces.predictive import Query
from bayespp._core.model import Model, require
from bayespp._core.results.result import verb
from bayespp._core.runtime.progress import progress
from bayespp._inference.fitted import Fit
from bayespp._inference.fitting import model_of, sampled_fit

if TYPE_CHECKING:
    import pymc as pm


@verb
def map_vs_posterior(
    model: "Model | pm.Model | Fit",
    *,
    held_out: tuple[Any, Any] | None = None,
    new_groups: bool = False,
    prob: float = 0.9,
    random_seed: Seed = None,
    progressbar: bool = True,
    options: Mapping[str, Any] | None = None,
) -> MapVsPosterior:
    """Show what a MAP estimate costs against the full posterior, and say whether it will do.

    The MAP is adequate if it is a verified mode with no close rival, lies within 0.3 posterior
    sds of the mean, stays put when reparameterised, and predicts nearly as well. The model
    must also pass the check of fit.

    Args:
        model: A model, or a fit of it that need not be made again.
        held_out: A pair (inputs, y) on which to score predictions, with None as the inputs of a
            model that has none. For a series, y holds its next rows. By default the scores are
            in sample.
        new_groups: As in `Fit.predict`, for `held_out`.
        prob: The probability of the intervals.
        random_seed: The same seed gives the same result.
        progressbar: Show the progress of a long run, on a terminal only.
        options: Arguments of `pm.sample`. Without them, a model gets its draws from its
            closed form, by the quickest route of `evidence`, or by NUTS if that is quicker still.

    Returns:
        A `MapVsPosterior`.

    Raises:
        ModelError: The model is a finite set of hypotheses, or `held_out` cannot be predicted.

    Example:
        >>> import bayespp as bp
        >>> few = bp.fit(bp.models.beta_binomial(1, 4), "smc", random_seed=1)
        >>> verdict = bp.map_vs_posterior(few, random_seed=1)
        >>> verdict.map_is_adequate
        False
    """
    from bayespp._analysis.contrast import contrast, drawn_posterior
    from bayespp._inference.engines import by_nuts, problem_of

    prob, rng = checks.probability("prob", prob), checks.generator(random_seed)
    options = pymc_options("nuts", options)
    if held_out is not None and not (isinstance(held_out, tuple | list) and len(held_out) == 2):
        raise ModelError("held_out must be a pair: (inputs, y).")
    if new_groups and held_out is None:
        raise ModelError("new_groups is for the rows of held_out.")
    if options and sampled_fit(model):
        raise ModelError("This fit has its draws, so options would change nothing. Give the model.")
    require(model_of(model), "moments")
    test = None
    if held_out:
        query = Query.asked(held_out[0], new_groups)
        test = query, matched("The held-out y", held_out[1], query.indexes)
    known = model if isinstance(model, Fit) else None
    with progress(progressbar) as report:
        if options:
            posterior = by_nuts(problem_of(model, rng), rng, options, report)
        else:
            posterior = sampled_fit(model) or drawn_posterior(model, rng, report)
        return contrast(posterior, known, test, prob, rng, report)
