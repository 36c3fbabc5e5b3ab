"""Regression with normal or Student-t noise, on any design."""

from abc import abstractmethod
from collections.abc import Sequence
from functools import cached_property, partial
from typing import Any

import numpy as np
from scipy import linalg

from bayespp._core.arrays import Array
from bayespp._core.errors import ModelError
from bayespp._core.inputs import checks
from bayespp._core.interfaces.closed_form import ModeMass, PointEstimate
from bayespp._core.interfaces.data_signature import DataSignature, ImproperPrior, Observations
from bayespp._core.interfaces.posterior import Posterior
from bayespp._core.results.diagnostics import Diagnostic, doubt, note
from bayespp._core.results.result import frozen
from bayespp._core.results.text import counted
from bayespp._exact.draws import as_idata
from bayespp._exact.linear.held_out import held_out, refit
from bayespp._exact.linear.posterior import LinearPoint, LinearPosterior
from bayespp._exact.linear.priors import IndependentNormal, LinearPrior, ZellnerSiow
from bayespp.models._base import CatalogueFamily
from bayespp.models._curves import CurveDesign, Spline
from bayespp.models._designs import Design, row_scales
from bayespp.models._error_bars import KEY, refuse_error_bars

STUDENT_DOF = 4  # the usual choice for robustness (Lange, Little and Taylor 1989)
ROBUST_NOISE = f" The noise was Student-t, with {STUDENT_DOF} degrees of freedom."
_EQUATION_ERROR = 0.01  # of what would just show


class RegressionFamily(CatalogueFamily):
    """With `prior_sd` the twin works on the raw columns, and otherwise on orthogonal ones."""

    def __init__(
        self, title: str, design: Design, prior_sd: float | None, improper: tuple[str, ...] = ()
    ) -> None:
        super().__init__(title, len(design.y), "y", improper)
        self.design, self.curve = design, design.curve
        self.prior_sd = None if prior_sd is None else checks.positive("prior_sd", prior_sd)
        if prior_sd is None and design.rank < design.size:
            raise design.rank_error()

    def encode(self, inputs: Any) -> dict[str, Array]:
        rows = (self.design.raw if self.prior_sd else self.design.orthogonal)(inputs)
        bars = self.design.bars
        return {"design": rows} | ({"relative_sd": bars.at(inputs, len(rows))} if bars else {})

    @abstractmethod
    def _predictor(self, posterior: Posterior, x: Array) -> Array:
        """The posterior mean of the linear predictor."""

    @abstractmethod
    def _precision(self) -> float:
        """A change in the linear predictor that would just show beside the noise."""

    def equation(self, posterior: Posterior) -> str | None:
        if not isinstance(self.design, CurveDesign):
            return None
        curve = partial(self._predictor, posterior)
        return self.design.equation(curve, self._precision() * _EQUATION_ERROR)

    def printing_advice(self, posterior: Posterior) -> list[str]:
        if not isinstance(self.design, CurveDesign):
            return []
        means, sds = posterior.mean()["coefficients"], posterior.sd()["coefficients"]
        enough = self.design.rounding_error(means, sds) <= self._precision()
        try:
            lines = [f"The curve is {self.equation(posterior)}"]
        except ModelError as error:
            lines = [str(error)]
        warning = "Do not copy the coefficients above: so rounded, they do not give the curve."
        dates = ["Here x counts days since 1970."] if self.design.points.dated else []
        return [*([] if enough else [warning]), *lines, *dates]

    def query_notes(self, inputs: Any) -> list[Diagnostic]:
        if not self.design.bars and KEY not in (
            *self.design.names,
            *getattr(self.curve, "names", ()),
        ):
            refuse_error_bars(inputs)
        count = self.design.count_outside(inputs)
        message = (
            f"At {counted(count, 'input')} outside the range of the data, the highest powers soon "
            "take over, even those of unlikely degrees. The mean and sd go wild first."
        )
        if isinstance(self.design, Spline):
            message = f"At {counted(count, 'input')} outside the data, a spline goes on straight."
        found = [note("extrapolation", message, count)] if count else []
        return found + (self.design.bars.query_notes(inputs) if self.design.bars else [])

    def axis_labels(self, variable: str) -> Sequence[Sequence[Any]]:
        names = self.design.names
        return [names, self.classes or ()] if names and variable == "coefficients" else ()


class LinearModel(RegressionFamily):
    reported: tuple[str, ...] = ("coefficients", "sigma")

    def __init__(
        self,
        title: str,
        design: Design,
        prior_sd: float | None,
        noise_sd: float | None,
        *,
        robust: bool,
    ) -> None:
        scales = {"intercept": prior_sd, "log_sigma": noise_sd}
        improper = tuple(name for name, scale in scales.items() if scale is None)
        super().__init__(title, design, prior_sd, improper)
        self.noise_sd = None if noise_sd is None else checks.positive("noise_sd", noise_sd)
        self.closed_form = None if robust else ExactLinear(self)
        if design.bars:
            self.reported = ("coefficients",)
        self.priors_in_words = (
            f"Coefficients had independent normal priors, with an sd of {self.prior_sd:g}."
            if self.prior_sd
            else "Coefficients had the Zellner-Siow prior, which does not depend on the units "
            "(Liang et al. 2008)."
        ) + ROBUST_NOISE * robust

    def _predictor(self, posterior: Posterior, x: Array) -> Array:
        return posterior.predictive(x).mean()

    def _precision(self) -> float:
        y, fit = self.design.y, self.design.fit
        noise = self.noise_sd or np.sqrt(fit.residual / fit.rows)
        return max(min(0.01 * y.std(), 0.2 * noise), 1e-10 * np.abs(y).max())

    def priors(self) -> list[str]:
        if self.prior_sd is None:
            lines = ["intercept ~ Flat, at the mean of the centred terms"]
            if self.design.size > 1:
                lines.append("other terms ~ Zellner's g-prior, g ~ InverseGamma(1/2, n/2)")
        else:
            lines = [f"coefficients ~ Normal(0, {self.prior_sd:g})"]
        noise = "log sigma ~ Flat" if self.noise_sd is None else f"sigma = {self.noise_sd:g}"
        if self.design.bars:
            noise = "sigma = each point's own error bar"
        family = "Normal(" if self.closed_form else f"StudentT({STUDENT_DOF}, "
        return [*lines, noise, f"y ~ {family}{self.design.summary}, sigma)"]

    def build(self, pm: Any) -> None:
        y, size = self.design.y, self.design.size
        design = pm.Data("design", self.encode(None)["design"])
        if self.noise_sd is None:
            sigma = pm.math.exp(pm.Flat("log_sigma", initval=np.log(y.std() or 1.0)))
        else:
            sigma = pm.math.constant(self.noise_sd, dtype="float64")
        if self.prior_sd:
            weights = pm.Normal("coefficients", 0, self.prior_sd, shape=size)
        else:
            weights = pm.Flat("intercept", initval=y.mean())[None]
            if size > 1:  # with g integrated out, on columns of mean square 1
                chol = sigma * np.eye(size - 1)
                terms = pm.MvStudentT("terms", nu=1, mu=np.zeros(size - 1), chol=chol)
                weights = pm.math.concatenate([weights, terms])
            pm.Deterministic("coefficients", self.design.to_raw() @ weights)
        sigma = pm.Deterministic("sigma", sigma)
        if self.design.bars:
            sigma = sigma * pm.Data("relative_sd", self.design.bars.relative)
        noise = {"mu": design @ weights, "sigma": sigma, "observed": y}
        if self.closed_form:
            pm.Normal("y", **noise)
        else:
            pm.StudentT("y", nu=STUDENT_DOF, **noise)


class _Orthogonal:
    """The setting of coefficients on the design's orthogonal columns."""

    def __init__(self, model: LinearModel) -> None:
        self.model, self.y = model, model.design.y

    def design(self, inputs: Any) -> Array:
        return self.model.design.orthogonal(inputs)

    def relative_sd(self, inputs: Any, rows: int) -> Array:
        bars = self.model.design.bars
        return bars.at(inputs, rows) if bars else np.ones(rows)

    def idata(self, coefficients: Array, reported: Array, sigma: Array) -> Any:
        """With the twin's own variables, so that `from_idata` takes these draws back."""
        draws = {"coefficients": reported, "sigma": sigma}
        if self.model.noise_sd is None:
            draws["log_sigma"] = np.log(sigma.clip(np.finfo(float).tiny))
        if self.model.prior_sd is None:
            draws["intercept"] = coefficients[:, 0]
            if coefficients.shape[1] > 1:
                draws["terms"] = coefficients[:, 1:]
        return as_idata(draws, {"y": self.y})


class ExactLinear(_Orthogonal):
    """The closed form, and the setting of its prior's own coefficients."""

    def __init__(self, model: LinearModel) -> None:
        super().__init__(model)
        self.rows, self._scales = len(self.y), row_scales(model.design.bars)
        self._log_jacobian = float(np.log(self._scales).sum())
        improper = frozenset(ImproperPrior(name, "Flat") for name in model.improper)
        self.signature = DataSignature(Observations([self.y], discrete=[False]), improper)

    @cached_property
    def prior(self) -> LinearPrior:
        model, design = self.model, self.model.design
        if model.prior_sd is None:
            return ZellnerSiow(design.fit, model.noise_sd)
        return IndependentNormal(design.fit, model.noise_sd, design.from_raw(), model.prior_sd)

    def design(self, inputs: Any) -> Array:
        columns = self.model.design
        if not isinstance(self.prior, IndependentNormal):
            return columns.orthogonal(inputs)
        if columns.rank < columns.size:
            return columns.raw(inputs) @ self.prior.to_weights
        return columns.orthogonal(inputs) @ self.prior.rotation

    @property
    def _report(self) -> Array:
        if isinstance(self.prior, IndependentNormal):
            return self.prior.to_weights
        return self.model.design.to_raw()

    def log_evidence(self) -> float:
        return self.prior.log_evidence() + self._log_jacobian

    def posterior(self, rng: np.random.Generator) -> LinearPosterior:
        return LinearPosterior(self.prior, self._report, self, rng)

    def optimum(self, goal: str) -> PointEstimate | None:
        design, fit = self.model.design, self.model.design.fit
        if goal != "ml" or design.rank < design.size:
            return None
        sigma = self.model.noise_sd or (0.0 if fit.exact else np.sqrt(fit.residual / fit.rows))
        # On orthogonal columns of mean square 1, each coefficient has the variance sigma^2 / n.
        axes = linalg.block_diag(design.to_raw(), 0 if self.model.noise_sd else 0.5**0.5)
        axes *= (sigma or np.nan) / np.sqrt(self.rows)
        setting = _Orthogonal(self.model)
        found = LinearPoint(fit.coefficients, design.least_squares(), sigma, setting, axes)
        message = (
            "The fit is exact, with zero residual, so the likelihood is unbounded at sigma = 0."
        )
        point = frozen(found.point)
        return PointEstimate(found, point, () if sigma else (doubt("exact-fit", message),))

    def point(self, goal: str) -> Any:
        if goal == "ml":
            found = self.optimum(goal)
            return found.point if found and not found.diagnostics else None
        coefficients, sigma = self.prior.mode()
        return {"coefficients": self._report @ coefficients, "sigma": sigma}

    def mode(self) -> ModeMass:
        log_mass, log_likelihood, dimension = self.prior.laplace()
        return ModeMass(
            log_mass + self._log_jacobian, log_likelihood + self._log_jacobian, dimension
        )

    def _scaled(self) -> tuple[Array, Array, Array]:
        """The orthogonal columns and y, with equal noise in all rows, and each row's Jacobian."""
        scales = self._scales * np.ones(self.rows)
        basis = self.model.design.orthogonal(None) * scales[:, None]
        return basis, self.y * scales, np.log(scales)

    def held_out(self, folds: Array | None) -> Array:
        basis, y, log_jacobians = self._scaled()
        return held_out(self.prior, basis, y, folds) + log_jacobians

    def predicted(self, train: Array, test: Array) -> Array:
        basis, y, log_jacobians = self._scaled()
        return refit(self.prior, basis, y, train, test).log_prob(y[test]) + log_jacobians[test]
