"""Millions of models as mappings by label, with no object for each."""

from collections.abc import Callable, Iterator, Mapping
from functools import cached_property
from typing import Any

import numpy as np

from bayespp._core.arrays import Array
from bayespp._core.errors import ModelError
from bayespp._numerics.subsets.scores import WeightedModels
from bayespp.models._regression.submodels import Submodels


def _keys(masks: Array) -> Array:
    packed = np.ascontiguousarray(np.packbits(masks, axis=-1))
    return packed.view(f"S{packed.shape[-1]}")[..., 0]


class Listing:
    """The models whose probabilities are known."""

    def __init__(self, submodels: Submodels, models: WeightedModels) -> None:
        self.submodels, self.masks, self.log_weights = submodels, *models

    @cached_property
    def ranking(self) -> Array:
        """The rows, the most probable first."""
        return np.argsort(-self.log_weights, kind="stable")

    def labels(self, count: int | None = None) -> Iterator[str]:
        return (self.submodels.label(self.masks[row]) for row in self.ranking[:count])

    @cached_property
    def _index(self) -> tuple[Array, Array]:
        order = np.argsort(keys := _keys(self.masks))
        return keys[order], order

    def row(self, label: Any) -> int:
        try:
            key = _keys(self.submodels.mask(label))
        except ModelError as error:
            raise KeyError(str(error)) from None
        keys, order = self._index
        if (place := np.searchsorted(keys, key)) == len(keys) or keys[place] != key:
            raise KeyError(f"{label!r} is not among the leading models.")
        return int(order[place])


class ByLabel[V](Mapping[str, V]):
    """A value for each listed model, the most probable first. It is worked out when asked for."""

    def __init__(self, listing: Listing, of_row: Callable[[int], V]) -> None:
        self._listing, self._of_row = listing, of_row

    def __getitem__(self, label: str) -> V:
        return self._of_row(self._listing.row(label))

    def __contains__(self, label: object) -> bool:
        try:
            return self._listing.row(label) >= 0
        except KeyError:
            return False

    def __iter__(self) -> Iterator[str]:
        return self._listing.labels()

    def __len__(self) -> int:
        return len(self._listing.masks)

    def __repr__(self) -> str:
        shown = {label: self[label] for label in self._listing.labels(10)}
        return repr(shown) + (f" and {len(self) - len(shown):,} more" if len(self) > 10 else "")
