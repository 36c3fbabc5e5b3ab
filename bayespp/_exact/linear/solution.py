"""The normal linear model with one block of columns: predictions, draws and cross-validation."""

import copy
from collections.abc import Iterator
from functools import cached_property
from typing import Self

import numpy as np

from bayespp._core.arrays import Array
from bayespp._core.errors import ModelError
from bayespp._core.interfaces.predictive import Of
from bayespp._exact.g_priors.blocks import Rows
from bayespp._exact.g_priors.conditional import CoefficientDraws
from bayespp._exact.leave_one_out import downdated, held_out
from bayespp._exact.linear.priors import IndependentNormal, LeastSquares, LinearPrior, ZellnerSiow
from bayespp._exact.mixtures import ScaleMixture, StudentMixture, log_at_zero, stretches
from bayespp._exact.quadrature import TrapezoidRule

_BLOCK = 4096


def _draw(prior: LinearPrior, rng: np.random.Generator, count: int) -> CoefficientDraws:
    hyper = prior.hyper.quantile(rng.random(count)) if prior.hyper else np.zeros(count)
    means, variances, noise = prior.given(hyper)
    stretch = stretches(prior.dof, rng, count)
    dense = means + np.sqrt(variances * stretch[:, None]) * rng.standard_normal(means.shape)
    return CoefficientDraws(
        hyper[:, None], np.sqrt(noise * stretch), dense, np.zeros((count, 1, 0))
    )


class LinearMixture(StudentMixture):
    """For each query, a mixture of Student-t distributions over the hyperparameter's nodes."""

    def __init__(self, prior: LinearPrior, design: Array, relative_sd: Array | float = 1.0) -> None:
        self.prior, self.design, self.dof, self.size = prior, design, prior.dof, len(design)
        self.relative_sd = np.broadcast_to(relative_sd, len(design))
        nodes, self.weights = (
            (prior.hyper.nodes, prior.hyper.weights) if prior.hyper else (np.zeros(1), np.ones(1))
        )
        self.means, self.variances, self.noise = prior.given(nodes)

    def _components(self, of: Of) -> Iterator[tuple[slice, Array, Array]]:
        for start in range(0, max(len(self.design), 1), _BLOCK):
            rows = self.design[block := slice(start, start + _BLOCK)]
            noise = self.relative_sd[block, None] ** 2 * self.noise if of == "target" else 0
            yield block, rows @ self.means.T, np.sqrt(rows**2 @ self.variances.T + noise)

    def mean(self) -> Array:
        return self.design @ (self.weights @ self.means)

    def subset(self, queries: Array) -> Self:
        part = copy.copy(self)
        part.design, part.size = self.design[queries], len(queries)
        part.relative_sd = self.relative_sd[queries]
        return part

    def sample(self, rng: np.random.Generator, count: int) -> Array:
        draws = _draw(self.prior, rng, count)
        return rng.normal(draws.dense @ self.design.T, np.outer(draws.sigma, self.relative_sd))


class _GriddedScale(ScaleMixture):
    """A sigma that is the hyperparameter itself, whose few nodes would give no quantile."""

    def __init__(self, nodes: LinearMixture, rule: TrapezoidRule) -> None:
        super().__init__(nodes.noise, nodes.weights, np.inf)
        self.rule = rule

    def quantile(self, level: float) -> Array:
        return np.exp(self.rule.quantile(np.array(level)))


def _project(columns: Array, y: Array) -> tuple[LeastSquares, Array, Array]:
    """Least squares in the singular vectors, with the singular values and the right vectors."""
    left, values, right = np.linalg.svd(columns, full_matrices=len(y) < columns.shape[1])
    rank = int(np.sum(values > 1e-13 * np.sqrt(len(y))))
    fitted = left[:, :rank].T @ y
    residual = float(np.sum((y - left[:, :rank] @ fitted) ** 2))
    exact = bool(residual <= 1e-28 * (y @ y))
    root = np.sqrt(len(y))
    return LeastSquares(len(y), fitted / root, residual, exact), values[:rank] / root, right


def _refit(prior: LinearPrior, basis: Array, y: Array, train: Array, rows: Array) -> LinearMixture:
    """Predict some rows from others. `basis` has the orthogonal columns."""
    known, targets = basis[train], y[train]
    if isinstance(prior, IndependentNormal):
        fit, values, right = _project(known, targets)
        design = (values[:, None] * right[: len(values)]) @ prior.rotation
        part = IndependentNormal(fit, prior.noise_sd, design, prior.prior_sd)
        return LinearMixture(part, basis[rows] @ prior.rotation @ part.to_weights)
    constant = basis[:, 0] / np.sqrt(np.mean(known[:, 0] ** 2))  # 1, unless rows were scaled
    centre, level = (constant[train] @ each / len(train) for each in (known[:, 1:], targets))
    centred = known[:, 1:] - np.outer(constant[train], centre)
    fit, values, right = _project(centred, targets - level * constant[train])
    if prior.noise_sd is None and not np.ptp(targets):
        raise ModelError("Without one fold y is constant, so the noise cannot be estimated.")
    unseen = np.zeros(len(right) - len(values))
    # The prior of the terms scales with sigma, so even an exact fit leaves a proper posterior.
    fit = LeastSquares(fit.rows, np.r_[level, fit.coefficients, unseen], fit.residual, False)
    refitted = ZellnerSiow(fit, prior.noise_sd, np.r_[values, unseen], len(y), prior.scale)
    terms = (basis[rows, 1:] - np.outer(constant[rows], centre)) @ right.T
    return LinearMixture(refitted, np.column_stack([constant[rows], terms]))


class LinearSolution:
    """It answers as a `Marginal` does. `basis` has the orthogonal columns of the data."""

    def __init__(self, prior: LinearPrior, basis: Array, y: Array, relative_sd: Array) -> None:
        self.prior, self._basis, self.y, self._relative_sd = prior, basis, y, relative_sd
        self._nodes = LinearMixture(prior, np.zeros((0, prior.rotation.shape[1])))
        self.log_evidence = prior.log_evidence() - float(np.log(relative_sd).sum())

    @cached_property
    def rows(self) -> Rows:
        return Rows.ungrouped(self._basis @ self.prior.rotation, self._relative_sd)

    @property
    def sigma(self) -> ScaleMixture:
        prior, nodes = self.prior, self._nodes
        if prior.noise_sd:
            return ScaleMixture(nodes.noise[:1], np.ones(1), np.inf)
        if prior.hyper and prior.dof == np.inf:
            return _GriddedScale(nodes, prior.hyper)
        return ScaleMixture(nodes.noise, nodes.weights, prior.dof)

    def draw(
        self, rng: np.random.Generator, count: int, *, off_the_lattice: bool = True
    ) -> CoefficientDraws:
        return _draw(self.prior, rng, count)

    def mixture(self, rows: Rows, cells: int = 0) -> LinearMixture:
        return LinearMixture(self.prior, rows.dense, rows.relative_sd)

    def at_zero(self, rows: Rows) -> tuple[Array, Array]:
        """The log density at zero of each row's mean, in the units of its prior, and no error."""
        prior = self.prior

        def integral(row: Array) -> float:
            def tilted(hyper: Array) -> Array:
                means, variances, noise = prior.given(hyper)
                unit = noise ** isinstance(prior, ZellnerSiow)
                tilt = log_at_zero(means @ row, variances @ row**2 / unit, unit, prior.dof)
                return prior.log_joint(hyper) + tilt

            with np.errstate(over="ignore", under="ignore"):
                return (
                    TrapezoidRule(tilted, *prior.limits).log_total
                    if prior.limits
                    else tilted(np.zeros(1))[0]
                )

        values = np.array(list(map(integral, rows.dense))) - prior.log_evidence()
        return values, 0 * values

    @cached_property
    def _scaled(self) -> tuple[Array, Array]:
        """The columns and y, with equal noise in all rows."""
        return self._basis / self._relative_sd[:, None], self.y / self._relative_sd

    def forecast(self, train: Array, test: Array) -> LinearMixture:
        """Of the rows `test` given the rows `train`, under the prior of all the inputs."""
        scaled, sds = _refit(self.prior, *self._scaled, train, test), self._relative_sd[test]
        return LinearMixture(scaled.prior, scaled.design * sds[:, None], sds)

    def predicted(self, train: Array, test: Array) -> Array:
        return self.forecast(train, test).log_prob(self.y[test])

    def _downdate(self, rows: Array) -> tuple[Array, Array]:
        (basis, y), nodes = self._scaled, self._nodes
        design = basis[rows] @ self.prior.rotation
        leverages = design**2 @ (nodes.variances / nodes.noise[:, None]).T
        misses = y[rows, None] - design @ nodes.means.T
        scores, shares, accurate = downdated(
            misses, leverages, nodes.noise, nodes.weights, nodes.dof
        )
        if (
            len(nodes.weights) > 1
        ):  # the nodes must span the new posterior, and be fine enough for it
            accurate &= shares[:, [0, -1]].max(axis=1) < 1e-9
            accurate &= np.abs(shares[:, ::2].sum(axis=1) - 0.5) < 1e-2
        return scores - np.log(self._relative_sd[rows]), accurate

    def held_out(self, folds: Array | None) -> Array:
        return held_out(
            len(self.y), len(self._nodes.weights), folds, self._downdate, self.predicted
        )
