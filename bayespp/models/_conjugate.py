"""What the conjugate models share, and priors by name."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from bayespp._core.errors import ModelError
from bayespp._core.inputs import checks
from bayespp._core.interfaces.family import Question
from bayespp._exact.conjugate.family import Conjugate
from bayespp.models._base import CatalogueFamily


class ConjugateFamily(CatalogueFamily):
    """`build` adds the twin's variables. `input_name` is that of its one `pm.Data`, if any."""

    closed_form: Conjugate

    holds_closures = True

    def __init__(
        self,
        title: str,
        closed_form: Conjugate,
        lines: list[str],
        build: Callable[[Any], None],
        input_name: str | None = None,
    ) -> None:
        super().__init__(title, len(closed_form.y), closed_form.target)
        self.closed_form, self.lines = closed_form, lines
        self.builder, self.input_name = build, input_name
        self.classes = getattr(closed_form, "classes", None)

    def priors(self) -> list[str]:
        if self.closed_form.has_proper_prior:
            return self.lines
        return [*self.lines, "The prior is improper, so there is no evidence."]

    def build(self, pm: Any) -> None:
        self.builder(pm)

    def encode(self, inputs: Any) -> Any:
        queries = self.closed_form.queries(inputs)
        return {self.input_name: queries} if self.input_name else inputs

    def axis_labels(self, variable: str) -> Sequence[Sequence[Any]]:
        return [self.classes] if self.classes else ()

    def refusal(self, question: Question) -> str | None:
        if question != "evidence" or self.closed_form.has_proper_prior:
            return None
        return (
            f"The prior of {self.title} is improper, so it has no evidence. Use a proper prior, "
            "or compare by cross-validation."
        )


def prior_settings(
    name: str | None, given: Mapping[str, Any], named: Mapping[str, tuple[Any, ...]]
) -> tuple[Any, ...]:
    """The settings that were `given`, or those of a prior by name. The first is the default."""
    stated = [key for key, value in given.items() if value is not None]
    if name is not None and stated:
        raise ModelError(f"Give either prior={name!r} or {' and '.join(stated)}, not both.")
    if not stated:
        name = next(iter(named)) if name is None else str(name).lower()
        checks.one_of("prior", name, named)
        return named[name]
    if missing := [key for key in given if key not in stated]:
        raise ModelError(f"With {stated[0]}, give {' and '.join(missing)} too.")
    return tuple(given.values())


def improper_variable(
    pm: Any, name: str, log_density: Callable[[Any], Any], transform: str, start: Any
) -> Any:
    """A variable whose density has no integral, and so no PyMC distribution."""
    return pm.CustomDist(
        name,
        logp=log_density,
        default_transform=getattr(pm.distributions.transforms, transform),
        initval=start,
    )
