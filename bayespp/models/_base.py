"""What the models of the catalogue share."""

from abc import ABC, abstractmethod
from functools import cached_property
from typing import TYPE_CHECKING, Any

from bayespp._core.inputs.alignment import Indexes
from bayespp._core.interfaces.family import Family
from bayespp._core.model import Model
from bayespp._core.results.text import counted, printable
from bayespp._core.turns import turn

if TYPE_CHECKING:
    import pymc as pm


class CatalogueFamily(Family, ABC):
    """A family that can also describe its priors and build its PyMC twin."""

    holds_closures = False  # which do not pickle

    def __init__(
        self, title: str, rows: int, target: str | None, improper: tuple[str, ...] = ()
    ) -> None:
        self.title, self.rows, self.target, self.improper = title, rows, target, improper

    @abstractmethod
    def priors(self) -> list[str]:
        """The priors and the likelihood, one on each line."""

    @abstractmethod
    def build(self, pm: Any) -> None:
        """Add the variables to the current PyMC model."""


class CatalogueModel(Model):
    """A model that builds its PyMC twin only when asked, so that closed forms never load PyMC."""

    _family: CatalogueFamily

    def __init__(self, family: CatalogueFamily, indexes: Indexes = ()) -> None:
        self._family, family.indexes = family, indexes
        self._declare(family.target, None, {}, family.improper)

    def __repr__(self) -> str:
        title, rows = self._family.title, self._family.rows
        title += f", {counted(rows, 'observation')}" if rows else ""
        return "\n  ".join(map(printable, [title, *self._family.priors()]))

    def __reduce_ex__(self, protocol: Any) -> Any:
        if self._recipe and self._family.holds_closures:
            return self._recipe.model, ()
        return super().__reduce_ex__(protocol)

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_twin"}

    @cached_property
    @turn()
    def _twin(self) -> "pm.Model":
        import pymc as pm

        with pm.Model(model=None) as twin:
            self._family.build(pm)
        return twin

    def to_pymc(self) -> "pm.Model":
        return self._twin
