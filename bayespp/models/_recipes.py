"""How a catalogue model was made, so that a saved result can make it again."""

import inspect
from collections.abc import Callable, Mapping
from functools import wraps
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from bayespp._core.model import Model

MAKERS: dict[str, Callable[..., Model]] = {}


class Recipe(NamedTuple):
    """Files hold these names, so a maker keeps its name and its arguments."""

    maker: str
    arguments: Mapping[str, Any]

    def model(self) -> Model:
        return MAKERS[self.maker](**self.arguments)


def snapshot(value: Any) -> Any:
    """A copy of any data, which the user may change later."""
    if isinstance(value, Mapping):
        return {key: snapshot(item) for key, item in value.items()}
    if isinstance(value, list) and value and hasattr(value[0], "copy"):
        return list(map(snapshot, value))
    return (
        value.copy() if isinstance(value, list | np.ndarray | pd.Series | pd.DataFrame) else value
    )


def maker[**P](function: Callable[P, Model]) -> Callable[P, Model]:
    """Register it, and let its models remember the call, unless they have a better recipe."""
    signature = inspect.signature(function)

    @wraps(function)
    def remembering(*args: P.args, **kwargs: P.kwargs) -> Model:
        model, given = function(*args, **kwargs), signature.bind(*args, **kwargs).arguments
        model._recipe = model._recipe or Recipe(function.__name__, snapshot(given))
        return model

    MAKERS[function.__name__] = remembering
    return remembering
