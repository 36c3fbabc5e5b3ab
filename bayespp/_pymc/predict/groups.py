"""The groups that a query names: old ones by label or position, and new ones."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from bayespp._core.arrays import Array
from bayespp._core.errors import ModelError
from bayespp._core.inputs.labels import as_labels, place_of, spelling
from bayespp._core.interfaces.predictive import Query
from bayespp._core.results.diagnostics import Diagnostic, note
from bayespp._pymc.predict.inputs import Input, ModelInputs
from bayespp._pymc.predict.lookups import Lookup

_MOST_SKIPPED = 10_000  # positions between the last group and a new one
_SHOWN = 5


def is_text(values: Any) -> bool:
    """Whether there is a word among the values, which cannot be a position."""
    return any(isinstance(x, str) and not x.isdigit() for x in np.ravel(np.array(values, object)))


class GroupDimensions:
    """After `reach`, `lengths` maps each number of groups that grew to its new value, and
    `members` maps every number of groups to the position of each query among them."""

    def __init__(self, model: ModelInputs, query: Query) -> None:
        self.model, self.query = model, query
        self.lengths: dict[int, int] = {}
        self.members: dict[int, Array] = {}
        self.notes: list[Diagnostic] = []
        self._new: dict[str, dict[str, int]] = {}

    def _labels(self, each: Input) -> list[Any]:
        return list(self.model.graph.pymc.coords[each.dim])

    def positions(self, each: Input, given: Any) -> Array:
        """The values of an index that stand for these labels."""
        assert each.dim
        known, labels = self._labels(each), as_labels(each.dim, given)
        if isinstance(known[0], np.datetime64 | pd.Timestamp):
            known = list(map(pd.Timestamp, known))
            labels = list(pd.to_datetime(np.atleast_1d(given)))
        find, new = place_of(known), self._new.setdefault(each.dim, {})
        found = {}
        for label in dict.fromkeys(labels):
            found[label] = find(label)
            if found[label] is None:
                if not self.query.new_groups:
                    shown = ", ".join(map(repr, known[:_SHOWN])) + (
                        ", ..." if known[_SHOWN:] else ""
                    )
                    raise ModelError(
                        f"{label!r} is not a label of {each.dim!r}, which has {shown}. If it is a "
                        "new group, say new_groups=True."
                    )
                found[label] = new.setdefault(spelling(label), len(known) + len(new))
        return np.array([found[label] for label in labels], dtype=float) + each.lookups[0].offset

    def note_positions(self, each: Input, values: Array) -> None:
        """Point out a position that is also a label, and of another group."""
        labels = list(map(spelling, self._labels(each)))
        for value in np.unique(values).astype(int):
            position = value - each.lookups[0].offset
            if (
                str(value) in labels
                and 0 <= position < len(labels)
                and labels[position] != str(value)
            ):
                message = (
                    f"{each.name!r} takes positions, so {value} reached the {each.dim!r} that is "
                    f"labelled {labels[position]}. To give labels, use the key {each.dim!r}."
                )
                self.notes.append(note("position-not-label", message, value))
                return

    def _check_range(self, name: str, lookup: Lookup, positions: Array) -> None:
        goes_on = self.query.new_groups or (self.query.steps and lookup.is_along_time)
        end = lookup.length + (len(positions) + _MOST_SKIPPED if goes_on else 0)
        if np.any(outside := (positions < lookup.least) | (positions >= end)):
            position = positions[outside].flat[0]
            advice = " If it is a new group, say new_groups=True." if position > 0 else ""
            raise ModelError(
                f"{name!r} holds {position + lookup.offset:g}, which is not a group that the model "
                f"has: they run from {lookup.offset} to {lookup.length - 1 + lookup.offset}."
                + ("" if goes_on else advice)
            )

    def reach(
        self, arrays: Mapping[Input, Array], lookups: Sequence[Lookup] | None = None
    ) -> dict[int, Array]:
        """Check every index at these values. Return `members` for the lengths that have grown."""
        grew = {}
        for name, lookup, positions in self.model.indices_at(arrays, lookups):
            self._check_range(name, lookup, positions)
            members = positions.reshape(len(positions), -1)[:, 0]
            if (end := int(positions.max()) + 1) > lookup.length:
                self.lengths[lookup.length] = max(end, self.lengths.get(lookup.length, 0))
                grew[lookup.length] = self.members[lookup.length] = members
            self.members.setdefault(lookup.length, members)
        return grew

    def new_entries(self, each: Input, members: Array, values: Array) -> Array:
        """What the new groups add to an array. Every query must agree with its group."""
        length = len(each.array)
        whole = np.full((self.lengths.get(length, length), *values.shape[1:]), np.nan)
        said = np.isfinite(values.reshape(len(values), -1)).all(axis=1)
        whole[members[said]] = values[said]
        whole[:length] = each.array
        if not np.allclose(whole[members[said]], values[said]):
            raise ModelError(
                f"{each.name!r} has one value for each group, and the queries give a group "
                "another. Leave it missing for the groups that were fitted."
            )
        if np.isnan(whole[members]).any():
            raise ModelError(f"A new group has no value for {each.name!r}.")
        return np.where(np.isnan(whole), whole[0], whole)[length:]  # positions that no query has
