"""Cheap scores for all the submodels of a formula, from one matrix of cross-products.

For numeric columns under normal noise they are exact. Any other model is replaced by the weighted
least squares problem that matches it near a `pilot` fit, and its scores need correcting.
"""

from collections.abc import Mapping
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from bayespp._core.arrays import Array
from bayespp._core.errors import ModelError
from bayespp._core.interfaces.posterior import Posterior
from bayespp._exact.g_priors.subsets import SubsetEvidence
from bayespp._numerics.subsets.scores import SubsetScores
from bayespp._numerics.subsets.squares import Squares, eliminated
from bayespp.models._designs.naming import part_name, variable_name
from bayespp.models._formula.design import FormulaDesign
from bayespp.models._formula.groups import Grouping, Slope
from bayespp.models._formula.terms import NUMERIC
from bayespp.models._regression.predictor import predictor_draws
from bayespp.models._regression.submodels import Submodels

_RIDGE = 1e-7  # lets the contrasts of a design with empty cells be inverted
_MOST_ROUNDING = 1e-4  # nats
_DRAWS = 100


class Pilot(NamedTuple):
    """One step of iteratively reweighted least squares from a fit, and its means by name."""

    response: Array
    weights: Array
    means: Mapping[str, Any]

    @classmethod
    def near(cls, family: Any, posterior: Posterior) -> "Pilot":
        design, likelihood = family.design, family.likelihood
        response, weights = design.y, np.ones(len(design.y))
        if not likelihood.is_conjugate:
            eta, given = predictor_draws(family, posterior, np.arange(len(design.y)), _DRAWS)
            eta, given = (
                eta.mean(-1, keepdims=True),
                {k: x.mean(-1, keepdims=True) for k, x in given.items()},
            )
            slopes, weights = likelihood.score(
                design.y[:, None], likelihood.link.inverse(eta), given
            )
            weights = weights[:, 0].clip(1e-6)
            response = eta[:, 0] + slopes[:, 0] / weights - design.offset(design.table)
        if sigma := design.response.noise_sd:  # all is then in its units
            response, weights = response / sigma, weights / design.response.relative_sd**2
        return cls(response, weights, posterior.mean())


def _centred_spread(each: Grouping, slope: Slope, pilot: Pilot) -> float:
    """A fit has the sd where numbers are 0. That at their means is about that of the estimates."""
    means = [pilot.means[variable_name(other.name)] for other in each.slopes]
    effects = np.hstack([mean.reshape(len(each.levels), -1) for mean in means])
    coefficients = np.linalg.lstsq(np.vstack(list(each.effects.values())), effects.T)[0]
    return float(np.sqrt(np.mean(coefficients[slope.places] ** 2)))


def _group_columns(design: FormulaDesign, pilot: Pilot) -> Any:
    """The sparse columns of the group terms, each times the sd of its coefficient."""
    parts, rows = [], np.arange(len(design.y))
    for each in design.groupings:
        for slope in each.slopes:
            sd = pilot.means[part_name("sd", slope.name)] * slope.unit
            if not slope.term.axes and np.count_nonzero(each.effects[slope]) > 1:
                sd = _centred_spread(each, slope, pilot)
            sd /= design.response.noise_sd or pilot.means.get("sigma", 1)
            parts += [sparse.coo_array((sd * x, (rows, each.index))) for x in slope.columns(None).T]
    return sparse.hstack(parts, "csr")


def _cross_products(design: FormulaDesign, columns: Array, weights: Array, pilot: Pilot) -> Array:
    """With the group effects and the intercept integrated out."""
    columns = np.c_[np.ones(len(columns)), columns] * np.sqrt(weights)[:, None]
    gram = columns.T @ columns
    if design.groupings:
        from scipy.sparse.linalg import splu

        groups = _group_columns(design, pilot).multiply(np.sqrt(weights)[:, None])
        cross, own = groups.T @ columns, groups.T @ groups + sparse.eye_array(groups.shape[1])
        gram -= cross.T @ splu(sparse.csc_array(own)).solve(cross)
    return gram[1:, 1:] - np.outer(gram[0, 1:], gram[0, 1:]) / gram[0, 0]


def has_one_g(design: FormulaDesign) -> bool:
    """Then R^2 and the number of columns decide each model's evidence."""
    response = design.response
    return response.likelihood.is_conjugate and response.fits_noise and design.is_orthogonal


class Screen:
    def __init__(self, submodels: Submodels, pilot: Pilot) -> None:
        self.submodels, self.design = submodels, submodels.design
        design, (response, weights, _) = self.design, pilot
        columns = np.c_[design.columns(design.table), response]
        self.centre, self._information = columns.mean(axis=0), weights.sum()
        gram = _cross_products(design, columns - self.centre, weights, pilot)
        self.lengths = np.sqrt(np.diag(gram).clip(1e-300))
        self.gram = gram / np.outer(self.lengths, self.lengths)
        self._widths = [term.width for term in design.terms]
        of_factors = np.flatnonzero(
            np.repeat([t.block != NUMERIC for t in design.terms], self._widths)
        )
        self.gram[of_factors, of_factors] = 1 + _RIDGE
        self._most = min(len(design.y), len(gram)) - 1
        self._evidence = SubsetEvidence(len(design.y), submodels.scales.continuous, self._most)
        self._kept = self._columns(np.zeros(len(submodels.candidates), dtype=bool))
        self._kept_count = int(self._kept.sum())

    def _columns(self, masks: Array) -> Array:
        return np.repeat(self.submodels.with_kept(masks), self._widths, axis=-1)

    @cached_property
    def is_exact(self) -> bool:
        design, rows = self.design, len(self.design.y)
        if not has_one_g(design):
            return False
        # Cross-products lose digits where columns are nearly dependent or the fit nearly exact.
        too_many = len(self.gram) >= rows
        return too_many or np.linalg.eigvalsh(self.gram)[0] > 1e-16 * rows / _MOST_ROUNDING

    def _log_evidence(self, residuals: Array, counts: Array) -> Array:
        counts = counts + self._kept_count
        if self.design.response.fits_noise:
            return self._evidence.log_bayes_factor(residuals, np.minimum(counts, self._most))
        signal = self.submodels.scales.continuous**2 * self._information
        explained = (1 - residuals) * self.lengths[-1] ** 2
        return (explained * signal / (1 + signal) - counts * np.log1p(signal)) / 2

    @cached_property
    def scores(self) -> SubsetScores:
        order = np.argsort(np.append(~self._kept, True), kind="stable")
        gram = eliminated(self.gram[np.ix_(order, order)], self._kept_count)
        if not np.isfinite(gram).all():
            raise ModelError("The kept terms are too nearly collinear. Centre them, or drop some.")
        squares = Squares(gram, [term.width for term in self.submodels.candidates])
        return SubsetScores(self.submodels.space, squares, self._log_evidence)

    def average(self, masks: Array, weights: Array) -> "AveragedCoefficients":
        """Exactly, if the screen `is_exact`."""
        mean, covariance, noise = self._evidence.average(self.gram, self._columns(masks), weights)
        units, noise = self.lengths[-1] / self.lengths[:-1], noise * self.lengths[-1] ** 2
        covariance = np.pad(covariance * np.outer(units, units), (1, 0))
        covariance[0, 0] = noise / len(self.design.y)
        mean = np.r_[self.centre[-1], units * mean]
        return AveragedCoefficients(self.design, self.centre[:-1], mean, covariance, noise)


class AveragedCoefficients(NamedTuple):
    """The moments of the intercept at `centre` and of the columns, and the mean of sigma^2."""

    design: FormulaDesign
    centre: Array
    mean: Array
    covariance: Array
    noise: float

    def effects(self) -> tuple[Array, Array]:
        """The mean and the variance of the intercept and of each effect."""
        rows = self.design.effects_at(self.centre)
        return rows @ self.mean, rows.multiply(rows @ self.covariance).sum(axis=1)

    def curve(self, inputs: Any) -> tuple[Array, Array]:
        """The mean and the variance of the regression function."""
        columns = self.design.columns(self.design.query(inputs)) - self.centre
        rows = np.c_[np.ones(len(columns)), columns]
        return rows @ self.mean, np.sum(rows @ self.covariance * rows, axis=1)
