"""Reading a hypothesis into margins: expressions that are positive, or zero, where it holds."""

import ast
import re
from collections.abc import Mapping
from functools import cached_property
from typing import Any

import numpy as np
import pytensor.tensor as pt

from bayespp._core.arrays import Array
from bayespp._core.errors import ModelError
from bayespp._core.inputs.expressions import ELEMENTARY, Interpreter, Names
from bayespp._core.inputs.labels import spelling
from bayespp._pymc.backend import BatchedFunction
from bayespp._pymc.model.graph import ModelGraph
from bayespp._pymc.model.layout import Parameter

_EXAMPLE = '"mu > 0", "abs(mu) < 0.1" or "a < b < c and d == 0"'
_FUNCTIONS = {name: getattr(pt, name) for name in (*ELEMENTARY, "sum", "mean", "min", "max")}
_TERM = re.compile(r"[\w.]+(?:\(.*\)|[:|][\w.:|()]+)")  # of a formula, such as C(dose) or a:b
_ELEMENT = re.compile(r"(`[^`]+`|[^\W\d][\w.]*)\[([^\[\]]*)\]")
_KINDS = {ast.Lt: "<", ast.LtE: "<=", ast.Gt: "<", ast.GtE: "<=", ast.Eq: "=="}


class _StatementReader(Interpreter):
    functions = _FUNCTIONS

    def __init__(self, graph: ModelGraph) -> None:
        self.graph = graph
        variables = [*(p.rv for p in graph.layout.parameters), *graph.deterministics]
        self.variables = {variable.name: variable for variable in variables}

    def name(self, name: str) -> Any:
        if name not in self.variables:
            known = list(self.graph.model._family.reported or self.variables)
            raise ModelError(
                f"The model has no parameter {name!r}, only {known[:50]}. Put a name with spaces "
                "or symbols in backticks."
            )
        return self.variables[name]

    def _place(self, name: str, node: ast.expr, labels: list[str], length: int) -> Any:
        """A label comes first. A whole number is a position, unless that could be taken for one."""
        numbered = [label for label in labels if re.fullmatch(r"-?\d+", label)]
        has_positions = not numbered or labels == list(map(str, range(length)))
        if isinstance(node, ast.Slice):
            ends = [x and ast.literal_eval(x) for x in (node.lower, node.upper, node.step)]
            if not has_positions and any(end is not None for end in ends):
                raise ModelError(
                    f"The labels of {name} are numbers, so name each element by its own."
                )
            return slice(*ends)
        key = node.id if isinstance(node, ast.Name) else ast.literal_eval(node)
        if has_positions and type(key) is int and -length <= key < length:
            return key
        for each in (str(key), spelling(key)):
            if each in labels:
                return labels.index(each)
        known = [f"{length} positions from 0"] * has_positions + [
            f"the labels {labels[:20]}"
        ] * bool(labels)
        raise ModelError(f"{name} has no element {key!r}. It has {', and '.join(known)}.")

    def with_labels_quoted(self, text: str) -> str:
        """So that a table's name, such as mu[3.10] or log(x), is not read as arithmetic."""

        def quoted(match: re.Match[str]) -> str:
            name = match[1].strip("`")
            axes = self.graph.model._family.axis_labels(name) if name in self.variables else ()
            keys = [key.strip() for key in match[2].split(",", max(len(axes) - 1, 0))]
            for place, (key, labels) in enumerate(zip(keys, axes, strict=False)):
                printed = {str(label): spelling(label) for label in labels}
                keys[place] = repr(printed[key]) if key in printed else key
            return f"{match[1]}[{', '.join(keys)}]"

        if not isinstance(text, str):
            return text
        terms = sorted(filter(_TERM.fullmatch, self.variables), key=len, reverse=True)
        named = rf"`[^`]*`|(?<![\w.])({'|'.join([*map(re.escape, terms), '(?!)'])})(?![\w.])"
        return _ELEMENT.sub(quoted, re.sub(named, lambda x: f"`{x[1]}`" if x[1] else x[0], text))

    def subscript(self, node: ast.Subscript) -> Any:
        keys: list[ast.expr] = []
        inner: ast.expr = node
        while isinstance(inner, ast.Subscript):
            keys[:0] = inner.slice.elts if isinstance(inner.slice, ast.Tuple) else [inner.slice]
            inner = inner.value
        if not isinstance(inner, ast.Name):
            return super().subscript(node)
        variable, axes = self.name(inner.id), self.graph.model._family.axis_labels(inner.id)
        if len(keys) > len(shape := self.graph.shape_of(variable)):
            raise ModelError(
                f"{inner.id} has the shape {shape}, so {ast.unparse(node)} is not in it."
            )
        labels = [list(map(spelling, axes[i])) if i < len(axes) else [] for i in range(len(keys))]
        return variable[
            tuple(self._place(inner.id, *x) for x in zip(keys, labels, shape, strict=False))
        ]


def _comparisons(node: ast.expr) -> list[tuple[ast.expr, str, ast.expr]]:
    """Each as the lower side, the relation and the upper side."""
    if isinstance(node, ast.BoolOp) and isinstance(node.op, ast.And):
        return [each for part in node.values for each in _comparisons(part)]
    if not isinstance(node, ast.Compare) or not all(type(op) in _KINDS for op in node.ops):
        raise ModelError(f"A hypothesis is comparisons joined by `and`, such as {_EXAMPLE}.")
    found = []
    for left, op, right in zip(
        [node.left, *node.comparators], node.ops, node.comparators, strict=False
    ):
        lower, upper = (right, left) if isinstance(op, ast.Gt | ast.GtE) else (left, right)
        found.append((lower, _KINDS[type(op)], upper))
    return found


class Statement:
    """`margins` is one vector, with an entry for each element of each comparison.

    With `unit`, they are measured in that variable.
    """

    def __init__(self, graph: ModelGraph, text: str, unit: str | None = None) -> None:
        names, reader, margins, kinds = Names(), _StatementReader(graph), [], []
        for lower, kind, upper in _comparisons(
            names.parse(names.hide(reader.with_labels_quoted(text)))
        ):
            margin = pt.as_tensor(reader.value(ast.BinOp(upper, ast.Sub(), lower))).ravel()
            if not graph.reads(margin, [p.rv for p in graph.layout.parameters]):
                raise ModelError(
                    f"{ast.unparse(lower)} {kind} {ast.unparse(upper)} has no parameter."
                )
            try:
                kinds += [kind] * graph.shape_of(margin)[0]
            except ValueError as error:
                raise ModelError(f"The sides of the comparison do not match: {error}") from None
            margins.append(margin.astype("float64"))
        if not kinds:
            raise ModelError("The hypothesis is about no element.")
        self.graph, self.kinds = graph, np.array(kinds)
        self.margins = pt.concatenate(margins) / (reader.name(unit) if unit else 1)

    @cached_property
    def parameters(self) -> list[Parameter]:
        """Those on which the margins depend, at any remove."""
        read = self.graph.reads(self.margins, [p.rv for p in self.graph.layout.parameters])
        return self.graph.parents([rv.name for rv in read])

    @cached_property
    def _function(self) -> BatchedFunction:
        inputs = {p.rv: p.rv.type() for p in self.parameters}
        return BatchedFunction(list(inputs.values()), self.graph.given([self.margins], inputs))

    def at(self, draws: Mapping[str, Array]) -> Array:
        """The margins, in the shape (entries, draws), given the free variables."""
        with np.errstate(all="ignore"):
            return self._function(*(draws[p.name] for p in self.parameters))[0]

    def holds(self, margins: Array) -> Array:
        """For each entry and draw."""
        kinds = self.kinds[:, None]
        return np.where(
            kinds == "==", margins == 0, (margins > 0) | (margins == 0) & (kinds == "<=")
        )
