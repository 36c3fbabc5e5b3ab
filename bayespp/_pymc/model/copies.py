"""Copies of a user's model: mended for our own use, or sent to another process."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
import pymc as pm

from bayespp._core.arrays import Array
from bayespp._pymc.internals import (
    CustomDistRV,
    CustomSymbolicDistRV,
    FrozenModel,
    logcdf_rules,
    logprob_rules,
    resize_rules,
    support_point_rules,
)
from bayespp._pymc.model.distributions import components, is_discrete

_RULES = (logprob_rules, logcdf_rules, support_point_rules, resize_rules)

type CustomRules = list[tuple[int, type, Any]]


def shallow_copy(model: pm.Model) -> pm.Model:
    """It shares the variables, which `copy.copy` would rebuild."""
    twin = object.__new__(pm.Model if isinstance(model, FrozenModel) else type(model))
    vars(twin).update(vars(model))
    return twin


def detached_copy(model: pm.Model) -> pm.Model:
    """One that later variables and coordinates of the original do not reach."""
    twin = shallow_copy(model)
    for name, value in vars(model).items():
        if isinstance(value, list | dict):
            vars(twin)[name] = type(value)(value)
    return twin


def with_counts_untransformed(model: pm.Model) -> pm.Model:
    """PyMC gives some truncated counts an interval transform, as if they were continuous."""
    counts = [rv for rv in model.free_RVs if model.rvs_to_transforms[rv] and is_discrete(rv)]
    if not counts:
        return model
    mended = shallow_copy(model)
    mended.rvs_to_transforms = dict(model.rvs_to_transforms) | dict.fromkeys(counts)
    return mended


def storable_labels(labels: Sequence[Any]) -> Array:
    """Coordinates that netCDF can hold. Dates stay dates, and what it cannot becomes text."""
    index = pd.Index(list(labels), tupleize_cols=False)
    if index.inferred_type == "date":
        index = pd.to_datetime(index)
    if isinstance(index.dtype, np.dtype) and index.dtype.kind in "biufmM":
        return index.to_numpy()
    return np.array([str(label) for label in labels])


def custom_rules(model: pm.Model) -> CustomRules:
    """PyMC keeps the functions of a CustomDist in global tables, which a pickle leaves behind."""
    ops = [part.owner.op for rv in model.basic_RVs for part in components(rv)]
    kinds = {type(op) for op in ops if isinstance(op, CustomDistRV | CustomSymbolicDistRV)}
    return [
        (place, kind, rules.registry[kind])
        for place, rules in enumerate(_RULES)
        for kind in kinds
        if kind in rules.registry
    ]


def restore_rules(rules: CustomRules) -> None:
    for place, kind, function in rules:
        if kind not in _RULES[place].registry:
            _RULES[place].register(kind, function)
