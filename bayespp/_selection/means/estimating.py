"""`marginal_means`."""

from collections.abc import Mapping, Sequence
from typing import Any

import pandas as pd

from bayespp._core.arrays import Seed
from bayespp._core.errors import ModelError
from bayespp._core.inputs import checks
from bayespp._core.interfaces.linear_predictor import with_antilogs
from bayespp._core.results.result import verb
from bayespp._inference.fitted import Fit
from bayespp._selection.means.grid import ReferenceGrid
from bayespp._selection.means.margins import Member, summarised
from bayespp._selection.means.result import MarginalMeans
from bayespp._selection.score import Score


@verb
def marginal_means(
    fit_or_terms: Any,
    variable: str,
    *,
    by: str | Sequence[str] | None = None,
    at: Mapping[str, Any] | None = None,
    prob: float = 0.9,
    random_seed: Seed = None,
) -> MarginalMeans:
    """Estimate the mean response at each level of a variable, as R's emmeans does.

    The levels of the other factors count equally, as do the two values of a number that has only
    two. Other numbers stand at their mean, and group effects are zero. The average is taken on the
    scale of the link, and shown on that of the response.

    Args:
        fit_or_terms: The `Fit` of a formula or of a Bambi model. Or the result of `select_terms`,
            to average over its models.
        variable: A column of the data. A numeric one takes the values in `at`, or else a grid.
        by: More columns, within whose levels to give the means.
        at: Values for numbers, or the levels of a factor that are to count.
        prob: The probability of the intervals.
        random_seed: The same seed gives the same result.

    Returns:
        A result with a `table` of the means, and `contrasts()` for each pair of levels. Both have
        `mean`, `sd`, `lower` and `upper`.

    Raises:
        ModelError: The model has no formula, the fit is a point, or a name is in no fixed term.

    Example:
        >>> import bayespp as bp
        >>> data = {"feed": list("aaaabbbb"), "gain": [1.1, 0.7, 1.4, 0.8, 3.2, 2.9, 2.7, 3.2]}
        >>> means = bp.marginal_means(bp.fit(bp.models.regression("gain ~ feed", data)), "feed")
        >>> means.contrasts()["mean"].round(1).to_dict()
        {'a - b': -1.9}

    References:
        Searle, Speed and Milliken (1980), Population marginal means in the linear model.
        Westfall, Johnson and Utts (1997), A Bayesian perspective on the Bonferroni adjustment.
    """
    prob, rng = checks.probability("prob", prob), checks.generator(random_seed)
    source: Any = fit_or_terms.fit if isinstance(fit_or_terms, Score) else fit_or_terms
    if hasattr(type(source), "inclusion"):
        members, predictor = source._members, source._predictor
        origin = "Over all the models"
    elif not isinstance(source, Fit):
        raise ModelError("marginal_means takes a fit, from bp.fit, or the result of select_terms.")
    elif source._is_point:
        raise ModelError("Marginal means need the whole posterior. Use bp.fit(model).")
    else:
        members, predictor = [Member(source, 1.0)], source.model._family.linear_predictor()
        origin = f"From {source.model._family.title}"
    if predictor is None:
        raise ModelError("Marginal means need a regression, from bp.models or from Bambi.")
    grid = ReferenceGrid(predictor, variable, by, at)
    functions = grid.functions()
    columns = summarised(members, functions, prob, rng, as_response=True)
    if logged := predictor.logged:
        columns = with_antilogs(columns, "geometric_mean", logged[1])
    index = grid.index
    if classes := list(predictor.classes):
        cells = index.repeat(len(classes)).to_frame(index=False)
        index = pd.MultiIndex.from_frame(cells.assign(**{predictor.response: classes * len(index)}))
    inherited = [item for item in source.diagnostics if item.code != "improper-prior"]
    return MarginalMeans(
        prob=prob,
        diagnostics=(*inherited, *grid.notes()),
        _grid=grid,
        _members=members,
        _functions=functions,
        _table=pd.DataFrame(columns, index=index),
        _source=origin,
        _stream=int(rng.integers(2**63)),
    )
