"""The best number to state, under each loss for a numerical target, and its expected loss."""

import numbers
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from bayespp._core.arrays import Array
from bayespp._core.errors import ModelError
from bayespp._core.inputs import checks
from bayespp._core.interfaces.predictive import Predictive
from bayespp._inference.prediction import Prediction

_NODES = 24
_MOST_COUNTED = 200
_CELLS = 2_000_000


def is_numerical(loss: Any) -> bool:
    if isinstance(loss, Mapping) and set(loss) == {"under", "over"}:
        return not any(np.ndim(cost) or isinstance(cost, Mapping) for cost in loss.values())
    return isinstance(loss, str) and loss in ("squared", "absolute")


def _tail(predictive: Predictive, action: Array, level: float) -> Array:
    """How far y falls below the action on average or, for a level above 1/2, above it.

    That is the smaller tail, whose error is not magnified by the larger cost.
    """
    side, mass = (1, 1 - level) if level > 0.5 else (-1, level)

    def gap(share: float) -> Array:
        beyond = max(mass * share, 1e-14)
        return side * (predictive.quantile(1 - beyond if side > 0 else beyond, "target") - action)

    counted, total = np.zeros(action.shape, dtype=bool), np.zeros(action.shape)
    if predictive.discrete:  # the CDF is a staircase, so add up its steps where they are few
        steps = gap(1e-9)
        counted = steps <= _MOST_COUNTED
        for step in range(int(steps[counted].max(initial=0))):
            below = predictive.cdf(action + (step if side > 0 else -step - 1), "target")
            total += (step < steps) * (1 - below if side > 0 else below)
    if counted.all():
        return total
    nodes, weights = np.polynomial.legendre.leggauss(_NODES)
    t = (nodes + 1) / 2  # integrating over shares t^4 of the tail tames its far end
    tail = np.tensordot(2 * mass * t**3 * weights, [gap(s) for s in t**4], 1)
    return np.where(counted, total, tail)


def _among_classes(prediction: Prediction, loss: Any, costs: list[float]) -> tuple[Array, Array]:
    if not all(isinstance(label, numbers.Real) for label in prediction.classes or ()):
        raise ModelError(f"The loss {loss!r} needs a numerical target. Give a table of losses.")
    values, probs = np.array(prediction.classes, dtype=float), prediction.probs
    if loss == "squared":
        means = probs @ values
        return means, np.sum(probs * (values - means[:, None]) ** 2, axis=1)
    errors = values[:, None] - np.sort(values)
    risks = probs @ np.maximum(costs[0] * errors, -costs[1] * errors)
    return np.sort(values)[risks.argmin(axis=1)], risks.min(axis=1)


def best_estimate(prediction: Any, loss: Any) -> tuple[Array, Array]:
    if not isinstance(prediction, Prediction):
        raise ModelError(f"The loss {loss!r} needs a Prediction of a numerical target.")
    given = {"under": 1, "over": 1} if isinstance(loss, str) else loss
    under, over = (checks.positive(f"loss[{side!r}]", given[side]) for side in ("under", "over"))
    if prediction.classes:
        return _among_classes(prediction, loss, [under, over])
    if loss == "squared":
        return prediction.mean, prediction.sd**2
    level = under / (under + over)
    action = prediction._predictive.quantile(level, "target")
    bias = (action - prediction.mean) * (over if level > 0.5 else -under)
    return action, (under + over) * _tail(prediction._predictive, action, level) + bias


def risks_under(
    loss: Callable[[Array, Array], Any], outcomes: Array, weights: Array, actions: Array
) -> tuple[Array, Array]:
    """The mean and the sd of each action's loss, in the shape (rows, actions).

    The `outcomes` have a column for each row or one for all, and the `weights` broadcast to them.
    """
    means, sds, shape = [], [], np.broadcast_shapes(outcomes.shape, weights.shape)
    batches = min(1 + len(actions) * int(np.prod(shape)) // _CELLS, len(actions))
    for some in np.array_split(actions, batches):
        given = loss(outcomes[..., None], some)
        try:
            values = np.broadcast_to(np.asarray(given, float), (*shape, len(some)))
        except (TypeError, ValueError):
            raise ModelError(
                "The loss takes arrays of outcomes and of actions, which broadcast, and must give "
                "a number for each pair. Use np.where and np.minimum in place of if and min."
            ) from None
        values = np.where(weights[..., None] > 0, values, 0)
        if not np.all(values > -np.inf):
            raise ModelError(
                "The loss gave NaN, or minus infinity, for an outcome that can happen."
            )
        means.append(np.sum(weights[..., None] * values, axis=0))
        with np.errstate(invalid="ignore"):
            sds.append(np.sqrt(np.sum(weights[..., None] * (values - means[-1]) ** 2, axis=0)))
    return np.hstack(means), np.hstack(sds)
