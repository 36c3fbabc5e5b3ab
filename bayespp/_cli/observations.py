"""The data of `select`, from its files."""

from argparse import Namespace
from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

import pandas as pd

from bayespp._cli import values
from bayespp._cli.fill_values import fill_value_doubts
from bayespp._cli.headers import key, position_of
from bayespp._cli.tables import Cells, read_cells
from bayespp._core.errors import ModelError, errors_prefixed
from bayespp._core.results.diagnostics import Diagnostic, note
from bayespp._core.results.text import counted


def _reader(
    numbers: list[pd.Series],
    dates: list[pd.Series],
    cells: Cells,
    arguments: Namespace,
    usual: values.Reader | None,
) -> values.Reader:
    """Where the file of new inputs does not settle a spelling, the data's own file does."""

    def pooled(columns: list[pd.Series]) -> pd.Series:
        return pd.concat([pd.Series(dtype=str), *map(values.present, columns)])

    order = arguments.date_order
    for column in dates if not order else ():
        order = values.date_order(
            values.present(column), order or (usual and usual.date_order) or None
        )
    mark = usual.decimal if usual else "," if cells.separator == ";" else "."
    mark = arguments.decimal or values.decimal_mark(pooled(numbers), mark)
    return values.Reader(cells.header_line, mark, order)


def _kind(column: pd.Series, labels: Collection[str], known: pd.DataFrame | None) -> str:
    if known is not None:
        return {"M": "dates", "f": "numbers"}.get(known[column.name].dtype.kind, "levels")
    if column.name in labels:
        return "levels"
    return (
        "dates"
        if values.are_dates(column)
        else "numbers"
        if values.are_numbers(column)
        else "levels"
    )


def typed_table(
    columns: list[pd.Series],
    cells: Cells,
    arguments: Namespace,
    labels: Collection[str] = (),
    like: tuple[pd.DataFrame, values.Reader] | None = None,
) -> tuple[pd.DataFrame, values.Reader]:
    """Each column as what most of its cells are, or `like` the column of its name in the data."""
    known, usual = like or (None, None)
    if len(twice := (names := pd.Index([x.name for x in columns]))[names.duplicated()]):
        raise ModelError(f"Several columns are named {twice[0]!r}. Rename one.")
    kinds = [_kind(column, labels, known) for column in columns]
    numbers, dates = (
        [x for x, kind in zip(columns, kinds, strict=True) if kind == wanted]
        for wanted in ("numbers", "dates")
    )
    reader = _reader(numbers, dates, cells, arguments, usual)
    read = [getattr(reader, kind)(x) for x, kind in zip(columns, kinds, strict=True)]
    for place, column in enumerate(read):
        if known is not None and column.dtype.kind == "O":  # spelled as in the data
            levels = known[column.name].dropna().drop_duplicates().astype(str)
            spelled = dict(zip(values.folded(levels), levels, strict=True))
            read[place] = values.folded(column).map(spelled).fillna(column)
    return pd.concat(read, axis="columns"), reader


def _targets(cells: pd.Series, reader: values.Reader, likelihood: str) -> pd.Series:
    if likelihood == "bernoulli":
        return reader.labels(cells)
    try:
        return reader.numbers(cells)
    except ModelError as error:
        binary = reader.labels(cells).nunique() == 2
        hint = " For two classes, use --likelihood bernoulli." if binary else ""
        raise ModelError(f"{error}{hint}") from None


def _new_rows(
    arguments: Namespace, x: pd.Series, errors: pd.Series | None, usual: values.Reader
) -> tuple[pd.DataFrame, pd.Series | None]:
    """The table of `--predict`, and the error bars in it, if it has a column of them."""
    with errors_prefixed(f"--predict {arguments.predict}"):
        wanted = {"--x": arguments.x if position_of(arguments.x) is not None else str(x.name)}
        cells = read_cells(arguments.predict, wanted, arguments.encoding, None, arguments.missing)
        column = cells.columns[0].rename(x.name)
        own, reader = typed_table([column], cells, arguments, like=(x.to_frame(), usual))
        if own[x.name].isna().all():
            raise ModelError(f"No row has a value of {x.name!r}.")
        name = None if errors is None else key(str(errors.name))
        bars = [reader.numbers(each) for each in cells.others() if key(str(each.name)) == name]
    return cells.beside_the_others(own, reader), bars[0] if bars else None


def _error_bars(cells: pd.Series, reader: values.Reader) -> pd.Series:
    errors = reader.numbers(cells)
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
    wanted = {"--x": arguments.x, "--y": arguments.y}
    wanted |= {"--error": arguments.error} if arguments.error else {}
    wanted |= {"--groups": arguments.groups} if arguments.groups else {}
    cells = read_cells(
        arguments.file, wanted, arguments.encoding, arguments.sheet, arguments.missing
    )
    columns, dated = cells.columns, int(values.are_dates(cells.columns[0]))
    numbers = columns[dated : 3 if arguments.error else 2]
    reader = _reader(numbers, columns[:dated], cells, arguments, None)
    x = reader.dates(columns[0]) if dated else reader.numbers(columns[0])
    y = _targets(columns[1], reader, arguments.likelihood)
    errors = _error_bars(columns[2], reader) if arguments.error else None
    groups = values.group_labels(columns[-1]) if arguments.groups else None
    read = [column for column in (x, y, errors, groups) if column is not None]
    complete, notes = pd.concat(read, axis="columns").notna().all(axis="columns"), []
    if not complete.any():
        raise ModelError(f"Too few rows: none has a value in both {x.name!r} and {y.name!r}.")
    if dropped := int((~complete).sum()):
        count, line = counted(dropped, "row"), complete.idxmin()
        message = f"Dropped {count} with a missing value, from line {line}."
        notes.append(note("dropped-rows", message, dropped))
    notes += [*cells.notes, *(item for each in read for item in fill_value_doubts(each[complete]))]
    new_rows, new_errors = (x.to_frame(), errors) if arguments.output else (None, None)
    if arguments.predict:
        new_rows, new_errors = _new_rows(arguments, x, errors, reader)
    groups, errors = (None if each is None else each[complete] for each in (groups, errors))
    return DataSet(x[complete], y[complete], groups, errors, new_rows, new_errors, notes)
