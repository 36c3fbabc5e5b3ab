"""Any table of numbers as standardised columns, perhaps with a smooth curve in each."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy import linalg

from bayespp._core.arrays import Array
from bayespp._core.inputs import checks
from bayespp._core.inputs.columns import read_columns
from bayespp._core.interfaces.linear_predictor import CONSTANT, Functions, Part
from bayespp.models._designs.base import ColumnBlock, Design, intercept_block
from bayespp.models._designs.naming import part_name, variable_name
from bayespp.models._designs.penalised import BEND, PenalisedSpline
from bayespp.models._likelihoods.record import Response, Scales

_SLOPES = "coefficients"
# Where classes are separated, the data do not bound the scale, and a Cauchy would have no mean.
_DOF_OF_CLASSES = 2
_WIDER_INTERCEPT = 8  # since steep slopes put the log odds at the mean far from 0


def can_bend(x: Array) -> list[int]:
    """The columns that have three different values."""
    return [j for j, own in enumerate(x.T) if np.any((own > own.min()) & (own < own.max()))]


class Additive(Design):
    """The slopes share one g, as in ridge regression, so columns may be dependent or too many.

    With `knots`, each column that can bend has a spline. Those have a g each, if they are `apart`.
    """

    is_orthogonal = False

    def __init__(
        self, x: Array, response: Response, names: Sequence[str], knots: int, *, apart: bool
    ) -> None:
        self.x, self.response, self.names, self.apart = x, response, list(names), apart
        self.table, self.levels = pd.DataFrame(x, columns=self.names, copy=False), {}
        varies = checks.difference(x.max(axis=0), x.min(axis=0)) > 0
        self._centre, self._gains = x.mean(axis=0), varies / np.where(varies, x.std(axis=0), 1)
        bent = [j for j in can_bend(x) if varies[j]] if knots else []
        self.splines = {j: PenalisedSpline(x[:, j], knots) for j in bent}
        self.effects = {"Intercept": [], _SLOPES: [self.names]}
        self.effects |= {self._curve(j): [spline.labels] for j, spline in self.splines.items()}
        self.width = 1 + x.shape[1] + sum(x.at_knots.shape[1] for x in self.splines.values())

    def _curve(self, column: int) -> str:
        return variable_name(f"s({self.names[column]})")

    def blocks(self, scales: Scales) -> list[ColumnBlock]:
        """The scale is that of all the columns together."""
        start, scale = 1 + len(self.names), scales.continuous / len(self.names) ** 0.5
        dof = 1 if self.response.likelihood.noise else _DOF_OF_CLASSES
        label, found = "slopes of standardised columns", intercept_block(self.response)
        found = [x._replace(scale=_WIDER_INTERCEPT * x.scale) for x in found]
        found.append(ColumnBlock("slopes", label, np.arange(1, start), scale, True, dof))
        bend = BEND * scales.continuous
        widths = {self._curve(j): x.at_knots.shape[1] for j, x in self.splines.items()}
        for name, width in widths.items() if self.apart else [("curves", self.width - start)]:
            places = np.arange(start, start := start + width)
            label, variable = f"{name}, as penalised splines", part_name("weights", name)
            found += [ColumnBlock(variable, label, places, bend, True, dof)] * bool(width)
        return found

    def _columns(self, inputs: Any) -> Array:
        x = inputs
        if not isinstance(x, np.ndarray) or x.shape[1:] != self.x.shape[1:]:
            named = read_columns("inputs", inputs, self.names)
            x = np.column_stack([checks.column(name, own) for name, own in named.items()])
        curves = (spline(x[:, j]) for j, spline in self.splines.items())
        return np.hstack([(x - self._centre) * self._gains, *curves])

    @cached_property
    def _training(self) -> Array:
        return self.at(self.x)

    def at(self, inputs: Any) -> Array:
        if inputs is None:
            return self._training
        return np.insert(self._columns(inputs), 0, 1, axis=1)

    def to_effects(self) -> Array:
        each = (spline.at_knots for spline in self.splines.values())
        matrix = linalg.block_diag(1, np.diag(self._gains), *each)
        matrix[0, 1 : 1 + len(self.names)] = -self._centre * self._gains
        return matrix

    @property
    def parts(self) -> Mapping[str, Part]:
        return {_SLOPES: Part(self.names, self._columns)}

    def of_functions(self, functions: Functions) -> Array:
        return np.hstack([functions[CONSTANT], functions[_SLOPES]])

    def without_terms(self) -> None:
        return None

    def query_names(self) -> set[str]:
        return set(self.names)
