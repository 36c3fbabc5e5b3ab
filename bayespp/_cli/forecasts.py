"""Predictions at the rows of a file, as a table."""

import io
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from bayespp._cli.reading.values import NUMBER
from bayespp._core.errors import ModelError
from bayespp._core.results.diagnostics import is_concern
from bayespp._core.results.result import Block, Result
from bayespp._core.results.text import Table, and_more, cells_of, counted, printable
from bayespp._inference.fitted import Fit
from bayespp._selection.comparison.result import Comparison

_SHOWN, _SHOWN_INPUTS = 20, 4
_MOST_IN_A_SHEET = 2**20 - 1
_ABOUT_THE_QUERY = ("extrapolation", "one-trial", "typical-error")


def _inert(cell: object) -> object:
    """A spreadsheet runs text that starts like a formula, unless a quote comes first."""
    if not isinstance(cell, str) or re.fullmatch(NUMBER, cell):
        return cell
    text = printable(cell)
    return f"'{text}" if text.lstrip().startswith(tuple("=+-@")) else text


def _plain_values(column: pd.Series) -> list[Any]:
    values = column.astype(str) if column.dtype.kind == "M" else column
    return list(values.astype(object).where(column.notna(), None))


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class PredictedRows(Result):
    """`rows` has all the columns of the file. One that lacks an input has no prediction."""

    rows: pd.DataFrame
    inputs: list[str]
    columns: pd.DataFrame
    source: str
    has_one_x: bool

    def encoded(self, path: Path) -> bytes:
        """In the format that the ending of the path names."""
        names = [f"predicted {name}" if name in self.rows else name for name in self.columns]
        table = pd.concat([self.rows, self.columns.set_axis(names, axis=1)], axis="columns")
        table = table.apply(lambda x: x.map(_inert) if x.dtype.kind == "O" else x)
        table.columns = list(map(_inert, table.columns))
        if path.suffix.lower() == ".xlsx":
            if len(table) > _MOST_IN_A_SHEET:
                raise ModelError(f"Cannot write {path}: a sheet holds {_MOST_IN_A_SHEET:,} rows.")
            table.to_excel(book := io.BytesIO(), index=False, engine="openpyxl")
            return book.getvalue()
        return table.to_csv(
            index=False, sep="\t" if path.suffix.lower() == ".tsv" else ","
        ).encode()

    def _data(self) -> dict[str, Any]:
        inputs = {name: _plain_values(self.rows[name]) for name in self.inputs}
        given = {"x": inputs[self.inputs[0]]} if self.has_one_x else {"inputs": inputs}
        return given | self.columns.to_dict("list")

    def _checked(self) -> str:
        return "The predictions take the models as true."

    def _verdict(self) -> str:
        return f"Predictions for {counted(len(self.rows), 'row')}."

    def _blocks(self) -> list[Block]:
        shown = self.inputs[:_SHOWN_INPUTS]
        inputs = zip(*(_plain_values(self.rows[name].head(_SHOWN)) for name in shown), strict=True)
        rows = [
            [
                *(f"{x:.10g}" if isinstance(x, float) else x or "-" for x in own),
                *cells_of(values),
            ]
            for own, values in zip(
                inputs, self.columns.head(_SHOWN).to_dict("records"), strict=False
            )
        ]
        more = and_more(len(self.rows) - len(rows), ", which --output saves")
        title = f"Predictions {self.source}"
        title += ", with 90% intervals" if "lower" in self.columns else ""
        return [title, Table([*shown, *self.columns], rows), *more]


def forecast_rows(
    result: Comparison | Fit,
    rows: pd.DataFrame,
    inputs: list[str],
    errors: pd.Series | None = None,
    *,
    new_groups: bool = False,
) -> PredictedRows:
    if not len(known := rows[rows[inputs].notna().all(axis="columns")]):
        raise ModelError(f"No row has a value of {' and '.join(map(repr, inputs))} to predict at.")
    fit = result if isinstance(result, Fit) else result._best_fit()
    source = "from the fit" if isinstance(result, Fit) else f"by the average over {result._unit}s"
    has_one_x = fit.model._family.curve is not None
    query = known[inputs] if has_one_x else known.loc[:, ~known.columns.duplicated()]
    if errors is not None and errors.notna().any():
        query = query.assign(noise_sd=errors.fillna(errors.median()))
    predicted = result.predict(query, new_groups=new_groups, random_seed=result._seed)
    own = [d for d in predicted.diagnostics if is_concern(d) or d.code in _ABOUT_THE_QUERY]
    table = predicted.table.set_axis(known.index).reindex(rows.index)
    return PredictedRows(
        rows=rows,
        inputs=inputs,
        columns=table,
        source=source,
        has_one_x=has_one_x,
        diagnostics=tuple(own),
    )
