"""Arithmetic that a user writes as text. It is parsed and interpreted, and never run as Python."""

import ast
import operator
import re
from collections.abc import Callable, Mapping
from typing import Any

from bayespp._core.errors import ModelError

_LONGEST = 100_000
_OPERATORS: dict[type, Callable[..., Any]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.Pow: operator.pow,
    ast.USub: operator.neg,
    ast.UAdd: lambda value: value,
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
    ast.Eq: operator.eq,
    ast.NotEq: operator.ne,
}
_TOKEN = re.compile(
    r"""(?P<string>"[^"]*"|'[^']*')
    | `(?P<quoted>[^`]+)`
    | (?P<word>%in%|\b(?:and|or|not|True|False)\b(?!\.))
    | (?P<name>(?<![\w.])[^\W\d][\w.]*+)(?P<after>\s*(?:\(|=(?!=)))?
    | \^""",
    re.VERBOSE,
)
_ALIAS = re.compile(r"\b_name\d+_")
ELEMENTARY = ("abs", "cos", "exp", "log", "log10", "log1p", "log2", "sin", "sqrt", "tanh")


class Names:
    """Gives each name an alias, so that `Sepal.Length`, `class` or `a b` can pass a parser."""

    def __init__(self) -> None:
        self._aliases: dict[str, str] = {}
        self._names: dict[str, str] = {}

    def alias(self, name: str) -> str:
        alias = self._aliases.setdefault(name, f"_name{len(self._aliases)}_")
        self._names[alias] = name
        return alias

    def hide(self, text: str) -> str:
        """Also read ^ as a power, as R does."""

        def replace(match: re.Match[str]) -> str:
            if match["string"] or match["word"] or match["after"]:
                return match[0]
            name = match["quoted"] or match["name"]
            return self.alias(name) if name else "**"

        if not isinstance(text, str) or len(text) > _LONGEST:
            raise ModelError(f"Expected text of up to {_LONGEST:,} characters, not {text!r:.60}.")
        return _TOKEN.sub(replace, " ".join(text.splitlines()))

    def restore(self, text: str) -> str:
        return _ALIAS.sub(lambda match: self._names.get(match[0], match[0]), text)

    def parse(self, hidden: str) -> ast.expr:
        """The tree of a text from `hide`, with the true names."""
        try:
            tree = ast.parse(hidden.strip(), mode="eval").body
        except (SyntaxError, ValueError, RecursionError, MemoryError):
            raise ModelError(
                f"Cannot read {self.restore(hidden)[:200]!r}. Put a name with spaces or symbols "
                "in backticks, and write equality as ==."
            ) from None
        for node in ast.walk(tree):
            if isinstance(node, ast.Name):
                node.id = self.restore(node.id)
        for node in ast.walk(tree):
            if isinstance(node, ast.keyword):
                node.value = _setting(node.value)
        return tree


def _setting(node: ast.expr) -> ast.expr:
    """R's TRUE and c(1, 2), as Python spells them."""
    match node:
        case ast.Name("TRUE" | "FALSE" as word):
            return ast.Constant(word == "TRUE")
        case ast.Call(ast.Name("c"), values, []):
            return ast.List(values)
    return node


def function_name(call: ast.Call) -> str:
    return ast.unparse(call.func).removeprefix("np.").removeprefix("numpy.")


def names_in(node: ast.AST) -> list[str]:
    """Those of values, and not of functions."""
    if isinstance(node, ast.Name):
        return [node.id]
    parts = (
        [*node.args, *node.keywords] if isinstance(node, ast.Call) else ast.iter_child_nodes(node)
    )
    return [name for part in parts for name in names_in(part)]


class Interpreter:
    """Works out numbers, names, arithmetic, one comparison, and calls of the `functions`."""

    functions: Mapping[str, Callable[..., Any]]

    def name(self, name: str) -> Any:
        raise NotImplementedError

    def subscript(self, node: ast.Subscript) -> Any:
        raise ModelError(f"Cannot take an element here, as in {ast.unparse(node)}.")

    def number(self, value: float) -> Any:
        return float(value)  # whole numbers have no limit, so a tower of powers would never end

    def call(self, node: ast.Call, **hidden: Any) -> Any:
        if (name := function_name(node)) not in self.functions:
            raise ModelError(f"There is no function {name!r}, only {', '.join(self.functions)}.")
        if len(node.args) != 1 and name in ELEMENTARY:
            raise ModelError(f"{name} takes one argument, unlike in {ast.unparse(node)}.")
        # Further arguments are settings, such as df=4, and must be plain values.
        settings = {str(key.arg): ast.literal_eval(key.value) for key in node.keywords}
        first, *others = node.args
        function = self.functions[name]
        return function(self._value(first), *map(ast.literal_eval, others), **settings, **hidden)

    def _value(self, node: ast.expr) -> Any:
        match node:
            case ast.Constant(int() | float() as value):
                return self.number(value)
            case ast.Name(name):
                return self.name(name)
            case ast.UnaryOp(op, operand) if type(op) in _OPERATORS:
                return _OPERATORS[type(op)](self._value(operand))
            case ast.BinOp(left, op, right) if type(op) in _OPERATORS:
                return _OPERATORS[type(op)](self._value(left), self._value(right))
            case ast.Compare(left, [test], [ast.Constant(str() as word)]) if type(test) in (
                ast.Eq,
                ast.NotEq,
            ):
                return _OPERATORS[type(test)](self._value(left), word) * 1
            case ast.Compare(left, [test], [right]) if type(test) in _OPERATORS:
                return _OPERATORS[type(test)](self._value(left), self._value(right)) * 1
            case ast.Call():
                return self.call(node)
            case ast.Subscript():
                return self.subscript(node)
        raise ModelError(f"{ast.unparse(node)[:200]} is not arithmetic that bayespp can read.")

    def value(self, node: ast.expr) -> Any:
        try:
            return self._value(node)
        except ModelError:
            raise
        except RecursionError:
            raise ModelError("The expression is nested too deeply.") from None
        except (TypeError, ValueError, ArithmeticError, IndexError) as error:
            raise ModelError(f"Cannot work out {ast.unparse(node)[:200]}: {error}") from None
