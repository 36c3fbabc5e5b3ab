"""A regression of counts or classes as matrices, with the same priors and names as its twin."""

import numpy as np
from scipy import sparse

from bayespp._core.arrays import Array
from bayespp._core.interfaces.matrices import Matrices, NamedMatrices, Varying
from bayespp._numerics.correlations import uniform_shapes
from bayespp._numerics.glm.classes import ClassPairs
from bayespp._numerics.glm.theta import ScalesAndPartials
from bayespp.models._designs.naming import part_name, partials_name, variable_name
from bayespp.models._formula.groups import Grouping
from bayespp.models._likelihoods.table import CUTPOINT_SD, CUTPOINTS, DISPERSION, DISPERSION_SD
from bayespp.models._regression.specification import Specification

type Variables = dict[str, Array]


class RegressionMatrices:
    """Theta has the sds, any dispersion, atanh of each partial, and then the logs for any g's.

    The normals are those of any cutpoints or else of the intercept, those of the fixed terms, and
    then those of each grouping, group by group.
    """

    def __init__(self, family: Specification) -> None:
        self.family, self.groupings = family, family.design.groupings
        assert family.likelihood.kernel
        self.kernel = family.likelihood.kernel(family.response)
        self.is_dispersed = self.kernel.is_dispersed
        self.cuts = len(family.classes or ()) - 1 if family.has_cutpoints else 0
        sds, g_of = np.zeros(family.design.width), np.full(family.design.width, -1)
        for block in family.blocks:
            sds[block.places] = block.scale
            g_of[block.places] = g_of.max() + 1 if block.has_g else -1
        self.sds = np.r_[[CUTPOINT_SD] * self.cuts or sds[:1], sds[1:]]
        self.g_of, self.logs = np.r_[[-1] * max(self.cuts, 1), g_of[1:]], int(g_of.max()) + 1
        by_class = family.likelihood.contrasts
        self.contrasts = by_class(len(family.classes or ())) if by_class else None
        self.copies = 1 if self.contrasts is None else len(self.contrasts)  # of each column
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
        of_groups = (loading for row in rows for loading in row.values())
        return np.array([*of_groups, *self._roots(theta), *dispersion])

    def _roots(self, theta: Array) -> Array:
        """Of each g, in units of its block's scale."""
        return np.exp(theta[len(theta) - self.logs :])

    def _varying(self) -> Varying:
        widths = np.full(self.scales, self.family.scales.random)
        widths[len(self.family.slopes) :] = DISPERSION_SD
        shapes = np.concatenate([[], *(x for own in self.shapes for x in own)])
        blocks, normals, start = (
            [sparse.csr_array((len(self.kernel.y) if self.copies > 1 else self.family.rows, 0))],
            [],
            0,
        )
        for each, *own in self._by_grouping(np.r_[widths, 0 * shapes]):
            columns, count = np.hstack([s.columns(None) for s in each.slopes]), len(each.levels)
            places = np.arange(len(columns)), each.index
            for column, row in zip(columns.T, each.loadings(*own), strict=True):
                blocks += [sparse.csr_array((column, places), (len(column), count))] * len(row)
                normals += [start + source + each.width * np.arange(count) for source in row]
            start += count * each.width
        kinds = np.repeat(np.arange(len(normals)), np.array(list(map(len, normals)), int))
        whole = sparse.hstack(blocks, format="csr")
        prior = ScalesAndPartials(
            widths, shapes, np.array([x.dof for x in self.family.blocks if x.has_g])
        )
        of_fixed = np.where(self.g_of < 0, -1, len(normals) + self.g_of).repeat(self.copies)
        sources = np.concatenate([np.zeros(0, int), *normals])
        return Varying(whole, sources, kinds, self._loadings, prior, of_fixed)

    def _of_the_fixed_terms(self, theta: Array, normals: Array) -> tuple[Variables, Variables]:
        family = self.family
        sds = (
            self.sds[:, None]
            * np.vstack([self._roots(theta), np.ones(normals.shape[1])])[self.g_of]
        )
        if self.contrasts is not None:
            weights = sds[:, None] * normals.reshape(len(sds), self.copies, -1)
            by_class = np.tensordot(family.design.to_effects(), self.contrasts.T @ weights, 1)
            return family.free(weights), family.by_name(by_class.reshape(-1, normals.shape[1]))
        weights = sds * normals
        if self.cuts:
            cuts, weights = weights[: self.cuts], np.r_[0 * weights[:1], weights[self.cuts :]]
        free, effects = family.free(weights), family.by_name(family.design.to_effects() @ weights)
        if self.cuts:
            free[CUTPOINTS], effects["cutpoints"] = cuts, cuts - effects.pop("Intercept")
        return free, {name: x for name, x in effects.items() if name not in free}

    def _variables(self, theta: Array, u: Array) -> tuple[Variables, Variables]:
        fixed, u = np.split(u, [len(self.sds) * self.copies])
        free, derived = self._of_the_fixed_terms(theta, fixed)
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
        design, varying = self.family.design, self._varying() if self.scales + self.logs else None
        if self.contrasts is not None:  # an offset would be the same for every class
            pairs = ClassPairs(self.of_normals(design.at(None)), self.contrasts)
            return Matrices(self.kernel, np.zeros(len(pairs)), pairs, varying, self._variables)
        offset = np.zeros(len(design.y)) if design.offsets is None else design.offsets
        plain = Matrices(
            self.kernel, offset, self.of_normals(design.at(None)), varying, self._variables
        )
        return self._by_cutpoint(plain) if self.cuts else plain
