"""The terms of a formula that vary by group, with lme4's meanings."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd

from bayespp._core.arrays import Array
from bayespp._core.errors import ModelError
from bayespp._core.inputs.labels import ordered_levels, place_of, spelling
from bayespp._numerics.correlations import cholesky_rows
from bayespp.models._formula.parsing import Parsed, Product
from bayespp.models._formula.terms import NUMERIC, Term, at_zero, terms_of
from bayespp.models._formula.variables import Variable, labels_of

_MOST_CORRELATED = 12


class Slope:
    """A term that varies by group. Numbers are scaled to mean square 1, so units do not matter.

    Its coefficients are at `places` among those of a group.
    """

    def __init__(self, term: Term, grouping: str, start: int) -> None:
        self.term, self.name = term, f"{term.name}|{grouping}"
        self.unit = float(np.sqrt(np.mean(term.training**2))) if term.block == NUMERIC else 1.0
        self.places = start + np.arange(term.width)

    def columns(self, table: pd.DataFrame | None) -> Array:
        return (self.term.training if table is None else self.term.columns(table)) / self.unit


class Grouping:
    """The groups that one or more variables name, and the terms that vary by them.

    Each of `sets` has the places of some correlated coefficients: those of the intercept and the
    numbers before one single bar. Those numbers are centred, and any others are as they stand.
    """

    def __init__(
        self,
        product: Product,
        parsed: Parsed,
        variables: Mapping[str, Variable],
        table: pd.DataFrame,
    ) -> None:
        self.name, own = ":".join(product), sorted(parsed.groups[product], key=len)
        self._trees = [parsed.expressions[name] for name in product]
        # The levels of a factor span the intercept, so (0 + a | id) is (a | id), as in lme4.
        self.has_implied_intercept = () not in own and any(
            all(variables[name].levels for name in each) for each in own
        )
        own = [()] * self.has_implied_intercept + own
        self._barred = parsed.barred.get(product, [])
        beside = {term: each for each in self._barred for term in each}
        terms = terms_of(own, variables, table, beside)
        starts = np.cumsum([0, *(term.width for term in terms)])
        self.slopes = [Slope(t, self.name, start) for t, start in zip(terms, starts, strict=False)]
        self.width, self.sets = int(starts[-1]), self._sets()
        self._known = [ordered_levels(labels_of(tree, table)) for tree in self._trees]
        rows = self._rows(table)
        self._needs_quotes = len(set(rows)) > len(set(map(":".join, rows)))
        self.levels = ordered_levels(self.labels(table))
        if len(self.levels) == 1:
            raise ModelError(f"{self.name!r} has one group, {self.levels[0]!r}. Remove its terms.")
        self.index = self.positions(table, new_groups=False)

    def _sets(self) -> list[Array]:
        plain = [slope for slope in self.slopes if not slope.term.factors]
        found = [
            np.array([place for s in plain if s.term.product in each for place in s.places], int)
            for each in self._barred
        ]
        found = [places for places in found if len(places) > 1]
        if sum(map(len, found)) > len({place for places in found for place in places}):
            raise ModelError(
                f"Two terms by {self.name} share an effect. Join them, as in (x + z | id), or "
                "leave it out of one, as in (x | id) + (0 + z | id)."
            )
        if max(map(len, found), default=0) > _MOST_CORRELATED:
            raise ModelError(
                f"Over {_MOST_CORRELATED} effects by {self.name} would be correlated. Write || for "
                "independent ones."
            )
        return found

    def is_correlated(self, slope: Slope) -> bool:
        return any(slope.places[0] in places for places in self.sets)

    @property
    def text(self) -> str:
        """As in a formula."""

        def term(products: Sequence[Product], bar: str) -> str:
            names = [":".join(product) or "1" for product in products]
            return f"({' + '.join(names if '1' in names else ['0', *names])} {bar} {self.name})"

        barred = [each for each in self._barred if len(each) > 1 or self.sets]
        joined = {product for each in barred for product in each}
        rest = [slope.term for slope in self.slopes if slope.term.product not in joined]
        bar = "||" if len(rest) > 1 and any(each.block == NUMERIC for each in rest) else "|"
        last = [term([each.product for each in rest], bar)] if rest else []
        return " + ".join([*(term(each, "|") for each in barred), *last])

    def _rows(self, table: pd.DataFrame) -> list[tuple[str, ...]]:
        """Each variable's label, as it was spelled in the fit."""
        columns = []
        for tree, known in zip(self._trees, self._known, strict=True):
            given, find = labels_of(tree, table), place_of(known)
            spelled = {x: spelling(x if (at := find(x)) is None else known[at]) for x in set(given)}
            columns.append([spelled[label] for label in given])
        return list(zip(*columns, strict=True))

    def labels(self, table: pd.DataFrame) -> list[str]:
        """In quotes, where colons within the labels would make two groups look alike."""
        return [
            ":".join(map(repr, row) if self._needs_quotes else row) for row in self._rows(table)
        ]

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

    @cached_property
    def effects(self) -> dict[Slope, Array]:
        """For each slope, a matrix from a group's coefficients to its effects at x = 0."""
        units = np.concatenate([np.full(slope.term.width, slope.unit) for slope in self.slopes])
        undone = at_zero([slope.term for slope in self.slopes]).toarray() / units
        return {slope: slope.term.cells @ undone[slope.places] for slope in self.slopes}

    def loadings(self, sds: Sequence[Any], partials: Sequence[Any]) -> list[dict[int, Any]]:
        """Each coefficient as a weighted sum of standard normals, which go by the same places.

        `sds` has an entry for each slope, and `partials` for each set, as arrays or graphs.
        """
        each = [sd for slope, sd in zip(self.slopes, sds, strict=True) for _ in slope.places]
        found = [{place: sd} for place, sd in enumerate(each)]
        for places, own in zip(self.sets, partials, strict=True):
            for place, row in zip(places, cholesky_rows(own, len(places)), strict=True):
                found[place] = {k: each[place] * x for k, x in zip(places, row, strict=False)}
        return found

    @property
    def pairs(self) -> dict[str, tuple[int, int]]:
        """The places of each two correlated effects, by a label such as "1, x"."""
        names = [
            slope.term.name + (f" {i}" if slope.term.width > 1 else "")
            for slope in self.slopes
            for i in range(slope.term.width)
        ]
        pairs = (pair for places in self.sets for pair in combinations(places, 2))
        return {f"{names[i]}, {names[j]}": (i, j) for i, j in pairs}

    def spreads(self, sds: Sequence[Any], partials: Sequence[Any]) -> tuple[list[Any], list[Any]]:
        """The sd of each slope, and the correlation of each of the `pairs`, where numbers are 0."""
        loadings, effects = self.loadings(sds, partials), dict[int, dict[int, Any]]()
        for slope in (slope for slope in self.slopes if not slope.term.factors):
            for place, row in zip(slope.places, self.effects[slope], strict=True):
                total = effects.setdefault(int(place), {})
                for source in np.flatnonzero(row):
                    for k, loading in loadings[source].items():
                        total[k] = total.get(k, 0) + row[source] * loading

        def covariance(i: int, j: int) -> Any:
            return sum(x * effects[j][k] for k, x in effects[i].items() if k in effects[j])

        def sd_of(slope: Slope, own: Any) -> Any:
            is_shifted = not slope.term.axes and np.count_nonzero(self.effects[slope]) > 1
            return covariance(*[slope.places[0]] * 2) ** 0.5 if is_shifted else own / slope.unit

        return list(map(sd_of, self.slopes, sds)), [
            covariance(i, j) / (covariance(i, i) * covariance(j, j)) ** 0.5
            for i, j in self.pairs.values()
        ]
