"""The variables of a formula: columns of a table and their transforms, as numbers or as levels."""

import ast
from collections.abc import Sequence
from functools import cached_property, partial
from typing import Any

import numpy as np
import pandas as pd
from scipy import linalg

from bayespp._core.arrays import Array
from bayespp._core.errors import ModelError
from bayespp._core.inputs import checks
from bayespp._core.inputs.expressions import ELEMENTARY, Interpreter, function_name, names_in
from bayespp._core.inputs.labels import (
    declared_order,
    number_in,
    ordered_levels,
    place_of,
    spelling,
)
from bayespp.models._formula.parsing import FACTORS, column_of

_MOST_NUMERALS = 12  # more distinct numbers than this, held as text, are surely measurements
_MOST_BASIS_FUNCTIONS = 200


def _transform(name: str, *given: Any, **settings: Any) -> Any:
    from formulaic import transforms  # which is slow to load

    return getattr(transforms, name)(*given, **settings)


def _natural_spline(x: Array, df: int | None = None, knots: Any = None, **settings: Any) -> Any:
    """As in R, the knots lie at quantiles of all the values, and not of the distinct ones."""
    state = settings["_state"]
    if df is not None and knots is None:
        state.setdefault("quantiles", np.quantile(x, np.linspace(0, 1, df + 1)))
        if len(np.unique(state["quantiles"])) <= df:
            raise ValueError("so many values are tied that knots coincide. Lower df, or give knots")
        df, knots = None, state["quantiles"][1:-1]
    return _transform("natural_cubic_spline", x, df, knots, constraints="center", **settings)


def _b_spline(
    x: Array, df: int | None = None, knots: Any = None, *more: Any, **settings: Any
) -> Any:
    knots = None if knots is None else np.sort(np.atleast_1d(knots)).tolist()
    return _transform("basis_spline", x, df, knots, *more, **{"extrapolation": "extend"} | settings)


# These learn a centre or some knots from the training rows, and keep them for new rows.
_STATEFUL: dict[str, Any] = {
    "bs": _b_spline,
    "ns": _natural_spline,
    "cr": partial(_transform, "natural_cubic_spline", constraints="center"),
    "cc": partial(_transform, "cyclic_cubic_spline", constraints="center"),
    **{name: partial(_transform, name) for name in ("poly", "center", "scale")},
}
_CURVES = ("s", "bs", "ns", "cr", "poly")


class _TableInterpreter(Interpreter):
    functions = (
        {name: getattr(np, name) for name in ELEMENTARY}
        | dict.fromkeys(("I", "offset", *FACTORS), lambda values: values)
        | _STATEFUL
    )

    def __init__(self, table: pd.DataFrame, states: dict[str, Any]) -> None:
        self.table, self.states = table, states

    def name(self, name: str) -> Any:
        column = self.table[name].infer_objects()
        if pd.api.types.infer_dtype(column) == "date":
            column = pd.to_datetime(column)
        if column.dtype.kind == "M":  # dates count in days since 1970
            column = pd.to_datetime(column, utc=True) - pd.Timestamp(0, tz="UTC")
        if column.dtype.kind == "m":
            column = column / pd.Timedelta(days=1)
        if column.dtype.kind == "c":
            raise ModelError(f"{name!r} must hold real numbers.")
        numeric = column.dtype.kind in "biuf" or pd.api.types.infer_dtype(column) == "decimal"
        return column.to_numpy(float if numeric else object)

    def _value(self, node: ast.expr) -> Any:
        """A difference that is only rounding error is zero."""
        if not (isinstance(node, ast.BinOp) and isinstance(node.op, ast.Sub)):
            return super()._value(node)
        return checks.difference(self._value(node.left), self._value(node.right))

    def call(self, node: ast.Call, **hidden: Any) -> Any:
        if function_name(node) not in _STATEFUL:
            return super().call(node)
        if any(set(names_in(argument)) for argument in node.args[1:]):
            raise ModelError(
                f"{ast.unparse(node)} can take one column. For two, write a curve for each, and "
                "their product if they interact: poly(a, 2) * poly(b, 2)."
            )
        sizes = [*node.args[1:2], *(k.value for k in node.keywords if k.arg in ("df", "degree"))]
        if any(np.max(ast.literal_eval(size)) > _MOST_BASIS_FUNCTIONS for size in sizes):
            raise ModelError(f"A basis may have up to {_MOST_BASIS_FUNCTIONS} functions.")
        found = super().call(node, _state=self.states.setdefault(ast.unparse(node), {}))
        found = getattr(found, "__wrapped__", found)
        return np.column_stack(list(found.values())) if isinstance(found, dict) else found


def evaluate(tree: ast.expr, table: pd.DataFrame, states: dict[str, Any]) -> Array:
    """Floats, or else labels. `states` keeps what the transforms learn at their first use."""
    with np.errstate(all="ignore"):
        values = np.asarray(_TableInterpreter(table, states).value(tree))
    if values.shape[:1] != (len(table),):
        raise ModelError(f"{ast.unparse(tree)} must give a value for each row.")
    if values.dtype.kind == "O":
        return values
    if len(bad := np.flatnonzero(~np.isfinite(values.reshape(len(table), -1)).all(axis=1))):
        raise ModelError(
            f"{ast.unparse(tree)} is not a finite number in the row {table.index[bad[0]]}."
        )
    return values.astype(float)


def labels_of(tree: ast.expr, table: pd.DataFrame) -> list[Any]:
    """Those of a column are as they were given, since a float would lose a long number's digits."""
    if (name := column_of(tree)) is None:
        if (values := evaluate(tree, table, {})).ndim > 1:
            raise ModelError(f"{ast.unparse(tree)} has several columns, so it cannot be a factor.")
        return values.tolist()
    if (column := table[name]).dtype.kind == "f" and column.abs().max() > 2**53:
        raise ModelError(
            f"{name!r} holds floats too long to keep their last digits, so labels may have merged. "
            "Read it as text, with dtype=str."
        )
    return column.tolist()


class Variable:
    """A factor has `levels`. Any other variable has one or more columns, and their `centre`."""

    def __init__(
        self, name: str, tree: ast.expr, table: pd.DataFrame, *, may_saturate: bool
    ) -> None:
        """Counts show their own noise, so a factor `may_saturate` them, with a level each."""
        self.name, self.tree, self.states = name, tree, dict[str, Any]()
        values = evaluate(tree, table, self.states)
        self.function = function_name(tree) if isinstance(tree, ast.Call) else None
        self.levels: tuple[Any, ...] | None = None
        self.is_logical, self.is_centred = False, True
        if values.dtype.kind == "O" or self.function in FACTORS:
            self.levels = self._levels(table, may_saturate)
            self.width = len(self.levels) - 1
            self.labels: Sequence[Any] = [spelling(level) for level in self.levels]
        else:
            values = values.reshape(len(values), -1)
            inner = tree.args[0] if isinstance(tree, ast.Call) and self.function == "I" else tree
            is_flag = (
                isinstance(inner, ast.Name)
                and pd.api.types.infer_dtype(table[inner.id]) == "boolean"
            )
            self.is_logical = is_flag or isinstance(inner, ast.Compare)
            if not checks.difference(values.max(axis=0), values.min(axis=0)).any():
                raise ModelError(f"{name!r} is constant, so it can explain nothing. Remove it.")
            if np.abs(values).max() > 1e60:
                raise ModelError(f"{name!r} is too extreme to square. Change its units.")
            self.centre, self.width = values.mean(axis=0), values.shape[1]
            self.is_centred = bool(np.all(np.abs(self.centre) <= 1e-9 * values.std(axis=0)))
            self.labels = range(values.shape[1]) if values.shape[1] > 1 else ()
            # Formulaic centres a natural spline. R's is zero at the least x, which shows wherever
            # no other term absorbs the shift.
            is_natural = self.function == "ns"
            self._origin = values[np.argmin(self.argument(table))] if is_natural else 0

    @cached_property
    def contrasts(self) -> Array:
        """A factor's are orthonormal and sum to zero over its levels, so they favour none."""
        return linalg.helmert(len(self.levels)).T if self.levels else np.eye(self.width)

    def _levels(self, table: pd.DataFrame, may_saturate: bool) -> tuple[Any, ...]:
        levels = ordered_levels(labels_of(self.tree, table))
        declared = (
            [] if self.function or self.name not in table else declared_order(table[self.name])
        )
        words = [level for level in levels if number_in(level) is None]
        is_bare = self.function is None and not declared
        if is_bare and len(levels) - len(words) > max(_MOST_NUMERALS, len(levels) / 2):
            odd = (words or levels)[0]
            raise ModelError(
                f"The column {self.name!r} has numbers mixed with text, or held as text: {odd!r}. "
                f"Convert it to numbers or, for a factor, write C({self.name})."
            )
        if len(levels) == 1:
            raise ModelError(f"The factor {self.name!r} has one level, {levels[0]!r}. Remove it.")
        if (len(levels) == len(table) > 2 and not may_saturate) or len(levels) > 2000:
            raise ModelError(
                f"The factor {self.name!r} has {len(levels):,} levels in {len(table):,} rows. "
                f"Remove it or, if it names groups, write (1 | {self.name})."
            )
        seen = set(levels)
        return tuple([level for level in declared if level in seen] or levels)

    @property
    def curved_inputs(self) -> list[ast.expr]:
        """What it is a spline or a power of. Beyond their range, nothing holds it."""
        if isinstance(self.tree, ast.Call) and self.function in _CURVES:
            return self.tree.args[:1]
        return [
            node.left
            for node in ast.walk(self.tree)
            if isinstance(node, ast.BinOp)
            and set(names_in(node.left))
            and (
                isinstance(node.op, ast.Pow | ast.BitXor)
                or (
                    isinstance(node.op, ast.Mult)
                    and set(names_in(node.left)) & set(names_in(node.right))
                )
            )
        ]

    def argument(self, table: pd.DataFrame) -> Array:
        """The values to which its function is applied."""
        assert isinstance(self.tree, ast.Call)
        return evaluate(self.tree.args[0], table, self.states)

    def columns(self, table: pd.DataFrame, *, centred: bool) -> Array:
        if self.levels is None:
            if (values := evaluate(self.tree, table, self.states)).dtype.kind == "O":
                raise ModelError(f"{self.name!r} must hold numbers, as it did in the fit.")
            return values.reshape(len(values), -1) - (self.centre if centred else self._origin)
        return self.contrasts[self.codes(table)]

    def codes(self, table: pd.DataFrame) -> Array:
        """The place of each row's label among a factor's levels."""
        labels, find = labels_of(self.tree, table), place_of(self.levels or ())
        places = {label: find(label) for label in dict.fromkeys(labels)}
        if unknown := [label for label, place in places.items() if place is None]:
            raise ModelError(
                f"{self.name!r} holds {unknown[0]!r}, which is not one of its levels: "
                f"{', '.join(self.labels[:20])}."
            )
        return np.array([places[label] for label in labels], dtype=int)
