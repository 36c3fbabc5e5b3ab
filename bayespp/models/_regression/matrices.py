"""A regression of counts or classes as matrices, with the same priors and names as its twin."""

import numpy as np
from scipy import sparse

from bayespp._core.arrays import Array
from bayespp._core.interfaces.matrices import Matrices, NamedMatrices, Varying
from bayespp._numerics.correlations import uniform_shapes
from bayespp._numerics.glm.theta import ScalesAndPartials
from bayespp.models._designs.naming import part_name, partials_name, variable_name
from bayespp.models._formula.groups import Grouping
from bayespp.models._likelihoods.table import CUTPOINT_SD, CUTPOINTS, DISPERSION, DISPERSION_SD
from bayespp.models._regression.specification import Specification

type Variables = dict[str, Array]


class RegressionMatrices:
    """Theta has the sds, any dispersion, and then atanh of each partial.

    The normals are those of any cutpoints or else of the intercept, those of the fixed terms, and
    then those of each grouping, group by group.
    """

    def __init__(self, family: Specification) -> None:
        self.family, self.groupings = family, family.design.groupings
        assert family.likelihood.kernel
        self.kernel = family.likelihood.kernel(family.response)
        self.is_dispersed = self.kernel.is_dispersed
        self.cuts = len(family.classes or ()) - 1 if family.has_cutpoints else 0
        sds = np.zeros(family.design.width)
        for block in family.blocks:
            sds[block.places] = block.scale
        self.sds = np.r_[[CUTPOINT_SD] * self.cuts or sds[:1], sds[1:]]
        self.scales = len(family.slopes) + self.is_dispersed
        self.shapes = [[uniform_shapes(len(x)) for x in each.sets] for each in self.groupings]

    def _by_grouping(self, theta: Array) -> list[tuple[Grouping, list[Array], list[Array]]]:
        """Each with its sds and its partials."""
        sds, partials = iter(theta), iter(np.tanh(theta[self.scales :]))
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
        dispersion = theta[self.scales - self.is_dispersed : self.scales]
        return np.array([*(loading for row in rows for loading in row.values()), *dispersion])

    def _varying(self) -> Varying:
        widths = np.full(self.scales, self.family.scales.random)
        widths[len(self.family.slopes) :] = DISPERSION_SD
        shapes = np.concatenate([[], *(x for own in self.shapes for x in own)])
        blocks, normals, start = [sparse.csr_array((self.family.rows, 0))], [], 0
        for each, *own in self._by_grouping(np.r_[widths, 0 * shapes]):
            columns, count = np.hstack([s.columns(None) for s in each.slopes]), len(each.levels)
            places = np.arange(len(columns)), each.index
            for column, row in zip(columns.T, each.loadings(*own), strict=True):
                blocks += [sparse.csr_array((column, places), (len(column), count))] * len(row)
                normals += [start + source + each.width * np.arange(count) for source in row]
            start += count * each.width
        kinds = np.repeat(np.arange(len(normals)), np.array(list(map(len, normals)), int))
        whole = sparse.hstack(blocks, format="csr")
        prior = ScalesAndPartials(widths, shapes)
        return Varying(
            whole, np.concatenate([np.zeros(0, int), *normals]), kinds, self._loadings, prior
        )

    def _of_the_fixed_terms(self, normals: Array) -> tuple[Variables, Variables]:
        family, weights = self.family, self.sds[:, None] * normals
        if self.cuts:
            cuts, weights = weights[: self.cuts], np.r_[0 * weights[:1], weights[self.cuts :]]
        free, effects = family.free(weights), family.by_name(family.design.to_effects() @ weights)
        if self.cuts:
            free[CUTPOINTS], effects["cutpoints"] = cuts, cuts - effects.pop("Intercept")
        return free, {name: x for name, x in effects.items() if name not in free}

    def _variables(self, theta: Array, u: Array) -> tuple[Variables, Variables]:
        (free, derived), u = self._of_the_fixed_terms(u[: len(self.sds)]), u[len(self.sds) :]
        if self.is_dispersed:
            free[DISPERSION.name] = theta[self.scales - 1]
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

    def of_normals(self, white: Array) -> Array:
        """Rows of the white columns, as columns of the fixed normals."""
        return (
            np.c_[np.zeros((len(white), self.cuts)), white[:, 1:]] if self.cuts else white
        ) * self.sds

    def _by_cutpoint(self, plain: NamedMatrices) -> NamedMatrices:
        """With the rows of the `Ordinal` kernel."""
        classes, gaps = self.family.design.y.astype(int), self.cuts - 1
        above, below = np.flatnonzero(classes > 0), np.flatnonzero(classes < self.cuts)
        rows, unit = np.r_[above, below], CUTPOINT_SD * np.eye(self.cuts, len(self.sds))
        fixed = plain.fixed[rows] - unit[np.r_[classes[above] - 1, classes[below]]]
        varying = plain.varying
        if varying:
            none = sparse.csr_array((gaps, varying.columns.shape[1]))
            varying = varying._replace(columns=sparse.vstack([varying.columns[rows], none], "csr"))
        offset, fixed = (
            np.r_[plain.offset[rows], np.zeros(gaps)],
            np.r_[fixed, np.diff(unit, axis=0)],
        )
        return Matrices(self.kernel, offset, fixed, varying, self._variables)

    def matrices(self) -> NamedMatrices:
        design, varying = self.family.design, self._varying() if self.scales else None
        offset = np.zeros(len(design.y)) if design.offsets is None else design.offsets
        plain = Matrices(
            self.kernel, offset, self.of_normals(design.at(None)), varying, self._variables
        )
        return self._by_cutpoint(plain) if self.cuts else plain
