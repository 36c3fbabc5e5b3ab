"""The models behind the estimators for scikit-learn."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from bayespp._core.arrays import Array
from bayespp._core.errors import ModelError
from bayespp._core.model import Model
from bayespp.models._designs.additive import Additive, can_bend
from bayespp.models._formula.design import MOST_CELLS
from bayespp.models._formula.terms import MOST_COLUMNS
from bayespp.models._likelihoods.readers import check_targets
from bayespp.models._likelihoods.record import Response
from bayespp.models._likelihoods.table import BERNOULLI, CATEGORICAL, NORMAL
from bayespp.models._recipes import maker
from bayespp.models._regression.family import regression_model

# For a number and for classes: the most curves that have a g each, and the most weights of a model
# with curves that is still quick.
_MOST_APART, _MOST_WEIGHTS = (20, 8), (300, 150)
_KNOTS = (12, 10, 8, 6)
_EXACT, _SLIGHT_NOISE = 1e-6, 1e-4  # in sds of y


@maker
def additive(
    x: Array,
    y: Array,
    classes: tuple[Any, ...] | None,
    names: Sequence[str],
    knots: int = 0,
    apart: bool = False,
    noise_sd: float | None = None,
) -> Model:
    likelihood = NORMAL if classes is None else BERNOULLI if len(classes) == 2 else CATEGORICAL
    response = Response("y", likelihood, y, classes).with_noise(noise_sd)
    design = Additive(x.copy(), response, names, knots, apart=apart)
    if design.width > MOST_COLUMNS or design.width * len(y) > MOST_CELLS:
        raise ModelError(
            f"{design.width:,} columns of {len(y):,} rows are over the limits of {MOST_COLUMNS:,} "
            f"columns and {MOST_CELLS:,} cells."
        )
    return regression_model("smooth terms" if knots else "linear terms", design, likelihood.scales)


def _fits_exactly(model: Model) -> bool:
    design = model._family.design  # type: ignore[attr-defined]
    columns, y = design.at(None), design.y - design.y.mean()
    weights, _, rank, _ = np.linalg.lstsq(columns.T @ columns, y @ columns, 1e-12)
    return (
        rank < max(len(y), 2) and np.std(y - columns @ weights) <= _EXACT * y.std()
    ) or not y.std()


def models_of(
    x: Array, y: Array, classes: tuple[Any, ...] | None, names: Sequence[str], terms: str
) -> dict[str, Model]:
    """Those that `terms` asks for. Curves get as many knots as keep the model quick."""
    check_targets(len(x), y, "X")
    bent, is_class = len(can_bend(x)), classes is not None
    room = _MOST_WEIGHTS[is_class] / (len(classes) - 1 if classes else 1) - x.shape[1]
    # Many g's cost more than many weights do.
    room /= 2 if (apart := bent <= _MOST_APART[is_class]) and bent > _MOST_APART[1] else 1
    knots = next((k for k in _KNOTS if bent * (k - 2) <= room), _KNOTS[-1] * (terms == "smooth"))
    choices = {"linear": 0} if terms != "smooth" or not bent else {}
    choices |= {"smooth": knots} if terms != "linear" and bent and knots else {}
    models = {name: additive(x, y, classes, names, k, apart) for name, k in choices.items()}
    for name, model in models.items() if not is_class else ():
        if _fits_exactly(model):  # then no noise is seen, and a slight one stands in for it
            noise_sd = _SLIGHT_NOISE * (y.std() or abs(y[0]) * _SLIGHT_NOISE or 1.0)
            return {name: additive(x, y, None, names, choices[name], apart, noise_sd)}
    return models
