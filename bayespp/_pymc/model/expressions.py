"""Small operations on PyTensor graphs. None of them changes the graph that it is given."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import pytensor.tensor as pt

from bayespp._core.arrays import Array
from bayespp._core.files.digests import digest
from bayespp._core.turns import turn
from bayespp._pymc.backend import BatchedFunction
from bayespp._pymc.internals import (
    Apply,
    CheckAndRaise,
    RandomType,
    Shape,
    Shape_i,
    SharedVariable,
    Variable,
    ancestors,
    clone_replace,
    graph_inputs,
    graph_replace,
    rewrite_graph,
    rewrite_pregrad,
    toposort,
)
from bayespp._pymc.model.rewrites import LOGISTIC


def substitute(outputs: Sequence[Variable], replacements: Mapping[Any, Any]) -> list[Any]:
    present = set(ancestors(outputs, blockers=list(replacements)))
    used = {old: new for old, new in replacements.items() if old in present}
    return list(graph_replace(list(outputs), used, strict=False)) if used else list(outputs)


def depends_on(outputs: Iterable[Variable], candidates: Iterable[Variable]) -> bool:
    return not set(candidates).isdisjoint(ancestors(outputs))


def is_integer(variable: Any) -> bool:
    return getattr(variable.type, "dtype", "").startswith(("int", "uint", "bool"))


def total(terms: Iterable[Any]) -> Any:
    return pt.add(pt.constant(0.0, dtype="float64"), *(term.sum() for term in terms))


@turn()
def simplified(outputs: Sequence[Variable]) -> list[Any]:
    """Apply PyTensor's rewrites for numerical stability, and ours for speed, on a copy."""
    if not outputs:
        return []
    stable = rewrite_pregrad(clone_replace(list(outputs)))
    return list(rewrite_graph(stable, include=(), custom_rewrite=LOGISTIC))


class Snapshot:
    """The values of a model's `pm.Data`, so that a later `pm.set_data` changes no result."""

    def __init__(self) -> None:
        self._constants: dict[Any, Any] = {}

    def freeze(self, outputs: Sequence[Variable]) -> list[Any]:
        for variable in graph_inputs(outputs):
            is_data = isinstance(variable, SharedVariable) and variable not in self._constants
            if is_data and not isinstance(variable.type, RandomType):
                self._constants[variable] = variable.type.make_constant(variable.get_value())
        return substitute(outputs, self._constants)

    def changed(self) -> dict[Any, Array]:
        """The data that have been set anew since, with the values that they had."""
        pairs = ((variable, constant.data) for variable, constant in self._constants.items())
        return {v: old for v, old in pairs if digest(v.get_value(borrow=True)) != digest(old)}

    def evaluate(self, outputs: Sequence[Variable]) -> list[Array]:
        """Evaluate graphs that have no inputs."""
        return [x[..., 0] for x in BatchedFunction([], self.freeze(outputs)).at_once()]


def values_from(sources: Iterable[Variable], outputs: Sequence[Variable]) -> list[Variable]:
    """What passes the values of `sources` on to `outputs`, leaving out shapes and assertions."""

    def carriers(node: Apply) -> Sequence[Variable]:
        if isinstance(node.op, Shape | Shape_i):
            return []
        return node.inputs[:1] if isinstance(node.op, CheckAndRaise) else node.inputs

    order, carrying, used = list(toposort(outputs)), set(sources), set(outputs)
    for node in order:
        if carrying.intersection(carriers(node)):
            carrying.update(node.outputs)
    for node in reversed(order):
        if used.intersection(node.outputs):
            used.update(carriers(node))
    return [v for node in order for v in node.outputs if v in carrying and v in used]
