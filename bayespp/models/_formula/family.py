"""The model of a formula: its priors, and its PyMC twin."""

import re
from collections.abc import Sequence
from functools import cached_property
from itertools import pairwise, permutations
from typing import Any

import numpy as np
from scipy import special

from bayespp._core.errors import ModelError
from bayespp._core.interfaces.family import Scalable
from bayespp._core.interfaces.matrices import NamedMatrices
from bayespp._core.interfaces.posterior import Posterior
from bayespp._core.model import Model
from bayespp._core.results.diagnostics import Diagnostic
from bayespp._core.results.text import naming_event
from bayespp._numerics.correlations import uniform_shapes
from bayespp._numerics.glm.likelihoods import LEAST_DISPERSION
from bayespp.models._base import CatalogueFamily, CatalogueModel
from bayespp.models._formula.design import NUMERIC, FormulaDesign, WhiteColumns
from bayespp.models._formula.doubts import model_doubts
from bayespp.models._formula.exact import closed_form_of
from bayespp.models._formula.groups import Grouping, Slope
from bayespp.models._formula.linear_predictor import FormulaPredictor
from bayespp.models._formula.matrices import FormulaMatrices
from bayespp.models._formula.naming import part_name, partials_name, variable_name
from bayespp.models._formula.response import COUNTS
from bayespp.models._formula.scales import CUTPOINT_SD, DEFAULT_SCALES, DISPERSION_SD, Scales
from bayespp.models._glm import INTERCEPT_SDS
from bayespp.models._linear import ROBUST_NOISE, STUDENT_DOF

_PARTS = ("weights", "g", "scale", "sd")  # of a slope, in the twin
_LIKELIHOODS = {
    "normal": "Normal(sum of the terms, sigma)",
    "student-t": f"StudentT({STUDENT_DOF}, sum of the terms, sigma)",
    "bernoulli": "Bernoulli(logistic(sum of the terms))",
    "binomial": "Binomial(trials, logistic(sum of the terms))",
    "poisson": "Poisson(exp(sum of the terms))",
    "negative-binomial": "NegativeBinomial(mean = exp(sum of the terms), with the variance "
    "mean + (dispersion * mean)^2)",
    "ordinal": "OrderedLogistic(sum of the terms, cutpoints)",
}
_LINKS = {"normal": "identity", "student-t": "identity", **dict.fromkeys(COUNTS, "log")}
_EXTRAS = {"negative-binomial": "dispersion", "ordinal": "cutpoints"}


def formula_model(design: FormulaDesign, scales: Scales) -> Model:
    return CatalogueModel(FormulaFamily(design, scales), design.indexes)


class FormulaFamily(CatalogueFamily):
    def __init__(self, design: FormulaDesign, scales: Scales) -> None:
        classes, self.is_ordinal = design.response.classes, design.likelihood == "ordinal"
        self.event = classes[1] if classes and not self.is_ordinal else None
        self.link, extra = _LINKS.get(design.likelihood, "logit"), _EXTRAS.get(design.likelihood)
        if extra in (design.response.name, *(term.name for term in design.terms)):
            raise ModelError(f"This likelihood has a parameter {extra!r}. Rename that column.")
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
            *list(self.fixed)[self.is_ordinal :],  # its cutpoints stand in for an intercept
            *filter(None, [self.unit, extra]),
            *spreads,
            *self.pairs,
            *self.varying,
        )
        self.effects, self.by_group = tuple(self.fixed)[1:], tuple(self.varying)
        self.priors_in_words = (
            f"The likelihood was {design.likelihood}, with a {self.link} link. Effects had normal "
            "priors, with sds of {:.3g} for standardised numeric terms and {:.3g} for contrasts of "
            "factors."
        ).format(*scales)
        if design.groupings:
            self.priors_in_words += (
                f" The sds of group effects were half-normal, of scale {scales.random:.3g}."
            )
        if design.has_noise:
            self.priors_in_words = (
                "Effects had Cauchy priors in units of the residual sd (Rouder et al. 2012), with "
                "scales of {:.3g} for numeric terms, {:.3g} for factors and {:.3g} for group terms."
            ).format(*scales) + ROBUST_NOISE * (design.likelihood == "student-t")
        if design.likelihood == "normal":
            self.closed_form = closed_form_of(self)

    @cached_property
    def matrices(self) -> NamedMatrices | None:
        return None if self.design.has_noise else FormulaMatrices(self).matrices()

    def linear_predictor(self) -> FormulaPredictor:
        return FormulaPredictor(self)

    def model_doubts(self, posterior: Posterior) -> list[Diagnostic]:
        return model_doubts(self, posterior)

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
        if self.is_ordinal and variable in ("cutpoints", "centred_cutpoints"):
            return [[f"{low}|{high}" for low, high in pairwise(self.classes or ())]]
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
        first = (
            f"cutpoints ~ {prior(CUTPOINT_SD)}, in order" if self.is_ordinal else "intercept ~ Flat"
        )
        if design.likelihood in INTERCEPT_SDS:
            first = f"intercept ~ {prior(INTERCEPT_SDS[design.likelihood])}"
        lines = [f"{first}, at the mean of the terms"]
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
        if design.likelihood == "negative-binomial":
            lines.append(f"dispersion ~ HalfNormal({DISPERSION_SD:g})")
        lines.append(f"{design.response.name} ~ {_LIKELIHOODS[design.likelihood]}")
        lines += [f"classes: {', '.join(map(str, self.classes))}"] if self.classes else []
        return lines

    def _fixed_part(self, pm: Any, sigma: Any) -> Any:
        design = self.design
        if design.has_noise:
            parts = [pm.Flat("intercept", initval=design.y.mean())[None]]
        elif self.is_ordinal:
            parts = [pm.math.zeros(1)]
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
            value = self._combination(own, parts).reshape(shape)
            if self.is_ordinal and name == "Intercept":
                pm.Deterministic("cutpoints", self._cutpoints(pm) - value)
            else:
                pm.Deterministic(name, value)
        return pm.Data("design", self.white.training) @ weights

    def _cutpoints(self, pm: Any) -> Any:
        shares = np.cumsum(np.bincount(self.design.y.astype(int)))[:-1] / self.rows
        in_order = {
            "transform": pm.distributions.transforms.ordered,
            "initval": special.logit(shares),
        }
        return pm.Normal("centred_cutpoints", 0, CUTPOINT_SD, shape=len(shares), **in_order)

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
        elif design.likelihood == "negative-binomial":
            shape = pm.HalfNormal("dispersion", DISPERSION_SD).clip(LEAST_DISPERSION, np.inf) ** -2
            pm.NegativeBinomial(self.target, pm.math.exp(total), shape, observed=y.astype(int))
        elif self.is_ordinal:
            cuts = pm.modelcontext(None)["centred_cutpoints"]
            pm.OrderedLogistic(self.target, total, cuts, compute_p=False, observed=y.astype(int))
        elif design.likelihood == "bernoulli":
            pm.Bernoulli(self.target, logit_p=total, observed=y.astype(int))
        else:
            trials = pm.Data("trials", design.response.trials(design.table))
            pm.Binomial(self.target, trials, logit_p=total, observed=y.astype(int))
