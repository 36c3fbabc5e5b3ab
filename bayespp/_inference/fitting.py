"""`fit` and `from_idata`."""

from collections.abc import Mapping
from os import PathLike
from typing import TYPE_CHECKING, Any

import numpy as np

from bayespp._core.arrays import Seed
from bayespp._core.errors import ModelError
from bayespp._core.inputs import checks
from bayespp._core.inputs.options import Options, limit_of
from bayespp._core.interfaces.closed_form import ClosedForm, PartlySampled
from bayespp._core.model import Model, as_model
from bayespp._core.results.result import verb
from bayespp._core.runtime.metering import Meter, metered
from bayespp._core.runtime.progress import progress
from bayespp._core.turns import turn
from bayespp._inference.fitted import Fit
from bayespp._inference.methods import FIT_METHODS

if TYPE_CHECKING:
    import pymc as pm

TOLERANCE = 0.02  # nats

_OFFERED = {name: method.options for name, method in FIT_METHODS.items() if method.options}
METHODS = ("auto", *_OFFERED)


def closed_form(model: Model) -> ClosedForm:
    form = model._family.closed_form
    if form is None:
        raise ModelError(f"There is no closed form for {model._family.title}. Use method='auto'.")
    return form


def solved(model: Model, rng: np.random.Generator, tolerance: float = TOLERANCE) -> ClosedForm:
    """The closed form, with fresh draws if it needs any."""
    form = closed_form(model)
    return form.redrawn(rng, tolerance) if isinstance(form, PartlySampled) else form


def exact_fit(model: Model, form: ClosedForm, rng: np.random.Generator) -> Fit:
    method, found = "exact", tuple(model._family.data_notes())
    if isinstance(form, PartlySampled):
        method, found = "importance", (*found, *form.diagnostics)
    return Fit(method=method, model=model, _posterior=form.posterior(rng), diagnostics=found)


@verb
def fit(
    model: "Model | pm.Model",
    method: str = "auto",
    *,
    random_seed: Seed = None,
    progressbar: bool = True,
    options: Mapping[str, Any] | None = None,
) -> Fit:
    """Fit a model: find its posterior, or a point estimate.

    The MAP is the mode in the parameters as you wrote them, with no Jacobian. The ML estimate
    drops the prior's density and keeps its support. Both are verified as modes, or flagged. Use
    "smc" for a posterior with several modes or with discrete variables.

    Args:
        model: A `pm.Model` or a bayespp `Model`.
        method: "exact", "ml", "map", "laplace", "nuts" or "smc". "auto" is the closed form
            where the model has one, and NUTS for your own PyMC or Bambi model. For the rest of
            the catalogue, and where there is no gradient, it is the draws of `evidence`.
        random_seed: The same seed gives the same result.
        progressbar: Show the progress of a long run, on a terminal only.
        options: For "nuts", arguments of `pm.sample`. For "map", those of `pm.find_MAP`.
            For "smc", "particles" in each run, and "start", as in `evidence`. All but "nuts"
            keep to a "max_evaluations".

    Returns:
        A `Fit`, with summaries by variable name and a `predict` method.

    Raises:
        ModelError: The method does not suit the model, or the density is zero or undefined.

    Example:
        >>> import bayespp as bp
        >>> coin = bp.models.beta_binomial(7, 10, alpha=2, beta=2)
        >>> round(bp.fit(coin).mean["p"], 3), round(bp.fit(coin, "map").point["p"], 3)
        (0.643, 0.667)

    References:
        Hoffman and Gelman (2014), The No-U-Turn Sampler.
        Del Moral, Doucet and Jasra (2006), Sequential Monte Carlo samplers.
    """
    checks.one_of("method", method, METHODS)
    model, rng = as_model(model), checks.generator(random_seed)
    form = model._family.closed_form
    limit, options = limit_of(options)
    is_open = method == "auto" and not (options or form)  # a sampler's options ask for it
    if method == "auto":
        method = "exact" if form else "nuts"
    options = checked_options(method, options)
    if method == "nuts" and not is_open and limit < np.inf:
        raise ModelError("PyMC's samplers keep to no max_evaluations, so 'nuts' cannot.")
    if method == "exact":
        return exact_fit(model, solved(model, rng), rng)._with_model_doubts()
    if FIT_METHODS[method].gives == "point" and form and (found := form.optimum(method)):
        return Fit(
            method=method,
            model=model,
            _posterior=found.posterior,
            _point=found.point,
            other_modes=found.other_modes,
            diagnostics=(*model._family.data_notes(), *found.diagnostics),
        )._with_model_doubts()

    from bayespp._inference import engines

    with progress(progressbar) as report, metered(Meter(limit, report=report)):
        if is_open:
            return engines.by_default(model, rng, report)._with_model_doubts()
        problem = engines.problem_of(model, rng)
        return engines.ENGINES[method](problem, rng, options, report)._with_model_doubts()


@turn()
def from_idata(model: "Model | pm.Model", idata: Any) -> Fit:
    """Make a fit from draws that you already have.

    The draws are checked against the model's data and density, and for convergence.

    Args:
        model: The `pm.Model` or bayespp `Model` that was sampled.
        idata: ArviZ data, as from `pm.sample` or `Fit.idata`, or the path of their netCDF file.

    Returns:
        A `Fit`. A stored point estimate or Laplace fit comes back as one.

    Raises:
        ModelError: The file cannot be read, or the draws are of other data or another density.

    Example:
        >>> import bayespp as bp
        >>> coin = bp.models.beta_binomial(7, 10, alpha=2, beta=2)
        >>> draws = bp.fit(coin, random_seed=1).idata
        >>> round(bp.from_idata(coin, draws).mean["p"], 1)
        0.6
    """
    import xarray

    from bayespp._inference.engines import graph_of
    from bayespp._inference.imported import from_trace

    if isinstance(idata, str | PathLike):
        try:
            idata = xarray.load_datatree(idata, engine="h5netcdf")
        except (OSError, ValueError):
            raise ModelError(f"{idata} is missing, or is no netCDF file of draws.") from None
    return from_trace(graph_of(model), idata)._with_model_doubts()._warned()


def model_of(source: "Model | pm.Model | Fit") -> Model:
    return source.model if isinstance(source, Fit) else as_model(source)


def sampled_fit(source: Any) -> Fit | None:
    """The source itself, if it is a fit with posterior draws that can be used again."""
    return source if isinstance(source, Fit) and source._is_sampled else None


def wants_closed_form(model: Model, method: str) -> bool:
    return method == "exact" or (method == "auto" and model._family.closed_form is not None)


def checked_options(method: str, options: Options) -> dict[str, Any]:
    return _OFFERED[method](method, options)
