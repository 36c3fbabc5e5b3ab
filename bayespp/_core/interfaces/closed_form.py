"""What a catalogue model can work out exactly."""

from collections.abc import Mapping
from typing import Any, NamedTuple, Protocol, runtime_checkable

import numpy as np

from bayespp._core.arrays import Array
from bayespp._core.interfaces.data_signature import DataSignature
from bayespp._core.interfaces.posterior import Posterior
from bayespp._core.results.diagnostics import Diagnostic


class PointEstimate(NamedTuple):
    """`posterior` has all its mass on `point`."""

    posterior: Posterior
    point: Mapping[str, Any]
    diagnostics: tuple[Diagnostic, ...] = ()
    other_modes: tuple[Mapping[str, Any], ...] = ()


class ModeMass(NamedTuple):
    """The top of the unconstrained posterior, and Laplace's estimate of the mass around it."""

    log_mass: float
    log_likelihood: float
    dimension: int


class ClosedForm(Protocol):
    """What a catalogue model can work out exactly."""

    @property
    def signature(self) -> DataSignature: ...

    @property
    def rows(self) -> int: ...

    def log_evidence(self) -> float: ...

    def posterior(self, rng: np.random.Generator) -> Posterior: ...

    def point(self, goal: str) -> Mapping[str, Any] | None:
        """The "ml" or the "map" of the equivalent PyMC model, if there is one."""

    def optimum(self, goal: str) -> PointEstimate | None:
        """The "ml" or the "map" as a fit, or None to leave it to a search in PyMC."""

    def mode(self) -> ModeMass: ...

    def held_out(self, folds: Array | None) -> Array:
        """log p(y_i | the rows of the other folds). Without folds, each row is its own."""

    def predicted(self, train: Array, test: Array) -> Array:
        """log p(y_i | the rows `train`), for each row of `test`."""


@runtime_checkable
class PartlySampled(ClosedForm, Protocol):
    """A closed form given some hyperparameters, which are integrated by importance sampling."""

    def seeded(self, seed: int, mcse: float) -> "PartlySampled":
        """With the draws of a saved fit."""

    def redrawn(self, rng: np.random.Generator, tolerance: float) -> "PartlySampled":
        """The same with draws of its own, enough for an error of `tolerance` in the evidence."""

    @property
    def mcse(self) -> float: ...

    @property
    def diagnostics(self) -> tuple[Diagnostic, ...]: ...
