"""`curve` and `from_likelihood`."""

from collections.abc import Callable, Mapping
from typing import Any

from bayespp._core.errors import ModelError
from bayespp._core.model import Model
from bayespp._core.turns import turn
from bayespp.models._base import CatalogueModel
from bayespp.models._designs.predictors import Predictors
from bayespp.models._from_arrays import read_rows
from bayespp.models._functions.black_box import BlackBox
from bayespp.models._functions.families import CurveFamily, LikelihoodFamily, refuse_reserved
from bayespp.models._functions.means import AtAnyRows, Text, box_of, traced
from bayespp.models._functions.priors import Parameters, check_names, parameters_of, read_priors
from bayespp.models._functions.tracing import Trace
from bayespp.models._likelihoods.readers import check_targets
from bayespp.models._likelihoods.table import likelihood_of, of_the_mean
from bayespp.models._recipes import maker

_RESERVED = ("x", "y", "pi", "log_sigma", "relative_sd")


def _name_of(function: Any) -> str:
    name = getattr(function, "__name__", type(function).__name__)
    return "f" if name == "<lambda>" else name


@maker
@turn()
def curve(
    function: str | Callable[..., Any],
    x: Any,
    y: Any,
    priors: Mapping[str, Any],
    *,
    noise_sd: Any = None,
    likelihood: str = "normal",
) -> Model:
    """Fit a curve of your own, with no starting values.

    The curve is the mean of y under every likelihood. A text, or a function of plain NumPy
    arithmetic, becomes a PyMC graph. Any other function is a black box, and is called sparingly.

    Args:
        function: A text such as "a * exp(-x / t) + c", which is parsed and never run. Or a
            function of x and then the parameters by name, as for SciPy's `curve_fit`.
        x: The inputs. Several predictors are an array or a table, which the function gets in the
            same form. A text calls them x[0], x[1], or by their columns' names.
        y: The targets.
        priors: For each parameter, (low, high) for uniform, (low, high, "log") for log-uniform,
            or a PyMC `.dist()`. One named "sigma" is that of the noise.
        noise_sd: Fixes the noise: one number, or an error bar for each point. By default log
            sigma has a flat prior, which curves of the same data share.
        likelihood: "normal", "student-t" for outliers, "poisson" for counts, or "bernoulli".

    Returns:
        A `Model`. Print it to see its priors.

    Raises:
        ModelError: The text cannot be read, the priors are not those of the function's
            parameters, or the data are not valid.

    Example:
        >>> import bayespp as bp
        >>> x, y = [0, 1, 2, 3, 4, 5], [5.1, 3.0, 1.9, 1.1, 0.6, 0.4]
        >>> decay = bp.models.curve("a * exp(-x / t)", x, y, {"a": (0, 20), "t": (0.1, 99, "log")})
        >>> round(bp.fit(decay, "ml", random_seed=1).point["t"], 2)
        1.95
    """
    are_series = isinstance(x, tuple) and x and all(hasattr(column, "iloc") for column in x)
    x = dict(enumerate(x)) if are_series else x
    x, response = read_rows(x, y, likelihood_of(likelihood, of_the_mean), noise_sd)
    x = list(x.values()) if are_series else x
    predictors, given = Predictors(x, len(response.y)), read_priors(priors)
    check_targets(len(predictors.values), response.y, "x")
    text = Text(function, predictors) if isinstance(function, str) else None
    own = [name for name in given if name != "sigma" or not response.fits_noise]
    needed = text.parameters if text else parameters_of(function, own, 1, given)  # type: ignore[arg-type]
    if "sigma" in needed and response.fits_noise:
        raise ModelError("Without noise_sd, sigma is the noise. Give the curve's another name.")
    refuse_reserved([*needed, *own], [*_RESERVED, *(x.name for x in response.likelihood.extras)])
    check_names(needed, own)
    if not own:
        raise ModelError("The curve has no parameters.")
    noise = None if "sigma" in own else given.pop("sigma", None)
    parameters = Parameters(given)
    mean: Trace | AtAnyRows
    if text:
        if parameters.draws.shape[1] > len(own):
            raise ModelError("In a text each parameter is one number. For arrays, use a function.")
        name, mean = " ".join(str(function).split()), text.traced(own)
    else:
        box = box_of(function, parameters, predictors)  # type: ignore[arg-type]
        name, mean = _name_of(function), traced(box, predictors) or AtAnyRows(box, predictors)
    family = CurveFamily(name, mean, text, given, noise, predictors, response)
    return CatalogueModel(family, response.indexes)


@turn()
def from_likelihood(
    log_likelihood: Callable[..., Any], priors: Mapping[str, Any], *, vectorized: bool = False
) -> Model:
    """Make a model of a log likelihood that may call anything, such as an ODE solver.

    It has an evidence, fits and hypotheses, each from as few calls as will do. It has no rows, and
    so no predictions. The function is never called outside its priors.

    Args:
        log_likelihood: Takes each parameter by name, and gives one number, with all its
            constants. Minus infinity forbids those values.
        priors: As in `curve`. A `.dist()` with a shape gives the function an array.
        vectorized: Whether it takes many points at once, along a first axis of each parameter.

    Returns:
        A `Model`. Print it to see its priors.

    Raises:
        ModelError: The priors are not those of the function's parameters. Later, a NaN or an
            exception from the function is raised with the values that caused it.

    Example:
        >>> import bayespp as bp
        >>> box = bp.models.from_likelihood(lambda m: -0.5 * (m - 3) ** 2, {"m": (-10, 10)})
        >>> round(bp.evidence(box, random_seed=1).log_evidence, 1)
        -2.1
    """
    given = read_priors(priors)
    check_names(parameters_of(log_likelihood, list(given), 0), list(given))
    if not isinstance(vectorized, bool):
        raise ModelError(f"vectorized must be True or False, not {vectorized!r}.")
    box = BlackBox(log_likelihood, Parameters(given), vectorized)
    return CatalogueModel(LikelihoodFamily(_name_of(log_likelihood), box, given))
