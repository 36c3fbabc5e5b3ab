"""The left-hand side of a formula."""

import ast
import numbers
from typing import Any

import numpy as np
import pandas as pd

from bayespp._core.arrays import Array
from bayespp._core.errors import ModelError, errors_prefixed
from bayespp._core.inputs import checks
from bayespp._core.inputs.expressions import function_name, names_in
from bayespp._core.inputs.labels import codes_of, declared_order, number_in
from bayespp._core.results.diagnostics import Diagnostic, note
from bayespp.models._designs import check_targets
from bayespp.models._formula.parsing import column_of
from bayespp.models._formula.variables import evaluate, ordered_levels
from bayespp.models._regression import Targets

_WITH_TRIALS = ("cbind", "p", "prop", "proportion")
COUNTS, _MOST_RANKS = ("poisson", "negative-binomial"), 30


def _as_number(label: Any) -> float | None:
    found = label if isinstance(label, numbers.Real) else number_in(label)
    return None if found is None else float(found)


class Response:
    """A binomial one is cbind(successes, failures) as in R, or p(successes, trials) as in Bambi."""

    def __init__(self, name: str, tree: ast.expr, table: pd.DataFrame, likelihood: str) -> None:
        self.name, self.likelihood = name, likelihood
        self.classes: tuple[Any, ...] | None = None
        self.class_values = np.zeros(0)  # what each ordered class counts as in a mean
        self._trials: ast.expr | None = None
        self.notes: list[Diagnostic] = []
        if isinstance(tree, ast.Call) and function_name(tree) in _WITH_TRIALS:
            self._read_counts(tree, table)
            return
        if likelihood == "ordinal":
            column = column_of(tree)
            self._read_ranks(table[column] if column else pd.Series(evaluate(tree, table, {})))
            return
        self.likelihood = "bernoulli" if likelihood == "binomial" else likelihood
        column = column_of(tree) if self.likelihood == "bernoulli" else None
        values = table[column] if column else evaluate(tree, table, {})
        if values.dtype.kind == "O" and self.likelihood != "bernoulli":
            raise ModelError(
                f"The response {name!r} must hold numbers. For classes, use the likelihood "
                "'bernoulli' or 'ordinal'."
            )
        if likelihood == "binomial" and len(set(values)) > 2:
            raise ModelError("Write a binomial response as cbind(successes, failures).")
        kind = "poisson" if self.likelihood in COUNTS else self.likelihood
        with errors_prefixed(f"The response {name!r}"):
            self.y, _, self.classes, _ = Targets.read(values, kind)
            check_targets(len(table), self.y, "data")

    def _read_ranks(self, column: pd.Series) -> None:
        """Words have an order only if one was declared. pandas sorts categories by default."""
        labels, declared = column.tolist(), declared_order(column)
        seen, is_ordered = ordered_levels(labels), getattr(column.dtype, "ordered", False)
        if not (is_ordered or declared != sorted(declared, key=str)):
            if None in map(_as_number, seen):
                raise ModelError(
                    f"The classes of {self.name!r} have no order: {seen[:10]}. Give one, with "
                    "pd.Categorical(values, [lowest, ..., highest], ordered=True) or --order."
                )
            declared = sorted(seen, key=lambda x: _as_number(x) or 0)
        self.classes = tuple(label for label in declared if label in seen)
        if not 2 <= len(self.classes) <= _MOST_RANKS:
            raise ModelError(
                f"{self.name!r} has {len(seen):,} classes, and an ordinal response needs from 2 to "
                f"{_MOST_RANKS}."
            )
        if unseen := [label for label in declared if label not in seen]:
            message = f"No row has {self.name} in {unseen[:10]}, so the model lacks those classes."
            self.notes.append(note("empty-cells", message, len(unseen)))
        self.y = codes_of(self.name, labels, self.classes).astype(float)
        values, ranks = list(map(_as_number, self.classes)), list(map(declared.index, self.classes))
        self.class_values = 1.0 + np.array(ranks) if None in values else np.array(values)

    def _read_counts(self, call: ast.Call, table: pd.DataFrame) -> None:
        if self.likelihood != "binomial" or len(call.args) != 2:
            raise ModelError(f"{self.name} needs two columns, and the likelihood 'binomial'.")
        successes, second = call.args
        has_failures = function_name(call) == "cbind"
        self._trials = ast.BinOp(successes, ast.Add(), second) if has_failures else second
        self.name = ast.unparse(successes)
        self.y = checks.counts(self.name, evaluate(successes, table, {})).astype(float)
        if np.any(self.y > self.trials(table)):
            raise ModelError(f"{self.name!r} has more successes than there are trials.")

    @property
    def trial_columns(self) -> list[str]:
        return list(dict.fromkeys(names_in(self._trials))) if self._trials else []

    def trials(self, table: pd.DataFrame) -> Array:
        """One for each row, if the table does not say."""
        if isinstance(self._trials, ast.Constant):
            return checks.counts("The trials", np.full(len(table), self._trials.value))
        if self._trials is None or not set(self.trial_columns) <= set(table):
            return np.ones(len(table), dtype=int)
        return checks.counts("The trials", evaluate(self._trials, table, {}))
