"""`report`."""

import base64
import io
import platform
import warnings
from importlib import metadata, resources
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

from bayespp import plots
from bayespp._core.errors import InferenceWarning, ModelError
from bayespp._core.results.diagnostics import abridged
from bayespp._core.results.result import Result
from bayespp._core.results.text import Table
from bayespp._core.runtime.files import check_writable, written_whole

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_PACKAGES = ("bayespp", "pymc", "pytensor", "nutpie", "arviz", "numpy", "scipy")
_PLOTS: dict[str, Any] = {
    "Check": plots.check,
    "Comparison": plots.comparison,
    "CrossValidation": plots.cross_validation,
    "Decision": plots.rejection,
    "DescriptionLength": plots.description_length,
    "Evidence": plots.evidence,
    "Fit": plots.posterior,
    "MapVsPosterior": plots.map_vs_posterior,
    "Prediction": plots.prediction,
    "PredictiveCheck": plots.predictive_check,
    "PriorSensitivity": plots.prior_sensitivity,
}


def plot_of(result: Result) -> "Figure | None":
    kinds = (kind.__name__ for kind in type(result).__mro__)
    return next((_PLOTS[kind](result) for kind in kinds if kind in _PLOTS), None)


def _picture(result: Result) -> dict[str, Any] | None:
    import matplotlib.pyplot as plt

    # The page lists the doubts. Without ioff, a notebook would show the figure too.
    with warnings.catch_warnings(action="ignore", category=InferenceWarning), plt.ioff():
        if (figure := plot_of(result)) is None:
            return None
    try:
        return _embedded(figure)
    finally:
        plt.close(figure)


def _embedded(figure: Any) -> dict[str, Any]:
    figure.savefig(image := io.BytesIO(), format="png", dpi=150)
    return {"png": base64.b64encode(image.getvalue()).decode(), "width": 90 * figure.get_figwidth()}


def _priors(result: Any) -> dict[str, str]:
    """Each model behind a result, as it prints, by its label."""
    if hasattr(result, "scores"):
        labels = [label for label in result._shown if label not in result.failures]
        return {result._name(k): repr(result._score(k).fit.model) for k in labels}
    fit = result.fits["posterior"] if hasattr(result, "fits") else getattr(result, "fit", result)
    model = getattr(fit, "model", None) or getattr(result, "_model", None)
    return {"": repr(model)} if model else {}


def _section(result: Result) -> dict[str, Any]:
    title, *blocks = result._blocks()
    return {
        "title": title,
        "verdict": result._verdict(),
        "reliable": result.reliable,
        "blocks": blocks,
        "picture": _picture(result),
        "priors": _priors(result),
        "diagnostics": abridged(result.diagnostics),
        "seed": result._seed,
    }


def report(*results: "Result | Figure", path: str | PathLike[str]) -> Path:
    """Write any results as one HTML file that needs no other.

    The verdicts come first, then each result's tables, plot, priors, diagnostics and seed.

    Args:
        results: Results of any kind. Matplotlib figures among them go at the end.
        path: Where to write. The file appears whole or not at all.

    Returns:
        The path.

    Raises:
        ModelError: There is no result, or the path cannot be written.

    Example:
        >>> import bayespp as bp
        >>> coin = bp.models.beta_binomial(7, 10, alpha=2, beta=2)
        >>> bp.report(bp.evidence(coin), path="coin.html").name
        'coin.html'
    """
    from jinja2 import Environment, StrictUndefined

    proper = [result for result in results if isinstance(result, Result)]
    figures = [result for result in results if not isinstance(result, Result)]
    if (odd := [item for item in figures if not hasattr(item, "savefig")]) or not proper:
        kinds = type(odd[0]).__name__ if odd else "figures alone" if figures else "nothing"
        raise ModelError(f"report takes results, such as a Fit or a Comparison, not {kinds}.")
    check_writable(path := Path(path))
    environment = Environment(
        autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    environment.tests["table"] = lambda block: isinstance(block, Table)
    template = resources.files(__package__).joinpath("page.html").read_text("utf-8")
    versions = {"Python": platform.python_version()} | {p: metadata.version(p) for p in _PACKAGES}
    page = environment.from_string(template).render(
        sections=list(map(_section, proper)),
        figures=list(map(_embedded, figures)),
        versions=versions,
    )
    with written_whole(path) as draft:
        draft.write_text(page, "utf-8", "backslashreplace")
    return path
