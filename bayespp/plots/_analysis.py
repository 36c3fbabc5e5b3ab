"""Plots of `map_vs_posterior` and `check`."""

from typing import TYPE_CHECKING

import numpy as np

from bayespp._analysis.learning import LearningCurve
from bayespp._analysis.scorecard import Check
from bayespp._analysis.verdict import MOST_GAP, MOST_LOSS, RULES, MapVsPosterior
from bayespp._core.results.text import percent
from bayespp.plots._style import BLUE, GREEN, GREY, ORANGE, panels, plain

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_MOST_PARAMETERS = 15


def map_vs_posterior(result: MapVsPosterior) -> "Figure":
    """Each point estimate within the posterior, and how each rule predicts.

    Example:
        >>> import bayespp as bp
        >>> few = bp.fit(bp.models.beta_binomial(1, 4), "smc", random_seed=1)
        >>> verdict = bp.map_vs_posterior(few, random_seed=1)
        >>> figure = bp.plots.map_vs_posterior(verdict)
    """
    figure, axes = panels(result, MapVsPosterior, 3 if getattr(result, "_rules", ()) else 1)
    rows = [row for row in result._worst(_MOST_PARAMETERS) if row.sd > 0]
    places = np.arange(len(rows))

    def scaled(column: str) -> list[float]:
        return [(getattr(row, column) - row.mean) / row.sd for row in rows]

    ax = axes[0]
    ax.axvspan(-MOST_GAP, MOST_GAP, color=GREY, alpha=0.15, linewidth=0, label="near the mean")
    ax.hlines(
        places, scaled("lower"), scaled("upper"), BLUE, label=f"{percent(result.prob)} interval"
    )
    for column, marker, colour, size, label in (
        ("median", "|", BLUE, 12, "median"),
        ("ml", "x", GREEN, 10, "ML"),
        ("map", "o", ORANGE, 5, "MAP"),
    ):
        if np.isfinite(scaled(column)).any():
            ax.plot(scaled(column), places, marker, color=colour, label=label, markersize=size)
    ax.set_yticks(places, [plain(row.parameter) for row in rows])
    title = "The MAP is adequate" if result.map_is_adequate else "Use the full posterior"
    ax.set(xlabel="posterior sds from the mean", ylim=(len(rows) - 0.5, -0.5), title=title)
    figure.legend(loc="outside lower left", ncols=5, frameon=False)

    if result._rules:
        table, where = result.predictions, "held out" if result.held_out else "in sample"
        names = [RULES[rule] for rule in table.index]
        colours = [ORANGE if rule == "map" else BLUE for rule in table.index]
        axes[1].bar_label(
            axes[1].bar(names, table["coverage"], color=colours),
            [f"width {w:.3g}" for w in table["width"]],
            fontsize="small",
        )
        axes[1].axhline(result.prob, color=GREY, linestyle="--", linewidth=0.8)
        axes[1].set(ylim=(0, 1.08), ylabel=f"coverage of {percent(result.prob)} intervals")
        axes[1].set_title(f"Intervals, {where}")
        finite = np.isfinite(table["loss"])
        axes[2].bar(
            names,
            table["loss"].where(finite),
            color=colours,
            yerr=2 * table["loss_se"].where(finite),
        )
        for place in np.flatnonzero(~finite):
            axes[2].annotate("infinite", (place, 0), ha="center", va="bottom")
        axes[2].axhline(0, color=GREY, linewidth=0.8)
        axes[2].set(ylabel="nats lost to Bayes optimal, each", title=f"Log score, {where}")
        axes[2].set_xlim(-0.6, len(names) - 0.4)
    return figure


def check(result: Check) -> "Figure":
    """Every comparison's z, by engine, between the bounds that it must keep to.

    Example:
        >>> import bayespp as bp
        >>> coin = bp.models.beta_binomial(7, 10, alpha=2, beta=2)
        >>> checked = bp.check(bp.fit(coin, "smc", random_seed=1))
        >>> figure = bp.plots.check(checked)
    """
    figure, (ax,) = panels(result, Check, 1)
    table, limit = result.table, result.threshold
    engines = list(dict.fromkeys(table["engine"]))
    for place, engine in enumerate(engines):
        z = table["z"][table["engine"] == engine].clip(-5 * limit, 5 * limit)
        spread = np.linspace(-0.3, 0.3, len(z) + 2)[1:-1]
        ax.scatter(place + spread, z, s=14, color=np.where(z.abs() > limit, ORANGE, BLUE))
    ax.axhspan(-limit, limit, color=GREY, alpha=0.15, linewidth=0)
    ax.set_xticks(range(len(engines)), engines)
    title = "Passed" if result.passed else "Not passed"
    ax.set(ylabel="(estimate - exact) / MCSE", xlim=(-0.6, len(engines) - 0.4), title=title)
    return figure


def learning_curve(result: LearningCurve) -> "Figure":
    """Each rule's held-out log score, within two standard errors, and what it loses against Bayes.

    Example:
        >>> import bayespp as bp
        >>> x = [i / 10 for i in range(40)]
        >>> line = bp.models.polynomial(x, [v + (i * 7 % 5) / 4 for i, v in enumerate(x)], 1)
        >>> figure = bp.plots.learning_curve(bp.learning_curve(line, random_seed=1))
    """
    figure, (scores, losses) = panels(result, LearningCurve, 2)
    table, colours = result.table, (GREY, ORANGE, GREEN, BLUE)
    for (rule, name), colour, marker in zip(RULES.items(), colours, "s^Do", strict=True):
        if (mean := table[rule]).notna().any():
            style, error = {"color": colour, "marker": marker}, 2 * table[f"{rule}_se"]
            scores.plot(mean, label=name, markersize=4, **style)
            scores.fill_between(
                table.index, mean - error, mean + error, color=colour, alpha=0.15, lw=0
            )
            losses.plot((table["bayes"] - mean).where(lambda x: x > 0), markersize=4, **style)
    losses.axhline(MOST_LOSS, color="black", linestyle=":", linewidth=1, label=f"{MOST_LOSS} nats")
    # A point estimate can score far below the rest, which the second panel has room for.
    low, high = table["bayes"].min(), table["bayes"].max()
    scores.set_ylim(
        max(scores.get_ylim()[0], low - 2 * (high - low) - 0.2), high + 0.1 * (high - low + 0.2)
    )
    scores.set(ylabel="log score of a held-out row", title="Learning curves")
    losses.set(ylabel="nats a row", yscale="log", title="Loss against Bayes optimal")
    for ax in (scores, losses):
        ax.set(xscale="log", xlabel="training rows")
        ax.set_xticks(table.index, [f"{size:,}" for size in table.index])
        ax.set_xticks([], minor=True)
        ax.legend(edgecolor="none", fontsize="small")
    return figure
