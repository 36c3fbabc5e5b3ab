"""Where each coefficient of a regression with normal noise lies in its closed form."""

from collections.abc import Iterator
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from bayespp._core.arrays import Array
from bayespp._core.errors import ModelError
from bayespp._core.interfaces.linear_predictor import CONSTANT, Functions
from bayespp._exact.g_priors.blocks import Blocks, Correlated, Rows
from bayespp._exact.g_priors.conditional import CoefficientDraws
from bayespp._exact.linear.priors import IndependentNormal, LinearPrior, ZellnerSiow
from bayespp.models._designs.base import ArrayDesign
from bayespp.models._designs.naming import part_name
from bayespp.models._formula.design import MOST_CELLS, FormulaDesign
from bayespp.models._formula.groups import Grouping, Slope
from bayespp.models._formula.terms import MOST_COLUMNS, Term
from bayespp.models._regression.specification import Specification

_LARGE_FACTOR = 40  # levels


class OrthogonalLayout:
    """With one block and no groups, a prior's own coefficients are independent."""

    def __init__(self, family: Specification) -> None:
        self.family, self.design = family, family.design

    @cached_property
    def prior(self) -> LinearPrior:
        design, noise_sd = self.design, self.family.response.noise_sd
        if isinstance(design, ArrayDesign) and design.prior_sd:
            return IndependentNormal(design.fit, noise_sd, design.from_raw(), design.prior_sd)
        return ZellnerSiow(design.fit, noise_sd, scale=self.family.scales.continuous)

    def orthogonal(self, inputs: Any) -> Array:
        design = self.design
        return design.orthogonal(inputs) if isinstance(design, ArrayDesign) else design.at(inputs)

    def rows(self, inputs: Any, *, new_groups: bool = False) -> Rows:
        rank, width = self.prior.rotation.shape
        if rank < width:
            dense = self.design.at(inputs) @ self.prior.to_weights
        else:  # these keep more digits
            dense = self.orthogonal(inputs) @ self.prior.rotation
        return Rows.ungrouped(dense, self.family.response.relative_sd_at(inputs, len(dense)))

    def effects(self) -> list[Rows]:
        return [Rows.ungrouped(self.design.to_effects() @ self.prior.to_weights)]

    def of_functions(self, functions: Functions) -> Rows:
        return Rows.ungrouped(self.design.of_functions(functions) @ self.prior.to_weights)

    def fixed_weights(self, draws: CoefficientDraws) -> dict[str, Array]:
        return {k: x.T for k, x in self.family.free(self.prior.to_weights @ draws.dense.T).items()}


class BlockLayout:
    """The largest grouping has columns of its `own`. Any other joins the dense ones.

    A large `factor` may take that place instead. Beside a flat intercept, independent effects of
    its levels give the same model as its contrasts do, once their mean is moved to the intercept.
    """

    def __init__(self, family: Specification) -> None:
        self.family, self.design = family, family.design
        self.largest = max(
            self.design.groupings, key=lambda each: len(each.levels) * each.width, default=None
        )
        self.factor, self.rest = self._large_factor(), self.design
        if self.factor:
            assert isinstance(self.design, FormulaDesign)
            rest = [term for term in self.design.terms if term is not self.factor]
            self.largest, self.rest = None, self.design.keeping(rest)
        self._fixed = self.rest.blocks(family.scales)[1:]
        dense, own = [0] * self.rest.width, list[int]()
        for number, block in enumerate(self._fixed):
            for place in block.places:
                dense[place] = number
        scales = [block.scale for block in self._fixed]
        if self.factor:
            own, scales = [len(scales)], [*scales, family.scales.fixed]
        self.block_of: dict[Slope, int] = {}
        self.places: dict[Slope, Array] = {}  # among a group's own columns, or by group
        for each, slope in family.slopes:
            columns, width = (own if each is self.largest else dense), slope.term.width
            count = width if each is self.largest else width * len(each.levels)
            self.places[slope] = len(columns) + np.arange(count).reshape(-1, width)
            self.block_of[slope] = len(scales)
            columns += [len(scales)] * count
            scales.append(family.scales.random)
        groups = len(self.largest.levels) if self.largest else 1
        groups = self.factor.width + 1 if self.factor else groups
        self.sets, end = dict[Grouping, list[Correlated]](), len(scales)
        for each in self.design.groupings:
            places = np.hstack([self.places[slope] for slope in each.slopes])
            blocks = np.array([self.block_of[slope] for slope in each.slopes for _ in slope.places])
            self.sets[each] = []
            for at in each.sets:
                partials = slice(end, end := end + len(at) * (len(at) - 1) // 2)
                found = Correlated(places[:, at], each is self.largest, blocks[at], partials)
                self.sets[each].append(found)
        correlated = tuple(found for sets in self.sets.values() for found in sets)
        self.blocks = Blocks(
            np.array(dense[1:], int), np.array(own, int), groups, np.array(scales), correlated
        )

    def _large_factor(self) -> Term | None:
        """One that is in no interaction, and is larger than any grouping."""
        terms, largest = self.design.terms, self.largest
        least = max(_LARGE_FACTOR, len(largest.levels) * largest.width if largest else 0)
        names = [name for term in terms for name in term.product]
        alone = [t for t in terms if t.factors == {t.name} and names.count(t.name) == 1]
        return max((t for t in alone if t.width > least), key=lambda t: t.width, default=None)

    def _empty(self, count: int) -> Rows:
        width = 1 + len(self.blocks.dense)
        if width > MOST_COLUMNS or count * width > MOST_CELLS:
            raise ModelError(
                f"{count:,} rows of {width:,} columns, besides the largest grouping's, are too "
                "many for the closed form. Use method='smc' or 'nuts'."
            )
        own = np.zeros((count, len(self.blocks.own)))
        return Rows(np.zeros((count, width)), np.zeros(count, dtype=int), own)

    def _place(
        self, rows: Rows, at: Array, each: Grouping, slope: Slope, groups: Array, values: Array
    ) -> None:
        if each is self.largest:
            rows.group[at], rows.own[at[:, None], self.places[slope]] = groups, values
        else:
            rows.dense[at[:, None], self.places[slope][groups]] = values

    def rows(self, inputs: Any, *, new_groups: bool = False) -> Rows:
        table = self.design.query(inputs)
        rows = self._empty(len(fixed := self.rest.at(table)))
        rows = rows._replace(relative_sd=self.family.response.relative_sd_at(inputs, len(fixed)))
        rows.dense[:, : fixed.shape[1]] = fixed
        if self.factor:
            rows.group[:], rows.own[:] = self.factor.variables[0].codes(table), 1
        unseen, blocks, sets = [], list[int](), []
        for each in self.design.groupings:
            groups = each.positions(table, new_groups=new_groups)
            old, new = (np.flatnonzero((groups < len(each.levels)) == x) for x in (True, False))
            count = groups.max() + 1 - len(each.levels)  # of new groups
            for found, at in zip(self.sets[each], each.sets, strict=True) if len(new) else ():
                places = len(blocks) + at * count + np.arange(count)[:, None]
                sets.append(found._replace(places=places))
            for slope in each.slopes:
                values = slope.columns(table)
                self._place(rows, old, each, slope, groups[old], values[old])
                for column in values.T if len(new) else ():
                    cells = new, groups[new] - len(each.levels)
                    unseen.append(sparse.coo_array((column[new], cells), (len(table), count)))
                    blocks += [self.block_of[slope]] * count
        if not unseen:
            return rows
        return rows._replace(
            unseen=sparse.hstack(unseen, "csr"),
            unseen_blocks=np.array(blocks),
            unseen_sets=tuple(sets),
        )

    @cached_property
    def training(self) -> Rows:
        return self.rows(None)

    def _of_fixed(self, white: Array, across: Array | None = None) -> Rows:
        rows = self._empty(len(white))
        rows.dense[:, : white.shape[1]] = white
        return rows._replace(across=across)

    def effects(self) -> list[Rows]:
        """A row for each number in the family's `fixed` variables, and in each `varying` one."""
        return [self._fixed_effects(), *self._varying_effects()]

    def _fixed_effects(self) -> Rows:
        effects = self.rest.to_effects()
        if not self.factor:
            return self._of_fixed(effects)
        before = self.design.terms[: self.design.terms.index(self.factor)]
        start, count = 1 + sum(len(term.cells) for term in before), self.blocks.groups
        across = np.zeros((len(effects) + count, count))
        across[0], across[start : start + count] = 1 / count, np.eye(count) - 1 / count
        return self._of_fixed(np.insert(effects, [start] * count, 0, axis=0), across)

    def of_functions(self, functions: Functions) -> Rows:
        across = None
        if factor := self.factor:
            across = (
                functions[factor.name] @ factor.cells.T + functions[CONSTANT] / self.blocks.groups
            )
        return self._of_fixed(self.rest.of_functions(functions), across)

    def fixed_weights(self, draws: CoefficientDraws) -> dict[str, Array]:
        """The twin's intercept, and its weights by block."""
        found = {block.variable: draws.dense[:, block.places] for block in self._fixed}
        if not self.factor:
            return found | {"intercept": draws.dense[:, 0]}
        effects = draws.own[..., 0]
        sizes = np.bincount(self.training.group, self.family.response.relative_sd**-2)
        found[part_name("weights", self.factor.name)] = effects @ self.factor.cells
        return found | {"intercept": draws.dense[:, 0] + effects @ sizes / sizes.sum()}

    def _varying_effects(self) -> Iterator[Rows]:
        for each, slope in self.family.slopes:
            cells, count = each.effects[slope], len(each.levels)
            rows, groups = self._empty(count * len(cells)), np.repeat(range(count), len(cells))
            for source in each.slopes:
                values = np.tile(cells[:, source.places], (count, 1))
                self._place(rows, np.arange(len(groups)), each, source, groups, values)
            yield rows

    def hyperparameters(self, hyper: Array, each: Grouping) -> tuple[list[Array], list[Array]]:
        """The sd of each slope over sigma, and the partial correlations of each set."""
        sds = [np.exp(hyper[:, self.block_of[slope]] / 2) for slope in each.slopes]
        return sds, [found.correlations(hyper).T for found in self.sets[each]]

    def weights(self, draws: CoefficientDraws, each: Grouping, slope: Slope) -> Array:
        """Of one group term, in the shape (draws, groups, columns)."""
        places = self.places[slope]
        return draws.own[:, :, places[0]] if each is self.largest else draws.dense[:, places]
