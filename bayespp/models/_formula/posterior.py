"""The exact posterior of a formula with normal noise, by the names of its terms."""

from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np

from bayespp._core.arrays import Array
from bayespp._core.interfaces.posterior import Extensible
from bayespp._core.interfaces.predictive import Predictive, Query, Replicas, subsample_rows
from bayespp._core.results.diagnostics import Diagnostic
from bayespp._exact.draws import DRAWS, as_idata
from bayespp._exact.g_priors.conditional import CoefficientDraws
from bayespp._exact.g_priors.marginal import Marginal
from bayespp._exact.mixtures import Normals, ScaleMixture, TabulatedMixture, WeightedValues
from bayespp.models._formula.groups import Grouping
from bayespp.models._formula.layout import BlockLayout
from bayespp.models._formula.naming import part_name, partials_name, variable_name

_MOST_FOR_GROUPS = 100_000  # effects of one group term, times components


class FormulaPosterior(Extensible):
    def __init__(self, layout: BlockLayout, marginal: Marginal, rng: np.random.Generator) -> None:
        self.layout, self.marginal, self.family = layout, marginal, layout.family
        self._seed = int(rng.integers(2**63))

    @cached_property
    def _effects(self) -> list[TabulatedMixture]:
        marginal, layout = self.marginal, self.layout
        varying = (marginal.mixture(rows, _MOST_FOR_GROUPS) for rows in layout.varying_effects())
        return [marginal.mixture(layout.fixed_effects()), *varying]

    @cached_property
    def _scales(self) -> dict[str, ScaleMixture | WeightedValues]:
        """Sigma, and the sds and correlations of the group terms."""
        marginal, dof = self.marginal, self.marginal.given.dof
        found: dict[str, ScaleMixture | WeightedValues] = {
            "sigma": ScaleMixture(marginal.noise, marginal.integral.nodes.weights, dof)
        }
        if not self.family.slopes:
            return found
        hyper, weights = marginal.scattered
        noise = marginal.given.noise(hyper)
        for each in self.layout.design.groupings:
            sds, correlations = each.spreads(*self.layout.hyperparameters(hyper, each))
            for slope, sd in zip(each.slopes, sds, strict=True):
                found[part_name("sd", slope.name)] = ScaleMixture(noise * sd**2, weights, dof)
            if correlations:
                found[part_name("cor", each.name)] = WeightedValues(np.array(correlations), weights)
        return found

    def _by_name(self, values: Array) -> dict[str, Array]:
        """Cut the last axis, which has every effect, into the variables."""
        found, start = {}, 0
        for name, axes in (self.family.fixed | self.family.varying).items():
            shape = tuple(map(len, axes))
            own = values[..., start : (start := start + int(np.prod(shape)))]
            found[name] = own.reshape(values.shape[:-1] + shape)
        return found

    def _summary(
        self,
        of_effects: Callable[[TabulatedMixture], Array],
        of_scale: Callable[[ScaleMixture | WeightedValues], Any],
    ) -> dict[str, Array]:
        effects = self._by_name(np.concatenate(list(map(of_effects, self._effects))))
        found = effects | {name: np.array(of_scale(each)) for name, each in self._scales.items()}
        return {name: found[name] for name in self.family.reported}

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

    def idata(self) -> Any:
        """With the twin's own variables, so that `from_idata` takes these draws back."""
        layout, rng = self.layout, np.random.default_rng(self._seed)
        nodes = self.marginal.scattered if self.family.slopes else None
        draws = self.marginal.draw(rng, DRAWS, nodes)
        every = [layout.fixed_effects(), *layout.varying_effects()]
        found = self._by_name(np.hstack([draws.curves(rows, rng) for rows in every]))
        found |= {"sigma": draws.sigma, "log_sigma": np.log(draws.sigma)}
        found |= layout.fixed_weights(draws)
        for each in layout.design.groupings:
            found |= self._of_grouping(draws, each)
        return as_idata(found, {str(self.family.target): self.marginal.y})

    def extended(
        self, query: Query, rng: np.random.Generator, gibbs: bool
    ) -> tuple[Predictive, list[Diagnostic]]:
        table = self.layout.design.query(query.inputs)
        query.check_steps(len(table))
        mixture = self.marginal.mixture(self.layout.rows(table, new_groups=query.new_groups))
        return mixture.one_hypothesis_each(rng) if gibbs else mixture, []

    def query_keys(self) -> set[str]:
        return self.family.query_names()

    def history(self) -> Array:
        return self.marginal.y

    def replicate(self, rng: np.random.Generator, count: int) -> Replicas:
        marginal, rows = self.marginal, subsample_rows(len(self.marginal.y))
        draws = marginal.draw(rng, count)
        curves = draws.curves(marginal.rows.take(rows), rng)
        return Replicas.under(map(Normals, curves, draws.sigma), marginal.y[rows], rng)
