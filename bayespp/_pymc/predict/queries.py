"""Checking the inputs at which a user asks for predictions, and turning labels into positions."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from bayespp._core.arrays import Array
from bayespp._core.errors import ModelError
from bayespp._core.inputs.checks import real_array
from bayespp._core.interfaces.predictive import Query
from bayespp._core.results.diagnostics import Diagnostic
from bayespp._pymc.predict.groups import GroupDimensions, is_text
from bayespp._pymc.predict.inputs import Input, ModelInputs


@dataclass(frozen=True)
class NewRows:
    """An array for each input. Those in `by_group` have the entries that new groups add.

    `lengths` maps each old number of groups to the new one.
    """

    arrays: Mapping[str, Array]
    rows: int
    by_group: Mapping[Input, Array] = field(default_factory=dict)
    lengths: Mapping[int, int] = field(default_factory=dict)
    notes: tuple[Diagnostic, ...] = ()


def _keys(each: Input) -> list[str]:
    return list(dict.fromkeys([each.name, each.dim or each.name]))


class QueryReader:
    """Reads one query. `inputs` are the arrays that need a value in each row."""

    def __init__(self, model: ModelInputs, inputs: Mapping[str, Input], query: Query) -> None:
        self.model, self.inputs, self.query = model, inputs, query
        self.groups = GroupDimensions(model, query)
        self.given = self._by_name(query.inputs)

    def _known_keys(self) -> set[str]:
        return known_keys(self.model, self.inputs)

    def _by_name(self, given: Any) -> Mapping[str, Any]:
        names = list(self.inputs)
        if given is None or isinstance(given, Mapping):
            for name in {} if self.query.lenient else given or {}:
                if name not in self._known_keys():
                    self._refuse_key(name)
            return given or {}
        columns = list(getattr(given, "columns", ()))
        if set(columns) & self._known_keys() or (columns and not names and self.query.lenient):
            return {name: given[name] for name in columns}
        if not names:
            raise ModelError(self.model.without_inputs)
        if len(names) != 1:
            raise ModelError(
                f"The model has the inputs {names}. Give them as a dict or a DataFrame."
            )
        if columns and self.inputs[names[0]].array.ndim == 1:
            raise ModelError(f"The input {names[0]!r} is missing from the columns {columns}.")
        return {names[0]: given}

    def _refuse_key(self, name: str) -> None:
        if name in [variable.name for variable in self.model.graph.data]:
            raise self.model.unreached_error(name)
        if not self.inputs:
            raise ModelError(self.model.without_inputs)
        choices = [" or ".join(map(repr, _keys(each))) for each in self.inputs.values()]
        raise ModelError(f"The model has no input {name!r}. Its inputs are {', '.join(choices)}.")

    def _numbers(self, each: Input, given: Any, *, gaps: bool) -> Array:
        graph, name, like = self.model.graph, each.name, each.array
        labels = list(graph.coords.get(graph.dims.get(name, [None])[-1], ()))
        if labels and set(labels) <= set(getattr(given, "columns", ())):
            given = given[labels]
        values = real_array(name, given)
        if values.ndim == like.ndim - 1:
            values = values[None] if like.shape[1:] != (1,) else values[:, None]
        if like.ndim == 1 and values.shape[1:] == (1,):
            values = values[:, 0]
        if values.shape[1:] != like.shape[1:]:
            wanted = ", ".join(map(str, ("rows", *like.shape[1:])))
            raise ModelError(f"{name!r} must have the shape ({wanted}), not {np.shape(given)}.")
        allowed = (gaps & np.isnan(values)) | (np.isinf(like).any() & np.isinf(values))
        if not np.all(np.isfinite(values) | allowed):
            raise ModelError(f"{name!r} has a missing or infinite value. Remove that row.")
        if each.whole and np.any(bad := values % 1 > 0):
            what = ", which is not a group" if each.lookups else ""
            raise ModelError(
                f"The model needs whole numbers in {name!r}, not {values[bad].flat[0]:g}{what}."
            )
        return values

    def _read(self, each: Input, *, gaps: bool) -> tuple[Array, bool] | None:
        """The input's values, and whether they were one value for all rows."""
        keys = [key for key in _keys(each) if key in self.given]
        sharing = [other.name for other in self.inputs.values() if other.dim == each.dim]
        if keys == [each.dim] and len(sharing) > 1 and each.dim != each.name:
            raise ModelError(f"Both {sharing} index {each.dim!r}. Give each under its own name.")
        if not keys:
            return None
        given = self.given[keys[-1] if len(sharing) == 1 else keys[0]]
        if each.dim and ((each.dim in keys and len(sharing) == 1) or is_text(given)):
            return self.groups.positions(each, given), not np.ndim(given)
        values = self._numbers(each, given, gaps=gaps)
        if each.dim:
            self.groups.note_positions(each, values)
        return values, not np.ndim(given)

    def _row_count(self, read: Mapping[str, tuple[Array, bool]]) -> int:
        lengths = {name: len(values) for name, (values, single) in read.items() if not single}
        if not self.inputs:
            lengths = {name: len(x) for name, x in self.given.items() if np.ndim(x)}
        if self.query.steps:
            lengths["steps"] = self.query.steps
        if len(set(lengths.values())) > 1:
            raise ModelError(f"The inputs must have the same number of rows, not {lengths}.")
        if not (rows := max(lengths.values(), default=1)):
            raise ModelError("The inputs have no rows.")
        return rows

    def _by_group(self, each: Input, members: Array, rows: int) -> Array:
        """The entries that new groups add to an array, from a value for each query."""
        if (read := self._read(each, gaps=True)) is None:
            raise ModelError(
                f"Each group has its own {each.name!r}, so a new group needs one too. Give "
                f"{' or '.join(map(repr, _keys(each)))} a value for each query."
            )
        if len(read[0]) != rows and not read[1]:
            raise ModelError(f"{each.name!r} needs a value for each of the {rows:,} queries.")
        values = np.broadcast_to(read[0], (rows, *read[0].shape[1:]))
        return self.groups.new_entries(each, members, values)

    def new_rows(self) -> NewRows:
        read = {k: self._read(each, gaps=bool(each.modelled)) for k, each in self.inputs.items()}
        found = {name: pair for name, pair in read.items() if pair}
        if self.query.steps:  # an input with a distribution of its own is forecast too
            for name, each in self.inputs.items():
                if each.modelled and name not in found:
                    found[name] = np.full((1, *each.array.shape[1:]), np.nan), True
        if missing := [name for name in self.inputs if name not in found]:
            is_modelled = any(self.inputs[name].modelled for name in missing)
            advice = " NaN draws one from its own distribution." if is_modelled else ""
            raise ModelError(
                f"Values are missing for {missing}. Give every input of the model.{advice}"
            )
        rows = self._row_count(found)
        arrays = {k: np.broadcast_to(x, (rows, *x.shape[1:])) for k, (x, _) in found.items()}
        by_group: dict[Input, Array] = {}
        waiting = self.groups.reach({self.inputs[name]: x for name, x in arrays.items()})
        while waiting:
            length, members = waiting.popitem()
            for each in self.model.by_group(length).values():
                if each.name not in [done.name for done in by_group]:
                    by_group[each] = self._by_group(each, members, rows)
                    whole = np.concatenate([each.array, by_group[each]])
                    waiting |= self.groups.reach({each: whole[members]}, each.lookups)
        self._check_unused(by_group)
        return NewRows(arrays, rows, by_group, self.groups.lengths, tuple(self.groups.notes))

    def _check_unused(self, by_group: Mapping[Input, Array]) -> None:
        """Without a new group, what is given for the groups must be what was fitted."""
        used = {key for each in (*self.inputs.values(), *by_group) for key in _keys(each)}
        for length, members in self.groups.members.items():
            for each in self.model.by_group(length).values():
                if set(_keys(each)) & set(self.given) - used:
                    self._by_group(each, members, len(members))


def known_keys(model: ModelInputs, inputs: Mapping[str, Input]) -> set[str]:
    """The names under which a query may give values."""
    lengths = {lookup.length for lookup in model.lookups}
    by_group = [each for length in lengths for each in model.by_group(length).values()]
    return {key for each in (*inputs.values(), *by_group) for key in _keys(each)}
