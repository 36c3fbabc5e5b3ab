"""What an evidence is the evidence of. Two models compare only if this agrees."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bayespp._core.arrays import Array


def _digest(values: Array) -> str:
    # Adding zero turns -0.0 into 0.0.
    return hashlib.sha256(np.ravel(values).astype(float) + 0.0).hexdigest()


class Observations:
    """The observed values of a model. Their names play no part in a comparison."""

    def __init__(self, arrays: Sequence[Array], *, discrete: Sequence[bool]) -> None:
        self.arrays, self.discrete = tuple(arrays), list(map(bool, discrete))
        self.sizes = sorted(array.size for array in arrays)
        self.count = sum(self.sizes)
        self.discrete_count = sum(a.size for a, flag in zip(arrays, discrete, strict=True) if flag)

    def same_as(self, other: "Observations") -> bool:
        """A quick yes, for models that share their arrays."""
        return list(map(id, self.arrays)) == list(map(id, other.arrays))

    @cached_property
    def fingerprint(self) -> tuple[str, ...]:
        return tuple(sorted(map(_digest, self.arrays)))

    @cached_property
    def pooled_fingerprint(self) -> str:
        """The same for any order and any division into variables."""
        return _digest(np.sort(np.concatenate([np.ravel(array) for array in self.arrays])))


@dataclass(frozen=True)
class ImproperPrior:
    name: str
    distribution: str
    shape: tuple[int, ...] = ()

    def __str__(self) -> str:
        return f"{self.name} ~ {self.distribution}" + (f" {self.shape}" if self.shape else "")


@dataclass(frozen=True)
class DataSignature:
    observations: Observations
    improper: frozenset[ImproperPrior]

    @classmethod
    def of(cls, arrays: Sequence[Array], flat: Sequence[str]) -> "DataSignature":
        """Arrays of integers count as discrete."""
        observations = Observations(arrays, discrete=[x.dtype.kind == "i" for x in arrays])
        return cls(observations, frozenset(ImproperPrior(name, "Flat") for name in flat))
