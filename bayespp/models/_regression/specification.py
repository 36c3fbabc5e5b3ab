"""A regression's variables and priors, in names and in words."""

from collections.abc import Mapping, Sequence
from itertools import groupby, pairwise
from typing import Any

import numpy as np

from bayespp._core.arrays import Array
from bayespp._core.errors import ModelError
from bayespp._core.interfaces.data_signature import DataSignature
from bayespp._core.results.text import naming_event
from bayespp.models._base import CatalogueFamily
from bayespp.models._designs.base import ColumnBlock, Design
from bayespp.models._designs.naming import part_name, variable_name
from bayespp.models._formula.design import FormulaDesign
from bayespp.models._likelihoods.record import Scales
from bayespp.models._likelihoods.table import CENSORED_AT, CUTPOINTS


def _in_words(scale: float, unit: str | None, *, has_g: bool, dof: float = 1) -> str:
    if has_g:
        return (
            f"Normal(0, g{f' {unit}^2' if unit else ''}), g ~ InverseGamma({dof:g}/2, "
            f"{scale * dof**0.5:.3g}^2/2): a g-prior"
        )
    return "Flat" if scale == np.inf else f"Normal(0, {scale:.3g})"


class Specification(CatalogueFamily):
    """`fixed` and `varying` have the axes of each variable that is linear in the weights."""

    signature: DataSignature

    def __init__(self, title: str, design: Design, scales: Scales) -> None:
        self.design, self.scales, self.response = design, scales, (response := design.response)
        self.likelihood = likelihood = response.likelihood
        self.blocks, self.classes, self.event = (
            design.blocks(scales),
            response.classes,
            response.event,
        )
        self.link, self.curve = likelihood.link.name, design.curve
        flat = [block.variable for block in self.blocks if block.scale == np.inf]
        target = variable_name(response.name) if isinstance(design, FormulaDesign) else "y"
        improper = (*flat, *["log_sigma"] * response.fits_noise)
        super().__init__(title + naming_event(self.event), len(design.y), target, improper)
        y = design.y if likelihood.holds == "numbers" else design.y.astype(int)
        self.signature = DataSignature.of([y], improper)
        self.censored = int(np.count_nonzero(response.columns.get(CENSORED_AT, 0)))
        if CENSORED_AT in response.columns:
            self.training_query = design.table

        self.slopes = [(each, slope) for each in design.groupings for slope in each.slopes]
        self.has_sigma = response.fits_noise or bool(response.noise_sd and design.shows_known_sigma)
        self.unit = "sigma" if likelihood.noise and not design.prior_sd else None
        by_class = [self.classes or ()] * bool(likelihood.contrasts)
        self.fixed = {name: [*axes, *by_class] for name, axes in design.effects.items()}
        self.varying = {variable_name(s.name): [g.levels, *s.term.axes] for g, s in self.slopes}
        self.pairs = {part_name("cor", x.name): [list(x.pairs)] for x in design.groupings if x.sets}
        self.has_cutpoints = not likelihood.intercept_sd  # which stand in for an intercept
        extras = ["cutpoints"] if self.has_cutpoints else [x.name for x in likelihood.extras]
        if taken := set(extras) & {response.name, *self.fixed}:
            raise ModelError(
                f"This likelihood has a parameter {taken.pop()!r}. Rename that column."
            )
        self.reported = (
            *list(self.fixed)[self.has_cutpoints :],
            *["sigma"] * (self.has_sigma and not response.bars),
            *extras,
            *(part_name("sd", slope.name) for _, slope in self.slopes),
            *self.pairs,
            *self.varying,
        )
        self.effects = tuple(name for name in self.fixed if name != "Intercept")
        self.by_group, self.priors_in_words = tuple(self.varying), self._sentence()
        if (
            likelihood.noise
            and design.width > 1
            and not design.prior_sd
            and scales == design.default_scales
        ):
            self.default_scale = scales.continuous

    @property
    def variables(self) -> dict[str, list[ColumnBlock]]:
        """The blocks that each variable of the twin holds."""
        return {name: list(own) for name, own in groupby(self.blocks, lambda x: x.variable)}

    def weights(self, variables: Mapping[str, Array]) -> Array:
        """Those of the design's columns, from draws of the twin's variables."""
        parts = [
            (np.concatenate([x.places for x in own]), variables[name])
            for name, own in self.variables.items()
        ]
        weights = np.zeros((self.design.width, next(iter(variables.values())).shape[-1]))
        if self.likelihood.contrasts:
            contrasts = self.likelihood.contrasts(len(self.classes or ()))
            parts = [(at, contrasts.T @ x.reshape(len(at), len(contrasts), -1)) for at, x in parts]
            weights = np.repeat(weights[:, None], contrasts.shape[1], axis=1)
        for places, values in parts:
            weights[places] = values
        return weights

    def free(self, weights: Array) -> dict[str, Array]:
        """The other way, for weights on the first axis."""
        places = {k: np.concatenate([x.places for x in own]) for k, own in self.variables.items()}
        if self.likelihood.contrasts:  # a multivariate Cauchy is a vector
            flat = {block.variable for block in self.blocks if block.has_g}
            found = {name: weights[at] for name, at in places.items()}
            return {k: np.concatenate(x) if k in flat else x for k, x in found.items()}
        return {name: weights[0 if name == "intercept" else at] for name, at in places.items()}

    def by_name(
        self, effects: Array, axes: Mapping[str, Sequence[Any]] | None = None
    ) -> dict[str, Array]:
        """Cut the first axis, which has every effect, into the variables."""
        found = {}
        for name, own in (axes or self.fixed).items():
            size = int(np.prod(shape := tuple(map(len, own))))
            found[name], effects = effects[:size].reshape(shape + effects.shape[1:]), effects[size:]
        return found

    def axis_labels(self, variable: str) -> Sequence[Sequence[Any]]:
        if self.has_cutpoints and variable in ("cutpoints", CUTPOINTS):
            return [[f"{low}|{high}" for low, high in pairwise(self.classes or ())]]
        return (self.fixed | self.varying).get(variable) or self.pairs.get(variable, [])

    def _sentence(self) -> str:
        likelihood, design, (continuous, fixed, random) = self.likelihood, self.design, self.scales
        widths = f"{continuous:.3g} for standardised numeric terms"
        if isinstance(design, FormulaDesign):
            widths += f" and {fixed:.3g} for contrasts of factors"
        priors = f"Effects had normal priors, with sds of {widths}."
        groups = f" The sds of group effects were half-normal, of scale {random:.3g}."
        if design.prior_sd:
            priors = (
                f"Coefficients had independent normal priors, with an sd of {design.prior_sd:g}."
            )
        elif likelihood.noise:
            source = (
                "Rouder et al. 2012" if isinstance(design, FormulaDesign) else "Liang et al. 2008"
            )
            priors = (
                f"Effects had Zellner-Siow priors in units of the residual sd ({source}), with "
                f"scales of {widths}."
            )
            groups = f" That of group terms was {random:.3g}."
        kind = (
            ""
            if likelihood.noise
            else f"The likelihood was {likelihood.name}, with a {self.link.split()[0]} link. "
        )
        return kind + priors + design.remark + groups * bool(self.slopes) + likelihood.remark

    def priors(self) -> list[str]:
        response, has_g = self.response, bool(self.likelihood.noise)
        lines = [
            f"{x.label} ~ {_in_words(x.scale, self.unit, has_g=x.has_g, dof=x.dof)}"
            for x in self.blocks
        ]
        varying = f"Normal(0, sd), sd ~ HalfNormal({self.scales.random:.3g})"
        varying = _in_words(self.scales.random, self.unit, has_g=True) if has_g else varying
        for _, slope in self.slopes:
            of_factors = slope.term.product and slope.term.scale_name == "fixed"
            remark = ", on contrasts, as JASP's repeated-measures term" if of_factors else ""
            lines.append(f"{slope.name} ~ {varying}{remark}")
        lines += [f"{name} ~ LKJ(1), with the numbers centred" for name in self.pairs]
        return lines + response.lines(self.likelihood.link.in_words.format(self.design.summary))
