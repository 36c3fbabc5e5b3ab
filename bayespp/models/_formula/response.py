"""The left-hand side of a formula."""

import ast

import numpy as np
import pandas as pd

from bayespp._core.arrays import Array
from bayespp._core.errors import ModelError, errors_prefixed
from bayespp._core.inputs import checks
from bayespp._core.inputs.expressions import function_name, names_in
from bayespp.models._formula.parsing import column_of
from bayespp.models._formula.variables import evaluate
from bayespp.models._likelihoods.readers import check_targets
from bayespp.models._likelihoods.record import Likelihood, Response
from bayespp.models._likelihoods.table import BERNOULLI, CENSORED_AT

_WITH_TRIALS = ("cbind", "p", "prop", "proportion")


def _censoring_times(time: ast.expr, event: ast.expr, table: pd.DataFrame) -> Array:
    events, name = evaluate(event, table, {}), ast.unparse(event)
    if not set(events) <= {0, 1}:
        raise ModelError(
            f"{name} must be 1 for an event and 0 for a censored time, but holds "
            f"{sorted(set(events.tolist()), key=str)[:5]}. Name the event, as in "
            f"Surv({ast.unparse(time)}, {name} == {max(events.tolist(), key=str)!r})."
        )
    if not events.any():
        raise ModelError(f"{name} has no event, so the times could be of any length.")
    return np.where(events, 0, evaluate(time, table, {}))


class LeftSide:
    """A binomial one is cbind(successes, failures) as in R, or p(successes, trials) as in Bambi.

    Times that may be censored are Surv(time, event).
    """

    def __init__(
        self, name: str, tree: ast.expr, table: pd.DataFrame, likelihood: Likelihood
    ) -> None:
        self._trials: ast.expr | None = None
        self._censored_at: Array | None = None
        if isinstance(tree, ast.Call) and function_name(tree) in _WITH_TRIALS:
            if likelihood.second_column != "trials" or len(tree.args) != 2:
                raise ModelError(f"{name} needs two columns, and the likelihood 'binomial'.")
            has_failures, (tree, second) = function_name(tree) == "cbind", tree.args
            self._trials = ast.BinOp(tree, ast.Add(), second) if has_failures else second
            name = ast.unparse(tree)
        elif isinstance(tree, ast.Call) and function_name(tree) == "Surv":
            if likelihood.second_column != "event" or len(tree.args) != 2 or tree.keywords:
                raise ModelError("Write Surv(time, event), with the likelihood 'weibull'.")
            tree, event = tree.args
            name, self._censored_at = ast.unparse(tree), _censoring_times(tree, event, table)
        elif likelihood.second_column == "trials":
            if len(set(evaluate(tree, table, {}))) > 2:
                raise ModelError("Write a binomial response as cbind(successes, failures).")
            likelihood = BERNOULLI
        has_labels = likelihood.holds in ("classes", "ranks")
        column = column_of(tree) if has_labels else None
        values = table[column] if column else evaluate(tree, table, {})
        if values.dtype.kind == "O" and not has_labels:
            raise ModelError(
                f"The response {name!r} must hold numbers. For classes, use the likelihood "
                "'bernoulli', 'categorical' or 'ordinal'."
            )
        with errors_prefixed(f"The response {name!r}"):
            reading = likelihood.read(name, pd.Series(values) if has_labels else values)
            check_targets(len(table), reading.y, "data")
        censoring = {} if self._censored_at is None else {CENSORED_AT: self._censored_at}
        self.response = Response(name, likelihood, *reading, self.second_column(table) | censoring)
        if np.any(reading.y > self.response.columns.get("trials", np.inf)):
            raise ModelError(f"{name!r} has more successes than there are trials.")

    @property
    def trial_columns(self) -> list[str]:
        return list(dict.fromkeys(names_in(self._trials))) if self._trials else []

    def second_column(self, table: pd.DataFrame) -> dict[str, Array]:
        """A row has one trial, if the table does not say. A time that is predicted is whole."""
        if self._censored_at is not None:
            return {CENSORED_AT: np.zeros(len(table))}
        if self._trials is None:
            return {}
        if isinstance(self._trials, ast.Constant) or not set(self.trial_columns) <= set(table):
            trials = np.full(len(table), getattr(self._trials, "value", 1))
        else:
            trials = evaluate(self._trials, table, {})
        return {"trials": checks.counts("The trials", trials)}
