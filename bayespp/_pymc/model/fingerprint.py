"""A hash that changes whenever a model or its data do."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from bayespp._core.files.digests import digest
from bayespp._pymc.internals import Constant, toposort
from bayespp._pymc.model.graph import ModelGraph

_PROBES = 12


def _operation(op: Any) -> list[Any]:
    """Its kind, its settings, any graph inside it, and the code of one that a user wrote."""
    found: list[Any] = [type(op).__name__]
    if hasattr(op, "inner_outputs"):
        return [
            *found,
            _structure(op.inner_outputs, op.inner_inputs),
            repr(getattr(op, "info", "")),
        ]
    for name in getattr(op, "__props__", None) or ():
        value = getattr(op, name)
        found.append(_operation(value) if hasattr(value, "make_node") else str(value))
    is_foreign = not type(op).__module__.startswith(("pytensor.", "pymc.", "abc"))
    if is_foreign or found[0] == "FromFunctionOp":
        own = {k: v for k, v in vars(op).items() if k not in ("itypes", "otypes")}
        found.append(digest(type(op).perform, own))
    return found


def _structure(outputs: Sequence[Any], inputs: Sequence[Any]) -> list[str]:
    """For each output, a hash of all that leads to it."""
    known = {variable: f"input {place}" for place, variable in enumerate(inputs)}

    def of(variable: Any) -> str:
        if variable not in known:
            is_array = isinstance(variable, Constant)
            known[variable] = digest(variable.data if is_array else str(variable.type))
        return known[variable]

    for node in toposort(outputs):
        own = digest(_operation(node.op), [of(each) for each in node.inputs])
        known |= {output: f"{own} {place}" for place, output in enumerate(node.outputs)}
    return [of(output) for output in outputs]


def fingerprint(graph: ModelGraph) -> str:
    """The graph and its data, and the density at some points, for what a graph does not show."""
    layout, model = graph.layout, graph.model
    derived = graph.of_values([*(p.rv for p in layout.parameters), *graph.deterministics])
    structure = _structure([*graph.terms.values(), *derived], layout.values)
    steps = np.random.default_rng(0).normal(size=(layout.dimension, _PROBES))
    with np.errstate(all="ignore"):
        points = layout.start[:, None] + steps * np.linspace(0, 3, _PROBES)
        density = [f"{value:.9g}" for value in graph.density().each(points).ravel()]
    names = [*graph.terms, *(variable.name for variable in graph.deterministics)]
    roles = model.target, model.inputs, dict(model.potentials), model.improper
    return digest(structure, density, names, layout.start, roles, graph.coords, graph.dims)


def differing_terms(first: ModelGraph, second: ModelGraph) -> tuple[list[str], list[str]]:
    """Those of each model that the other does not have as they are. Their parameters are alike."""

    def hashes(graph: ModelGraph) -> dict[str, str]:
        terms = graph.terms_without_jacobian
        return dict(zip(terms, _structure(list(terms.values()), graph.layout.values), strict=True))

    ours, theirs = hashes(first), hashes(second)
    shared = {name for name, _ in ours.items() & theirs.items()}
    return [x for x in ours if x not in shared], [x for x in theirs if x not in shared]
