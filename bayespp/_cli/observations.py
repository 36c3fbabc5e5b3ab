"""The data of `select`, from its files."""

from argparse import Namespace
from collections.abc import Sequence
from typing import Any, NamedTuple

import pandas as pd

from bayespp._cli.reading.fill_values import fill_value_doubts
from bayespp._cli.reading.headers import places_of, position_of
from bayespp._cli.reading.tables import DataFile, Use, reading_the_query
from bayespp._core.errors import ModelError
from bayespp._core.results.diagnostics import Diagnostic, note
from bayespp._core.results.text import counted
from bayespp.models._likelihoods.table import likelihood_of


def _new_rows(
    arguments: Namespace, x: pd.Series, errors: pd.Series | None, data: DataFile
) -> tuple[pd.DataFrame, pd.Series | None]:
    """The table of `--predict`, and the error bars in it, if it has a column of them."""
    with reading_the_query(arguments.predict):
        wanted = {"--x": arguments.x if position_of(arguments.x) is not None else str(x.name)}
        new = DataFile(arguments.predict, wanted, arguments, like=data)
        table = new.read_like({new.places[0]: x})
        if table[x.name].isna().all(axis=None):
            raise ModelError(f"No row has a value of {x.name!r}.")
        data.notes += new.notes
        places = [] if errors is None else places_of(new.names, str(errors.name))
        return table, _error_bars(new.column(places[0], "number")) if places else None


def _error_bars(errors: pd.Series) -> pd.Series:
    if len(bad := errors[errors <= 0]):
        raise ModelError(
            f"The error bar on line {bad.index[0]} is {bad.iloc[0]:.12g}, and must be positive. If "
            f"that marks a missing value, say --missing={bad.iloc[0]:.12g}."
        )
    return errors


class DataSet(NamedTuple):
    """The complete rows, those at which to predict, and notes on what was left out."""

    x: Any
    y: Any
    groups: Any = None
    errors: Any = None
    new_rows: Any = None
    new_errors: Any = None
    notes: Sequence[Diagnostic] = ()


def read_data(arguments: Namespace) -> DataSet:
    y_use: Use = "class" if likelihood_of(arguments.likelihood).holds == "classes" else "response"
    uses: dict[str, Use] = {"x": "value", "y": y_use, "error": "number", "groups": "label"}
    uses = {flag: use for flag, use in uses.items() if getattr(arguments, flag)}
    data = DataFile(arguments.file, {f"--{x}": getattr(arguments, x) for x in uses}, arguments)
    read = dict(zip(uses, data.read(data.places, list(uses.values())), strict=True))
    x, y, groups = read["x"], read["y"], read.get("groups")
    errors = _error_bars(read["error"]) if arguments.error else None
    complete, notes = pd.concat(read.values(), axis="columns").notna().all(axis="columns"), []
    if not complete.any():
        raise ModelError(f"Too few rows: none has a value in both {x.name!r} and {y.name!r}.")
    if dropped := int((~complete).sum()):
        count, line = counted(dropped, "row"), complete.idxmin()
        message = f"Dropped {count} with a missing value, from line {line}."
        notes.append(note("dropped-rows", message, dropped))
    new_rows, new_errors = (x.to_frame(), errors) if arguments.output else (None, None)
    if arguments.predict:
        new_rows, new_errors = _new_rows(arguments, x, errors, data)
    notes += data.notes
    notes += [item for each in read.values() for item in fill_value_doubts(each[complete])]
    groups, errors = (None if each is None else each[complete] for each in (groups, errors))
    return DataSet(x[complete], y[complete], groups, errors, new_rows, new_errors, notes)
