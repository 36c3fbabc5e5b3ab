"""The data of `select`, from its files."""

from argparse import Namespace
from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

import pandas as pd

from bayespp._cli import values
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
        return {"M": "dates", "f": "numbers"}.get(known[column.name].dtype.kind, "labels")
    if column.name in labels:
        return "labels"
    return (
        "dates"
        if values.are_dates(column)
        else "numbers"
        if values.are_numbers(column)
        else "labels"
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


def skipped_notes(cells: Cells) -> list[Diagnostic]:
    skipped = cells.skipped
    lines = ", ".join(map(str, skipped[:10])) + (", ..." if len(skipped) > 10 else "")
    message = f"Skipped {counted(len(skipped), 'line')} of units, totals or footnotes: {lines}."
    return [note("skipped-lines", message, len(skipped))] if skipped else []


def _targets(cells: pd.Series, reader: values.Reader, likelihood: str) -> pd.Series:
    if likelihood == "bernoulli":
        return reader.labels(cells)
    try:
        return reader.numbers(cells)
    except ModelError as error:
        binary = reader.labels(cells).nunique() == 2
        hint = " For two classes, use --likelihood bernoulli." if binary else ""
        raise ModelError(f"{error}{hint}") from None


def _new_rows(arguments: Namespace, x: pd.Series, usual: values.Reader) -> pd.DataFrame:
    with errors_prefixed(f"--predict {arguments.predict}"):
        cells = read_cells(arguments.predict, {"--x": str(x.name)}, arguments.encoding, None)
        column = cells.columns[0].rename(x.name)
        own, reader = typed_table([column], cells, arguments, like=(x.to_frame(), usual))
        if own[x.name].isna().all():
            raise ModelError(f"No row has a value of {x.name!r}.")
    return cells.beside_the_others(own, reader)


class DataSet(NamedTuple):
    """The complete rows, those at which to predict, and notes on what was left out."""

    x: Any
    y: Any
    groups: Any = None
    new_rows: Any = None
    notes: Sequence[Diagnostic] = ()


def read_data(arguments: Namespace) -> DataSet:
    wanted = {"--x": arguments.x, "--y": arguments.y}
    wanted |= {"--groups": arguments.groups} if arguments.groups else {}
    cells = read_cells(arguments.file, wanted, arguments.encoding, arguments.sheet)
    columns, dated = cells.columns, int(values.are_dates(cells.columns[0]))
    reader = _reader(columns[dated:2], columns[:dated], cells, arguments, None)
    x = reader.dates(columns[0]) if dated else reader.numbers(columns[0])
    y = _targets(columns[1], reader, arguments.likelihood)
    groups = values.group_labels(cells.columns[2]) if arguments.groups else None
    complete, notes = x.notna() & y.notna() & (groups is None or groups.notna()), []
    if not complete.any():
        raise ModelError(f"Too few rows: none has a value in both {x.name!r} and {y.name!r}.")
    if dropped := int((~complete).sum()):
        message = (
            f"Dropped {counted(dropped, 'row')} with an empty cell, from line {complete.idxmin()}."
        )
        notes.append(note("dropped-rows", message, dropped))
    new_rows = x.to_frame() if arguments.output else None
    if arguments.predict:
        new_rows = _new_rows(arguments, x, reader)
    groups = None if groups is None else groups[complete]
    return DataSet(x[complete], y[complete], groups, new_rows, [*notes, *skipped_notes(cells)])
