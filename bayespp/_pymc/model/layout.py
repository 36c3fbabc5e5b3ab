"""How a model's free variables lie in one unconstrained vector."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from bayespp._core.arrays import Array
from bayespp._pymc.internals import ChainedTransform, CircularTransform
from bayespp._pymc.model.distributions import is_discrete


@dataclass(frozen=True, eq=False)
class Parameter:
    """A free variable. `value` is its unconstrained value variable, and `start` PyMC's for it."""

    name: str
    rv: Any
    value: Any
    transform: Any
    start: Array

    @property
    def discrete(self) -> bool:
        return is_discrete(self.rv)

    @property
    def circular(self) -> bool:
        chained = isinstance(self.transform, ChainedTransform)
        outermost = self.transform.transform_list[-1] if chained else self.transform
        return isinstance(outermost, CircularTransform)


class Layout:
    """Any number in [k, k + 1) stands for the integer k, so an integral over it is its sum."""

    def __init__(self, parameters: Sequence[Parameter]) -> None:
        self.parameters = tuple(parameters)
        ends = np.cumsum([0, *(p.start.size for p in parameters)])
        self.dimension = int(ends[-1])
        self.slices = {p: slice(ends[i], ends[i + 1]) for i, p in enumerate(parameters)}
        self.values = [p.value for p in parameters]
        self.integers = self.rows(p for p in parameters if p.discrete)
        self.transformed = self.rows(p for p in parameters if p.transform is not None)
        self.angles = self.rows(p for p in parameters if p.circular)

    def rows(self, parameters: Iterable[Parameter]) -> Array:
        everything = np.arange(self.dimension)
        return np.concatenate([everything[:0], *(everything[self.slices[p]] for p in parameters)])

    def names(self, rows: Array) -> list[str]:
        return [p.name for p in self.parameters if np.isin(self.rows([p]), rows).any()]

    def element(self, row: int) -> tuple[str, tuple[int, ...]]:
        """The name of the row's variable, and its index there."""
        (p,) = (p for p, rows in self.slices.items() if rows.start <= row < rows.stop)
        return p.name, tuple(map(int, np.unravel_index(row - self.slices[p].start, p.start.shape)))

    @property
    def start(self) -> Array:
        x = self.pack([p.start[..., None] for p in self.parameters])[:, 0]
        x[self.integers] += 0.5
        return x

    def reshape(self, x: Array) -> list[Array]:
        return [x[self.slices[p]].reshape(*p.start.shape, x.shape[-1]) for p in self.parameters]

    def unpack(self, x: Array) -> list[Array]:
        """Cut points of shape (dimension, count) into one array for each value variable."""
        with np.errstate(invalid="ignore", over="ignore"):
            return [
                (np.floor(block) if p.discrete else block).astype(p.value.type.dtype, copy=False)
                for p, block in zip(self.parameters, self.reshape(x), strict=True)
            ]

    def pack(self, blocks: Sequence[Array]) -> Array:
        rows = [block.reshape(-1, block.shape[-1]) for block in blocks]
        return np.concatenate(rows, dtype=float) if rows else np.zeros((0, 1))
