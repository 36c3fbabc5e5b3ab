"""What `prior_sensitivity` varies: a user's function, or the `prior_scale` of default priors."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from bayespp._core.errors import ModelError
from bayespp._core.interfaces.family import Scalable
from bayespp._core.model import Model
from bayespp._selection.comparison.result import Comparison
from bayespp._selection.sensitivity.result import SweepLabels

_SPAN = 2.0 ** np.arange(-3, 2.5, 0.5)  # around the default


class Subject(NamedTuple):
    """The `rival` is a model, or a function of the setting as `build` is."""

    build: Callable[[float], Any]
    rival: Any
    labels: SweepLabels
    least: float = 0.0

    @property
    def usual_settings(self) -> list[float] | None:
        defaults = self.labels.defaults
        if not defaults:
            return None
        grid = max(defaults) * (_SPAN / _SPAN[0] if self.least else _SPAN)
        return [*defaults, *(x for x in grid if not np.isclose(x, defaults).any())]


def _scaled(
    first: Scalable | None, second: Scalable | None, rival: Any, names: list[str]
) -> Subject:
    """A rival with default priors follows the same scale."""
    if first is None:
        raise ModelError(
            "build must be a function that takes a setting and returns a model. Only the models of "
            "`models.regression`, `select_terms` and the default tests have a prior_scale to vary."
        )
    defaults = {*first.defaults, *(second.defaults if second else ())}
    if not defaults:
        raise ModelError("The model has no term whose prior depends on prior_scale.")
    labels = SweepLabels(names[0], names[1], "prior_scale", tuple(sorted(defaults)))
    return Subject(
        first.build, second.build if second and second.defaults else rival, labels, first.least
    )


def subject_of(build: Any, rival: Any) -> Subject:
    if callable(build):
        if rival is None:
            raise ModelError("Give a rival: a model of the same data, or its Evidence.")
        return Subject(build, rival, SweepLabels())
    if isinstance(build, Comparison):
        if rival is not None or len(build.scores) < 2 or build.by != "evidence":
            raise ModelError("Give a comparison of two or more models by evidence, and no rival.")
        first, second = build._contrast
        names = [build._name(first), build._name(second)]
        return _scaled(build._scalable(first), build._scalable(second), build._score(second), names)
    own = build._family.scalable() if isinstance(build, Model) else None
    rival = own.null if own and rival is None else rival
    other = rival._family.scalable() if isinstance(rival, Model) else None
    names = [x._family.title if isinstance(x, Model) else "the rival" for x in (build, rival)]
    return _scaled(own, other, rival, names)
