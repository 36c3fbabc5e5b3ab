"""The curves of `select --curve`, with their priors."""

import re
from argparse import Namespace
from typing import Any

from bayespp._core.errors import ModelError, errors_prefixed
from bayespp._core.inputs.expressions import Names, names_in
from bayespp._core.model import Model
from bayespp._core.results.diagnostics import Diagnostic, note
from bayespp.models._from_arrays import polynomial
from bayespp.models._from_function import curve
from bayespp.models._likelihoods.table import likelihood_of

_DISTRIBUTIONS = {"normal": ("Normal", 2), "halfnormal": ("HalfNormal", 1)}
_DISTRIBUTIONS |= {"lognormal": ("LogNormal", 2)}
_IMPROPER = (
    "A polynomial's intercept has an improper prior, so its evidence does not compare with that "
    "of a curve. Write it as a curve with priors, or use --by cv with --max-degree."
)


def _prior(text: str) -> tuple[str, Any]:
    name, _, value = "".join(text.split()).partition("=")
    called = re.fullmatch(r"(\w*)\((.*)\)", value)
    kind, parts = (called[1].lower(), called[2].split(",")) if called else ("", value.split(","))
    is_log = not kind and parts[-1].lower() == "log"
    try:
        numbers = list(map(float, parts[: len(parts) - is_log]))
    except ValueError:
        numbers = []
    if name and not kind and len(numbers) == 2:
        return name, (*numbers, "log") if is_log else tuple(numbers)
    if name and kind in _DISTRIBUTIONS and len(numbers) == _DISTRIBUTIONS[kind][1]:
        import pymc as pm

        return name, getattr(pm, _DISTRIBUTIONS[kind][0]).dist(*numbers)
    raise ModelError(
        f"Cannot read --prior {text!r}. Write a=0,10 or a=0.1,10,log, or a='normal(0,1)', "
        "a='halfnormal(1)' or a='lognormal(0,1)'."
    )


def curve_models(
    arguments: Namespace, x: Any, y: Any, errors: Any
) -> tuple[dict[str, Model], list[Diagnostic]]:
    """The curves share the priors by name. Polynomials join them only when asked for."""
    if arguments.splines or arguments.check:
        raise ModelError("--splines and --check are for polynomials, and not for --curve.")
    if len(priors := dict(map(_prior, arguments.prior))) < len(arguments.prior):
        raise ModelError("A parameter has two priors. Give it another name in one of the curves.")
    shared, models = {"noise_sd": errors, "likelihood": arguments.likelihood}, {}
    unused = set(priors)
    for text in arguments.curve:
        with errors_prefixed(f"--curve {text!r}"):
            names = Names()
            own = {*names_in(names.parse(names.hide(text))), *["sigma"] * (errors is None)}
            models[text] = curve(
                text, x, y, {k: p for k, p in priors.items() if k in own}, **shared
            )
        unused -= own
    if unused:
        raise ModelError(f"No curve has a parameter {min(unused)!r}, for which there is a --prior.")
    is_improper = likelihood_of(arguments.likelihood).noise and arguments.by != "cv"
    if arguments.max_degree is None:
        message = f"Polynomials were not tried. {_IMPROPER if is_improper else 'Use --max-degree.'}"
        return models, [note("not-shown", message)]
    if is_improper:
        raise ModelError(_IMPROPER)
    degrees = range(arguments.max_degree + 1)
    return models | {f"degree {d}": polynomial(x, y, d, **shared) for d in degrees}, []
