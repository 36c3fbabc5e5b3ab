"""Where each coefficient of a formula lies among the blocks of the closed form."""

from collections.abc import Iterator
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from scipy import sparse

from bayespp._core.arrays import Array
from bayespp._core.errors import ModelError
from bayespp._exact.g_priors.blocks import Blocks, Correlated, Rows
from bayespp._exact.g_priors.conditional import Draws
from bayespp.models._formula.design import MOST_CELLS
from bayespp.models._formula.groups import Grouping, Slope
from bayespp.models._formula.terms import MOST_COLUMNS

if TYPE_CHECKING:
    from bayespp.models._formula.family import FormulaFamily


class BlockLayout:
    """The largest grouping has columns of its `own`. Any other joins the dense ones."""

    def __init__(self, family: "FormulaFamily") -> None:
        self.family, self.design, white = family, family.design, family.white
        self.largest = max(
            self.design.groupings, key=lambda each: len(each.levels) * each.width, default=None
        )
        dense, own = [0] * white.training.shape[1], list[int]()
        for block, places in enumerate(white.blocks.values()):
            for place in places:
                dense[place] = block
        scales = [family.scale_of(name) for name in white.blocks]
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

    def rows(self, table: pd.DataFrame, *, new_groups: bool = False) -> Rows:
        rows, fixed = self._empty(len(table)), self.family.white.at(table)
        rows.dense[:, : fixed.shape[1]] = fixed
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
        return self.rows(self.design.table)

    def fixed_effects(self) -> Rows:
        """A row for each number in the family's `fixed` variables."""
        effects = self.family.white.effects()
        rows = self._empty(len(effects))
        rows.dense[:, : effects.shape[1]] = effects
        return rows

    def varying_effects(self) -> Iterator[Rows]:
        """The same for each of its `varying` ones."""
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

    def weights(self, draws: Draws, each: Grouping, slope: Slope) -> Array:
        """Of one group term, in the shape (draws, groups, columns)."""
        places = self.places[slope]
        return draws.own[:, :, places[0]] if each is self.largest else draws.dense[:, places]
