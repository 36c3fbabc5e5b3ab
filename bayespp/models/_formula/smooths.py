"""`s(x)` in a formula."""

import ast

import numpy as np
import pandas as pd

from bayespp._core.arrays import Array
from bayespp._core.errors import ModelError
from bayespp._core.inputs import checks
from bayespp.models._designs.penalised import KNOTS, PenalisedSpline
from bayespp.models._formula.parsing import name_of
from bayespp.models._formula.variables import Variable

_MOST_KNOTS = 200


class Smooth(Variable):
    """The curved part of the effect of its `line`. It is reported by its values at the knots."""

    def __init__(
        self, name: str, tree: ast.expr, table: pd.DataFrame, *, may_saturate: bool
    ) -> None:
        assert isinstance(tree, ast.Call)
        self.name, self.tree, self.states, self.function = name, tree, {}, "s"
        self.levels, self.is_logical, self.is_centred = None, False, True
        self.line, x = name_of(tree.args[0]), self._numbers(table)
        knots = next((getattr(each.value, "value", None) for each in tree.keywords), KNOTS)
        knots = checks.whole(f"k in {name}", knots, 3, _MOST_KNOTS)
        if (distinct := len(np.unique(x))) < 3:
            raise ModelError(f"{name} needs three different values to bend. Write {self.line}.")
        self.spline, self.could_have_more = PenalisedSpline(x, knots), distinct > knots
        self.contrasts, self.width = self.spline.at_knots, len(self.spline.knots) - 2
        self.centre = np.zeros(self.width)
        self.labels = self.spline.labels

    def _numbers(self, table: pd.DataFrame) -> Array:
        if (x := self.argument(table)).dtype.kind == "O" or x.ndim > 1:
            raise ModelError(
                f"{self.name} needs one column of numbers. For groups, write (1 | {self.line})."
            )
        return x

    def columns(self, table: pd.DataFrame, *, centred: bool) -> Array:
        return self.spline(self._numbers(table))
