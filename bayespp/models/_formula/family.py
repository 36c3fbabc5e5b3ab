"""The model of a formula: its priors, and its PyMC twin."""

import re
from collections.abc import Sequence
from itertools import permutations
from typing import Any

import numpy as np

from bayespp._core.interfaces.family import Scalable
from bayespp._core.interfaces.matrices import NamedMatrices
from bayespp._core.model import Model
from bayespp._core.results.diagnostics import Diagnostic
from bayespp._core.results.text import naming_event
from bayespp._numerics.correlations import uniform_shapes
from bayespp.models._base import CatalogueFamily, CatalogueModel
from bayespp.models._formula.design import NUMERIC, FormulaDesign, WhiteColumns
from bayespp.models._formula.exact import closed_form_of
from bayespp.models._formula.groups import Grouping, Slope
from bayespp.models._formula.matrices import FormulaMatrices
from bayespp.models._formula.naming import part_name, partials_name, variable_name
from bayespp.models._formula.scales import DEFAULT_SCALES, Scales
from bayespp.models._glm import INTERCEPT_SDS
from bayespp.models._linear import STUDENT_DOF

_PARTS = ("weights", "g", "scale", "sd")  # of a slope, in the twin
_LIKELIHOODS = {
    "normal": "Normal(sum of the terms, sigma)",
    "student-t": f"StudentT({STUDENT_DOF}, sum of the terms, sigma)",
    "bernoulli": "Bernoulli(logistic(sum of the terms))",
    "binomial": "Binomial(trials, logistic(sum of the terms))",
    "poisson": "Poisson(exp(sum of the terms))",
}


def formula_model(design: FormulaDesign, scales: Scales) -> Model:
    return CatalogueModel(FormulaFamily(design, scales), design.indexes)


class FormulaFamily(CatalogueFamily):
    def __init__(self, design: FormulaDesign, scales: Scales) -> None:
        self.event = design.response.classes[1] if design.response.classes else None
        kind = f" ({design.likelihood}{naming_event(self.event)})"
        kind = "" if design.likelihood == "normal" else kind
        improper = ("intercept", "log_sigma") if design.has_noise else ()
        target = variable_name(design.response.name)
        super().__init__(design.formula + kind, len(design.y), target, improper)
        self.design, self.scales, self.white = design, scales, WhiteColumns(design)
        self.classes, self.unit = design.response.classes, "sigma" if design.has_noise else None
        self.slopes = [(each, slope) for each in design.groupings for slope in each.slopes]
        # The axes of each variable that is linear in the coefficients, fixed ones first.
        self.fixed: dict[str, list[Sequence[Any]]] = {"Intercept": []}
        self.fixed |= {variable_name(term.name): term.axes for term in design.terms}
        self.varying = {variable_name(s.name): [g.levels, *s.term.axes] for g, s in self.slopes}
        spreads = [part_name("sd", slope.name) for _, slope in self.slopes]
        self.pairs = {part_name("cor", x.name): [list(x.pairs)] for x in design.groupings if x.sets}
        self.reported = (
            *self.fixed,
            *filter(None, [self.unit]),
            *spreads,
            *self.pairs,
            *self.varying,
        )
        if design.has_noise:
            self.priors_in_words = (
                "Effects had Cauchy priors in units of the residual sd (Rouder et al. 2012), with "
                "scales of {:.3g} for numeric terms, {:.3g} for factors and {:.3g} for group terms."
            ).format(*scales)
        if design.likelihood == "normal":
            self.closed_form = closed_form_of(self)

    @property
    def matrices(self) -> NamedMatrices | None:
        return None if self.design.has_noise else FormulaMatrices(self).matrices()

    def scale_of(self, block: str) -> float:
        return self.scales.continuous if block == NUMERIC else self.scales.fixed

    def scalable(self) -> Scalable:
        defaults = DEFAULT_SCALES[self.design.likelihood]
        marks = {defaults.continuous if x == NUMERIC else defaults.fixed for x in self.white.blocks}
        return Scalable(
            lambda scale: formula_model(self.design, self.scales.changed(scale)),
            formula_model(self.design.keeping(()), self.scales),
            tuple(sorted(marks)),
        )

    def axis_labels(self, variable: str) -> Sequence[Sequence[Any]]:
        return (self.fixed | self.varying).get(variable) or self.pairs.get(variable, [])

    def data_notes(self) -> list[Diagnostic]:
        return self.design.notes()

    def former_meaning(self) -> str | None:
        return self.design.former_meaning()

    def restore(self, idata: Any) -> Any:
        """Draws of format 1 for (x | id), which meant (center(x) || id), take its names."""
        if "posterior" not in getattr(idata, "children", ()):
            return idata
        posterior, renamed = idata["posterior"].to_dataset(), {}
        for each, slope in self.slopes:
            plain = [re.sub(r"^center\((.*)\)$", r"\1", name) for name in slope.term.product]
            for old in (f"{':'.join(order)}|{each.name}" for order in permutations(plain)):
                renamed[variable_name(old)] = variable_name(slope.name)
                renamed |= {part_name(x, old): part_name(x, slope.name) for x in _PARTS}
        renamed = {k: new for k, new in renamed.items() if k in posterior and new not in posterior}
        idata["posterior"] = posterior.rename_vars(renamed)
        return idata

    def query_notes(self, inputs: Any) -> list[Diagnostic]:
        return self.design.query_notes(inputs)

    def query_names(self) -> set[str]:
        return set(self.design.table.columns)

    def encode(self, inputs: Any) -> dict[str, Any]:
        design, table = self.design, self.design.query(inputs)
        arrays: dict[str, Any] = {"design": self.white.at(table), "offset": design.offset(table)}
        arrays["trials"] = design.response.trials(table)
        for each, slope in self.slopes:
            arrays[part_name("groups", each.name)] = each.labels(table)
            arrays[part_name("columns", slope.name)] = slope.columns(table)
        return arrays

    def priors(self) -> list[str]:
        def prior(scale: float) -> str:
            if self.design.has_noise:
                return f"Normal(0, g sigma^2), g ~ InverseGamma(1/2, {scale:.3g}^2/2)"
            return f"Normal(0, {scale:.3g})"

        design = self.design
        intercept = "Flat" if design.has_noise else prior(INTERCEPT_SDS[design.likelihood])
        lines = [f"intercept ~ {intercept}, at the mean of the terms"]
        for block in self.white.blocks:
            basis = "made orthogonal" if block == NUMERIC else "as orthonormal contrasts"
            lines.append(f"{block}, {basis} ~ {prior(self.scale_of(block))}")
        varying = f"Normal(0, sd), sd ~ HalfNormal({self.scales.random:.3g})"
        varying = prior(self.scales.random) if design.has_noise else varying
        for _, slope in self.slopes:
            of_factors = slope.term.product and not slope.term.is_numeric
            remark = ", on contrasts, as JASP's repeated-measures term" if of_factors else ""
            lines.append(f"{slope.name} ~ {varying}{remark}")
        lines += [f"{name} ~ LKJ(1), with the numbers centred" for name in self.pairs]
        lines += ["log sigma ~ Flat"] if design.has_noise else []
        lines.append(f"{design.response.name} ~ {_LIKELIHOODS[design.likelihood]}")
        lines += [f"classes: {', '.join(map(str, self.classes))}"] if self.classes else []
        return lines

    def _fixed_part(self, pm: Any, sigma: Any) -> Any:
        design = self.design
        if design.has_noise:
            parts = [pm.Flat("intercept", initval=design.y.mean())[None]]
        else:
            parts = [pm.Normal("intercept", 0, INTERCEPT_SDS[design.likelihood])[None]]
        for block, places in self.white.blocks.items():
            name, scale, size = part_name("weights", block), self.scale_of(block), len(places)
            if design.has_noise:  # with g integrated out
                chol = scale * sigma * np.eye(size)
                parts.append(pm.MvStudentT(name, nu=1, mu=np.zeros(size), chol=chol))
            else:
                parts.append(pm.Normal(name, 0, scale, shape=size))
        weights, order = (
            pm.math.concatenate(parts),
            np.concatenate([[0], *self.white.blocks.values()]),
        )
        if np.any(np.diff(order) < 0):
            weights = weights[np.argsort(order)]
        effects, start = self.white.effects(), 0
        for name, axes in self.fixed.items():
            shape = tuple(map(len, axes))
            own = effects[start : (start := start + int(np.prod(shape)))]
            pm.Deterministic(name, self._combination(own, parts).reshape(shape))
        return pm.Data("design", self.white.training) @ weights

    def _combination(self, matrix: Any, parts: Sequence[Any]) -> Any:
        """Blocks that play no part are left out, so that an effect depends on its own priors."""
        places = [np.array([0]), *self.white.blocks.values()]
        pairs = zip(places, parts, strict=True)
        return sum(matrix[:, at] @ part for at, part in pairs if matrix[:, at].any())

    def _slope_variables(
        self, pm: Any, each: Grouping, slope: Slope, sigma: Any
    ) -> tuple[Any, Any]:
        """Its sd, and its coefficients or standard normals, with a column for each."""
        name, scale, width = part_name("weights", slope.name), self.scales.random, slope.term.width
        size = {"shape": len(each.levels), "dims": part_name("groups", each.name)}
        if width > 1:
            pm.modelcontext(None).add_coord(axis := part_name("axis", slope.name), range(width))
            size = {"dims": (size["dims"], axis)}
        if not self.design.has_noise:
            return pm.HalfNormal(part_name("scale", slope.name), scale), pm.Normal(name, **size)
        sd = sigma * pm.math.sqrt(pm.InverseGamma(part_name("g", slope.name), 0.5, scale**2 / 2))
        return sd, pm.Normal(name, 0, 1 if each.is_correlated(slope) else sd, **size)

    def _coefficients(self, pm: Any, each: Grouping, sigma: Any) -> dict[Slope, Any]:
        """Each slope's, by group. Their sds and correlations are recorded on the way."""
        sds, found, normals, partials = [], {}, {}, []
        for slope in each.slopes:
            sd, own = self._slope_variables(pm, each, slope, sigma)
            sds.append(sd)
            found[slope] = own if self.design.has_noise else sd * own
            for i, place in enumerate(slope.places) if each.is_correlated(slope) else ():
                normals[int(place)] = own[:, i] if slope.term.width > 1 else own
        for number, places in enumerate(each.sets):
            shapes = uniform_shapes(len(places))
            partials.append(2 * pm.Beta(partials_name(each.name, number), shapes, shapes) - 1)
        loadings = each.loadings(sds, partials)
        for slope in filter(each.is_correlated, each.slopes):
            columns = [sum(x * normals[k] for k, x in loadings[i].items()) for i in slope.places]
            found[slope] = pm.math.stack(columns, axis=1) if len(columns) > 1 else columns[0]
        spreads, correlations = each.spreads(sds, partials)
        for slope, sd in zip(each.slopes, spreads, strict=True):
            pm.Deterministic(part_name("sd", slope.name), sd)
        if correlations:
            pm.Deterministic(part_name("cor", each.name), pm.math.stack(correlations))
        return found

    def _varying_part(self, pm: Any, each: Grouping, sigma: Any) -> Any:
        pm.modelcontext(None).add_coord(part_name("groups", each.name), each.levels)
        index, total = pm.Data(part_name("index", each.name), each.index), 0
        coefficients = self._coefficients(pm, each, sigma)
        for slope, weights in coefficients.items():
            effects: Any = sum(
                own.reshape((-1, source.term.width)) @ matrix.T
                for source, own in coefficients.items()
                if (matrix := each.effects[slope][:, source.places]).any()
            )
            shape = (-1, *map(len, slope.term.axes))
            pm.Deterministic(variable_name(slope.name), effects.reshape(shape))
            part = weights[index]
            if slope.term.product:
                columns = pm.Data(part_name("columns", slope.name), slope.columns(None))
                part = (
                    (part * columns).sum(axis=1) if slope.term.width > 1 else part * columns[:, 0]
                )
            total += part
        return total

    def build(self, pm: Any) -> None:
        design, y, sigma = self.design, self.design.y, None
        if design.has_noise:
            log_sigma = pm.Flat("log_sigma", initval=np.log(y.std() or 1.0))
            sigma = pm.Deterministic("sigma", pm.math.exp(log_sigma))
        total = self._fixed_part(pm, sigma)
        for each in design.groupings:
            total += self._varying_part(pm, each, sigma)
        if design.parsed.offsets:
            total += pm.Data("offset", design.offset(design.table))
        if design.likelihood == "normal":
            pm.Normal(self.target, total, sigma, observed=y)
        elif design.likelihood == "student-t":
            pm.StudentT(self.target, nu=STUDENT_DOF, mu=total, sigma=sigma, observed=y)
        elif design.likelihood == "poisson":
            pm.Poisson(self.target, pm.math.exp(total), observed=y.astype(int))
        elif design.likelihood == "bernoulli":
            pm.Bernoulli(self.target, logit_p=total, observed=y.astype(int))
        else:
            trials = pm.Data("trials", design.response.trials(design.table))
            pm.Binomial(self.target, trials, logit_p=total, observed=y.astype(int))
