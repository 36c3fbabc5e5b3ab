"""What all plots share."""

from typing import TYPE_CHECKING, Any

from bayespp._core.errors import ModelError
from bayespp._core.results.result import Result
from bayespp._core.results.text import printable

if TYPE_CHECKING:
    from matplotlib.figure import Figure

BLUE, ORANGE, GREEN, GREY = "#0072b2", "#d55e00", "#009e73", "#777777"


def plain(label: object) -> str:
    """Keep a user's label from being read as mathematics."""
    return printable(label).replace("$", r"\$")


def shortened(label: object, length: int) -> str:
    text = str(label)
    return plain(text if len(text) <= length else f"{text[: length - 1]}\u2026")


def expect(result: Any, kind: type) -> None:
    if not isinstance(result, kind):
        raise ModelError(f"This plot takes a {kind.__name__}, not {type(result).__name__}.")


def mark_doubts(figure: "Figure", result: Any) -> "Figure":
    diagnostics = result.diagnostics if isinstance(result, Result) else ()
    if codes := sorted({item.code for item in diagnostics if item.level == "doubt"}):
        figure.suptitle(plain(f"In doubt: {', '.join(codes)}"), color=ORANGE, fontsize="medium")
    return figure


def panels(
    result: Any, kind: type, columns: int, rows: int = 1, height: float = 3.6
) -> tuple["Figure", Any]:
    """Start a figure, with a warning across it if the result is in doubt."""
    import matplotlib.pyplot as plt

    expect(result, kind)
    size = (max(4.2 * columns, 6), height * rows)
    figure, axes = plt.subplots(rows, columns, figsize=size, layout="constrained", squeeze=False)
    for ax in axes.flat:
        ax.spines[["top", "right"]].set_visible(False)
    return mark_doubts(figure, result), axes.ravel()
