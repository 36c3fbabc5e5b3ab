"""The family of every regression, however it was written."""

from collections.abc import Mapping
from functools import cached_property, partial
from typing import Any

import numpy as np

from bayespp._core.arrays import Array
from bayespp._core.errors import ModelError
from bayespp._core.inputs.columns import in_days
from bayespp._core.interfaces.family import Scalable
from bayespp._core.interfaces.matrices import NamedMatrices
from bayespp._core.interfaces.posterior import Posterior
from bayespp._core.model import Model
from bayespp._core.results.diagnostics import Diagnostic
from bayespp.models._base import CatalogueModel
from bayespp.models._designs.base import Design
from bayespp.models._formula.design import FormulaDesign
from bayespp.models._likelihoods.error_bars import noise_notes
from bayespp.models._likelihoods.record import PriorScale, Scales
from bayespp.models._likelihoods.table import NORMAL
from bayespp.models._recipes import Recipe
from bayespp.models._regression import former
from bayespp.models._regression.closed_forms import closed_form_of
from bayespp.models._regression.doubts import model_doubts
from bayespp.models._regression.matrices import RegressionMatrices
from bayespp.models._regression.posterior import NormalPosterior
from bayespp.models._regression.predictor import RegressionPredictor
from bayespp.models._regression.specification import Specification
from bayespp.models._regression.twin import Twin

_EQUATION_ERROR = 0.01  # of what would just show


def regression_model(title: str, design: Design, scales: Scales) -> Model:
    return CatalogueModel(Regression(title, design, scales), design.response.indexes)


def formula_model(design: FormulaDesign, scales: Scales) -> Model:
    likelihood = design.response.likelihood
    kind = "" if likelihood is NORMAL else f" ({likelihood.name})"
    model = regression_model(design.formula + kind, design, scales)
    model._recipe = formula_recipe(design, scales)
    return model


def formula_recipe(design: FormulaDesign, scales: Scales) -> Recipe:
    given = {"likelihood": design.response.likelihood.name, "prior_scale": scales._asdict()}
    return Recipe("submodel", design.arguments | given | {"terms": [t.name for t in design.terms]})


class Regression(Specification):
    def __init__(self, title: str, design: Design, scales: Scales) -> None:
        super().__init__(title, design, scales)
        self._plain_title = title
        if self.likelihood.is_conjugate:
            self.closed_form = closed_form_of(self)

    def build(self, pm: Any) -> None:
        Twin(pm, self)

    @cached_property
    def matrices(self) -> NamedMatrices | None:
        return RegressionMatrices(self).matrices() if self.likelihood.kernel else None

    def linear_predictor(self) -> RegressionPredictor:
        return RegressionPredictor(self)

    def model_doubts(self, posterior: Posterior) -> list[Diagnostic]:
        return model_doubts(self, posterior, self.rescaled)

    def numeric_inputs(self) -> dict[str, Array]:
        design = self.design
        table = design.table[design.inputs_of_all_terms]
        columns = {
            name: in_days(x.infer_objects())
            for name, x in table.items()
            if name not in design.levels
        }
        return {name: np.asarray(x, float) for name, x in columns.items() if x.dtype.kind in "iuf"}

    def remedies(self) -> Mapping[str, str]:
        return self.likelihood.remedies

    def rescaled(self, prior_scale: PriorScale) -> Model:
        return regression_model(self._plain_title, self.design, self.scales.changed(prior_scale))

    def scalable(self) -> Scalable | None:
        design, null = self.design, self.design.without_terms()
        if design.prior_sd or null is None:
            return None
        marks = {block.scale for block in design.blocks(design.default_scales) if block.places[0]}
        if isinstance(null, FormulaDesign):
            return Scalable(self.rescaled, formula_model(null, self.scales), tuple(sorted(marks)))
        return Scalable(
            self.rescaled, regression_model("a constant", null, self.scales), tuple(marks)
        )

    def encode(self, inputs: Any) -> dict[str, Any]:
        return self.design.encode(inputs)

    def query_names(self) -> set[str]:
        return self.design.query_names()

    def query_notes(self, inputs: Any) -> list[Diagnostic]:
        noise = noise_notes(self.response.bars, inputs, lambda: self.design.table.columns)
        return self.design.query_notes(inputs) + noise

    def data_notes(self) -> list[Diagnostic]:
        return self.design.notes()

    def former_meaning(self) -> str | None:
        return former.former_meaning(self.design)

    def restore(self, idata: Any) -> Any:
        return former.renamed(self.design, idata)

    def _mean_predictor(self, posterior: Posterior, x: Array) -> Array:
        if isinstance(posterior, NormalPosterior):
            return posterior.predictive(x).mean()
        means = {name: np.asarray(mean)[..., None] for name, mean in posterior.mean().items()}
        return self.design.at(x) @ self.weights(means)[:, 0]

    @property
    def _precision(self) -> float:
        """A change in the linear predictor that would just show beside the noise."""
        if not self.likelihood.noise:
            return 0.01
        y, fit = self.design.y, self.design.fit
        noise = self.response.noise_sd or np.sqrt(fit.residual / fit.rows)
        return max(min(0.01 * y.std(), 0.2 * noise), 1e-10 * np.abs(y).max())

    def equation(self, posterior: Posterior) -> str | None:
        if not self.curve:
            return None
        curve = partial(self._mean_predictor, posterior)
        text = self.design.equation(curve, self._precision * _EQUATION_ERROR)
        return self.likelihood.link.in_python.format(text)

    def printing_advice(self, posterior: Posterior) -> list[str]:
        if not self.curve:
            return []
        means, sds = posterior.mean()["coefficients"], posterior.sd()["coefficients"]
        is_enough = self.design.rounding_error(means, sds) <= self._precision
        try:
            lines = [f"The curve is {self.equation(posterior)}"]
        except ModelError as error:
            lines = [str(error)]
        warning = "Do not copy the coefficients above: so rounded, they do not give the curve."
        return (
            [warning] * (not is_enough)
            + lines
            + ["Here x counts days since 1970."] * self.curve.dated
        )
