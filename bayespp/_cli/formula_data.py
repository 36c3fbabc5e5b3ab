"""The data of `terms`, from its files."""

import csv
from argparse import Namespace
from typing import NamedTuple

import pandas as pd

from bayespp._cli.reading.fill_values import fill_value_doubts
from bayespp._cli.reading.tables import DataFile, Use, reading_the_query
from bayespp._core.errors import ModelError
from bayespp._core.inputs.labels import spelling
from bayespp._core.results.diagnostics import Diagnostic
from bayespp.models._formula.parsing import Parsed, parse_formula
from bayespp.models._likelihoods.table import likelihood_of


class FormulaData(NamedTuple):
    """`new_rows` are those at which to predict, with any other columns of their file."""

    table: pd.DataFrame
    new_rows: pd.DataFrame | None
    notes: list[Diagnostic]


def _use(name: str, parsed: Parsed, likelihood: str) -> Use:
    if name == parsed.response:
        record = likelihood_of(likelihood)
        is_class = record.holds == "classes" or record.second_column == "trials"
        return "label" if record.holds == "ranks" else "class" if is_class else "response"
    return "label" if name in parsed.label_columns else "term"


def _in_order(column: pd.Series | None, order: str) -> pd.Categorical:
    classes = [label.strip() for label in next(csv.reader([order]))]
    if column is None or len(set(classes)) < len(classes):
        raise ModelError("--order needs a column as the response, and each of its classes once.")
    if unknown := sorted(set(column.dropna().map(spelling)) - set(classes)):
        raise ModelError(f"--order lacks {unknown[0]!r}, which is in {column.name!r}.")
    return pd.Categorical(column.map(spelling, na_action="ignore"), classes, ordered=True)


def read_formula_data(arguments: Namespace) -> FormulaData:
    """Columns go by the formula's spelling of their names, and a dot by the order of the file."""
    named = parse_formula(arguments.formula).named_columns
    named += [arguments.error] if arguments.error and arguments.error not in named else []
    data = DataFile(arguments.file, {f"`{name}`": name for name in named}, arguments)
    if len(set(data.places)) < len(named):
        raise ModelError(f"Some of the names {named} mean the same column. Spell each in one way.")
    # A column without a name usually numbers the rows.
    names = {i: name for i, name in enumerate(data.names) if name and (data.cells(i) != "").any()}
    names = dict(sorted((names | dict(zip(data.places, named, strict=True))).items()))
    parsed = parse_formula(arguments.formula, [x for x in names.values() if x != arguments.error])
    wanted = [*parsed.columns(), arguments.error]
    used = {place: name for place, name in names.items() if name in wanted}
    if (index := pd.Index(used.values())).has_duplicates:
        raise ModelError(f"Several columns are named {index[index.duplicated()][0]!r}. Rename one.")
    uses = [
        "number" if x == arguments.error else _use(x, parsed, arguments.likelihood) for x in index
    ]
    read = data.read(list(used), uses)
    table = pd.concat(read, axis="columns").set_axis(index, axis="columns")
    if arguments.order:
        table[parsed.response] = _in_order(table.get(parsed.response), arguments.order)
    new_rows = table if arguments.output else None
    if arguments.predict:
        inputs = parsed.columns(*(name for name in parsed.expressions if name != parsed.response))
        with reading_the_query(arguments.predict):
            new = DataFile(arguments.predict, {x: x for x in inputs}, arguments, like=data)
            new_rows = new.read_like(dict(zip(new.places, map(table.get, inputs), strict=True)))
        data.notes += new.notes
    doubts = [item for _, column in table.items() for item in fill_value_doubts(column)]
    return FormulaData(table, new_rows, [*data.notes, *doubts])
