"""`learning_curve`."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from bayespp._analysis.verdict import MOST_LOSS, RULES
from bayespp._core.arrays import Array, Seed
from bayespp._core.errors import ModelError, errors_prefixed
from bayespp._core.inputs import checks
from bayespp._core.model import Model
from bayespp._core.results.diagnostics import Diagnostic, about, gravest, note
from bayespp._core.results.result import FIT_UNCHECKED, Block, Result, verb
from bayespp._core.results.text import Table, with_error
from bayespp._core.runtime.progress import progress
from bayespp._inference.fitted import Fit
from bayespp._inference.fitting import model_of

if TYPE_CHECKING:
    import pymc as pm

# Of the rows to train on and to score: each rule's mean log score, and what to know of the fit.
type Scorer = Callable[[Array, Array], tuple[dict[str, float], Sequence[Diagnostic]]]

SUBSETS = 30
_SIZES, _SMALLEST, _LARGEST_SHARE, _MOST_SIZES = 5, 8, 0.8, 50


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class LearningCurve(Result):
    """The held-out log score of each prediction rule as the data grow, from `learning_curve`.

    Example:
        >>> import bayespp as bp
        >>> x = [i / 10 for i in range(40)]
        >>> line = bp.models.polynomial(x, [v + (i * 7 % 5) / 4 for i, v in enumerate(x)], 1)
        >>> list(bp.learning_curve(line, [5, 20], random_seed=1).table.index)
        [5, 20]
    """

    _title: str
    _sizes: tuple[int, ...]
    _scores: Array  # by size, subset and rule

    _plot = "learning_curve"

    @property
    def table(self) -> pd.DataFrame:
        """By size, the mean log score of a row under `ml`, `map`, `gibbs` and `bayes`.

        Each has its standard error over the subsets, as `ml_se`. `map_loss` is `bayes` minus `map`.
        """
        scores = dict(zip(RULES, np.moveaxis(self._scores, -1, 0), strict=True))
        with np.errstate(invalid="ignore"):
            scores["map_loss"] = scores["bayes"] - scores["map"]
            errors = {f"{k}_se": x.std(axis=1, ddof=1) / SUBSETS**0.5 for k, x in scores.items()}
        means = {rule: x.mean(axis=1) for rule, x in scores.items()}
        return pd.DataFrame(means | errors, pd.Index(self._sizes, name="size"))

    @property
    def map_suffices_from(self) -> int | None:
        """The size from which on the MAP loses under 0.02 nats a row, or None if it never does."""
        is_enough = np.logical_and.accumulate(self.table["map_loss"].to_numpy()[::-1] < MOST_LOSS)
        return self._sizes[-int(is_enough.sum())] if is_enough.any() else None

    def _data(self) -> dict[str, Any]:
        rows = self.table.reset_index().to_dict("records")
        return {"sizes": rows, "map_suffices_from": self.map_suffices_from}

    def _checked(self) -> str:
        return f"Every fit passed its checks. {FIT_UNCHECKED}"

    def _methods_in_words(self) -> Iterator[str]:
        yield (
            f"For each size the model was fitted to {SUBSETS} random subsets of the rows, and each "
            "rule was scored by the mean log density of the other rows."
        )

    def _blocks(self) -> list[Block]:
        def cell(row: Any, rule: str) -> str:
            return with_error(row[rule], row[f"{rule}_se"]) if row[rule] == row[rule] else "-"

        table, enough = self.table, self.map_suffices_from
        shown = [rule for rule in RULES if table[rule].notna().any()]
        rows = [[f"{size:,}", *(cell(x, rule) for rule in shown)] for size, x in table.iterrows()]
        start = f"From {enough:,} rows on, the MAP" if enough else "At no size does the MAP"
        return [
            f"Learning curve of {self._title}: log score of a held-out row",
            Table(["rows", *(RULES[rule] for rule in shown)], rows),
            f"{start} come{'s' * bool(enough)} within {MOST_LOSS} nats a row of Bayes optimal.",
        ]


def _scorer(source: Any, rng: np.random.Generator) -> tuple[Scorer, int, int]:
    """With the numbers of rows and of single parameters."""
    family = model_of(source)._family
    form: Any = family.closed_form
    if hasattr(form, "scores_by_rule") and not form.family.design.groupings:
        return lambda *rows: (form.scores_by_rule(*rows), ()), form.rows, form.family.design.width
    from bayespp._analysis.subsets import SubsetScorer

    scorer = SubsetScorer(source, rng)
    return scorer, scorer.pointwise.rows, 0


def _checked_sizes(sizes: Any, rows: int, width: int) -> tuple[int, ...]:
    if sizes is None:
        largest = int(_LARGEST_SHARE * rows)
        smallest = min(max(_SMALLEST, 2 * width), largest // 2)
        if smallest < 3:
            raise ModelError(f"{rows} rows are too few for a learning curve.")
        sizes = np.geomspace(smallest, largest, _SIZES).round().astype(int)
    if not 0 < np.size(sizes) <= _MOST_SIZES:
        raise ModelError(f"sizes must list from 1 to {_MOST_SIZES} numbers of rows.")
    return tuple(sorted({checks.whole("Each size", x, 1, rows - 1) for x in np.ravel(sizes)}))


@verb
def learning_curve(
    model: "Model | pm.Model | Fit",
    sizes: Sequence[int] | None = None,
    *,
    random_seed: Seed = None,
    progressbar: bool = True,
) -> LearningCurve:
    """Find from how many rows on the MAP predicts as well as the full posterior.

    For each size the model is fitted to 30 random subsets of its rows, and the other rows are
    scored by their mean log density. ML and MAP plug in one hypothesis. Gibbs's score is the
    posterior mean of a hypothesis's score, and the Bayes-optimal rule averages the densities. The
    prior stays that of the whole model, as in cross-validation.

    Args:
        model: A model whose rows are independent given its parameters, or a fit of one.
        sizes: The numbers of rows to train on. By default there are five, up to 80% of the rows.
        random_seed: The same seed gives the same result.
        progressbar: Show the progress of a long run, on a terminal only.

    Returns:
        A `LearningCurve`. A rule that has no estimate on some subset has NaN at that size.

    Raises:
        ModelError: The rows depend on each other, or a size leaves no row to score.

    Example:
        >>> import bayespp as bp
        >>> x = [i / 10 for i in range(40)]
        >>> line = bp.models.polynomial(x, [v + (i * 7 % 5) / 4 for i, v in enumerate(x)], 1)
        >>> table = bp.learning_curve(line, [5, 20], random_seed=1).table
        >>> bool(table["map_loss"][5] > table["map_loss"][20])
        True

    References:
        Haussler, Kearns and Schapire (1994), Bounds on the sample complexity of Bayesian learning
            using information theory and the VC dimension.
    """
    rng, family = checks.generator(random_seed), model_of(model)._family
    scorer, rows, width = _scorer(model, rng)
    sizes = _checked_sizes(sizes, rows, width)
    scores, found = np.empty((len(sizes), SUBSETS, len(RULES))), list[Diagnostic]()
    with progress(progressbar) as report:
        for place, subset in np.ndindex(scores.shape[:2]):
            report(f"{(size := sizes[place]):,} rows, subset {subset + 1} of {SUBSETS}")
            with errors_prefixed(f"Trained on {size:,} rows"):
                own, doubts = scorer(*map(np.sort, np.split(rng.permutation(rows), [size])))
            scores[place, subset] = [own.get(rule, np.nan) for rule in RULES]
            found += about(f"On {size:,} rows", [x for x in doubts if x.level == "doubt"])
    for rule, lacking in zip(RULES.values(), np.isnan(scores).any(axis=1).T, strict=True):
        if lacking.any():
            listed = ", ".join(f"{size:,}" for size in np.array(sizes)[lacking])
            found.append(note("no-mode", f"Some subsets of {listed} rows have no {rule} estimate."))
    notes = [x for x in found if x.level == "note"]
    doubts = gravest(x for x in found if x.level == "doubt")
    return LearningCurve(
        diagnostics=(*family.data_notes(), *doubts, *notes),
        _title=family.title,
        _sizes=sizes,
        _scores=scores,
    )
