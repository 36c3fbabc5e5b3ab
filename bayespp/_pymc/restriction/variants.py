"""Copies of a model for the evidence engine: under a soft restriction, or without its data."""

from typing import Any, NamedTuple

import numpy as np
import pytensor.tensor as pt

from bayespp._core.arrays import Array
from bayespp._core.model import Model
from bayespp._pymc.model.copies import shallow_copy
from bayespp._pymc.model.graph import ModelGraph
from bayespp._pymc.model.layout import Parameter
from bayespp._pymc.model.priors import has_default_transform, is_flat
from bayespp._pymc.restriction.statement import Statement


class Softening(NamedTuple):
    """A factor that is 1 where the restriction holds, and falls like a normal of these widths.

    The entries that are `points` get a normal density instead. For the `complement`, the factor is
    1 wherever some entry fails.
    """

    widths: Array
    points: Array
    complement: bool = False

    def log_factor(self, statement: Statement) -> Any:
        scaled = statement.margins / self.widths
        is_equality = statement.kinds == "=="
        if self.complement:
            slack = pt.switch(is_equality, pt.eq(scaled, 0), pt.maximum(scaled, 0))
            return -(slack.min() ** 2) / 2
        misses = pt.switch(is_equality, scaled, pt.minimum(scaled, 0))
        constant = np.log(np.sqrt(2 * np.pi) * self.widths[self.points]).sum()
        # Where a margin is undefined, the restriction does not hold.
        return pt.switch(pt.isnan(misses), -np.inf, -(misses**2) / 2).sum() - constant


def _variant(
    graph: ModelGraph, free: list[Any], observed: list[Any], potentials: dict[Any, str]
) -> ModelGraph:
    """`potentials` has the role of each."""
    pymc = shallow_copy(graph.pymc)
    pymc.free_RVs, pymc.observed_RVs, pymc.potentials = free, observed, list(potentials)
    pymc.named_vars = dict(pymc.named_vars) | {each.name: each for each in potentials}
    pymc.deterministics = []
    model = Model(pymc, potentials={each.name: role for each, role in potentials.items()})
    model._improper = tuple(rv.name for rv in free if rv.name in graph.model.improper)
    return ModelGraph(model, graph.snapshot)


def _named(term: Any, name: str) -> Any:
    return pt.as_tensor(term).copy(name=f"the {name}")


def restricted(graph: ModelGraph, statement: Statement, softening: Softening) -> ModelGraph:
    """The factor acts as one more observation."""
    roles = graph.model.potentials
    potentials = {each: roles.get(each.name, "likelihood") for each in graph.potentials}
    potentials[_named(softening.log_factor(statement), "hypothesis")] = "likelihood"
    return _variant(graph, [p.rv for p in graph.layout.parameters], graph.observed, potentials)


def improper_among(graph: ModelGraph, parameters: list[Parameter]) -> list[Parameter]:
    shaped = {p for name in graph.potentials_in("prior") for p in graph.parents([name])}
    return [
        p for p in parameters if p.name in graph.model.improper or (is_flat(p) and p not in shaped)
    ]


def prior_of(statement: Statement) -> ModelGraph:
    """The prior of the parameters that bear on the statement.

    An improper one is held near an arbitrary value, which is sound if the statement ignores it.
    """
    graph, wanted = statement.graph, set(statement.parameters)
    shaping = [each for each in graph.potentials if graph.roles[each.name] == "prior"]
    # A prior that a Potential or a transform leaves unnormalised reweighs its own parents.
    wanted |= set(graph.parents([each.name for each in shaping]))
    for cut in (p for p in graph.layout.parameters if not has_default_transform(p)):
        if wanted.intersection(above := graph.parents([cut.name])):
            wanted.update(above)
    parameters = [p for p in graph.layout.parameters if p in wanted]
    potentials = dict.fromkeys(shaping, "prior")
    for p in improper_among(graph, parameters):
        centre = graph.constrained(graph.layout.start[:, None])[p.name][..., 0]
        potentials[_named(-(((p.rv - centre) / 0.1) ** 2).sum() / 2, f"anchor of {p.name}")] = (
            "prior"
        )
    return _variant(graph, [p.rv for p in parameters], [], potentials)
