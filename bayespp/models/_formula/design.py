"""A formula applied to a table: its complete rows, its terms, and the columns of one model."""

import copy
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from bayespp._core.arrays import Array
from bayespp._core.errors import ModelError
from bayespp._core.inputs.alignment import aligned, indexes_of
from bayespp._core.inputs.columns import as_table, column_names, complete_table, used_part
from bayespp._core.interfaces.linear_predictor import CONSTANT, Functions, Part
from bayespp._core.results.diagnostics import Diagnostic, note
from bayespp._core.results.text import counted
from bayespp.models._designs.base import ColumnBlock, Design, Whitening, intercept_block
from bayespp.models._designs.naming import part_name, variable_name
from bayespp.models._formula.groups import Grouping
from bayespp.models._formula.parsing import column_of, parse_formula
from bayespp.models._formula.response import LeftSide
from bayespp.models._formula.smooths import Smooth
from bayespp.models._formula.terms import MOST_COLUMNS, NUMERIC, SmoothTerm, Term, at_zero, terms_of
from bayespp.models._formula.variables import Variable, evaluate
from bayespp.models._likelihoods.error_bars import KEY
from bayespp.models._likelihoods.readers import MOST_ROWS
from bayespp.models._likelihoods.record import Likelihood, Scales

MOST_CELLS = 200_000_000  # of a design matrix
_OFFSET = "the offset"
_FEWEST_ROWS = 3


def _complete_rows(table: pd.DataFrame, fewest: int) -> tuple[pd.DataFrame, list[Diagnostic]]:
    gaps = table.isna()
    lacking, found = gaps.any(axis="columns").to_numpy(), []
    names = ", ".join(map(repr, table.columns[gaps.any()][:5]))
    if dropped := int(lacking.sum()):
        message = f"Dropped {dropped:,} of {len(table):,} rows, for missing values in {names}."
        found.append(note("dropped-rows", message, dropped))
    if len(table) - dropped < fewest:
        cause = f" Values are missing in {names}." if dropped else ""
        raise ModelError(f"Too few complete rows: {len(table) - dropped}.{cause}")
    return table[~lacking], found


def _with_error_bars(data: Any, wanted: list[str], noise_sd: Any) -> dict[str, Any]:
    table = as_table("data", data, wanted)
    if np.shape(noise_sd) != (len(table),):
        raise ModelError(f"noise_sd has {np.size(noise_sd):,} values and data has {len(table):,}.")
    if KEY in wanted:
        raise ModelError(f"The formula has a column {KEY!r}, so give noise_sd as a column's name.")
    return {str(name): column for name, column in used_part(data, wanted).items()} | {KEY: noise_sd}


class FormulaDesign(Design):
    """Its columns are the constant, the numeric ones made orthogonal, and the factors' contrasts.

    All the models that `keeping` makes from one design share its rows.
    """

    terms: list[Term]
    groupings: list[Grouping]

    def __init__(
        self, formula: str, data: Any, likelihood: Likelihood, noise_sd: Any = None
    ) -> None:
        bars = noise_sd if isinstance(noise_sd, str) else KEY if np.ndim(noise_sd) else None
        others = [name for name in column_names(data) if name != bars]
        self.parsed = parsed = parse_formula(formula, others)
        if np.ndim(noise_sd):
            data = _with_error_bars(data, parsed.columns(), noise_sd)
        wanted = list(dict.fromkeys([*parsed.columns(), *([bars] if bars else [])]))
        table = as_table("data", data, wanted)
        if len(table) > MOST_ROWS:
            raise ModelError(f"{len(table):,} rows are over the limit of {MOST_ROWS:,}.")
        used, complete = used_part(data, wanted), table.notna().all(axis="columns")
        indexes = tuple(x[complete.to_numpy()] for x in indexes_of(aligned({"data": used})))
        in_order = [name for name in column_names(data) if name in wanted]
        self.arguments = {"formula": formula, "data": table[in_order], "noise_sd": bars or noise_sd}
        # A count may stand for many events.
        table, dropped = _complete_rows(table, 1 if likelihood.holds == "counts" else _FEWEST_ROWS)
        self.table, self._left = (
            table,
            LeftSide(parsed.response, parsed.expressions[parsed.response], table, likelihood),
        )
        response = self._left.response.with_noise(table[bars] if bars else noise_sd, bars or KEY)
        self.response = replace(response, indexes=indexes, notes=(*dropped, *response.notes))
        if parsed.offsets and likelihood.noise:
            raise ModelError("For an offset, subtract it from the response, as in I(y - x) ~ z.")
        if likelihood.contrasts and (parsed.offsets or parsed.groups):
            raise ModelError(
                "Several classes take no offset or group term. Write a grouping as a factor or, "
                "for classes in an order, use likelihood='ordinal'."
            )
        products = [*parsed.fixed, *(term for each in parsed.groups.values() for term in each)]
        names = dict.fromkeys(name for product in products for name in product)
        has_counts = response.likelihood.holds == "counts"
        variables = {
            name: (Smooth if name in parsed.smooths else Variable)(
                name, parsed.expressions[name], table, may_saturate=has_counts
            )
            for name in names
        }
        self._intercept, *self.whole = terms_of([(), *parsed.fixed], variables, table)
        self._keep(self.whole)  # `whole` has all those of the formula, whichever a model keeps
        self.groupings = [Grouping(each, parsed, variables, table) for each in parsed.groups]
        width = sum(term.width for term in self.terms)
        if width > MOST_COLUMNS or width * len(table) > MOST_CELLS:
            raise ModelError(
                f"The design has {width:,} columns of {len(table):,} rows. The limits are "
                f"{MOST_COLUMNS:,} columns and {MOST_CELLS:,} cells."
            )

    def _keep(self, terms: Iterable[Term]) -> None:
        self.terms = list(terms)
        self.width = 1 + sum(term.width for term in self.terms)
        self.effects = {"Intercept": []} | {variable_name(t.name): t.axes for t in self.terms}

    def keeping(self, terms: Iterable[Term]) -> "FormulaDesign":
        part = copy.copy(self)
        for cached in ("fit", "centre", "training", "whitening"):
            vars(part).pop(cached, None)
        part._keep(terms)
        return part

    def without_terms(self) -> "FormulaDesign":
        return self.keeping(())

    @property
    def formula(self) -> str:
        varying = (each.text for each in self.groupings)
        fixed = [term.name for term in self.terms] or ["1"]
        return f"{self.parsed.response} ~ {' + '.join([*fixed, *self.parsed.offsets, *varying])}"

    def notes(self) -> list[Diagnostic]:
        nesting = (
            f"{term.name} is in the model without {':'.join(term.parts[0])}, and stands in for it "
            "as in R's lm. BayesFactor would leave that effect out."
            for term in self.terms
            if len(term.parts) > 1
        )
        return super().notes() + [note("missing-main-effect", text) for text in nesting][:1]

    @property
    def variables(self) -> list[Variable]:
        terms = [*self.terms, *(slope.term for each in self.groupings for slope in each.slopes)]
        return list(dict.fromkeys(variable for term in terms for variable in term.variables))

    @property
    def inputs(self) -> list[str]:
        """The columns that a prediction needs."""
        names = [v.name for v in self.variables] + list(self.parsed.offsets)
        names += [name for product in self.parsed.groups for name in product]
        return self.parsed.columns(*names) if names else []

    @property
    def inputs_of_all_terms(self) -> list[str]:
        names = [v.name for term in self.whole for v in term.variables if not v.levels]
        return self.parsed.columns(*names) if names else []

    def query(self, inputs: Any) -> pd.DataFrame:
        if inputs is None or inputs is self.table:
            return self.table
        if isinstance(inputs, pd.DataFrame) and len(inputs) and not (self.inputs or inputs.size):
            return inputs  # a model without terms needs only a number of rows
        if len(self.inputs) == 1 and not column_names(inputs):
            inputs = {self.inputs[0]: np.atleast_1d(inputs)}
        bars = self.response.bars
        optional = [*self._left.trial_columns, *([KEY, bars.column] if bars else [])]
        return complete_table(
            inputs, [*self.inputs, *(x for x in optional if x in column_names(inputs))]
        )

    def query_names(self) -> set[str]:
        return {*self.table.columns, *[KEY] * bool(self.response.bars)}

    def query_notes(self, inputs: Any) -> list[Diagnostic]:
        table, found = self.query(inputs), []
        outside = np.zeros(len(table), dtype=bool)
        for variable in self.variables if inputs is not None else ():
            for tree in variable.curved_inputs:
                x, seen = (evaluate(tree, each, variable.states) for each in (table, self.table))
                outside |= (x < seen.min()) | (x > seen.max())
        if count := int(outside.sum()):
            message = f"At {counted(count, 'input')}, a curve is continued beyond its data."
            found.append(note("extrapolation", message, count))
        if not set(needed := self._left.trial_columns) <= set(table):
            message = f"Without {' and '.join(needed)}, each prediction is of a single trial."
            found.append(note("one-trial", message))
        return found

    def encode(self, inputs: Any) -> dict[str, Any]:
        table = self.query(inputs)
        arrays = super().encode(None if inputs is None else table) | self._left.second_column(table)
        for each in self.groupings:
            arrays[part_name("groups", each.name)] = each.labels(table)
            arrays |= {part_name("columns", x.name): x.columns(table) for x in each.slopes}
        return arrays | {"offset": self.offset(table)}

    @property
    def offsets(self) -> Array | None:
        return self.offset(self.table) if self.parsed.offsets else None

    def offset(self, table: pd.DataFrame) -> Array:
        each = (evaluate(self.parsed.expressions[name], table, {}) for name in self.parsed.offsets)
        return sum(each, np.zeros(len(table)))

    def columns(self, table: pd.DataFrame) -> Array:
        """Those of the terms, in order."""
        each = (t.training if table is self.table else t.columns(table) for t in self.terms)
        return np.hstack([np.zeros((len(table), 0)), *each])

    @property
    def places(self) -> list[Array]:
        """Of each term among the columns."""
        ends = np.cumsum([term.width for term in self.terms])
        return [np.arange(end - t.width, end) for t, end in zip(self.terms, ends, strict=True)]

    def effects_at(self, centre: Array) -> Any:
        """A sparse matrix that gives the intercept and each cell's effect, in the data's units.

        It takes the intercept at `centre`, and then the coefficients of the columns.
        """
        undone = at_zero([self._intercept, *self.terms])
        undone[0, 1:] = undone[[0], 1:].toarray() - centre
        cells = sparse.block_diag([sparse.eye_array(1), *(term.cells for term in self.terms)])
        return sparse.csr_array(cells @ undone)

    @property
    def parts(self) -> dict[str, Part]:
        found = {
            t.name: Part(
                self.parsed.columns(*t.product), t.columns, is_smooth=isinstance(t, SmoothTerm)
            )
            for t in self.terms
        }
        if offsets := self.parsed.offsets:
            found[_OFFSET] = Part(self.parsed.columns(*offsets), self.offset, True)
        return found

    @property
    def levels(self) -> dict[str, Sequence[Any]]:  # type: ignore[override]
        flags = (name for name in self.table if self.table[name].infer_objects().dtype.kind == "b")
        variables = (variable for term in self.terms for variable in term.variables)
        factors = {name: v.levels for v in variables if v.levels and (name := column_of(v.tree))}
        return {**dict.fromkeys(flags, (False, True)), **factors}

    def effect_functions(self) -> Functions:
        """The intercept and each cell's effect, in the data's units."""
        rows = self.effects_at(np.zeros(self.width - 1)).toarray()
        found = {t.name: rows[:, 1 + at] for t, at in zip(self.terms, self.places, strict=True)}
        return found | {CONSTANT: rows[:, :1], _OFFSET: np.zeros((len(rows), 1))}

    @property
    def _block_places(self) -> dict[str, Array]:
        """Among the columns of the terms. The numeric block comes first."""
        names = np.repeat([term.block for term in self.terms], [t.width for t in self.terms])
        ordered = sorted(dict.fromkeys(names.tolist()), key=lambda name: name != NUMERIC)
        return {name: np.flatnonzero(names == name) for name in ordered}

    def blocks(self, scales: Scales) -> list[ColumnBlock]:
        _ = self.whitening  # which refuses collinear terms
        terms, found = {term.block: term for term in self.terms}, intercept_block(self.response)
        has_noise = bool(self.response.likelihood.noise)
        for name, at in self._block_places.items():
            term, variable = terms[name], part_name("weights", name)
            scale, has_g = (
                term.prior_scale(scales, has_noise=has_noise),
                term.learns_scale or has_noise,
            )
            found.append(ColumnBlock(variable, f"{name}, {term.basis}", 1 + at, scale, has_g))
        return found

    @property
    def remark(self) -> str:  # type: ignore[override]
        return (
            " Smooths were natural cubic splines, with a normal prior on their curvature whose "
            "scale was integrated out (Wood 2017)."
        ) * any(term.learns_scale for term in self.terms)

    @property
    def is_orthogonal(self) -> bool:
        return not self.groupings and all(term.block == NUMERIC for term in self.terms)

    @cached_property
    def whitening(self) -> tuple[Array, Array]:
        """The places of the numeric columns, and the matrix that makes those orthogonal."""
        if not (numeric := [term for term in self.terms if term.block == NUMERIC]):
            return np.zeros(0, int), np.eye(0)
        return self._block_places[NUMERIC], whitened(numeric, 1 / self.response.relative_sd).matrix

    @cached_property
    def centre(self) -> Array:
        weights = self.response.relative_sd**-2
        return np.concatenate([[], *(weights @ t.training / weights.sum() for t in self.terms)])

    def _white(self, constants: Array, centred: Array) -> Array:
        places, matrix = self.whitening
        centred[:, places] = centred[:, places] @ matrix
        return np.hstack([constants, centred])

    @cached_property
    def training(self) -> Array:
        return self._white(np.ones((len(self.y), 1)), self.columns(self.table) - self.centre)

    def at(self, inputs: Any) -> Array:
        if inputs is None or inputs is self.table:
            return self.training
        table = self.query(inputs)
        return self._white(np.ones((len(table), 1)), self.columns(table) - self.centre)

    def of_functions(self, functions: Functions) -> Array:
        constants = functions[CONSTANT]
        columns = np.hstack([constants[:, :0], *(functions[term.name] for term in self.terms)])
        return self._white(constants, columns - constants * self.centre)

    def to_effects(self) -> Array:
        effects = self.effects_at(self.centre).toarray()
        return self._white(effects[:, :1], effects[:, 1:])


def whitened(terms: Sequence[Term], row_scales: Array | float = 1.0) -> Whitening:
    white = Whitening(columns := np.hstack([term.training for term in terms]), row_scales)
    owners = np.repeat([term.name for term in terms], [term.width for term in terms])
    if names := list(dict.fromkeys(owners[white.dependent].tolist())):
        raise ModelError(
            f"The terms {names[:10]} are collinear in these {len(columns):,} rows: one is a "
            "combination of the others. Drop some."
        )
    return white
