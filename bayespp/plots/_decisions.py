"""Plots of decisions, and of the probabilities behind them."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy import special

from bayespp._core.errors import ModelError
from bayespp._core.inputs import checks
from bayespp._core.inputs.alignment import indexes_of, matched
from bayespp._core.inputs.labels import codes_of, index_of_yes
from bayespp._decision.deciding import Decision
from bayespp._decision.tables import read_probabilities
from bayespp.plots._style import BLUE, GREY, ORANGE, panels, plain

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def rejection(result: Decision) -> "Figure":
    """The expected loss of the rows acted on, as more of the riskiest are rejected.

    Example:
        >>> import bayespp as bp
        >>> probs = {"well": [0.95, 0.55], "ill": [0.05, 0.45]}
        >>> decision = bp.decide(probs, reject_cost=0.2)
        >>> figure = bp.plots.rejection(decision)
    """
    figure, (ax,) = panels(result, Decision, 1)
    curve = result.rejection_curve
    ax.plot(curve["rejected"], curve["risk"], ".-" if len(curve) < 30 else "-", color=BLUE)
    if result.reject_cost is not None and not result.rejected.all():
        chosen = result.rejected.mean(), result.risk[~result.rejected].mean()
        ax.plot(*chosen, "o", color=ORANGE, label=f"at a cost of {result.reject_cost:g}")
        ax.legend(frameon=False)
    ax.set(xlabel="share rejected", ylabel="expected loss of the rest", xlim=(-0.02, 1))
    return figure


def calibration(
    prediction_or_probs: Any, y: Any, *, bins: int = 10, classes: Sequence[Any] | None = None
) -> "Figure":
    """How often events happen, against their stated probability, with 90% intervals.

    Of two classes the event is yes. Of more, it is that the most probable class is right.

    Args:
        prediction_or_probs: A `Prediction` of a class, or probabilities as `decide` takes them.
        y: The true class of each row.
        bins: How many ranges of probability to group the rows in.
        classes: The labels of an array's columns.

    Raises:
        ModelError: The probabilities are not valid, or y does not match them.

    Example:
        >>> import bayespp as bp
        >>> figure = bp.plots.calibration([[0.9, 0.1], [0.3, 0.7], [0.2, 0.8]], [0, 0, 1])
    """
    probs, labels = read_probabilities(prediction_or_probs, classes)
    y = matched("y", y, getattr(prediction_or_probs, "_indexes", indexes_of(prediction_or_probs)))
    truth, bins = codes_of("y", y, labels), checks.whole("bins", bins, 1, 1000)
    if len(truth) != len(probs):
        raise ModelError(f"y has {len(truth):,} values, but there are {len(probs):,} rows.")
    binary = len(labels) == 2
    event = np.full(len(truth), index_of_yes(labels)) if binary else probs.argmax(axis=1)
    stated = probs[np.arange(len(truth)), event]
    places = np.unique(np.minimum(stated * bins, bins - 1).astype(int), return_inverse=True)[1]
    counts, hits = np.bincount(places), np.bincount(places, truth == event)
    lower, upper = (special.betaincinv(hits + 0.5, counts - hits + 0.5, q) for q in (0.05, 0.95))

    figure, (ax,) = panels(prediction_or_probs, object, 1, height=4.5)
    centres = np.bincount(places, stated) / counts
    ax.plot([0, 1], [0, 1], color=GREY, linestyle="--", linewidth=0.8, label="calibrated")
    ax.vlines(centres, lower, upper, color=BLUE, linewidth=1)
    ax.plot(centres, hits / counts, "o", color=BLUE, label="observed, with 90% interval")
    name = plain(labels[event[0]]) if binary else "the most probable class"
    ax.set(xlabel=f"stated probability of {name}", ylabel="observed frequency")
    ax.legend(frameon=False, fontsize="small", loc="upper left")
    return figure
