"""The terms of a formula, fixed and by group, and their columns."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd

from bayespp._core.arrays import Array
from bayespp._core.errors import ModelError
from bayespp._core.inputs.labels import spelling
from bayespp.models._formula.parsing import Parsed, Product
from bayespp.models._formula.variables import Variable, evaluate, ordered_levels

MOST_COLUMNS = 5000


def margins(product: Product) -> Iterator[Product]:
    """The terms that an interaction contains, down to the intercept."""
    return (each for size in range(len(product)) for each in combinations(product, size))


def _kron(matrices: Iterable[Array]) -> Array:
    product: Array = np.eye(1)
    for matrix in matrices:
        product = np.kron(product, matrix)
    return product


class Term:
    """The products of its variables' columns: contrasts for a factor, and numbers as they are.

    Numbers are `centred` where the other terms, `among`, can absorb the shift. The model is then
    the same, and a factor's prior is on its effect at the mean of the numbers.
    """

    def __init__(
        self,
        product: Product,
        variables: Mapping[str, Variable],
        among: Collection[Product],
        table: pd.DataFrame,
    ) -> None:
        self.product, self.name, self._table = product, ":".join(product) or "1", table
        self.variables = [variables[name] for name in product]
        self.factors = {v.name for v in self.variables if v.levels}
        self.is_numeric = len(self.factors) < len(product)
        self._shifted = [lower for lower in margins(product) if self.factors <= set(lower)]
        self.centred = all(lower in among for lower in self._shifted)
        self.axes = [v.labels for v in self.variables if len(v.labels)]
        self.width = int(np.prod([v.contrasts.shape[1] for v in self.variables], dtype=float))
        if self.width > MOST_COLUMNS:
            raise ModelError(f"{self.name!r} has {self.width:,} columns, over {MOST_COLUMNS:,}.")

    def columns(self, table: pd.DataFrame) -> Array:
        product = np.ones((len(table), 1))
        for variable in self.variables:
            own = variable.columns(table, centred=self.centred)
            product = (product[:, :, None] * own[:, None]).reshape(len(table), -1)
        return product

    @cached_property
    def training(self) -> Array:
        return self.columns(self._table)

    @cached_property
    def cells(self) -> Array:
        """Takes the coefficients of the columns to an effect for each cell."""
        return _kron(v.contrasts for v in self.variables)

    def shifts(self) -> Iterator[tuple[Product, Array]]:
        """What the coefficients add to those of lower terms, once the centring is undone."""
        for lower in self._shifted if self.centred else ():
            parts = (
                np.eye(v.contrasts.shape[1]) if v.name in lower else -v.centre[None]
                for v in self.variables
            )
            yield lower, _kron(parts)


class Slope:
    """A term that varies by group. Numbers are scaled to mean square 1, so units do not matter."""

    def __init__(self, term: Term, grouping: str) -> None:
        self.term, self.name = term, f"{term.name}|{grouping}"
        self.unit = float(np.sqrt(np.mean(term.training**2))) if term.is_numeric else 1.0

    def columns(self, table: pd.DataFrame | None) -> Array:
        return (self.term.training if table is None else self.term.columns(table)) / self.unit


class Grouping:
    """The groups that one or more variables name, and the terms that vary by them."""

    def __init__(
        self,
        product: Product,
        parsed: Parsed,
        variables: Mapping[str, Variable],
        table: pd.DataFrame,
    ) -> None:
        self.name, own = ":".join(product), parsed.groups[product]
        self._trees = [parsed.expressions[name] for name in product]
        self.slopes = [Slope(Term(each, variables, own, table), self.name) for each in own]
        self.levels = ordered_levels(self.labels(table))
        if len(self.levels) == 1:
            raise ModelError(f"{self.name!r} has one group, {self.levels[0]!r}. Remove its terms.")
        self.index = self.positions(table, new_groups=False)
        self.width = sum(slope.term.width for slope in self.slopes)

    @property
    def text(self) -> str:
        """As in a formula."""
        names = [slope.term.name for slope in self.slopes]
        return f"({' + '.join(names if '1' in names else ['0', *names])} | {self.name})"

    def labels(self, table: pd.DataFrame) -> list[str]:
        def column(tree: Any) -> Sequence[Any]:
            name = getattr(tree, "id", None)  # as a float, a long number would lose digits
            return (table[name] if name else evaluate(tree, table, {})).tolist()

        rows = zip(*map(column, self._trees), strict=True)
        return [":".join(map(spelling, row)) for row in rows]

    def positions(self, table: pd.DataFrame, *, new_groups: bool) -> Array:
        """New groups are numbered on from the old ones."""
        places = {label: place for place, label in enumerate(self.levels)}
        found = np.array([places.setdefault(label, len(places)) for label in self.labels(table)])
        if len(places) > len(self.levels) and not new_groups:
            raise ModelError(
                f"{list(places)[len(self.levels)]!r} is not one of the groups of {self.name!r}. "
                "If it is a new group, say new_groups=True."
            )
        return found
