"""The plot of `select_terms`."""

from typing import TYPE_CHECKING

import numpy as np

from bayespp._selection.comparison.result import LEADING
from bayespp._selection.terms.result import TermSelection
from bayespp.plots._style import BLUE, GREY, ORANGE, mark_doubts, shortened

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_MOST_TERMS = 20


def draw_terms(result: TermSelection) -> "Figure":
    """A grid of the terms in the leading models, with the probabilities along two sides."""
    import matplotlib.pyplot as plt

    terms, submodels = result._leading_terms(_MOST_TERMS), result._listing.submodels
    labels, height = result._leading(LEADING), 0.6 + 0.27 * len(terms)
    figure, ((top, corner), (grid, side)) = plt.subplots(
        2, 2, figsize=(8.4, 2.2 + height), layout="constrained", sharex="col", sharey="row",
        height_ratios=(1.4, height), width_ratios=(3, 2),
    )  # fmt: skip
    ranks, rows = np.arange(1, len(labels) + 1), np.arange(len(terms))
    colours = np.where(ranks == 1, ORANGE, BLUE)
    top.bar(ranks, [result.weights[label] for label in labels], color=colours)
    top.set(ylabel="probability", title="The leading models")
    for rank, label, colour in zip(ranks, labels, colours, strict=True):
        has = terms.index.isin([term.name for term in submodels.terms(submodels.mask(label))])
        grid.scatter(
            np.full(len(rows), rank), rows, 70, np.where(has, colour, "#e8e8e8"), marker="s"
        )
    grid.set_yticks(rows, [shortened(name, 28) for name in terms.index])
    grid.set(xlabel="model, by rank", xticks=ranks, ylim=(len(rows) - 0.5, -0.5))
    side.barh(rows, terms["posterior"], xerr=2 * terms["mcse"], color=BLUE, label="after the data")
    side.plot(terms["prior"], rows, "|", color="black", markersize=11, label="before")
    side.axvline(0.5, color=GREY, linewidth=0.6, linestyle=":")
    side.set(xlabel="probability of inclusion", xlim=(0, 1))
    corner.axis("off")
    hidden = len(submodels.design.terms) - len(terms)
    title = f"The {len(terms)} most probable terms" if hidden else None
    corner.legend(*side.get_legend_handles_labels(), loc="lower left", frameon=False, title=title)
    for ax in (top, grid, side):
        ax.spines[["top", "right"]].set_visible(False)
    return mark_doubts(figure, result)
