"""Dividing rows into folds."""

import copy
import numbers
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from bayespp._core.arrays import Array
from bayespp._core.errors import ModelError
from bayespp._core.inputs import checks
from bayespp._core.inputs.alignment import Indexes, indexes_of, matched
from bayespp._core.inputs.labels import as_labels
from bayespp._numerics.folds import fold_rows
from bayespp._selection.schemes import Fold, Folds, Future, OneOut, Scheme

_STRATA = 10  # for a target with more distinct values than this


def _codes(name: str, values: Any, rows: int) -> Array:
    labels = as_labels(name, values)
    if len(labels) != rows:
        raise ModelError(f"{name} has {len(labels):,} labels for {rows:,} observations.")
    places = {label: code for code, label in enumerate(dict.fromkeys(labels))}
    return np.array([places[label] for label in labels])


def _is_sequence(value: Any) -> bool:
    return hasattr(value, "__len__") and not isinstance(value, str)


def _given(folds: Any, rows: int) -> Array:
    """A label for each row, or the rows of each fold."""
    if not (isinstance(folds, list | tuple) and folds and _is_sequence(folds[0])):
        return _codes("folds", folds, rows)
    members = [checks.counts("The rows of a fold", fold) for fold in folds]
    listed = np.concatenate(members)
    if not np.array_equal(np.sort(listed), np.arange(rows)):
        raise ModelError(f"The folds must hold each row from 0 to {rows - 1:,} exactly once.")
    labels = np.repeat(np.arange(len(members)), list(map(len, members)))
    return _codes("folds", labels[np.argsort(listed)], rows)


def _are_pairs(folds: Any) -> bool:
    first = folds[0] if isinstance(folds, list | tuple) and folds else None
    return isinstance(first, list | tuple) and len(first) == 2 and all(map(_is_sequence, first))


def _checked_pair(pair: Any, units: Array) -> tuple[Array, Array]:
    if not all(map(len, pair)):
        raise ModelError("Each split needs some rows to train on, and some to hold out.")
    train, test = (np.unique(checks.counts("The rows of a split", x)).astype(int) for x in pair)
    if max(train.max(), test.max()) >= len(units):
        raise ModelError(f"The rows of a split must be from 0 to {len(units) - 1:,}.")
    if np.isin(units[test], units[train]).any():
        raise ModelError("A split trains on rows that it holds out, or on rows of the same group.")
    return train, test


def _strata(stratify: Any, y: Array) -> Array:
    if stratify is not True:
        return _codes("stratify", stratify, len(y))
    values, codes = np.unique(y, return_inverse=True)
    return codes if len(values) <= _STRATA else np.searchsorted(np.sort(y), y) * _STRATA // len(y)


def _deal_groups(groups: Array, strata: Array, count: int, rng: np.random.Generator) -> Array:
    """Largest first, each group goes to the fold that most lacks rows of its strata."""
    contents = np.zeros((groups.max() + 1, strata.max() + 1))
    np.add.at(contents, (groups, strata), 1)
    held, homes = np.zeros((count, contents.shape[1])), np.empty(len(contents), dtype=int)
    for group in np.lexsort((rng.random(len(contents)), -contents.sum(axis=1))):
        homes[group] = np.lexsort((held.sum(axis=1), held @ contents[group]))[0]
        held[homes[group]] += contents[group]
    return homes[groups]


def _refuse_two_orders(given: dict[str, Any]) -> None:
    first = indexes_of(given)[:1]
    if moved := [name for name, x in given.items() if matched(name, x, first) is not x]:
        raise ModelError(
            f"{moved[0]} has its index in another order than the other labels, and the model's "
            "rows have no index to match them by. Put all in the order of the rows."
        )


@dataclass(frozen=True)
class Folding:
    """How to divide rows. With its seed, every model of the same data gets the same folds."""

    folds: Any = None
    groups: Any = None
    stratify: Any = False
    joint: bool = False
    future: int | None = None
    horizon: int = 1
    seed: int = 0

    def __post_init__(self) -> None:
        if isinstance(self.folds, Iterator):  # every model needs them
            object.__setattr__(self, "folds", list(self.folds))
        if self.future is None and checks.whole("horizon", self.horizon, 1) > 1:
            raise ModelError("horizon needs future, the number of rows to train on first.")
        if self.joint and not self._divides and self.future is None:
            raise ModelError("joint needs groups or folds, whose rows are scored together.")
        if self.future is not None and self._divides:
            raise ModelError("future takes the rows in their order, without folds or groups.")

    @property
    def _stratified(self) -> bool:
        return self.stratify is not None and self.stratify is not False

    @property
    def _divides(self) -> bool:
        return self.folds is not None or self.groups is not None or self._stratified

    @property
    def asked_for(self) -> bool:
        return self._divides or self.joint or self.future is not None

    @property
    def _is_splitter(self) -> bool:
        return hasattr(self.folds, "split") and not isinstance(self.folds, str)

    @property
    def may_be_in_order(self) -> bool:
        """Whether every split could train on the first rows alone."""
        return self.future is not None or self._is_splitter or _are_pairs(self.folds)

    def for_rows(self, indexes: Indexes) -> "Folding":
        """With its labelled arguments in the order of a model's rows."""
        given = {name: getattr(self, name) for name in ("folds", "groups", "stratify")}
        own = {name: matched(name, x, indexes, spare=True) for name, x in given.items()}
        if not indexes and len(indexes_of(own)) > 1:  # then nothing says which order is the rows'
            _refuse_two_orders(own)
        return replace(self, **own)

    def by_cell(self, lines: int, cells: int) -> "Folding":
        """Where the target is a table, a label for each of its lines stands for all its cells."""
        given = {name: getattr(self, name) for name in ("folds", "groups", "stratify")}
        flat = {k: x for k, x in given.items() if hasattr(x, "__len__") and not _are_pairs(x)}
        each = {k: x for k, x in flat.items() if len(x) == lines < cells and np.ndim(x) == 1}
        repeated: dict[str, Any] = {
            k: np.repeat(np.asarray(x), cells // lines) for k, x in each.items()
        }
        return replace(self, **repeated)

    def units(self, rows: int) -> Array:
        """The rows that count as one independent observation."""
        return np.arange(rows) if self.groups is None else _codes("groups", self.groups, rows)

    def divide(self, y: Array) -> Array | None:
        """The fold of each row, from 0, or None for leaving one out."""
        rows, units = len(y), self.units(len(y))
        if isinstance(self.folds, numbers.Number):
            count = checks.whole("folds", self.folds, 2, max(units.max() + 1, 2))
            rng = np.random.default_rng(self.seed)
            strata = _strata(self.stratify, y) if self._stratified else np.zeros(rows, dtype=int)
            if self.groups is None:
                return np.argsort(np.lexsort((rng.random(rows), strata))) % count
            folds = _deal_groups(units, strata, count, rng)
        elif self._stratified:
            raise ModelError("stratify needs a number of folds, such as folds=10.")
        elif self.folds is not None:
            folds = _given(self.folds, rows)
            if len(set(zip(units, folds, strict=True))) > units.max() + 1:
                raise ModelError("The given folds split a group. Keep each group in one fold.")
        elif self.groups is None:
            return None
        else:
            folds = units
        if not folds.any():
            raise ModelError("Cross-validation needs at least two folds.")
        return folds

    def _pairs(self, y: Array) -> list[Any]:
        if not self._is_splitter:
            return list(self.folds)
        splitter = copy.deepcopy(self.folds)
        if getattr(splitter, "random_state", 0) is None:  # or it would use NumPy's global state
            splitter.random_state = self.seed % 2**32
        groups = None if self.groups is None else self.units(len(y))
        try:
            return list(splitter.split(np.zeros((len(y), 1)), y, groups))
        except ValueError as error:
            raise ModelError(f"{type(splitter).__name__} cannot split the rows: {error}") from error

    def _entries(self, folds: Array) -> Array:
        """For rows in these folds, which are scored together: a group, or else a whole fold."""
        if not self.joint:
            return np.arange(len(folds))
        return _codes("groups", folds if self.groups is None else self.groups, len(folds))

    def _partition(self, folds: Array) -> Scheme:
        entries = self._entries(folds)
        if self.joint and entries.max() == folds.max():
            return OneOut(entries)
        return Folds([Fold(rows, entries[rows]) for rows in fold_rows(folds)])

    def _of_pairs(self, y: Array) -> Scheme:
        rows, units = len(y), self.units(len(y))
        pairs = [_checked_pair(pair, units) for pair in self._pairs(y)]
        tests = np.concatenate([test for _, test in pairs])
        complete = all(len(train) + len(test) == rows for train, test in pairs)
        if complete and np.array_equal(np.sort(tests), np.arange(rows)):
            folds = np.repeat(np.arange(len(pairs)), [len(test) for _, test in pairs])
            if len(pairs) == rows:
                return OneOut(np.arange(rows))
            return self._partition(folds[np.argsort(tests)])
        labels, each, count = self._entries(np.zeros(rows)), [], 0
        for train, test in pairs:
            entries = count + _codes("groups", labels[test], len(test))
            each.append(Fold(test, entries, train))
            count = entries.max() + 1
        return Folds(each)

    def scheme(self, y: Array) -> Scheme:
        """`y` has a value for each row, by which to stratify."""
        if self.future is not None:
            first = checks.whole("future", self.future, 1, len(y) - 1)
            return Future(first, len(y), checks.whole("horizon", self.horizon, 1, len(y) - first))
        if self.may_be_in_order and not self._stratified:
            return self._of_pairs(y)
        folds = self.divide(y)
        return OneOut(np.arange(len(y))) if folds is None else self._partition(folds)
