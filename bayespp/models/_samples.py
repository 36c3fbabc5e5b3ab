"""The two models of a t test: one or two normal samples, with and without an effect."""

from functools import cached_property, partial
from typing import Any

import numpy as np
from scipy import special

from bayespp._core.arrays import Array
from bayespp._core.errors import ModelError
from bayespp._core.inputs.labels import codes_of
from bayespp._core.interfaces.data_signature import DataSignature, ImproperPrior, Observations
from bayespp._core.interfaces.predictive import Replicas, subsample_rows
from bayespp._exact.draws import DRAWS, as_idata
from bayespp._exact.effect_size import EffectSize, TStatistic
from bayespp._exact.mixtures import Normals, TabulatedMixture
from bayespp.models._base import CatalogueFamily

SIGNS = {"two-sided": (-1, 1), "greater": (1,), "less": (-1,)}
_EVEN_DRAWS, _COMPONENTS = 2**14, 2**12
_GOLDEN = (5**0.5 - 1) / 2


def side_in_words(signs: tuple[int, ...]) -> str:
    return {1: ", above 0", -1: ", below 0"}.get(sum(signs), "")


class Samples:
    """A row has the mean (mu + effect size * sigma) * its loading, plus any intercept."""

    def __init__(self, first: Array, second: Array | None, mu: float) -> None:
        groups = [first] if second is None else [first, second]
        self.y, self.mu, self.has_intercept = np.concatenate(groups), mu, second is not None
        self.group = np.repeat(range(len(groups)), list(map(len, groups)))
        self.squares = float(sum(np.sum((each - each.mean()) ** 2) for each in groups))
        if self.squares <= 1e-28 * (self.y @ self.y):
            raise ModelError("The values do not vary, so the noise cannot be estimated.")
        # The intercept is the mean of all the rows, so that it is independent of the effect.
        self.loadings = np.ones(1)
        if second is not None:
            self.loadings = np.array([len(second), -len(first)]) / len(self.y)
        loading, dof = self.loadings[self.group], len(self.y) - len(groups)
        count = float(loading @ loading)
        difference = first.mean() - (0 if second is None else second.mean()) - mu
        self.sample = TStatistic(difference * np.sqrt(count * dof / self.squares), dof, count)
        self.improper = ("intercept",) * self.has_intercept + ("log_sigma",)
        improper = frozenset(ImproperPrior(name, "Flat") for name in self.improper)
        self.signature = DataSignature(Observations([self.y], discrete=[False]), improper)

    @property
    def null_log_evidence(self) -> float:
        t, dof, _ = self.sample
        half, squares = (dof + 1) / 2, self.squares * (1 + t**2 / dof)
        value = special.gammaln(half) - np.log(2) - half * np.log(np.pi * squares)
        return float(value - self.has_intercept * np.log(len(self.y)) / 2)

    @staticmethod
    def effect_size(pm: Any, scale: float, signs: tuple[int, ...]) -> Any:
        """In the current PyMC model."""
        if len(signs) == 1:
            return pm.Deterministic("effect_size", signs[0] * pm.HalfCauchy("size", scale))
        return pm.Cauchy("effect_size", 0, scale) if signs else 0.0

    def loading(self, inputs: Any) -> Array:
        """Two samples are named "x" and "y". One sample has no inputs."""
        if inputs is None:
            return self.loadings[self.group]
        return self.loadings[codes_of("inputs", inputs, ("x", "y")[: len(self.loadings)])]


class SamplesFamily(CatalogueFamily):
    """`signs` are those that the effect may have. The null has none."""

    def __init__(self, samples: Samples, scale: float, signs: tuple[int, ...]) -> None:
        title = "the effect" if signs else "the null"
        super().__init__(title, len(samples.y), "y", samples.improper)
        self.samples, self.scale, self.signs = samples, scale, signs
        self.location = "difference" if samples.has_intercept else "mean"
        self.reported = ("effect_size", self.location, "sigma") if signs else ("sigma",)
        self.priors_in_words = (
            f"The effect size had a Cauchy prior of scale {scale:.3g} (Rouder et al. 2009)."
        )
        self.effect, self.signature = EffectSize(samples.sample, scale, signs), samples.signature
        self.log_evidence = samples.null_log_evidence + self.effect.log_bayes_factor

    def priors(self) -> list[str]:
        side = side_in_words(self.signs)
        lines = [
            f"effect_size ~ Cauchy(0, {self.scale:.3g}){side}" if self.signs else "effect_size = 0"
        ]
        lines += [f"{name} ~ Flat" for name in self.improper]
        lines.append(f"{self.location} = {self.samples.mu:g} + effect_size * sigma")
        return [*lines, "y ~ Normal(the mean of its sample, sigma)"]

    def encode(self, inputs: Any) -> dict[str, Array]:
        return {"loading": self.samples.loading(inputs)}

    def build(self, pm: Any) -> None:
        samples = self.samples
        sigma = pm.Deterministic(
            "sigma", pm.math.exp(pm.Flat("log_sigma", initval=np.log(samples.y.std())))
        )
        effect = samples.effect_size(pm, self.scale, self.signs)
        location = pm.Deterministic(self.location, samples.mu + effect * sigma)
        mean = location * pm.Data("loading", samples.loading(None))
        if samples.has_intercept:
            mean += pm.Flat("intercept", initval=samples.y.mean())
        pm.Normal("y", mean, sigma, observed=samples.y)


class SamplesPosterior:
    def __init__(self, family: SamplesFamily, rng: np.random.Generator) -> None:
        self.family, self.samples, self._seed = family, family.samples, int(rng.integers(2**63))

    def _variables(self, effects: Array, w: Array) -> dict[str, Array]:
        sigma = np.sqrt(self.samples.squares) / w
        location = self.samples.mu + effects * sigma
        return {"effect_size": effects, self.family.location: location, "sigma": sigma}

    def _at(self, first: Array, second: Array) -> dict[str, Array]:
        """The posterior, as a map from two uniform variables."""
        effects = self.family.effect.quantile(first)
        return self._variables(effects, self.family.effect.noise_at(effects, second))

    def _evenly(self, count: int) -> dict[str, Array]:
        steps = np.arange(count) + 0.5
        return self._at(steps / count, steps * _GOLDEN % 1)

    @cached_property
    def _many(self) -> dict[str, Array]:
        return self._evenly(_EVEN_DRAWS)

    @cached_property
    def _moments(self) -> dict[str, tuple[Any, Any]]:
        effects, w, weights = self.family.effect.nodes()
        values = self._variables(effects, w)
        means = {name: weights @ values[name] for name in self.family.reported}
        sds = {name: np.sqrt(weights @ (values[name] - means[name]) ** 2) for name in means}
        if self.samples.sample.dof <= 1:
            sds["sigma"] = np.inf
        return {name: (means[name], sds[name]) for name in means}

    def mean(self) -> dict[str, Array]:
        return {name: np.array(mean) for name, (mean, _) in self._moments.items()}

    def sd(self) -> dict[str, Array]:
        return {name: np.array(sd) for name, (_, sd) in self._moments.items()}

    def quantile(self, level: float) -> dict[str, Array]:
        found = {name: np.quantile(x, level) for name, x in self._many.items()}
        found["effect_size"] = self.family.effect.quantile(np.array([level]))[0]
        return {name: found[name] for name in self.family.reported}

    def _draw(self, rng: np.random.Generator, count: int) -> dict[str, Array]:
        draws, y = self._at(*rng.random((2, count))), self.samples.y
        draws["intercept"] = self.samples.has_intercept * rng.normal(
            y.mean(), draws["sigma"] / len(y) ** 0.5
        )
        return draws

    def _curves(self, draws: dict[str, Array], loading: Array) -> Array:
        return draws["intercept"][:, None] + np.outer(draws[self.family.location], loading)

    def idata(self) -> Any:
        draws = self._draw(np.random.default_rng(self._seed), DRAWS)
        draws |= {"log_sigma": np.log(draws["sigma"]), "size": np.abs(draws["effect_size"])}
        names = [*self.family.reported, *self.family.improper]
        names += ["size"] if len(self.family.signs) == 1 else []
        return as_idata({name: draws[name] for name in names}, {"y": self.samples.y})

    def _observe(self, loading: Array, rng: np.random.Generator, count: int) -> Array:
        draws = self._draw(rng, count)
        return rng.normal(self._curves(draws, loading), draws["sigma"][:, None])

    def predictive(self, inputs: Any) -> TabulatedMixture:
        """Without inputs, one new observation of each sample."""
        samples, nodes = self.samples, self._evenly(_COMPONENTS)
        loading = samples.loadings if inputs is None else samples.loading(inputs)
        centres = np.outer(loading, nodes[self.family.location])
        centres += samples.y.mean() if samples.has_intercept else 0
        spreads = np.full(centres.shape, samples.has_intercept / len(samples.y))
        weights, sampler = np.full(_COMPONENTS, 1 / _COMPONENTS), partial(self._observe, loading)
        return TabulatedMixture(centres, spreads, nodes["sigma"] ** 2, weights, np.inf, sampler)

    def gibbs(self, inputs: Any, rng: np.random.Generator) -> Normals:
        return self.predictive(inputs).one_hypothesis_each(rng)

    def replicate(self, rng: np.random.Generator, count: int) -> Replicas:
        rows, draws = subsample_rows(len(self.samples.y)), self._draw(rng, count)
        curves = self._curves(draws, self.samples.loading(None)[rows])
        return Replicas.under(map(Normals, curves, draws["sigma"]), self.samples.y[rows], rng)
