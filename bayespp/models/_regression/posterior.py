"""The exact posterior of a regression with normal noise, by the names of its effects."""

from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np
from scipy import linalg

from bayespp._core.arrays import Array
from bayespp._core.interfaces.posterior import Extensible, unknown
from bayespp._core.interfaces.predictive import Predictive, Query, Replicas, subsample_rows
from bayespp._core.results.diagnostics import Diagnostic
from bayespp._exact.draws import DRAWS, as_idata
from bayespp._exact.g_priors.conditional import CoefficientDraws
from bayespp._exact.g_priors.marginal import Marginal
from bayespp._exact.linear.solution import LinearSolution
from bayespp._exact.mixtures import Normals, ScaleMixture, StudentMixture, WeightedValues
from bayespp.models._designs.base import ArrayDesign
from bayespp.models._designs.naming import part_name, partials_name, variable_name
from bayespp.models._formula.groups import Grouping, Slope
from bayespp.models._regression.layout import BlockLayout, OrthogonalLayout

_MOST_FOR_GROUPS = 100_000  # effects of one group term, times components


class NormalPosterior(Extensible):
    def __init__(
        self,
        layout: BlockLayout | OrthogonalLayout,
        solution: Marginal | LinearSolution,
        rng: np.random.Generator,
    ) -> None:
        self.layout, self.solution, self.family = layout, solution, layout.family
        self.draws_seed = int(rng.integers(2**63))

    @property
    def stream(self) -> dict[str, Any]:
        """What its random parts depend on, for a saved fit."""
        sampled = {key: getattr(self.solution, key, None) for key in ("seed", "mcse")}
        return sampled | {"draws_seed": self.draws_seed}

    @cached_property
    def _effects(self) -> list[StudentMixture]:
        fixed, *varying = self.layout.effects()
        return [
            self.solution.mixture(fixed),
            *(self.solution.mixture(rows, _MOST_FOR_GROUPS) for rows in varying),
        ]

    @cached_property
    def _scales(self) -> dict[str, ScaleMixture | WeightedValues]:
        """Sigma, and the sds and correlations of the group terms."""
        marginal, found = self.solution, dict[str, ScaleMixture | WeightedValues]()
        if self.family.has_sigma:
            found["sigma"] = marginal.sigma
        if not self.family.slopes:
            return found
        assert isinstance(self.layout, BlockLayout)
        assert isinstance(marginal, Marginal)
        dof = marginal.given.dof
        hyper, weights = marginal.scattered
        noise = marginal.given.noise(hyper)
        for each in self.layout.design.groupings:
            sds, correlations = each.spreads(*self.layout.hyperparameters(hyper, each))
            for slope, sd in zip(each.slopes, sds, strict=True):
                found[part_name("sd", slope.name)] = ScaleMixture(noise * sd**2, weights, dof)
            if correlations:
                found[part_name("cor", each.name)] = WeightedValues(np.array(correlations), weights)
        return found

    def _by_name(self, effects: Array) -> dict[str, Array]:
        return self.family.by_name(effects, self.family.fixed | self.family.varying)

    def _summary(
        self,
        of_effects: Callable[[StudentMixture], Array],
        of_scale: Callable[[ScaleMixture | WeightedValues], Any],
    ) -> dict[str, Array]:
        effects = self._by_name(np.concatenate(list(map(of_effects, self._effects))))
        found = effects | {name: np.array(of_scale(each)) for name, each in self._scales.items()}
        return {name: found[name] for name in (*self.family.reported, *found)}

    def mean(self) -> dict[str, Array]:
        return self._summary(lambda each: each.mean(), lambda each: each.moment(1))

    def sd(self) -> dict[str, Array]:
        found = self._summary(lambda each: np.sqrt(each.variance("mean")), lambda each: each.sd())
        for each, slope in self.family.slopes:
            if len(each.levels) == 2 and not slope.term.product:  # then g has no finite mean
                for name in ("Intercept", variable_name(slope.name), part_name("sd", slope.name)):
                    found[name] = np.full_like(found[name], np.inf)
        return found

    def quantile(self, level: float) -> dict[str, Array]:
        return self._summary(lambda x: x.quantile(level, "mean"), lambda x: x.quantile(level))

    def _of_grouping(self, draws: CoefficientDraws, each: Grouping) -> dict[str, Array]:
        """The twin has standard normals for the coefficients that are correlated."""
        layout, found = self.layout, {}
        assert isinstance(layout, BlockLayout)
        roots, partials = layout.hyperparameters(draws.hyper, each)
        weights = np.concatenate([layout.weights(draws, each, slope) for slope in each.slopes], 2)
        for number, (places, own) in enumerate(zip(each.sets, layout.sets[each], strict=True)):
            factors = own.factors(draws.hyper) * draws.sigma[:, None, None]
            weights[..., places] = np.linalg.solve(factors, weights[..., places].mT).mT
            found[partials_name(each.name, number)] = (partials[number].T + 1) / 2
        sds, correlations = each.spreads(roots, partials)
        for slope, root, sd in zip(each.slopes, roots, sds, strict=True):
            places = slope.places if slope.term.width > 1 else slope.places[0]
            found[part_name("weights", slope.name)] = weights[..., places]
            found[part_name("g", slope.name)] = root**2
            found[part_name("sd", slope.name)] = sd * draws.sigma
        return found | (
            {part_name("cor", each.name): np.transpose(correlations)} if each.sets else {}
        )

    def _as_idata(self, found: dict[str, Array], sigma: Array) -> Any:
        """With the twin's own variables, so that `from_idata` takes these draws back."""
        found |= {"sigma": sigma} if self.family.has_sigma else {}
        if self.family.response.fits_noise:
            found["log_sigma"] = np.log(sigma.clip(np.finfo(float).tiny))
        return as_idata(found, {str(self.family.target): self.family.design.y})

    def idata(self) -> Any:
        layout, rng = self.layout, np.random.default_rng(self.draws_seed)
        draws = self.solution.draw(rng, DRAWS, off_the_lattice=bool(self.family.slopes))
        effects = np.hstack([draws.curves(rows, rng) for rows in layout.effects()])
        found = {name: np.moveaxis(x, -1, 0) for name, x in self._by_name(effects.T).items()}
        found |= layout.fixed_weights(draws)
        for each in layout.design.groupings:
            found |= self._of_grouping(draws, each)
        return self._as_idata(found, draws.sigma)

    def extended(
        self, query: Query, rng: np.random.Generator, gibbs: bool
    ) -> tuple[Predictive, list[Diagnostic]]:
        mixture = self.solution.mixture(self.layout.rows(query.inputs, new_groups=query.new_groups))
        query.check_steps(mixture.size)
        return mixture.one_hypothesis_each(rng) if gibbs else mixture, []

    def mean_draws(self, query: Query) -> Array:
        """Under the draws of `idata`."""
        rng = np.random.default_rng(self.draws_seed)
        draws = self.solution.draw(rng, DRAWS, off_the_lattice=bool(self.family.slopes))
        return draws.curves(self.layout.rows(query.inputs, new_groups=query.new_groups), rng)

    def query_keys(self) -> set[str]:
        return self.family.query_names()

    def history(self) -> Array:
        return self.family.design.y

    def g_of(self, slope: Slope) -> tuple[Array, Array]:
        """Its values at the nodes of the integral, and their weights."""
        assert isinstance(self.layout, BlockLayout)
        assert isinstance(self.solution, Marginal)
        points, weights = self.solution.integral.nodes
        return np.exp(points[:, self.layout.block_of[slope]]), weights

    def curves_at(self, rows: Array, rng: np.random.Generator, count: int) -> tuple[Array, Array]:
        """Draws of the mean at some rows of the data, one in each row, and of sigma."""
        draws = self.solution.draw(rng, count)
        return draws.curves(self.solution.rows.take(rows), rng), draws.sigma

    def replicate(self, rng: np.random.Generator, count: int) -> Replicas:
        response = self.family.response
        curves, sigma = self.curves_at(rows := subsample_rows(len(response.y)), rng, count)
        each = map(Normals, curves, np.outer(sigma, response.relative_sd[rows]))
        return Replicas.under(each, response.y[rows], rng)


class LeastSquaresPoint(NormalPosterior):
    """The maximum of the likelihood: one curve, and one level of noise."""

    layout: OrthogonalLayout

    def __init__(self, layout: OrthogonalLayout) -> None:
        self.layout, self.family, design = layout, layout.family, layout.design
        self._fit, known = design.fit, self.family.response.noise_sd
        self.sigma = known or (
            0.0 if design.fit.exact else np.sqrt(design.fit.residual / len(design.y))
        )
        if isinstance(design, ArrayDesign):
            self._to_effects, self._values = design.to_raw(), design.least_squares()
        else:
            self._to_effects = design.to_effects()
            self._values = self._to_effects @ design.fit.coefficients

    def _named(self, effects: Array, sigma: Any) -> dict[str, Array]:
        return self._by_name(effects) | (
            {"sigma": np.array(sigma)} if self.family.has_sigma else {}
        )

    def mean(self) -> dict[str, Array]:
        return self._named(self._values, self.sigma)

    def error_axes(self) -> dict[str, Array]:
        """On orthogonal columns of mean square 1, each coefficient has the variance sigma^2 / n."""
        axes = linalg.block_diag(self._to_effects, self.family.response.fits_noise * 0.5**0.5)
        axes *= (self.sigma or np.nan) / np.sqrt(self._fit.rows)
        return self._named(axes[:-1], axes[-1])

    def sd(self) -> dict[str, Array]:
        return unknown(self.mean())

    def quantile(self, level: float) -> dict[str, Array]:
        return self.sd()

    def idata(self) -> Any:
        free = {} if self.family.design.prior_sd else self.family.free(self._fit.coefficients)
        found = {name: np.asarray(x)[None] for name, x in (self.mean() | free).items()}
        return self._as_idata(found, np.array([self.sigma]))

    def extended(
        self, query: Query, rng: np.random.Generator, gibbs: bool
    ) -> tuple[Predictive, list[Diagnostic]]:
        centres = self.layout.orthogonal(query.inputs) @ self._fit.coefficients
        query.check_steps(len(centres))
        sds = self.sigma * self.family.response.relative_sd_at(query.inputs, len(centres))
        return Normals(centres, np.asarray(sds)), []

    def curves_at(self, rows: Array, rng: np.random.Generator, count: int) -> tuple[Array, Array]:
        curve = self.layout.orthogonal(None)[rows] @ self._fit.coefficients
        return np.tile(curve, (count, 1)), np.full(count, self.sigma)
