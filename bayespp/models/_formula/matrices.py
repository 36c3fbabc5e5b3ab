"""A formula for counts or classes as matrices, with the same priors and names as its twin."""

from typing import TYPE_CHECKING

import numpy as np
from scipy import sparse

from bayespp._core.arrays import Array
from bayespp._core.interfaces.matrices import Matrices, NamedMatrices, Varying
from bayespp._numerics.correlations import uniform_shapes
from bayespp._numerics.glm.theta import ScalesAndPartials
from bayespp.models._formula.groups import Grouping
from bayespp.models._formula.naming import part_name, partials_name, variable_name
from bayespp.models._glm import INTERCEPT_SDS

if TYPE_CHECKING:
    from bayespp.models._formula.family import FormulaFamily

type Variables = dict[str, Array]


class FormulaMatrices:
    """A grouping's normals go group by group. Theta has the sds, and then atanh of each partial."""

    def __init__(self, family: "FormulaFamily") -> None:
        self.family, self.groupings = family, family.design.groupings
        self.sds = np.full(family.white.training.shape[1], INTERCEPT_SDS[family.design.likelihood])
        for block, places in family.white.blocks.items():
            self.sds[places] = family.scale_of(block)
        self.shapes = [[uniform_shapes(len(x)) for x in each.sets] for each in self.groupings]

    def _by_grouping(self, theta: Array) -> list[tuple[Grouping, list[Array], list[Array]]]:
        """Each with its sds and its partials."""
        sds, partials = iter(theta), iter(np.tanh(theta[len(self.family.slopes) :]))
        return [
            (
                each,
                [next(sds) for _ in each.slopes],
                [np.array([next(partials) for _ in shapes]) for shapes in own],
            )
            for each, own in zip(self.groupings, self.shapes, strict=True)
        ]

    def _loadings(self, theta: Array) -> Array:
        rows = (row for each, *own in self._by_grouping(theta) for row in each.loadings(*own))
        return np.array([loading for row in rows for loading in row.values()])

    def _varying(self) -> Varying:
        widths = np.full(len(self.family.slopes), self.family.scales.random)
        shapes = np.concatenate([[], *(x for own in self.shapes for x in own)])
        blocks, normals, start = [], [], 0
        for each, *own in self._by_grouping(np.r_[widths, 0 * shapes]):
            columns, count = np.hstack([s.columns(None) for s in each.slopes]), len(each.levels)
            places = np.arange(len(columns)), each.index
            for column, row in zip(columns.T, each.loadings(*own), strict=True):
                blocks += [sparse.csr_array((column, places), (len(column), count))] * len(row)
                normals += [start + source + each.width * np.arange(count) for source in row]
            start += count * each.width
        kinds = np.repeat(np.arange(len(normals)), list(map(len, normals)))
        whole = sparse.hstack(blocks, format="csr")
        prior = ScalesAndPartials(widths, shapes)
        return Varying(whole, np.concatenate(normals), kinds, self._loadings, prior)

    def _of_the_fixed_terms(self, normals: Array) -> tuple[Variables, Variables]:
        white, weights = self.family.white, self.sds[:, None] * normals
        free = {"intercept": weights[0]}
        free |= {part_name("weights", block): weights[at] for block, at in white.blocks.items()}
        derived, effects = {}, white.effects() @ weights
        for name, axes in self.family.fixed.items():
            own, effects = np.split(effects, [int(np.prod(shape := tuple(map(len, axes))))])
            derived[name] = own.reshape(*shape, -1)
        return free, derived

    def _variables(self, theta: Array, u: Array) -> tuple[Variables, Variables]:
        (free, derived), u = self._of_the_fixed_terms(u[: len(self.sds)]), u[len(self.sds) :]
        for each, sds, partials in self._by_grouping(theta):
            own, u = np.split(u, [len(each.levels) * each.width])
            own = own.reshape(len(each.levels), each.width, -1)
            rows = each.loadings(sds, partials)
            weights = np.stack([sum(x * own[:, k] for k, x in row.items()) for row in rows], 1)
            spreads, correlations = each.spreads(sds, partials)
            for slope, sd, spread in zip(each.slopes, sds, spreads, strict=True):
                places = slope.places if slope.term.width > 1 else slope.places[0]
                free[part_name("scale", slope.name)] = sd
                free[part_name("weights", slope.name)] = own[:, places]
                shape = len(own), *map(len, slope.term.axes), -1
                derived[part_name("sd", slope.name)] = spread
                derived[variable_name(slope.name)] = (each.effects[slope] @ weights).reshape(shape)
            free |= {partials_name(each.name, i): (x + 1) / 2 for i, x in enumerate(partials)}
            if correlations:
                derived[part_name("cor", each.name)] = np.array(correlations)
        return free, derived

    def matrices(self) -> NamedMatrices:
        design = self.family.design
        return Matrices(
            design.y,
            None if design.likelihood == "poisson" else design.response.trials(design.table),
            design.offset(design.table) + np.zeros(len(design.y)),
            self.family.white.training * self.sds,
            self._varying() if self.groupings else None,
            self._variables,
        )
