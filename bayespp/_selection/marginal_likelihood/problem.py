"""What the estimators of the evidence share."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from bayespp._core.errors import ModelError
from bayespp._core.interfaces.data_signature import DataSignature
from bayespp._core.model import Model
from bayespp._core.results.diagnostics import Diagnostic, graded
from bayespp._core.results.result import FrozenDict
from bayespp._core.runtime.progress import Progress
from bayespp._inference import engines
from bayespp._inference.draws import Draws, MatrixDraws
from bayespp._inference.fitted import Fit
from bayespp._inference.fitting import model_of
from bayespp._numerics.weighed import Weighed
from bayespp._pymc.engine.normalising import PriorConstant, prior_constant
from bayespp._pymc.engine.problem import Problem
from bayespp._pymc.engine.request import Request
from bayespp._pymc.engine.solve import solve
from bayespp._pymc.model.graph import ModelGraph
from bayespp._pymc.model.priors import Priors, read_priors
from bayespp._selection.marginal_likelihood.result import Evidence, improper_notes

_ERROR_THAT_MATTERS = 0.1


@dataclass(frozen=True)
class EvidenceProblem:
    """A model whose priors allow an evidence, and what is asked of the estimate.

    `source` is the model or a fit of it. `sampled` is a fit whose draws are to be used, if any.
    """

    source: Model | Fit
    rng: np.random.Generator
    tolerance: float
    options: Mapping[str, Any]
    cross_check: bool
    sampled: Fit | None

    @property
    def model(self) -> Model:
        return model_of(self.source)

    @cached_property
    def engine(self) -> Problem:
        return engines.problem_of(self.source, self.rng)

    @property
    def graph(self) -> ModelGraph:
        return self.engine.graph

    @cached_property
    def priors(self) -> Priors:
        return read_priors(self.graph)

    @cached_property
    def signature(self) -> DataSignature:
        return self.model._family.signature or self.priors.signature

    def solved(self, tolerance: float, report: Progress, method: Any = "smc") -> Weighed:
        return solve(self.engine, self.request(tolerance, report, method))

    def request(self, tolerance: float, report: Progress, method: Any = "smc") -> Request:
        return Request(self.rng, tolerance, report, method).with_options(self.options)

    def _prior_constant(self, fit: Fit, report: Progress) -> PriorConstant:
        if fit is not self.source and isinstance(fit._posterior, MatrixDraws):  # already normalised
            return PriorConstant()
        return prior_constant(self.graph, self.priors, self.rng, self.tolerance / 2, report)

    def normalised(
        self,
        method: str,
        source: str,
        estimates: Mapping[str, float],
        mcse: float,
        fit: Fit,
        report: Progress,
        *diagnostics: Diagnostic,
    ) -> Evidence:
        """Normalise the prior. The first of `estimates` is the answer."""
        constant = self._prior_constant(fit, report)
        estimates = FrozenDict({name: float(x - constant.value) for name, x in estimates.items()})
        mcse = float(np.hypot(mcse, constant.mcse))
        found = [*fit.diagnostics, *diagnostics, *constant.diagnostics]
        if mcse > self.tolerance:
            limit = max(_ERROR_THAT_MATTERS, self.tolerance)
            message = (
                f"The error, {mcse:.2g}, is above the tolerance of {self.tolerance:g}. More "
                "particles or draws would reduce it."
            )
            found.append(graded("tolerance", message, mcse, limit, bad=mcse > limit))
        return Evidence(
            log_evidence=next(iter(estimates.values())),
            mcse=mcse,
            method=method,
            estimates=estimates,
            _fit=fit,
            diagnostics=(
                *found,
                *improper_notes(self.signature),
                *self.model._family.evidence_notes(),
            ),
            _signature=self.signature,
            _source=source,
        )

    @property
    def target_mcse(self) -> float:
        """What remains of the tolerance once the prior's constant has had its half."""
        return self.tolerance * (0.75**0.5 if self.priors.unnormalised else 1)

    def without_parameters(self, report: Progress) -> Evidence:
        nowhere = np.zeros((0, 1))
        value = self.graph.density().value(nowhere)[0]
        if not np.isfinite(value):
            raise ModelError(f"The density of {self.graph.likelihood_names} is zero or undefined.")
        fit = engines.of_draws("exact", Draws.at(self.graph, nowhere), ())
        return self.normalised("exact", "no free parameters", {"exact": value}, 0.0, fit, report)
