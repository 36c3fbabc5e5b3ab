"""Sorting a model's priors into those that are normalised, unnormalised and improper."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from bayespp._core.errors import ModelError
from bayespp._core.interfaces.data_signature import DataSignature, ImproperPrior
from bayespp._pymc.backend import BatchedFunction
from bayespp._pymc.internals import (
    CholeskyCovPacked,
    PartialObservedRV,
    RandomVariable,
    continuous,
    default_transform,
    equal_computations,
    ordered,
)
from bayespp._pymc.model.distributions import components, has_point_mass, is_normalised
from bayespp._pymc.model.graph import ModelGraph
from bayespp._pymc.model.layout import Layout, Parameter

_FLAT = (continuous.FlatRV, continuous.HalfFlatRV)


@dataclass(frozen=True)
class Priors:
    """`drawable` priors are normalised, and forward draws follow their density.

    `unnormalised` names the terms, Potentials among them, whose constant must be estimated.
    """

    drawable: list[Parameter]
    unnormalised: list[str]
    improper: list[Parameter]
    signature: DataSignature


def has_default_transform(parameter: Parameter) -> bool:
    """Any other transform may cut away a part of the prior's support."""
    rv, transform = parameter.rv, parameter.transform
    if transform is None:
        return True
    default = default_transform(rv.owner.op, rv)
    if type(default) is not type(transform):
        return False
    if isinstance(transform, CholeskyCovPacked):  # it has no choices, but sampling rewrites it
        return True
    images = [[t.backward(parameter.value, *rv.owner.inputs)] for t in (default, transform)]
    return default is transform or bool(equal_computations(*images))


def is_flat(parameter: Parameter) -> bool:
    return isinstance(parameter.rv.owner.op, _FLAT) and has_default_transform(parameter)


def _other_variables(graph: ModelGraph, parameter: Parameter) -> list[Any]:
    return [rv for rv in graph.pymc.basic_RVs if rv is not parameter.rv]


def _is_known_to_be_normalised(graph: ModelGraph, parameter: Parameter) -> bool:
    return all(map(is_normalised, components(parameter.rv, _other_variables(graph, parameter))))


def drawable_parameters(graph: ModelGraph) -> list[Parameter]:
    return [
        p
        for p in graph.layout.parameters
        if has_default_transform(p) and _is_known_to_be_normalised(graph, p)
    ]


def ordering_log_constant(graph: ModelGraph, parameter: Parameter) -> float | None:
    """-log K! for K exchangeable variables that are put in order, and None for any other prior."""
    node = parameter.rv.owner
    plain = isinstance(node.op, RandomVariable) and not node.op.ndim_supp
    if not (plain and parameter.start.ndim == 1 and parameter.transform is ordered):
        return None
    alike = all(all(given.type.broadcastable) for given in node.op.dist_params(node))
    unbounded = default_transform(node.op, parameter.rv) is None
    if alike and unbounded and _is_known_to_be_normalised(graph, parameter):
        return -math.lgamma(parameter.start.size + 1)
    return None


def point_mass_fault(graph: ModelGraph) -> str | None:
    for parameter in graph.layout.parameters:
        if has_point_mass(parameter.rv, _other_variables(graph, parameter)):
            return (
                f"The prior of {parameter.name!r} mixes point masses with a density, which PyMC "
                "treats as a density alone. Give a latent variable the plain distribution and "
                "derive this one from it, as with pm.math.clip or a Bernoulli indicator."
            )
    return None


def refuse_point_masses(graph: ModelGraph) -> None:
    if fault := point_mass_fault(graph):
        raise ModelError(fault)


def _describe(graph: ModelGraph, parameter: Parameter, potentials: list[str]) -> ImproperPrior:
    """Name an improper prior so that two models agree only where their densities do."""
    op = parameter.rv.owner.op
    name = type(op).__name__.removesuffix("RV")
    if potentials or not is_flat(parameter):
        names = [parameter.name, *potentials]
        layout = Layout(sorted(graph.parents(names), key=lambda p: p.name))
        probe = np.sin(np.arange(1, 3 * layout.dimension + 1)).reshape(-1, 3)
        function = BatchedFunction(layout.values, [graph.terms[name].sum() for name in names])
        values = np.sum(function(*layout.unpack(probe)), axis=0)
        name = f"custom[{', '.join(f'{value + 0.0:.6g}' for value in values.round(8))}]"
    return ImproperPrior(parameter.name, name, parameter.start.shape)


def _has_known_constant(graph: ModelGraph, parameter: Parameter) -> bool:
    """Whether a prior that cannot be drawn from needs no estimate of its constant."""
    if isinstance(parameter.rv.owner.op, PartialObservedRV):
        return True  # the density of an imputed part of a vector belongs to the likelihood
    return parameter.name in graph.missing_constants and has_default_transform(parameter)


def _unnormalised_parameters(
    graph: ModelGraph, drawable: list[Parameter], improper: list[Parameter], shaped: set[Parameter]
) -> list[str]:
    """Also checks improper=, which need not list a flat prior that a Potential has `shaped`."""
    unnormalised, undeclared = [], []
    for parameter in graph.layout.parameters:
        if parameter in improper:
            if _is_known_to_be_normalised(graph, parameter):
                raise ModelError(f"{parameter.name!r} has a proper prior: drop it from improper=.")
        elif parameter in drawable or _has_known_constant(graph, parameter):
            continue
        elif is_flat(parameter) and parameter not in shaped:
            undeclared.append(parameter.name)
        else:
            unnormalised.append(parameter.name)
    if undeclared:
        raise improper_prior_error(undeclared, graph)
    return unnormalised


def _refuse_improper_parents(
    graph: ModelGraph, unnormalised: list[str], improper: list[Parameter]
) -> None:
    for name in unnormalised:
        if tied := [p.name for p in graph.parents([name]) if p in improper]:
            raise ModelError(
                f"The prior of {name!r} needs normalising, but depends on the improper "
                f"{tied[0]!r}, so its constant cannot be estimated. Give that a proper prior."
            )


def read_priors(graph: ModelGraph) -> Priors:
    """Classify the priors, refusing those under which there is no evidence."""
    if not graph.likelihood_names:
        raise ModelError("The model observes nothing. Pass observed= to its likelihood.")
    refuse_point_masses(graph)
    improper = [p for p in graph.layout.parameters if p.name in graph.model.improper]
    shaped_by = {name: graph.parents([name]) for name in graph.potentials_in("prior")}
    shaped = {p for on in shaped_by.values() for p in on}
    # A Potential on improper variables alone is a part of their prior, which has no constant.
    part_of_improper = [name for name, on in shaped_by.items() if on and set(on) <= set(improper)]
    drawable = drawable_parameters(graph)
    unnormalised = [name for name in shaped_by if name not in part_of_improper]
    unnormalised += _unnormalised_parameters(graph, drawable, improper, shaped)
    _refuse_improper_parents(graph, unnormalised, improper)
    described = frozenset(
        _describe(graph, p, [name for name in part_of_improper if p in shaped_by[name]])
        for p in improper
    )
    return Priors(drawable, unnormalised, improper, DataSignature(graph.observations, described))


def improper_prior_error(names: list[str], graph: ModelGraph) -> ModelError:
    return ModelError(
        f"The prior of {', '.join(map(repr, names))} is improper, so the model has no evidence. "
        "Use a proper prior or, if every model that you compare shares it, declare it with "
        f"bp.Model(model, improper={[*graph.model.improper, *names]})."
    )
