"""The closed forms of a regression with normal noise."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from functools import cached_property
from typing import Any

import numpy as np

from bayespp._core.arrays import Array
from bayespp._core.interfaces.closed_form import ClosedForm, ModeMass, PointEstimate
from bayespp._core.results.diagnostics import Diagnostic, doubt, graded
from bayespp._core.results.result import frozen
from bayespp._exact.g_priors.integration import MOST_ON_A_LATTICE
from bayespp._exact.g_priors.marginal import Marginal
from bayespp._exact.linear.plug_in import Penalty, least_squares, mode
from bayespp._exact.linear.solution import LinearSolution
from bayespp._exact.mixtures import Normals
from bayespp.models._regression.layout import BlockLayout, OrthogonalLayout
from bayespp.models._regression.posterior import LeastSquaresPoint, NormalPosterior
from bayespp.models._regression.specification import Specification

_REFERENCE_MCSE = 0.003  # where the value serves as the exact one, as in `check`
_FEWEST_EFFECTIVE_DRAWS = 200
_EXACT = 1e-10  # a sigma, in sds of y, that shows an unbounded likelihood


class _ExactNormal[L: (BlockLayout, OrthogonalLayout)](ABC):
    def __init__(self, layout: L) -> None:
        self.layout: L = layout
        self.family, self.signature = layout.family, layout.family.signature
        self.rows = self.family.rows

    @property
    @abstractmethod
    def solution(self) -> Marginal | LinearSolution: ...

    def log_evidence(self) -> float:
        return self.solution.log_evidence

    def posterior(self, rng: np.random.Generator) -> NormalPosterior:
        self.log_evidence()  # refuses an exact fit
        return NormalPosterior(self.layout, self.solution, rng)

    def point(self, goal: str) -> Mapping[str, Any] | None:
        return None

    def optimum(self, goal: str) -> PointEstimate | None:
        return None

    def held_out(self, folds: Array | None) -> Array:
        return self.solution.held_out(folds)

    def predicted(self, train: Array, test: Array) -> Array:
        return self.solution.predicted(train, test)

    def scores_by_rule(self, train: Array, test: Array) -> dict[str, float]:
        """The mean log score of the rows `test` under each rule, for a model without groups."""
        family, design, response = self.family, self.family.design, self.family.response
        x, y, sds, sigma = design.at(None), design.y, response.relative_sd, response.noise_sd
        known = x[train] / sds[train, None], y[train] / sds[train], sigma
        penalties = [Penalty(b.places, b.scale, b.has_g) for b in family.blocks if b.scale < np.inf]
        forecast = self.solution.forecast(train, test)
        scores = {"gibbs": forecast.gibbs_score(y[test]), "bayes": forecast.log_prob(y[test])}
        for rule, point in {"ml": least_squares(*known), "map": mode(*known, penalties)}.items():
            if point and point[1] > _EXACT * y.std():
                scores[rule] = Normals(x[test] @ point[0], point[1] * sds[test]).log_prob(y[test])
        return {rule: float(each.mean()) for rule, each in scores.items()}


class ExactLinear(_ExactNormal[OrthogonalLayout]):
    @cached_property
    def solution(self) -> LinearSolution:
        layout, response = self.layout, self.family.response
        return LinearSolution(
            layout.prior, layout.orthogonal(None), response.y, response.relative_sd
        )

    def optimum(self, goal: str) -> PointEstimate | None:
        design = self.family.design
        if goal != "ml" or len(design.fit.coefficients) < design.width:
            return None
        found = LeastSquaresPoint(self.layout)
        message = (
            "The fit is exact, with zero residual, so the likelihood is unbounded at sigma = 0."
        )
        return PointEstimate(
            found, frozen(found.mean()), () if found.sigma else (doubt("exact-fit", message),)
        )

    def point(self, goal: str) -> Mapping[str, Any] | None:
        if goal == "ml":
            found = self.optimum(goal)
            return found.point if found and not found.diagnostics else None
        coefficients, sigma = self.layout.prior.mode()
        effects = self.family.by_name(self.layout.effects()[0].dense @ coefficients)
        return effects | ({"sigma": sigma} if self.family.has_sigma else {})

    def mode(self) -> ModeMass:
        log_mass, log_likelihood, dimension = self.layout.prior.laplace()
        log_jacobian = -np.log(self.family.response.relative_sd).sum()
        return ModeMass(log_mass + log_jacobian, log_likelihood + log_jacobian, dimension)


class ExactBlocks(_ExactNormal[BlockLayout]):
    def __init__(self, layout: BlockLayout, seed: int = 0, mcse: float = _REFERENCE_MCSE) -> None:
        super().__init__(layout)
        self._seed, self._target_mcse = seed, mcse

    @cached_property
    def solution(self) -> Marginal:
        layout, sigma = self.layout, self.family.response.noise_sd
        return Marginal(
            layout.training, layout.design.y, layout.blocks, self._seed, self._target_mcse, sigma
        )

    def mode(self) -> ModeMass:
        """The evidence stands for the mass, and the posterior mean for the mode."""
        marginal = self.solution
        sds = self.family.response.relative_sd
        misses = (marginal.y - marginal.mixture(marginal.rows).mean()) / sds
        noise = marginal.integral.nodes.weights @ marginal.noise
        log_likelihood = -(misses @ misses / noise + self.rows * np.log(2 * np.pi * noise)) / 2
        size = int(marginal.blocks.sizes.sum()) + 1 + self.family.response.fits_noise
        size -= bool(self.layout.factor)
        return ModeMass(self.log_evidence(), log_likelihood - np.log(sds).sum(), size)


class SampledBlocks(ExactBlocks):
    """With too many g's for a lattice, the rest is still exact."""

    def redrawn(self, rng: np.random.Generator, tolerance: float) -> "SampledBlocks":
        return self.seeded(int(rng.integers(2**63)), tolerance / 2)

    def seeded(self, seed: int, mcse: float) -> "SampledBlocks":
        return SampledBlocks(self.layout, seed, mcse)

    @property
    def mcse(self) -> float:
        return self.solution.integral.mcse

    @property
    def diagnostics(self) -> tuple[Diagnostic, ...]:
        effective, least = self.solution.integral.effective_draws, _FEWEST_EFFECTIVE_DRAWS
        message = (
            f"The importance sample of the g's is worth only {effective:.0f} independent draws. "
            "Use method='smc'."
        )
        found = graded("poor-overlap", message, effective, least, bad=True)
        return (found,) if effective < least else ()


def closed_form_of(family: Specification) -> ClosedForm:
    if family.design.is_orthogonal:
        return ExactLinear(OrthogonalLayout(family))
    layout = BlockLayout(family)
    return (ExactBlocks if layout.blocks.dimension <= MOST_ON_A_LATTICE else SampledBlocks)(layout)
