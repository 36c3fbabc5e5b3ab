"""`report`."""

import base64
import io
import platform
import warnings
from collections.abc import Sequence
from importlib import metadata, resources
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

from bayespp import plots
from bayespp._core.errors import InferenceWarning, ModelError
from bayespp._core.files.writing import check_kind, check_writable, write_whole
from bayespp._core.model import Model
from bayespp._core.results.diagnostics import abridged, is_concern
from bayespp._core.results.result import Result
from bayespp._core.results.text import Table, printable
from bayespp._inference.fitted import Fit
from bayespp._inference.fitting import model_of
from bayespp._report.methods import describe_methods
from bayespp._selection.comparison.result import Comparison
from bayespp._selection.marginal_likelihood.result import Evidence
from bayespp.plots._selection import comparison_parts

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_PACKAGES = ("bayespp", "pymc", "pytensor", "nutpie", "arviz", "numpy", "scipy")
_MOST_ESTIMATED = 3  # models of a comparison
_WORTH_A_REMARK = {"weak-lead", "highest-degree", "extrapolation", "typical-error"}
_WORTH_A_REMARK |= {"skipped-lines", "dropped-rows", "missing-main-effect"}


def plot_of(result: Result) -> "Figure | None":
    if isinstance(result, Evidence | Fit) and result.modes:
        return plots.modes(result)
    return getattr(plots, result._plot)(result) if result._plot else None


def _pictures(result: Result) -> list[dict[str, Any]]:
    import matplotlib.pyplot as plt

    # The page lists the doubts. Without ioff, a notebook would show the figures too.
    with warnings.catch_warnings(action="ignore", category=InferenceWarning), plt.ioff():
        if isinstance(result, Comparison):
            figures = comparison_parts(result)
        else:
            figures = list(filter(None, [plot_of(result)]))
    pictures = []
    for figure in figures:
        pictures.append(_embedded(figure))
        plt.close(figure)
    return pictures


def _embedded(figure: Any) -> dict[str, Any]:
    figure.savefig(image := io.BytesIO(), format="png", dpi=150)
    png, title = (
        base64.b64encode(image.getvalue()).decode(),
        figure.axes and figure.axes[0].get_title(),
    )
    return {"png": png, "width": 90 * figure.get_figwidth(), "title": title or ""}


def _written(source: Fit | Model) -> str:
    """A fit shows its model with the data as they were when it was made."""
    if not (model := model_of(source))._family.is_as_written:
        return repr(model)
    from bayespp._inference.engines import graph_of
    from bayespp._pymc.model.printing import as_written

    return "\n".join(map(printable, as_written(graph_of(source))))


def _section(result: Result, said: set[str]) -> dict[str, Any]:
    """`said` has the remarks of the earlier verdicts, and gets this one's."""
    diagnostics = abridged(result.diagnostics)
    remarks = [d.message for d in diagnostics if is_concern(d) or d.code in _WORTH_A_REMARK]
    remarks = [message for message in remarks if message not in said]
    said.update(remarks)
    (title, *blocks), fits = result._blocks(), result._fits()
    leading = list(fits.items())[:_MOST_ESTIMATED] if isinstance(result, Comparison) else []
    models = {name: _written(fit) for name, fit in fits.items()}
    return {
        "title": title,
        "verdict": result._verdict(),
        "standing": result._standing,
        "last_line": result._last_line(),
        "blocks": blocks,
        "findings": result._findings(),
        "pictures": _pictures(result),
        "estimates": {name: fit._blocks()[1:] for name, fit in leading if fit.mean},
        "models": models
        or ({"": _written(model)} if (model := getattr(result, "_model", None)) else {}),
        "diagnostics": diagnostics,
        "remarks": remarks,
        "seed": result._seed,
    }


def page_of(results: Sequence[Result], figures: Sequence[Any] = ()) -> bytes:
    from jinja2 import Environment, StrictUndefined

    environment = Environment(
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=lambda value: printable(value) if type(value) is str else value,
    )
    environment.tests["table"] = lambda block: isinstance(block, Table)
    template = resources.files(__package__).joinpath("page.html").read_text("utf-8")
    versions = {"Python": platform.python_version()} | {p: metadata.version(p) for p in _PACKAGES}
    paragraph, references = describe_methods(results, versions)
    said: set[str] = set()
    page = environment.from_string(template).render(
        sections=[_section(result, said) for result in results],
        figures=list(map(_embedded, figures)),
        methods=paragraph,
        references=references,
        versions=versions,
    )
    return page.encode()


def report(*results: "Result | Figure", path: str | PathLike[str]) -> Path:
    """Write any results as one HTML file that needs no other.

    The verdicts come first. Each result then has sentences for a paper, its tables (also as LaTeX)
    and plots, its models as they were written, its diagnostics and its seed.
    A comparison adds the estimates of its leading models.
    A paragraph on the methods, with references, closes the page.

    Args:
        results: Results of any kind. Matplotlib figures among them go at the end.
        path: Where to write. The file appears whole or not at all.

    Returns:
        The path.

    Raises:
        ModelError: There is no result, or the path cannot be written or is a file of another
            kind.

    Example:
        >>> import bayespp as bp
        >>> coin = bp.models.beta_binomial(7, 10, alpha=2, beta=2)
        >>> bp.report(bp.evidence(coin), path="coin.html").name
        'coin.html'
    """
    proper = [result for result in results if isinstance(result, Result)]
    figures = [result for result in results if not isinstance(result, Result)]
    if (odd := [item for item in figures if not hasattr(item, "savefig")]) or not proper:
        kinds = type(odd[0]).__name__ if odd else "figures alone" if figures else "nothing"
        raise ModelError(f"report takes results, such as a Fit or a Comparison, not {kinds}.")
    check_writable(path := Path(path))
    check_kind(path, "page")
    write_whole(path, page_of(proper, figures))
    return path
