"""A model as text, with its arithmetic written out. PyMC's own printout hides it as f(a, b)."""

import inspect
from typing import Any

import numpy as np

from bayespp._pymc.internals import Constant, DenseTensorType, RandomVariable, ancestors
from bayespp._pymc.model.graph import ModelGraph
from bayespp._pymc.model.reshaping import is_distribution

_SUM, _PRODUCT, _SIGN, _POWER, _ATOM = range(5)  # how tightly each kind of text binds
_INFIX = {
    "Add": (" + ", _SUM),
    "Sub": (" - ", _SUM),
    "Mul": (" * ", _PRODUCT),
    "TrueDiv": (" / ", _PRODUCT),
    "Dot": (" @ ", _PRODUCT),
    "Pow": ("**", _POWER),
}
_COMPARISONS = {"LT": "<", "LE": "<=", "GT": ">", "GE": ">=", "EQ": "==", "NEQ": "!="}
# These pass their first input on, perhaps in another shape or type.
_TRANSPARENT = {"Alloc", "Cast", "CheckParameterValue", "Assert", "DimShuffle", "Identity"}
_TRANSPARENT |= {"ScalarFromTensor", "TensorFromScalar", "SpecifyShape", "ViewOp"}
_DEEPEST, _LONGEST, _MOST_LISTED = 60, 600, 8


def _bracketed(part: tuple[str, int], least: int) -> str:
    return part[0] if part[1] >= least else f"({part[0]})"


def _constant(values: Any) -> tuple[str, int]:
    values = np.asarray(values)
    if values.dtype.kind not in "biuf":
        return str(values), _ATOM
    if values.size and values.min() == values.max():
        return f"{values.min():g}", _SIGN if values.min() < 0 else _ATOM
    if values.ndim == 1 and values.size <= _MOST_LISTED:
        return f"[{', '.join(f'{value:g}' for value in values)}]", _ATOM
    return f"<{' by '.join(map(str, values.shape))} numbers>", _ATOM


def _parameter_names(op: Any) -> list[str]:
    """As the operation takes them, which may differ from the user's: a scale for a rate, say."""
    maker = op.__call__ if isinstance(op, RandomVariable) else getattr(op, "rv_op", None)
    given = inspect.signature(maker).parameters.values() if maker else ()
    names = [p.name for p in given if p.kind == p.POSITIONAL_OR_KEYWORD and p.name != "size"]
    return ["mu" if name == "mean" else name for name in names]  # a lognormal's is not its mean


class _Printer:
    def __init__(self, graph: ModelGraph) -> None:
        self.graph, self.named = graph, set(graph.pymc.named_vars.values())
        self._known: dict[Any, tuple[str, int]] = {}

    def text(self, variable: Any, depth: int = 0) -> tuple[str, int]:
        if variable in self.named:
            return variable.name, _ATOM
        if variable not in self._known:
            self._known[variable] = self.definition(variable, depth + 1)
        return self._known[variable]

    def definition(self, variable: Any, depth: int = 0) -> tuple[str, int]:
        if isinstance(variable, Constant):
            return _constant(variable.data)
        varies = any(x in self.named or is_distribution(x) for x in ancestors([variable]))
        if not varies and isinstance(variable.type, DenseTensorType):
            return _constant(self.graph.snapshot.evaluate([variable])[0])
        found = self._operation(variable, depth) if variable.owner and depth < _DEEPEST else None
        if found and len(found[0]) <= _LONGEST:
            return found
        read = self.graph.reads(variable, list(self.named - {variable}))
        return f"f({', '.join(sorted(each.name for each in read))})", _ATOM

    def _distribution(self, node: Any, depth: int) -> str:
        op = node.op
        name = getattr(op, "_print_name", [type(op).__name__])[0]
        values = [self.text(each, depth)[0] for each in op.dist_params(node)]
        if len(names := _parameter_names(op)) == len(values) > 1:
            values = [f"{key}={value}" for key, value in zip(names, values, strict=True)]
        return f"{name}({', '.join(values)})"

    def _operation(self, variable: Any, depth: int) -> tuple[str, int] | None:
        node, op = variable.owner, variable.owner.op
        if hasattr(op, "dist_params"):
            is_plain = isinstance(op, RandomVariable) or op.extended_signature
            return (self._distribution(node, depth), _ATOM) if is_plain else None
        is_elementwise = type(op).__name__ == "Elemwise"
        kind = type(op.scalar_op if is_elementwise else getattr(op, "core_op", op)).__name__
        parts = [self.text(each, depth) for each in node.inputs]
        if kind in _TRANSPARENT:
            return _passed_on(op, parts[0])
        if kind == "Second":  # it only broadcasts its second input
            return parts[1]
        if arithmetic := _arithmetic(kind, parts):
            return arithmetic
        if "Subtensor" in kind and "Inc" not in kind:
            entries = (_index(entry, parts[1:]) for entry in op.idx_list)
            return f"{_bracketed(parts[0], _ATOM)}[{', '.join(entries)}]", _ATOM
        if hasattr(op, "inner_outputs"):
            return None
        return f"{kind.lower()}({', '.join(text for text, _ in parts)})", _ATOM


def _passed_on(op: Any, part: tuple[str, int]) -> tuple[str, int]:
    """Of all changes of shape or type, only a transpose is shown."""
    order = [axis for axis in getattr(op, "new_order", ()) if axis != "x"]
    return part if order == sorted(order) else (f"{_bracketed(part, _ATOM)}.T", _ATOM)


def _arithmetic(kind: str, parts: list[tuple[str, int]]) -> tuple[str, int] | None:
    """The text of an operation that is written with a symbol, and None for any other."""
    if kind in _INFIX:
        sign, level = _INFIX[kind]
        first = _bracketed(parts[0], level + (kind == "Pow"))
        rest = (_bracketed(part, level + (kind != "Add")) for part in parts[1:])
        return sign.join([first, *rest]), level
    if kind in _COMPARISONS:
        return f"({parts[0][0]} {_COMPARISONS[kind]} {parts[1][0]})", _ATOM
    if kind == "Neg":
        return f"-{_bracketed(parts[0], _SIGN)}", _SIGN
    if kind == "Reciprocal":
        return f"1 / {_bracketed(parts[0], _SIGN)}", _PRODUCT
    return None


def _index(entry: Any, parts: list[tuple[str, int]]) -> str:
    """An entry of an index is the position of an input, or a slice of such positions."""
    if not isinstance(entry, slice):
        return parts[entry][0]
    ends = ["" if end is None else parts[end][0] for end in (entry.start, entry.stop, entry.step)]
    return ":".join(ends if ends[2] else ends[:2])


def as_written(graph: ModelGraph) -> list[str]:
    """One line for each variable, in the order of the model."""
    printer, lines = _Printer(graph), []
    for name, variable in graph.pymc.named_vars.items():
        if variable in graph.data:
            text = f"{name} = {_constant(graph.snapshot.evaluate([variable])[0])[0]}"
        elif variable in graph.potentials:
            text = f"{name} adds to the log density: {printer.definition(variable)[0]}"
        else:
            sign = "~" if variable in graph.pymc.basic_RVs else "="
            text = f"{name} {sign} {printer.definition(variable)[0]}"
        lines.append(text + (", observed" if variable in graph.observed else ""))
    return lines
