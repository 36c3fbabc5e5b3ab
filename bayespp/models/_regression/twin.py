"""A regression as a PyMC model."""

from typing import Any

import numpy as np

from bayespp._numerics.correlations import uniform_shapes
from bayespp.models._designs.base import ColumnBlock
from bayespp.models._designs.naming import part_name, partials_name, variable_name
from bayespp.models._formula.groups import Grouping, Slope
from bayespp.models._likelihoods.table import CUTPOINTS
from bayespp.models._regression.specification import Specification


class Twin:
    """Making one adds its variables to the current PyMC model."""

    def __init__(self, pm: Any, model: Specification) -> None:
        design, response, likelihood = model.design, model.response, model.likelihood
        self.model, self.sigma = model, response.flat_sigma(pm) if response.fits_noise else None
        if response.noise_sd:
            known = pm.math.constant(response.noise_sd, dtype="float64")
            self.sigma = pm.Deterministic("sigma", known) if model.has_sigma else known
        weights, effects = self._fixed_part(pm)
        total = pm.Data("design", design.at(None)) @ weights
        for each in design.groupings:
            total += self._varying_part(pm, each)
        if (offsets := design.offsets) is not None:
            total += pm.Data("offset", offsets)[(..., *[None] * (total.ndim - 1))]
        response.observe(pm, str(model.target), likelihood.link.in_graph(pm, total), self.sigma)
        if model.has_cutpoints:
            effects["cutpoints"] = pm.modelcontext(None)[CUTPOINTS] - effects.pop("Intercept")
        for name, value in effects.items():
            if name not in model.variables:
                pm.Deterministic(name, value)

    def _variable(self, pm: Any, name: str, blocks: list[ColumnBlock]) -> Any:
        """With a row for each column, and a column for each class if those have their own."""
        model, scales = self.model, np.concatenate([x.scale + 0 * x.places for x in blocks])
        by_class = model.likelihood.contrasts
        contrasts = by_class(len(model.classes or ())) if by_class else np.eye(1)
        if blocks[0].has_g:  # which is integrated out
            scales = scales.repeat(len(contrasts))
            chol = np.diag(scales) if self.sigma is None else self.sigma * np.diag(scales)
            weights = pm.MvStudentT(name, nu=blocks[0].dof, mu=0 * scales, chol=chol)
            return weights.reshape((-1, len(contrasts))) @ contrasts if by_class else weights
        if np.isinf(scales).all():
            return pm.Flat(name, initval=model.likelihood.link.apply(model.design.y.mean()))[None]
        if by_class:
            return pm.Normal(name, 0, np.outer(scales, np.ones(len(contrasts)))) @ contrasts
        return (
            pm.Normal(name, 0, scales[0])[None]
            if name == "intercept"
            else pm.Normal(name, 0, scales)
        )

    def _fixed_part(self, pm: Any) -> tuple[Any, dict[str, Any]]:
        """The weights of the columns, and the effects by name."""
        model, effects = self.model, {}
        parts = [(np.array([0]), pm.math.zeros(1))] * model.has_cutpoints
        for name, own in model.variables.items():
            parts.append((np.concatenate([x.places for x in own]), self._variable(pm, name, own)))
        places, values = zip(*parts, strict=True)
        weights, order = (
            pm.math.concatenate(values) if values[1:] else values[0],
            np.concatenate(places),
        )
        for name, rows in model.by_name(model.design.to_effects(), model.design.effects).items():
            rows = rows.reshape(-1, len(order))
            # Blocks that play no part are left out, so that an effect depends on its own priors.
            total: Any = sum(rows[:, at] @ part for at, part in parts if rows[:, at].any())
            effects[name] = total.reshape(tuple(map(len, model.fixed[name])))
        return weights[np.argsort(order)] if np.any(np.diff(order) < 0) else weights, effects

    def _slope_variables(self, pm: Any, each: Grouping, slope: Slope) -> tuple[Any, Any]:
        """Its sd, and its coefficients or standard normals, with a column for each."""
        name, scale, width = (
            part_name("weights", slope.name),
            self.model.scales.random,
            slope.term.width,
        )
        size = {"shape": len(each.levels), "dims": part_name("groups", each.name)}
        if width > 1:
            pm.modelcontext(None).add_coord(axis := part_name("axis", slope.name), range(width))
            size = {"dims": (size["dims"], axis)}
        if self.sigma is None:
            return pm.HalfNormal(part_name("scale", slope.name), scale), pm.Normal(name, **size)
        sd = self.sigma * pm.math.sqrt(
            pm.InverseGamma(part_name("g", slope.name), 0.5, scale**2 / 2)
        )
        return sd, pm.Normal(name, 0, 1 if each.is_correlated(slope) else sd, **size)

    def _coefficients(self, pm: Any, each: Grouping) -> dict[Slope, Any]:
        """Each slope's, by group. Their sds and correlations are recorded on the way."""
        sds, found, normals, partials = [], {}, {}, []
        for slope in each.slopes:
            sd, own = self._slope_variables(pm, each, slope)
            sds.append(sd)
            found[slope] = own if self.sigma is not None else sd * own
            for i, place in enumerate(slope.places) if each.is_correlated(slope) else ():
                normals[int(place)] = own[:, i] if slope.term.width > 1 else own
        for number, places in enumerate(each.sets):
            shapes = uniform_shapes(len(places))
            partials.append(2 * pm.Beta(partials_name(each.name, number), shapes, shapes) - 1)
        loadings = each.loadings(sds, partials)
        for slope in filter(each.is_correlated, each.slopes):
            columns = [sum(x * normals[k] for k, x in loadings[i].items()) for i in slope.places]
            found[slope] = pm.math.stack(columns, axis=1) if len(columns) > 1 else columns[0]
        spreads, correlations = each.spreads(sds, partials)
        for slope, sd in zip(each.slopes, spreads, strict=True):
            pm.Deterministic(part_name("sd", slope.name), sd)
        if correlations:
            pm.Deterministic(part_name("cor", each.name), pm.math.stack(correlations))
        return found

    def _varying_part(self, pm: Any, each: Grouping) -> Any:
        pm.modelcontext(None).add_coord(part_name("groups", each.name), each.levels)
        index, total = pm.Data(part_name("index", each.name), each.index), 0
        coefficients = self._coefficients(pm, each)
        for slope, weights in coefficients.items():
            effects: Any = sum(
                own.reshape((-1, source.term.width)) @ matrix.T
                for source, own in coefficients.items()
                if (matrix := each.effects[slope][:, source.places]).any()
            )
            shape = (-1, *map(len, slope.term.axes))
            pm.Deterministic(variable_name(slope.name), effects.reshape(shape))
            part = weights[index]
            if slope.term.product:
                columns = pm.Data(part_name("columns", slope.name), slope.columns(None))
                part = (
                    (part * columns).sum(axis=1) if slope.term.width > 1 else part * columns[:, 0]
                )
            total += part
        return total
