"""The `predict` command."""

from argparse import Namespace
from dataclasses import replace
from typing import Any

import pandas as pd

from bayespp._cli.forecasts import forecast_rows
from bayespp._cli.outputs import check_outputs, deliver
from bayespp._cli.reading.tables import DataFile, reading_the_query
from bayespp._core.errors import ModelError
from bayespp._inference.fitted import Fit
from bayespp._selection.terms.result import TermSelection
from bayespp._storage.files import load


def _trained_on(result: Any) -> tuple[pd.DataFrame, Any]:
    """The columns that a prediction needs, as the model saw them, and any error bars."""
    family: Any = (result if isinstance(result, Fit) else result._best_fit()).model._family
    design = getattr(family, "design", None)
    if isinstance(result, TermSelection):
        design = result._listing.submodels.design
    if curve := family.curve:
        x = pd.to_datetime(curve.x, unit="D") if curve.dated else curve.x
        table = pd.DataFrame({curve.names[0]: x})
    elif design:
        table = design.table[getattr(design, "inputs", design.table.columns)]
    else:
        table = pd.DataFrame()
    if not table.shape[1]:
        raise ModelError(f"{family.title} has no columns to predict from. Use bp.load in Python.")
    whole = table.select_dtypes("number").columns
    return table.astype(dict.fromkeys(whole, float)), family.response.bars


def predict(arguments: Namespace) -> int:
    check_outputs(arguments, [arguments.saved, arguments.file])
    trained, bars = _trained_on(result := load(arguments.saved))
    with reading_the_query(arguments.file, ""):
        new = DataFile(arguments.file, {x: x for x in trained}, arguments, is_query=True)
        rows = new.read_like(dict(zip(new.places, map(trained.get, trained), strict=True)))
        has_bars = bars and bars.column in new.names
        errors = new.column(new.names.index(bars.column), "number") if has_bars else None
    found = forecast_rows(result, rows, list(trained), errors, new_groups=arguments.new_groups)
    found = replace(found, diagnostics=(*new.notes, *found.diagnostics))
    return deliver(arguments, found, writers={"output": found.encoded})
