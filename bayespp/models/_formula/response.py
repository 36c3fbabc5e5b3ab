"""The left-hand side of a formula."""

import ast
from typing import Any

import numpy as np
import pandas as pd

from bayespp._core.arrays import Array
from bayespp._core.errors import ModelError, errors_prefixed
from bayespp._core.inputs import checks
from bayespp._core.inputs.expressions import function_name, names_in
from bayespp.models._designs import check_targets
from bayespp.models._formula.parsing import column_of
from bayespp.models._formula.variables import evaluate
from bayespp.models._regression import Targets

_WITH_TRIALS = ("cbind", "p", "prop", "proportion")


class Response:
    """A binomial one is cbind(successes, failures) as in R, or p(successes, trials) as in Bambi."""

    def __init__(self, name: str, tree: ast.expr, table: pd.DataFrame, likelihood: str) -> None:
        self.name, self.likelihood = name, likelihood
        self.classes: tuple[Any, ...] | None = None
        self._trials: ast.expr | None = None
        if isinstance(tree, ast.Call) and function_name(tree) in _WITH_TRIALS:
            self._read_counts(tree, table)
            return
        self.likelihood = "bernoulli" if likelihood == "binomial" else likelihood
        column = column_of(tree) if self.likelihood == "bernoulli" else None
        values = table[column] if column else evaluate(tree, table, {})
        if values.dtype.kind == "O" and self.likelihood != "bernoulli":
            raise ModelError(
                f"The response {name!r} must hold numbers. For two classes, use the likelihood "
                "'bernoulli'."
            )
        if likelihood == "binomial" and len(set(values)) > 2:
            raise ModelError("Write a binomial response as cbind(successes, failures).")
        with errors_prefixed(f"The response {name!r}"):
            self.y, _, self.classes, _ = Targets.read(values, self.likelihood)
            check_targets(len(table), self.y, "data")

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
