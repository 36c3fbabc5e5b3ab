"""The family of a user's own model."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from bayespp._core.interfaces.family import Family

if TYPE_CHECKING:
    import pymc as pm


class PlainFamily(Family):
    """It knows only what PyMC does."""

    is_as_written = True

    def __init__(self, model: "pm.Model") -> None:
        self.model = model
        names = ", ".join(str(v.name) for v in model.observed_RVs or model.potentials)
        self.title = model.name or (f"the model of {names}" if names else "the model")

    def axis_labels(self, variable: str) -> Sequence[Sequence[Any]]:
        dims = self.model.named_vars_to_dims.get(variable, ())
        return [self.model.coords.get(dim) or () for dim in dims]
