"""A regression's linear predictor: for its marginal means, and at the rows of its data."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from scipy import linalg, special

from bayespp._core.arrays import Array
from bayespp._core.interfaces.linear_predictor import Functions, LinearPredictor, Variables
from bayespp._core.interfaces.matrices import Matrices
from bayespp._core.interfaces.posterior import Posterior
from bayespp._core.interfaces.predictive import Predictive
from bayespp._core.runtime.progress import SILENT
from bayespp.models._designs.base import Design
from bayespp.models._designs.naming import variable_name
from bayespp.models._likelihoods.record import Given
from bayespp.models._regression.matrices import RegressionMatrices
from bayespp.models._regression.posterior import NormalPosterior
from bayespp.models._regression.specification import Specification

_TOLERANCE, _DRAWS = 0.04, 500  # for the evidence of a model in which a contrast is zero


def predictor_draws(
    family: Specification, posterior: Any, rows: Array, count: int
) -> tuple[Array, Given]:
    """The whole predictor at some rows of the data, and all else that the likelihood takes."""
    design, response = family.design, family.response
    given: dict[str, Any] = {name: column[rows, None] for name, column in response.columns.items()}
    if isinstance(posterior, NormalPosterior):
        curves, sigma = posterior.curves_at(rows, np.random.default_rng(0), count)
        return curves.T, given | {"sigma": np.outer(response.relative_sd[rows], sigma)}
    which = np.linspace(0, posterior.count - 1, count).astype(int)
    variables = {name: np.nan_to_num(x[..., which]) for name, x in posterior.variables.items()}
    total = np.tensordot(design.at(None)[rows], family.weights(variables), 1)
    for each in design.groupings:
        drawn = (variables[variable_name(slope.name)] for slope in each.slopes)
        effects = np.hstack([x.reshape(len(each.levels), -1, count) for x in drawn])
        columns = np.hstack([slope.columns(None)[rows] for slope in each.slopes])
        columns = columns @ np.linalg.pinv(np.vstack(list(each.effects.values())))
        total += np.einsum("rk,rkd->rd", columns, effects[each.index[rows]])
    if (offsets := design.offsets) is not None:
        total = (total.T + offsets[rows]).T
    given |= {extra.name: variables[extra.name] for extra in family.likelihood.extras}
    if family.likelihood.noise:
        given["sigma"] = response.relative_sd[rows, None] * (
            response.noise_sd or variables["sigma"]
        )
    return total, given


def _held_at_zero(matrices: Matrices[Any], direction: Array, is_plain: Array) -> Matrices[Any]:
    """The same model without one direction of the fixed normals that have no g."""
    others = matrices.fixed[:, is_plain] @ linalg.null_space(direction[None, is_plain])
    if (varying := matrices.varying) and varying.of_fixed is not None:
        of_fixed = np.r_[np.full(others.shape[1], -1), varying.of_fixed[~is_plain]]
        varying = varying._replace(of_fixed=of_fixed)
    return replace(matrices, fixed=np.c_[others, matrices.fixed[:, ~is_plain]], varying=varying)


class RegressionPredictor(LinearPredictor):
    """With a larger `design` than its family's, it serves only to lay out a grid."""

    def __init__(self, family: Specification, design: Design | None = None) -> None:
        design, response = design or family.design, family.response
        self.classes = family.classes or () if family.likelihood.contrasts else ()
        self.family, self.design, self.data, self.link = family, design, design.table, family.link
        self.parts, self.levels = design.parts, design.levels
        self.response, self.observed = response.name, design.y
        if family.event is not None:
            self.response = f"P({self.response} = {family.event})"
        elif "trials" in response.columns:
            self.response = f"P({self.response})"
            self.observed = design.y / response.columns["trials"].clip(1)
        elif response.class_values is not None:
            self.observed = response.class_values[design.y.astype(int)]
            self.response = f"the class of {self.response}"

    def values(self, variables: Variables, functions: Functions) -> Array:
        offset = sum(functions[name] for name, part in self.parts.items() if part.is_offset)
        return (
            np.tensordot(self.design.of_functions(functions), self.family.weights(variables), 1)
            + offset
        )

    def to_response(self, variables: Variables, values: Array) -> Array:
        """For ordered classes, the expected class: its label if that is a number, or its rank."""
        likelihood = self.family.likelihood
        return likelihood.expected(likelihood.link.inverse(values), variables, self.family.response)

    def exactly(self, posterior: Posterior, functions: Functions) -> Predictive | None:
        if not isinstance(posterior, NormalPosterior):
            return None
        return posterior.solution.mixture(posterior.layout.of_functions(functions))

    def log_prior_at_zero(self, functions: Functions) -> Array:
        rows, blocks = self.design.of_functions(functions), self.family.blocks
        blocks = [block for block in blocks if block.scale < np.inf]
        scales = np.array([x.scale * np.hypot.reduce(rows[:, x.places], 1) for x in blocks])
        # A g makes its block's part a Cauchy, and a normal plus a Cauchy has Voigt's density.
        has_g = np.array([block.has_g for block in blocks])
        sd, width = np.linalg.norm(scales[~has_g], axis=0), scales[has_g].sum(axis=0)
        return np.log(special.voigt_profile(0, sd, width))

    def against_zero(
        self, posterior: Posterior, functions: Functions, rng: np.random.Generator
    ) -> tuple[Array, Array] | None:
        if isinstance(posterior, NormalPosterior):
            at_zero, errors = posterior.solution.at_zero(posterior.layout.of_functions(functions))
            return self.log_prior_at_zero(functions) - at_zero, errors
        return self._by_evidence(functions, rng)

    def _by_evidence(
        self, functions: Functions, rng: np.random.Generator
    ) -> tuple[Array, Array] | None:
        """The Savage-Dickey ratio is that of two evidences, with the contrast and without."""
        from bayespp._numerics.glm.importance import weigh
        from bayespp._numerics.weighed import DeclinedError

        if not (matrices := self.family.matrices):
            return None
        normals = RegressionMatrices(self.family)
        directions = normals.of_normals(self.design.of_functions(functions))
        is_plain = normals.g_of < 0
        if not np.allclose(directions[:, ~is_plain], 0):  # the direction would depend on a g
            return None
        evidence = partial(weigh, rng=rng, tolerance=_TOLERANCE, draws=_DRAWS, report=SILENT)
        try:
            whole = evidence(matrices)
            each = [evidence(_held_at_zero(matrices, row, is_plain)) for row in directions]
        except DeclinedError:  # the caller keeps its approximation, and says so
            return None
        values, errors = np.array([(x.log_z, x.mcse) for x in each]).T
        return whole.log_z - values, np.hypot(whole.mcse, errors)
