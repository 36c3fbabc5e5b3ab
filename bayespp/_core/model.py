"""The wrapper that says what a PyMC graph cannot."""

import copy
import sys
from collections.abc import Iterable, Mapping
from types import MappingProxyType
from typing import TYPE_CHECKING, Any

from bayespp._core.errors import ModelError
from bayespp._core.interfaces.family import Family, Question
from bayespp._core.plain_family import PlainFamily

if TYPE_CHECKING:
    import pymc as pm

_ROLES = ("prior", "likelihood")


def _names(names: str | Iterable[str]) -> tuple[str, ...]:
    return (names,) if isinstance(names, str) else tuple(names)


def _family_of(model: Any) -> PlainFamily:
    import pymc as pm

    if isinstance(model, pm.model.core.BaseModel):
        return PlainFamily(model)
    if isinstance(model, getattr(sys.modules.get("bambi"), "Model", ())):
        from bayespp._core.bambi.family import BambiFamily

        return BambiFamily(model)
    raise ModelError(
        f"Expected a pm.Model, a Bambi model or a bayespp Model, not {type(model).__name__}."
    )


class Model:
    """A PyMC model, with the roles that its graph does not reveal.

    Every function of bayespp also takes a plain `pm.Model` or a `bambi.Model`, so wrap one only
    when asked to.

    Args:
        pymc_model: The model, from PyMC or Bambi. It is never changed.
        target: The observed variable to predict, where there are several.
        inputs: The `pm.Data` nodes that take new values in prediction.
        potentials: For each `pm.Potential`, "prior" or "likelihood".
        improper: Variables whose improper prior is intended. The evidence is then defined up
            to a constant, and compares only with models that declare the same.

    Raises:
        ModelError: A name is not in the model, or a role is not one of the two.

    Example:
        >>> import bayespp as bp
        >>> import pymc as pm
        >>> with pm.Model() as flat:
        ...     _ = pm.Normal("y", pm.Flat("mu"), 1, observed=[0.9, 0.3, 2.0])
        >>> bp.Model(flat, improper=["mu"]).improper
        ('mu',)
    """

    _recipe: Any = None  # of a catalogue model

    def __init__(
        self,
        pymc_model: "pm.Model",
        *,
        target: str | None = None,
        inputs: str | Iterable[str] | None = None,
        potentials: Mapping[str, str] | None = None,
        improper: str | Iterable[str] = (),
    ) -> None:
        self._family: Family
        self._family = family = _family_of(pymc_model)
        self._pymc_model = pymc_model = family.model
        self._declare(target, inputs, potentials or {}, improper)
        observed = [str(rv.name) for rv in pymc_model.observed_RVs]
        observed += [name.removesuffix("_observed") for name in observed]
        for argument, given, known in (
            ("target", [target] if target else [], sorted(set(observed))),
            ("inputs", self.inputs or (), [v.name for v in pymc_model.data_vars]),
            ("potentials", self.potentials, [v.name for v in pymc_model.potentials]),
            ("improper", self.improper, [v.name for v in pymc_model.free_RVs]),
        ):
            if unknown := [name for name in given if name not in known]:
                raise ModelError(f"{argument}= names {unknown[0]!r}, but the choices are {known}.")

    def _declare(
        self,
        target: str | None,
        inputs: str | Iterable[str] | None,
        potentials: Mapping[str, str],
        improper: str | Iterable[str],
    ) -> None:
        for name, role in potentials.items():
            if role not in _ROLES:
                raise ModelError(f"The role of {name!r} is 'prior' or 'likelihood', not {role!r}.")
        self._target = target
        self._inputs = None if inputs is None else _names(inputs)
        self._potentials = dict(potentials)
        self._improper = _names(improper)

    @property
    def target(self) -> str | None:
        """The observed variable to predict, or None if it was not named."""
        return self._target

    @property
    def inputs(self) -> tuple[str, ...] | None:
        """The `pm.Data` nodes that take new values, or None to find them in the graph."""
        return self._inputs

    @property
    def potentials(self) -> Mapping[str, str]:
        """The role, "prior" or "likelihood", of each `pm.Potential` that was given one."""
        return MappingProxyType(self._potentials)

    @property
    def improper(self) -> tuple[str, ...]:
        """The variables whose improper prior is intended."""
        return self._improper

    def to_pymc(self) -> "pm.Model":
        """Return the PyMC model."""
        return self._pymc_model

    def _labelled_by(self, pymc_model: "pm.Model") -> "Model":
        """The same model with the labels of this copy, whatever `pm.set_data` does later."""
        if type(self._family) is not PlainFamily:
            return self
        twin = copy.copy(self)
        twin._family = PlainFamily(pymc_model)
        return twin

    def __repr__(self) -> str:
        return f"{self._family.title}\n{self.to_pymc().str_repr()}"


def as_model(model: "Model | pm.Model") -> Model:
    return model if isinstance(model, Model) else Model(model)


def require(model: Model, question: Question) -> None:
    """Refuse a question that the model's family says has no answer."""
    if reason := model._family.refusal(question):
        raise ModelError(reason)
