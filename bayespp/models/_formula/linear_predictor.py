"""A formula's linear predictor: for its marginal means, and at the rows of its data."""

from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

import numpy as np
from scipy import linalg, special

from bayespp._core.arrays import Array
from bayespp._core.interfaces.linear_predictor import (
    CONSTANT,
    Functions,
    LinearPredictor,
    Part,
    Variables,
)
from bayespp._core.interfaces.posterior import Posterior
from bayespp._core.interfaces.predictive import Predictive
from bayespp._core.runtime.progress import SILENT
from bayespp.models._formula.design import FormulaDesign
from bayespp.models._formula.naming import part_name, variable_name
from bayespp.models._formula.parsing import column_of
from bayespp.models._formula.posterior import FormulaPosterior

if TYPE_CHECKING:
    from bayespp.models._formula.family import FormulaFamily

_OFFSET = "the offset"
_TOLERANCE, _DRAWS = 0.04, 500  # for the evidence of a model in which a contrast is zero


def columns_of(design: FormulaDesign, functions: Functions) -> Array:
    """Those of the design's own terms, side by side."""
    none = functions[CONSTANT][:, :0]
    return np.hstack([none, *(functions[term.name] for term in design.terms)])


def effect_functions(design: FormulaDesign) -> Functions:
    """The intercept and each cell's effect, in the data's units."""
    rows = design.effects(np.zeros(sum(term.width for term in design.terms))).toarray()
    found = {
        term.name: rows[:, 1 + at] for term, at in zip(design.terms, design.places, strict=True)
    }
    return found | {CONSTANT: rows[:, :1], _OFFSET: np.zeros((len(rows), 1))}


class FormulaPredictor(LinearPredictor):
    """With a larger `design` than its family's, it serves only to lay out a grid."""

    def __init__(self, family: "FormulaFamily", design: FormulaDesign | None = None) -> None:
        design = design or family.design
        self.family, self.design, self.data, self.link = family, design, design.table, family.link
        self.parts = {
            term.name: Part(design.parsed.columns(*term.product), term.columns)
            for term in design.terms
        }
        if offsets := design.parsed.offsets:
            self.parts[_OFFSET] = Part(design.parsed.columns(*offsets), design.offset, True)
        variables = [variable for term in design.terms for variable in term.variables]
        flags = (name for name in self.data if self.data[name].infer_objects().dtype.kind == "b")
        self.levels = dict.fromkeys(flags, (False, True)) | {
            name: v.levels for v in variables if v.levels and (name := column_of(v.tree))
        }
        self.response, self.observed = design.response.name, design.y
        if family.event is not None:
            self.response = f"P({self.response} = {family.event})"
        elif design.likelihood == "binomial":
            self.response = f"P({self.response})"
            self.observed = design.y / design.response.trials(design.table).clip(1)
        elif family.classes:
            self.observed = design.response.class_values[design.y.astype(int)]
            self.response = f"the class of {self.response}"

    def _white(self, functions: Functions) -> Array:
        return self.family.white.of(functions[CONSTANT], columns_of(self.design, functions))

    def _weights(self, variables: Variables) -> Array:
        """The twin's coefficients of the white columns. Cutpoints stand in for an intercept."""
        white, count = self.family.white, next(iter(variables.values())).shape[-1]
        weights = np.zeros((white.width, count))
        weights[0] = variables.get("intercept", 0)
        for block, places in white.blocks.items():
            weights[places] = variables[part_name("weights", block)]
        return weights

    def values(self, variables: Variables, functions: Functions) -> Array:
        return self._white(functions) @ self._weights(variables) + functions.get(_OFFSET, 0)

    def to_response(self, variables: Variables, values: Array) -> Array:
        """For ordered classes, the expected class: its label if that is a number, or its rank."""
        if self.design.likelihood != "ordinal":
            return super().to_response(variables, values)
        own = self.design.response.class_values
        each = zip(np.diff(own), variables["centred_cutpoints"], strict=True)
        return own[0] + sum(step * special.expit(values - cut) for step, cut in each)

    def exactly(self, posterior: Posterior, functions: Functions) -> Predictive | None:
        if not isinstance(posterior, FormulaPosterior):
            return None
        return posterior.marginal.mixture(posterior.layout.of_functions(functions))

    def log_prior_at_zero(self, functions: Functions) -> Array:
        white, rows = self.family.white, self._white(functions)
        scales = np.array(
            [
                self.family.scale_of(k) * np.hypot.reduce(rows[:, at], 1)
                for k, at in white.blocks.items()
            ]
        )
        if self.design.has_noise:  # a sum of independent Cauchy variables
            return -np.log(np.pi * scales.sum(axis=0))
        return -np.log(np.sqrt(2 * np.pi) * np.hypot.reduce(scales, axis=0))

    def against_zero(
        self, posterior: Posterior, functions: Functions, rng: np.random.Generator
    ) -> tuple[Array, Array] | None:
        if isinstance(posterior, FormulaPosterior):
            at_zero, errors = posterior.marginal.at_zero(posterior.layout.of_functions(functions))
            return self.log_prior_at_zero(functions) - at_zero, errors
        return self._by_evidence(functions, rng)

    def _by_evidence(
        self, functions: Functions, rng: np.random.Generator
    ) -> tuple[Array, Array] | None:
        """The Savage-Dickey ratio is that of two evidences, with the contrast and without."""
        from bayespp._numerics.glm.importance import weigh
        from bayespp._numerics.weighed import DeclinedError
        from bayespp.models._formula.matrices import FormulaMatrices

        if not (matrices := self.family.matrices):
            return None
        directions = FormulaMatrices(self.family).of_normals(self._white(functions))
        evidence = partial(weigh, rng=rng, tolerance=_TOLERANCE, draws=_DRAWS, report=SILENT)
        try:
            whole = evidence(matrices)
            each = [
                evidence(replace(matrices, fixed=matrices.fixed @ linalg.null_space(row[None])))
                for row in directions
            ]
        except DeclinedError:  # the caller keeps its approximation, and says so
            return None
        values, errors = np.array([(x.log_z, x.mcse) for x in each]).T
        return whole.log_z - values, np.hypot(whole.mcse, errors)

    def at_rows(self, variables: Variables, rows: Array) -> Array:
        """The whole predictor at some rows of the data, with the effects of their groups."""
        design = self.design
        total = self.family.white.training[rows] @ self._weights(variables)
        for each in design.groupings:
            drawn = (variables[variable_name(slope.name)] for slope in each.slopes)
            effects = np.hstack([x.reshape(len(each.levels), -1, x.shape[-1]) for x in drawn])
            columns = np.hstack([slope.columns(None)[rows] for slope in each.slopes])
            columns = columns @ np.linalg.pinv(np.vstack(list(each.effects.values())))
            total += np.einsum("rk,rkd->rd", columns, effects[each.index[rows]])
        return total + design.offset(design.table)[rows, None]
