"""The data of `terms`, from its files."""

from argparse import Namespace
from typing import NamedTuple

import pandas as pd

from bayespp._cli.fill_values import fill_value_doubts
from bayespp._cli.observations import typed_table
from bayespp._cli.tables import read_cells
from bayespp._core.errors import errors_prefixed
from bayespp._core.results.diagnostics import Diagnostic
from bayespp.models._formula.parsing import parse_formula


class FormulaData(NamedTuple):
    """`new_rows` are those at which to predict, with any other columns of their file."""

    table: pd.DataFrame
    new_rows: pd.DataFrame | None
    notes: list[Diagnostic]


def read_formula_data(arguments: Namespace) -> FormulaData:
    """Columns go by the formula's spelling of their names."""
    parsed = parse_formula(arguments.formula)
    wanted = {f"`{name}`": name for name in parsed.columns()}
    cells = read_cells(
        arguments.file, wanted, arguments.encoding, arguments.sheet, arguments.missing
    )
    named = [x.rename(name) for x, name in zip(cells.columns, wanted.values(), strict=True)]
    others = cells.others() if parsed.has_dot else []
    table, reader = typed_table([*named, *others], cells, arguments, parsed.label_columns)
    if parsed.has_dot:  # the terms follow the order of the file
        spelled = dict(zip((x.name for x in cells.columns), wanted.values(), strict=True))
        table = table[[key for name in cells.names if (key := spelled.get(name, name)) in table]]
    new_rows = table if arguments.output else None
    if arguments.predict:
        full = parse_formula(arguments.formula, list(table))
        inputs = full.columns(*(name for name in full.expressions if name != full.response))
        with errors_prefixed(f"--predict {arguments.predict}"):
            new = read_cells(
                arguments.predict,
                {x: x for x in inputs},
                arguments.encoding,
                None,
                arguments.missing,
            )
            named = [x.rename(name) for x, name in zip(new.columns, inputs, strict=True)]
            own, reader = typed_table(named, new, arguments, (), (table, reader))
            new_rows = new.beside_the_others(own, reader)
    doubts = [item for _, column in table.items() for item in fill_value_doubts(column)]
    return FormulaData(table, new_rows, [*cells.notes, *doubts])
