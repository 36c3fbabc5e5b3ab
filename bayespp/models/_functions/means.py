"""The mean of y along a curve, from a text or from a function."""

import ast
import copy
import logging
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from bayespp._core.arrays import Array
from bayespp._core.errors import ModelError, reason_for
from bayespp._core.inputs.expressions import Names, names_in
from bayespp._core.runtime.metering import current_meter
from bayespp.models._designs.predictors import Predictors
from bayespp.models._functions.black_box import BlackBox
from bayespp.models._functions.priors import Parameters
from bayespp.models._functions.tracing import Arithmetic, Trace, trace

_TESTED = 16  # draws of the prior, at which the graph must give the function's own values
_MOST_REMEMBERED = 5_000_000  # values
_SOLVER_ERROR = 1e-2  # of the size of a curve


class Text:
    """`parameters` are the names that are neither a predictor nor pi."""

    def __init__(self, text: str, predictors: Predictors) -> None:
        names = Names()
        self.tree, self._predictors = names.parse(names.hide(text)), predictors
        known = {"pi", *predictors.by_name(predictors.names)}
        self.parameters = [name for name in dict.fromkeys(names_in(self.tree)) if name not in known]

    def traced(self, names: Sequence[str]) -> Trace:
        def value(*given: Any) -> Any:
            values = dict(zip(names, given, strict=False))
            found = Arithmetic(values | self._predictors.by_name(given[len(names) :]))
            return found.value(self.tree)

        try:
            return trace(value, len(names) + len(self._predictors.names))
        except TypeError:
            raise ModelError("x has several predictors. Name one at a time, as in x[0].") from None

    def with_values(self, values: Mapping[str, float]) -> str:
        tree = copy.deepcopy(self.tree)
        for node in ast.walk(tree):
            if isinstance(node, ast.Name) and node.id in values:
                node.id = f"({x:.10g})" if (x := values[node.id]) < 0 else f"{x:.10g}"
        return ast.unparse(tree)


def traced(box: BlackBox, predictors: Predictors) -> Trace | None:
    """None if the function does more than elementwise arithmetic, or gives other values then."""
    from bayespp._pymc.model.functions import as_a_graph

    names, rows = box.parameters.names, box.parameters.draws[:_TESTED]

    def value(*given: Any) -> Any:
        x = predictors.as_symbols(given[len(names) :])
        return box.function(x, **dict(zip(names, given, strict=False)))

    try:
        if rows.shape[1] > len(names):
            raise TypeError("a parameter is an array")
        found = trace(value, len(names) + len(predictors.names))
        ours = as_a_graph(found.run, rows, predictors.values.T)
        with np.errstate(all="ignore"):
            for row, own in zip(rows, ours.T, strict=True):
                theirs = box.function(*box.leading(), **box.parameters.by_name(row))
                theirs = np.ma.filled(np.ma.asarray(theirs, float), np.nan)
                size = np.abs(theirs[np.isfinite(theirs)]).max(initial=0)
                np.testing.assert_allclose(own, theirs, rtol=1e-9, atol=1e-12 * size)
    except Exception as error:  # a function may raise anything at a symbol
        logging.getLogger("bayespp").info("bayespp: a black box, as %s", reason_for(error))
        return None
    return found


class AtAnyRows:
    """A black box at the rows of the data, and at others.

    It always sees the data's rows too, since it may start from the first, as an ODE solver does.
    """

    def __init__(self, box: BlackBox, predictors: Predictors) -> None:
        self.box, self._predictors, self._known = box, predictors, dict[bytes, Array]()
        self._places = {row.tobytes(): place for place, row in enumerate(predictors.values)}

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_known": {}}

    def _with_more(self, new: Array) -> Callable[[Array, Array], Array]:
        """The function at the data's rows and then the new ones. It sees them all in order."""
        x, rows = np.vstack([self._predictors.values, new]), len(self._predictors.values)
        steps, order = np.diff(x[:rows, 0]), np.arange(len(x))
        if x.shape[1] == 1 and ((steps >= 0).all() or (steps <= 0).all()):
            order = np.argsort(x[:, 0] * (1 if (steps >= 0).all() else -1), kind="stable")
        leading = partial(_as_arguments, self._predictors, x[order])
        box = replace(self.box, leading=leading, size=len(x))

        def values(log_prior: Array, points: Array) -> Array:
            found = box(log_prior, points)[np.argsort(order)]
            alone = self.box(log_prior[:1], points[:, :1])
            size = np.abs(alone[np.isfinite(alone)]).max(initial=0)
            if not np.allclose(found[:rows, :1], alone, 0, _SOLVER_ERROR * size):
                raise ModelError(
                    "These inputs change the function's values at the data, as when it starts from "
                    "its first x or uses their mean. Make that a constant of the function."
                )
            return found

        return values

    def __call__(self, log_prior: Array, points: Array, rows: Array) -> Array:
        x, data = rows[..., 0], self._predictors.values
        is_data = np.array_equal(x, data)
        if is_data and current_meter().is_a_run:
            return self.box(log_prior, points)
        places = np.array([self._places.get(row.tobytes(), -1) for row in x], dtype=int)
        new, inverse = np.unique(x[places < 0], axis=0, return_inverse=True)
        places[places < 0] = len(data) + inverse.ravel()
        # A prediction asks for the same curves again for each of its summaries.
        keys = [new.tobytes() + point.tobytes() for point in points.T]
        if len(self._known) * (len(data) + len(new)) > _MOST_REMEMBERED:
            self._known = {}
        known = self._known
        if missing := [place for place, key in enumerate(keys) if key not in known]:
            function = self._with_more(new) if len(new) else self.box
            values = function(np.broadcast_to(log_prior, len(keys))[missing], points[:, missing])
            known |= zip((keys[place] for place in missing), values.T, strict=True)
        return np.array([known[key] for key in keys]).T[slice(None) if is_data else places]


def _as_arguments(predictors: Predictors, values: Array) -> tuple[Any]:
    return (predictors.as_given(values),)


def box_of(
    function: Callable[..., Any], parameters: Parameters, predictors: Predictors
) -> BlackBox:
    leading = partial(_as_arguments, predictors, predictors.values)
    return BlackBox(function, parameters, leading=leading, size=len(predictors.values))
