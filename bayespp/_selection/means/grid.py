"""The reference grid: the cells of a table of means, as linear functions of the coefficients."""

import math
from collections.abc import Mapping, Sequence
from itertools import product
from typing import Any

import numpy as np
import pandas as pd

from bayespp._core.arrays import Array
from bayespp._core.errors import ModelError
from bayespp._core.inputs import checks
from bayespp._core.inputs.labels import as_labels, place_of, spelling
from bayespp._core.interfaces.linear_predictor import CONSTANT, Functions, LinearPredictor, Part
from bayespp._core.results.diagnostics import Diagnostic, note

_ALONG, _ACROSS = 9, 3  # values of a number that is the variable, and of one in `by`
_ALONG_A_SMOOTH = 33
_MOST_CELLS, _MOST_AVERAGED = 5000, 1_000_000


class ReferenceGrid:
    """`cells` has a column for the variable and for each of `by`. The first changes slowest.

    A nested factor has cells only within the levels that it lies in.
    """

    def __init__(self, predictor: LinearPredictor, variable: Any, by: Any, at: Any) -> None:
        self.predictor, parts = predictor, predictor.parts.values()
        self.inputs = list(dict.fromkeys(name for part in parts for name in part.inputs))
        self.levels = dict(predictor.levels)
        for name in set(self.inputs) - set(self.levels):  # labels that only a comparison reads
            if pd.api.types.infer_dtype(predictor.data[name]) in ("string", "categorical", "mixed"):
                self.levels[name] = sorted(set(predictor.data[name]), key=str)
        by = [] if by is None else [by] if isinstance(by, str) else list(by)
        self.names = [self._column(name) for name in (variable, *by)]
        if len(set(self.names)) < len(self.names):
            raise ModelError(f"The variable and by must all differ, unlike {self.names}.")
        if not isinstance(at := {} if at is None else at, Mapping):
            raise ModelError('at must be a dict, such as {"age": 30}.')
        self.at = {self._column(name): values for name, values in at.items()}
        self.values = {name: self._values(name) for name in self.inputs}
        self.nests = self._nests()
        for inner, seen in self.nests.items():  # what at= leaves of one limits the other
            self.nests[inner] = seen = seen[seen.isin(self.values).all(axis=1)]
            for name in seen:
                self.values[name] = [x for x in self.values[name] if x in set(seen[name])]
        if (count := math.prod(len(self.values[name]) for name in self.names)) > _MOST_CELLS:
            raise ModelError(f"{count:,} cells are over the limit of {_MOST_CELLS:,}. Use at=.")
        self.cells = self._existing(self._table(self.names), self.nests)
        if self.cells.empty:
            raise ModelError("No row has the levels that at= gives.")

    def _column(self, name: Any) -> str:
        """A term of one column, such as C(dose), stands for that column."""
        part = self.predictor.parts.get(name) if isinstance(name, str) else None
        found = part.inputs[0] if part and len(part.inputs) == 1 else name
        if not isinstance(found, str) or found not in self.inputs:
            raise ModelError(f"{name!r} is in no fixed term. Those have {self.inputs[:50]}.")
        return found

    def _levels(self, name: str, levels: Sequence[Any]) -> list[Any]:
        find, given = place_of(levels), as_labels(f"at[{name!r}]", self.at[name])
        if unknown := [label for label in given if find(label) is None]:
            raise ModelError(f"{name!r} has no level {unknown[0]!r}, only {list(levels[:20])}.")
        return [levels[place] for place in sorted({find(label) or 0 for label in given})]

    def _values(self, name: str) -> list[Any]:
        column, levels = self.predictor.data[name].infer_objects(), self.levels.get(name)
        if name in self.at and not np.size(self.at[name]):
            raise ModelError(f"at gives no value of {name!r}.")
        if levels:
            return self._levels(name, levels) if name in self.at else list(levels)
        if pd.api.types.infer_dtype(column) in ("date", "datetime64"):
            column = pd.to_datetime(column)
            given = pd.to_datetime(np.atleast_1d(self.at[name])) if name in self.at else None
        else:
            column = column.astype(float)
            given = checks.column(f"at[{name!r}]", self.at[name]) if name in self.at else None
        if given is not None:
            return list(dict.fromkeys(given.tolist()))
        count, distinct = _ALONG if name == self.names[0] else _ACROSS, sorted(set(column))
        parts = self.predictor.parts.values()
        if count == _ALONG and any(part.is_smooth and name in part.inputs for part in parts):
            count = _ALONG_A_SMOOTH
        if name not in self.names:
            return distinct if len(distinct) == 2 else [column.mean()]
        steps = np.linspace(0, 1, count)
        spaced = [distinct[0] + step * (distinct[-1] - distinct[0]) for step in steps.tolist()]
        return distinct if len(distinct) <= count else spaced

    def _table(self, names: Sequence[str]) -> pd.DataFrame:
        return pd.DataFrame(list(product(*(self.values[name] for name in names))), columns=names)

    @staticmethod
    def _existing(table: pd.DataFrame, nests: Mapping[str, pd.DataFrame]) -> pd.DataFrame:
        for inner, seen in nests.items():
            if inner in table and len(shared := [name for name in seen if name in table]) > 1:
                rows = pd.MultiIndex.from_frame(table[shared].astype(object))
                table = table[rows.isin(pd.MultiIndex.from_frame(seen[shared]))]
        return table.reset_index(drop=True)

    def _nests(self) -> dict[str, pd.DataFrame]:
        """Each factor that the data or the formula nest in others, with the levels that exist."""
        data, parts, found = self.predictor.data, self.predictor.parts.values(), {}
        factors = [name for name in self.inputs if name in self.levels]

        def is_within(inner: str, outer: str) -> bool:
            has = {(inner in part.inputs, outer in part.inputs) for part in parts}
            is_written = (False, True) in has and (True, False) not in has
            return (
                is_written or len(data[[inner, outer]].drop_duplicates()) == data[inner].nunique()
            )

        for inner in factors:
            if outers := [name for name in factors if name != inner and is_within(inner, name)]:
                found[inner] = data[[*outers, inner]].drop_duplicates().astype(object)
        return found

    def _weights(self, table: pd.DataFrame) -> Array:
        """The levels of a nested factor share the weight of the level that they lie in."""
        weights = np.ones(len(table))
        for inner, seen in self.nests.items():
            if inner in table:
                sizes = seen.groupby(list(seen)[:-1])[inner].transform("size").to_numpy()
                rows = pd.MultiIndex.from_frame(table[list(seen)].astype(object))
                weights *= np.r_[1 / sizes, 0][pd.MultiIndex.from_frame(seen).get_indexer(rows)]
        return weights

    def _at_its_mean(self, part: Part) -> bool:
        return part.is_offset and not set(part.inputs) & {*self.at, *self.names}

    def _averaged(self, part: Part) -> Array:
        """A term needs only the combinations of its own inputs, however many others exist."""
        if self._at_its_mean(part):
            return np.full((len(self.cells), 1), np.mean(part.at(self.predictor.data)))
        inputs = dict.fromkeys(part.inputs)
        for seen in [*self.nests.values()] * len(self.nests):
            if set(seen) & set(inputs) and list(seen)[-1] in (*inputs, *self.names):
                inputs |= dict.fromkeys(seen)
        own = [name for name in self.names if name in inputs]
        sizes = [len(self.values[name]) for name in own]
        if math.prod(len(self.values[name]) for name in inputs) > _MOST_AVERAGED:
            raise ModelError(f"The grid of {list(inputs)} has over {_MOST_AVERAGED:,} rows.")
        table = self._table([*own, *(name for name in inputs if name not in own)])
        columns = np.asarray(part.at(table), float).reshape(
            *sizes, len(table) // math.prod(sizes), -1
        )
        weights = self._weights(table).reshape(*sizes, -1, 1)
        places = tuple(pd.Index(self.values[name]).get_indexer(self.cells[name]) for name in own)
        if not (totals := weights.sum(axis=-2)[places]).all():
            raise ModelError(f"{own} are nested, so some of their cells do not exist. Name fewer.")
        means = (weights * columns).sum(axis=-2)[places] / totals
        return np.broadcast_to(means, (len(self.cells), columns.shape[-1]))

    def functions(self) -> Functions:
        found = {name: self._averaged(part) for name, part in self.predictor.parts.items()}
        return found | {CONSTANT: np.ones((len(self.cells), 1))}

    @property
    def index(self) -> pd.Index:
        if len(self.names) > 1:
            return pd.MultiIndex.from_frame(self.cells)
        return pd.Index(self.cells[self.names[0]])

    @property
    def is_numeric(self) -> bool:
        return self.names[0] not in self.levels

    def conditions(self) -> list[str]:
        """What was done with the other inputs, in words."""
        parts = [part for part in self.predictor.parts.values() if not self._at_its_mean(part)]
        used = {name for part in parts for name in part.inputs}
        others = [name for name in self.inputs if name in used and name not in self.names]
        over = [name for name in others if len(self.values[name]) > 1]
        held = [f"{name} = {label(self.values[name][0])}" for name in others if name not in over]
        held += ["the mean offset"] * (len(parts) < len(self.predictor.parts))
        found = [f"averaged over {', '.join(over)}"] if over else []
        return found + ([f"at {', '.join(held)}"] if held else [])

    def notes(self) -> list[Diagnostic]:
        data, found, nests = self.predictor.data, [], self._nests()
        for name, part in self.predictor.parts.items():
            factors = [x for x in part.inputs if x in self.predictor.levels]
            if len(factors) < 2:
                continue
            cells = pd.MultiIndex.from_product([self.levels[x] for x in factors], names=factors)
            cells = pd.MultiIndex.from_frame(self._existing(cells.to_frame(index=False), nests))
            if len(empty := cells[~cells.isin(pd.MultiIndex.from_frame(data[factors]))]):
                first = ", ".join(
                    f"{x} = {label(y)}" for x, y in zip(factors, empty[0], strict=True)
                )
                message = (
                    f"{len(empty):,} of the cells of {name} have no rows, and rest on the prior. "
                    f"One is {first}."
                )
                found.append(note("empty-cells", message, len(empty)))
        for name in (x for x in self.at if x not in self.levels):
            values, column = self.values[name], data[name].infer_objects()
            if column.dtype.kind in "iufM" and (
                min(values) < column.min() or max(values) > column.max()
            ):
                found.append(note("extrapolation", f"at= takes {name} beyond the data.", 1))
        return found


def label(value: Any) -> str:
    if isinstance(value, float) and not value.is_integer():
        return f"{value:.6g}"
    return spelling(value).removesuffix(" 00:00:00")
