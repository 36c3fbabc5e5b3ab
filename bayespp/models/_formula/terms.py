"""The terms of a formula, and their columns."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from bayespp._core.arrays import Array
from bayespp._core.errors import ModelError
from bayespp.models._designs.penalised import BEND, BEND_WITH_NOISE
from bayespp.models._formula.parsing import Product
from bayespp.models._formula.smooths import Smooth
from bayespp.models._formula.variables import Variable
from bayespp.models._likelihoods.record import Scales

MOST_COLUMNS = 5000
NUMERIC = "numeric columns"  # the name of the block that they share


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

    As in R, it also stands in for each margin without some of its factors that no `earlier` term
    has. So after a, the term a:b has the `parts` b and a:b, and thus an effect of b within each a.

    Numbers are `centred` where its margins can absorb the shift. The model is then the same, and a
    factor's prior is on its effect at the mean of the numbers.

    A subclass names the `block` of its prior, and which of the `Scales` sets that prior's width.
    """

    scale_name: str
    basis: str  # in a printout
    learns_scale = False  # under every likelihood, and not only with noise

    def __init__(
        self,
        product: Product,
        variables: Mapping[str, Variable],
        earlier: Mapping[Product, Product],
        table: pd.DataFrame,
        beside: Collection[Product],
    ) -> None:
        """`earlier` has, for each part of the terms before it, the term that holds that part.

        Only the terms `beside` it can absorb a shift.
        """
        self.product, self.name, self._table = product, ":".join(product) or "1", table
        self.variables = [variables[name] for name in product]
        self.factors = {v.name for v in self.variables if v.levels}
        numbers = set(product) - self.factors
        spanned = [each for each in (*margins(product), product) if numbers <= set(each)]
        self.parts = [part for part in spanned if part not in earlier]
        # The terms that hold the rest of what it spans, though they are none of its margins.
        self.leans_on = {earlier[x] for x in spanned if x in earlier}.difference(margins(product))
        absorbing = {
            part for part, term in earlier.items() if term in beside and set(term) <= set(product)
        }
        self.centred = all(x in absorbing for part in self.parts for x in self._shifted(part))
        self.axes = [v.labels for v in self.variables if len(v.labels)]
        self.widths = [
            int(np.prod([v.width for v in self.variables if v.name in x], dtype=float))
            for x in self.parts
        ]
        self.width = sum(self.widths)
        if self.width > MOST_COLUMNS:
            raise ModelError(f"{self.name!r} has {self.width:,} columns, over {MOST_COLUMNS:,}.")

    @property
    def block(self) -> str:
        return self.name

    @property
    def needs(self) -> list[Product]:
        """The terms without which it is never tried."""
        return list(margins(self.product))

    def prior_scale(self, scales: Scales, *, has_noise: bool) -> float:
        return getattr(scales, self.scale_name)

    def _shifted(self, part: Product) -> list[Product]:
        return [lower for lower in margins(part) if self.factors.intersection(part) <= set(lower)]

    def scale(self, part: Product) -> float:
        """A part is constant along the factors that it lacks, and has length 1 over the cells."""
        return float(np.prod([len(v.labels) ** -0.5 for v in self.variables if v.name not in part]))

    def columns(self, table: pd.DataFrame) -> Array:
        own = {v.name: v.columns(table, centred=self.centred) for v in self.variables}
        blocks = []
        for part in self.parts:
            product = np.full((len(table), 1), self.scale(part))
            for name in part:
                product = (product[:, :, None] * own[name][:, None]).reshape(len(table), -1)
            blocks.append(product)
        return np.hstack(blocks)

    @cached_property
    def training(self) -> Array:
        return self.columns(self._table)

    @cached_property
    def cells(self) -> Array:
        """Takes the coefficients of the columns to an effect for each cell."""

        def along(v: Variable, part: Product) -> Array:
            return v.contrasts if v.name in part else np.ones((len(v.labels), 1))

        each = (self.scale(x) * _kron(along(v, x) for v in self.variables) for x in self.parts)
        return np.hstack(list(each))

    def shifts(self) -> Iterator[tuple[Product, Product, Array]]:
        """What each part adds to a lower one, once the centring is undone, bar their scales."""
        for part in self.parts if self.centred else ():
            for lower in self._shifted(part):
                factors = (
                    np.eye(v.width) if v.name in lower else -v.centre[None]
                    for v in self.variables
                    if v.name in part
                )
                yield part, lower, _kron(factors)


class FactorTerm(Term):
    """A factor, or an interaction of factors. Each has a block of its own."""

    scale_name, basis = "fixed", "as orthonormal contrasts"


class NumericTerm(Term):
    """One with any number in it. All those are made orthogonal together."""

    scale_name, basis = "continuous", "made orthogonal"

    @property
    def block(self) -> str:
        return NUMERIC


class SmoothTerm(Term):
    """The curved part of an effect. Its g sets how wiggly it is."""

    scale_name, basis, learns_scale = "continuous", "as a penalised spline", True

    @property
    def needs(self) -> list[Product]:
        return [(variable.line,) for variable in self.variables if isinstance(variable, Smooth)]

    def prior_scale(self, scales: Scales, *, has_noise: bool) -> float:
        return (BEND_WITH_NOISE if has_noise else BEND) * scales.continuous


def _refuse_unlike_r(
    term: Term, before: Sequence[Product], held: Mapping[Product, Product]
) -> None:
    """Refuse a term that would not span what it does in R.

    R codes a factor by contrasts if the rest of the term lies within any earlier term, which
    misses some cells if that term has other numbers. It also takes a logical for a factor.
    """
    for variable in term.variables:
        rest = tuple(name for name in term.product if name != variable.name)
        if rest in held:
            continue
        if variable.is_logical and rest:
            raise ModelError(
                f"In {term.name}, {variable.name} could be a factor, as in R, or 0 and 1. Write "
                f"C({variable.name}) for a factor, or I() around the product for numbers."
            )
        if variable.levels and any(set(rest) <= set(other) for other in before) and rest:
            raise ModelError(
                f"{term.name} needs {':'.join(rest)} as a term of its own here, or R and other "
                "programs would differ on its meaning. Add that term."
            )


def terms_of(
    products: Sequence[Product],
    variables: Mapping[str, Variable],
    table: pd.DataFrame,
    beside: Mapping[Product, Collection[Product]] | None = None,
) -> list[Term]:
    """`beside` has the terms that each was written with, if not all."""
    terms, held = list[Term](), dict[Product, Product]()
    for place, product in enumerate(products):
        others = products if beside is None else beside.get(product, ())
        kind = FactorTerm if all(variables[name].levels for name in product) else NumericTerm
        is_smooth = any(isinstance(variables[name], Smooth) for name in product)
        terms.append(
            term := (SmoothTerm if is_smooth else kind)(product, variables, held, table, others)
        )
        if len(product) > 1:
            _refuse_unlike_r(term, products[:place], held)
        held |= dict.fromkeys(term.parts, product)
    return terms


def at_zero(terms: Sequence[Term]) -> Any:
    """A sparse matrix that takes the terms' coefficients to those of uncentred columns."""
    starts, scales, size = dict[Product, int](), dict[Product, float](), 0
    for term in terms:
        for part, width in zip(term.parts, term.widths, strict=True):
            starts[part], scales[part], size = size, term.scale(part), size + width
    undone = sparse.eye_array(size, format="lil")
    for term in terms:
        for part, lower, block in term.shifts():
            (row, column), (height, width) = (starts[lower], starts[part]), block.shape
            at = np.s_[row : row + height, column : column + width]
            undone[at] = undone[at].toarray() + block * scales[part] / scales[lower]
    return undone
