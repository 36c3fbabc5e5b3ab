"""`decide`."""

import numbers
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from bayespp._core.arrays import Array, Seed, read_only
from bayespp._core.errors import ModelError
from bayespp._core.inputs import checks
from bayespp._core.inputs.alignment import indexes_of
from bayespp._core.inputs.labels import label_array
from bayespp._core.results.diagnostics import Diagnostic, note
from bayespp._core.results.result import Block, Result
from bayespp._core.results.text import Table, and_more, counted, number
from bayespp._decision.estimates import best_estimate, is_numerical, risks_under
from bayespp._decision.tables import read_loss, read_probabilities
from bayespp._inference.prediction import Prediction

_TIE = 1e-12  # risks this close, as a share of their size, differ by rounding alone
_SHOWN = 10
_MOST_CELLS, _SIMULATIONS = 2e8, (4000, 100_000)  # outcomes times rows times actions, and outcomes


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Decision(Result):
    """For each row, the best action and its expected loss, from `decide`.

    Attributes:
        actions: The action for each row, or None where it is rejected.
        rejected: Whether acting would cost more than `reject_cost`.
        risk: The expected loss of each row, which is `reject_cost` where it is rejected.
        reject_cost: As it was given.

    Example:
        >>> import bayespp as bp
        >>> probs = {"well": [0.95, 0.55], "ill": [0.05, 0.45]}
        >>> decision = bp.decide(probs, reject_cost=0.2)
        >>> decision.risk.round(2)
        array([0.05, 0.2 ])
    """

    actions: Array
    rejected: Array
    risk: Array
    reject_cost: float | None
    _risk_of_acting: Array
    _loss: Table | None  # as it was read, since a transposed table is an easy mistake
    _index: Any

    _plot = "rejection"

    def __len__(self) -> int:
        return len(self.risk)

    @property
    def table(self) -> pd.DataFrame:
        """One row for each decision."""
        has_vectors = self.actions.ndim > 1
        actions = pd.Series(list(self.actions), dtype=object if has_vectors else self.actions.dtype)
        table = pd.DataFrame({"action": actions, "rejected": self.rejected, "risk": self.risk})
        return table.set_axis(self._index)

    @property
    def rejection_curve(self) -> pd.DataFrame:
        """For each `reject_cost` that matters, the share `rejected` and the `risk` of the rest."""
        costs, counts = np.unique(self._risk_of_acting, return_counts=True)
        kept = np.cumsum(counts)
        curve = {"reject_cost": costs, "rejected": 1 - kept / len(self)}
        curve["risk"] = np.cumsum(costs * counts) / kept
        return pd.DataFrame(curve)[::-1].reset_index(drop=True)

    def _data(self) -> dict[str, Any]:
        names = ("actions", "rejected", "risk", "reject_cost")
        return {name: getattr(self, name) for name in names}

    def _checked(self) -> str:
        return "The probabilities and the losses were taken as given."

    def _blocks(self) -> list[Block]:
        def name(action: Any) -> str:
            if isinstance(action, np.ndarray):
                return name(None) if action[0] is None else ", ".join(map(name, action))
            if action is None:
                return "(rejected)"
            return number(action) if isinstance(action, float) else str(action)

        rows = [
            [str(self._index[i]), name(self.actions[i]), number(self.risk[i])]
            for i in range(len(self))[:_SHOWN]
        ]
        summary = f"Expected loss {number(self.risk.mean())} for each row"
        if self.reject_cost is not None:
            summary += f", with {self.rejected.sum():,} rejected at a cost of {self.reject_cost:g}"
        blocks: list[Block] = [f"Decisions for {counted(len(self), 'row')}"]
        blocks += [self._loss] if self._loss else []
        blocks.append(Table(["row", "action", "risk"], rows))
        if len(self) > _SHOWN:
            totals = Counter(map(name, self.actions)).most_common()
            each = "; in all, " + ", ".join(f"{action}: {count:,}" for action, count in totals)
            blocks += and_more(len(self) - _SHOWN, each if len(totals) <= _SHOWN else "")
        return [*blocks, summary + "."]


def _index_of(source: Any, rows: int) -> Any:
    if isinstance(source, Prediction):
        return source._index
    is_table = hasattr(source, "columns") or isinstance(source, Mapping)
    return next(iter(indexes_of(source) if is_table else ()), range(rows))


def _least(risks: Array) -> tuple[Array, Array]:
    """For each row, the first action with the least risk, and that risk."""
    least = risks.min(axis=1, keepdims=True)
    return np.argmax(risks <= least + _TIE * np.abs(least), axis=1), least[:, 0]


def _best_action(
    source: Any, loss: Any, classes: Sequence[Any] | None
) -> tuple[Array, Array, Table | None]:
    if isinstance(source, Prediction) and source.classes is None:
        raise ModelError(
            "The target is a number, so use loss='squared', 'absolute', a function, or the cost of "
            'each unit of error, as in {"under": 3, "over": 1}.'
        )
    probs, labels = read_probabilities(source, classes)
    matrix, actions = read_loss(loss, labels)
    barred = np.isinf(matrix)  # an infinite loss counts only where its class is possible
    risks = np.where((probs > 0) @ barred, np.inf, probs @ np.where(barred, 0, matrix))
    chosen, least = _least(risks)
    rows = [
        [f"truly {label}", *map(number, row)] for label, row in zip(labels, matrix, strict=True)
    ]
    worth_showing = not isinstance(loss, str) and max(matrix.shape) <= _SHOWN
    table = Table(["loss of choosing", *map(str, actions)], rows) if worth_showing else None
    return label_array(actions)[chosen], least, table


def _by_function(
    source: Any, loss: Any, actions: Any, classes: Sequence[Any] | None, seed: Seed
) -> tuple[Array, Array, list[Diagnostic]]:
    """Exactly over classes. Otherwise every action meets the same simulated outcomes."""
    if actions is None or isinstance(actions, str) or not len(actions := list(actions)):
        raise ModelError("A loss function needs the actions to choose among, as actions=range(10).")
    is_numeric = all(isinstance(action, numbers.Real) for action in actions)
    choices = np.array(actions) if is_numeric else label_array(actions)
    if not isinstance(source, Prediction) or source.classes:
        probs, labels = read_probabilities(source, classes)
        chosen, least = _least(risks_under(loss, label_array(labels)[:, None], probs.T, choices)[0])
        return choices[chosen], least, []
    if classes is not None or source._predictive.components:
        raise ModelError("A loss function takes one number for each row, and so no classes=.")
    count = int(np.clip(_MOST_CELLS / len(source) / len(choices), *_SIMULATIONS))
    outcomes = source.sample(count, random_seed=seed)
    risks, sds = risks_under(loss, outcomes, np.full((count, 1), 1 / count), choices)
    chosen, least = _least(risks)
    error = float(np.nan_to_num(sds[np.arange(len(chosen)), chosen]).max() / count**0.5)
    message = f"The risks come from {count:,} simulated outcomes, with errors of up to {error:.2g}."
    return choices[chosen], least, [note("simulated-moments", message, count)]


def decide(
    prediction_or_probs: Any,
    loss: Any = "zero_one",
    *,
    actions: Iterable[Any] | None = None,
    reject_cost: float | None = None,
    classes: Sequence[Any] | None = None,
    random_seed: Seed = None,
) -> Decision:
    """Take the action with the least expected loss. Ties go to the first action.

    Args:
        prediction_or_probs: A `Prediction`, or probabilities from any classifier: a DataFrame or a
            dict by class, or an array with a column for each.
        loss: For classes, "zero_one" or loss[truth][action], as nested dicts, a matrix, or a
            DataFrame with a row for each truth. For a number, "squared", "absolute", or the cost
            of each unit of error, as in {"under": 3, "over": 1}. For either, a function of arrays
            of outcomes and of actions, which broadcast against each other.
        actions: Those among which to choose, if the loss is a function.
        reject_cost: The loss of declining to act. Acting wins a tie.
        classes: The labels of an array's columns, such as a classifier's `classes_`.
        random_seed: For the outcomes that are simulated where a function takes a number.

    Returns:
        A `Decision`.

    Raises:
        ModelError: The probabilities are not valid, or the loss does not suit the target.

    Example:
        >>> import bayespp as bp
        >>> probs = {"well": [0.95, 0.55], "ill": [0.05, 0.45]}
        >>> decision = bp.decide(probs, reject_cost=0.2)
        >>> list(decision.actions)
        ['well', None]

    References:
        Chow (1970), On optimum recognition error and reject tradeoff.
    """
    source, found, table = prediction_or_probs, list[Diagnostic](), None
    if callable(loss):
        chosen, risk, found = _by_function(source, loss, actions, classes, random_seed)
    elif actions is not None:
        raise ModelError("actions= goes with a loss that is a function. A table names its own.")
    elif is_numerical(loss):
        if classes is not None:
            raise ModelError("classes= names the columns of probabilities. This loss reads none.")
        chosen, risk = best_estimate(source, loss)
        risk = risk.reshape(len(risk), -1).sum(axis=1)  # the losses of a row's numbers add up
    else:
        chosen, risk, table = _best_action(source, loss, classes)
    cost = np.inf if reject_cost is None else checks.number("reject_cost", reject_cost)
    rejected = (reject_cost is not None) & ~(risk <= cost + _TIE * abs(cost))
    if reject_cost is not None:
        chosen = chosen.astype(object)
        chosen[rejected] = None
    return Decision(
        actions=read_only(chosen),
        rejected=read_only(rejected),
        risk=read_only(np.where(rejected, cost, risk)),
        reject_cost=reject_cost,
        diagnostics=(*(source.diagnostics if isinstance(source, Prediction) else ()), *found),
        _risk_of_acting=risk,
        _loss=table,
        _index=_index_of(source, len(risk)),
    )._warned()
