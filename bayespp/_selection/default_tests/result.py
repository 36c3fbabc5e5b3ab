"""A default test, as a result."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from bayespp._core.arrays import Array
from bayespp._core.interfaces.family import Scalable
from bayespp._core.results.diagnostics import Diagnostic
from bayespp._core.results.result import Block, FrozenDict
from bayespp._core.results.text import estimate, favouring
from bayespp._inference.fitted import Fit
from bayespp._selection.comparison.result import Comparison
from bayespp._selection.comparison.winner import diagnose_lead
from bayespp._selection.marginal_likelihood.jobs import exact_evidence
from bayespp._selection.marginal_likelihood.result import Evidence
from bayespp.models._base import CatalogueModel
from bayespp.models._likelihoods.record import checked_scale
from bayespp.models._samples import SamplesFamily, SamplesPosterior
from bayespp.models._tested import TestedPosterior

_IN_WORDS = {
    "log_odds_ratio": "log odds ratio",
    "cramers_v": "Cramér's V",
    "effect_size": "effect size",
}


class Plan(NamedTuple):
    """`family` takes a scale and some signs. `prior` is the effect's density on both sides."""

    title: str
    family: Callable[[float, tuple[int, ...]], Any]
    signs: tuple[int, ...]
    default_scale: float
    checked: str = ""
    null: float = 0.0
    prior: Callable[[Array, float], Array] | None = None
    least_scale: float = 0.0

    def evidence(self, signs: tuple[int, ...], rng: np.random.Generator, scale: float) -> Evidence:
        family = self.family(checked_scale(scale), signs)
        kind: Any = SamplesPosterior if isinstance(family, SamplesFamily) else TestedPosterior
        fit = Fit(method="exact", model=CatalogueModel(family), _posterior=kind(family, rng))
        return exact_evidence(fit, float(family.log_evidence), 0.0, family.signature)


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class DefaultTest(Comparison):
    """A `Comparison` of "effect" and "null", from `t_test` and the like.

    Example:
        >>> import bayespp as bp
        >>> round(bp.proportion_test(18, 20).effect.mean["proportion"], 1)
        0.8
    """

    _plan: Plan
    _scale: float

    @property
    def effect(self) -> Fit:
        """The posterior if there is an effect."""
        return self.scores["effect"].fit

    @property
    def _effect_name(self) -> str:
        return self.effect.model._family.reported[0]

    @property
    def _effect_in_words(self) -> str:
        return _IN_WORDS.get(self._effect_name, self._effect_name)

    def _name(self, label: Hashable) -> str:
        return "an effect" if label == "effect" else "the null"

    @property
    def _contrast(self) -> tuple[str, str]:
        return "effect", "null"

    def _scalable(self, label: Hashable) -> Scalable | None:
        plan, signs = self._plan, self._plan.signs if label == "effect" else ()
        build = partial(plan.evidence, signs, np.random.default_rng(0))
        follows = signs or plan.least_scale  # a table's null has the same concentration
        defaults = (plan.default_scale,) if follows else ()
        return Scalable(build, self.scores["null"], defaults, plan.least_scale)

    def _checked(self) -> str:
        return f"The Bayes factor is exact. {self._plan.checked}".strip()

    def _title(self) -> str:
        return self._plan.title

    def _data(self) -> dict[str, Any]:
        name = self._effect_name
        return super()._data() | {name: self.effect.summary().loc[name].to_dict()}

    def _blocks(self) -> list[Block]:
        title, table, *conclusion = super()._blocks()
        return [title, table, "If there is an effect:", *self.effect._summary.blocks(), *conclusion]

    def _findings(self) -> list[str]:
        row = self.effect.summary(0.95).loc[self._effect_name]
        return [
            favouring("an effect", "the null", self.log_bayes_factor("effect", "null")),
            f"Given an effect, the {self._effect_in_words} was "
            f"{estimate(row[['mean', 'lower', 'upper']], 0.95)}.",
        ]


def tested(
    plan: Plan, prior_scale: float | None, rng: np.random.Generator, found: Sequence[Diagnostic]
) -> DefaultTest:
    scale = plan.default_scale if prior_scale is None else prior_scale
    sides = {"effect": plan.signs, "null": ()}
    result = DefaultTest(
        by="evidence",
        scores=FrozenDict({k: plan.evidence(signs, rng, scale) for k, signs in sides.items()}),
        failures=FrozenDict(),
        model_prior=FrozenDict(effect=0.5, null=0.5),
        _plan=plan,
        _scale=scale,
    )
    return replace(result, diagnostics=(*diagnose_lead(result), *found))
