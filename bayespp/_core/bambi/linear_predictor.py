"""The common terms of a Bambi model, for its marginal means."""

from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from bayespp._core.arrays import Array
from bayespp._core.bambi.columns import after_the_training_rows, name_of
from bayespp._core.errors import ModelError
from bayespp._core.interfaces.linear_predictor import (
    CONSTANT,
    INVERSE_LINKS,
    Functions,
    LinearPredictor,
    Part,
    Variables,
)

_WITHOUT_A_MEAN = ("Categorical", "Multinomial", "DirichletMultinomial")


def parent_of(spec: Any) -> Any:
    return spec.parameters[spec.family.likelihood.parent]


def link_of(spec: Any) -> str:
    return str(spec.family.link[spec.family.likelihood.parent].name)


def _levels(column: Any) -> list[Any]:
    declared = getattr(column.dtype, "categories", None)
    seen = set(column)
    return sorted(seen) if declared is None else [level for level in declared if level in seen]


def _columns(term: Any, data: pd.DataFrame, table: pd.DataFrame) -> Array:
    both = pd.concat([data[[x for x in table if x in term.var_names]], table], ignore_index=True)
    training = np.asarray(term.eval_new_data(data), float)
    return after_the_training_rows(term.name, training, term.eval_new_data(both))


class BambiPredictor(LinearPredictor):
    """`intercept` is the name of that at zero, if there is one."""

    def __init__(self, spec: Any, data: Any, intercept: str | None, observed: Array) -> None:
        parent, self.link, kind = parent_of(spec), link_of(spec), spec.family.likelihood.name
        is_ordinal = "threshold" in spec.family.likelihood.params
        if (
            parent.hsgp_terms
            or is_ordinal
            or kind in _WITHOUT_A_MEAN
            or self.link not in INVERSE_LINKS
        ):
            raise ModelError(
                "Marginal means of a Bambi model need one mean for each row, a usual link, and no "
                "hsgp(). For ordered classes, use models.regression."
            )
        self.data, self._intercept, self.observed = data, intercept, observed
        self.response, self._offsets = spec.response_term.name, set(parent.offset_terms)
        terms = {name_of(term): term.term for term in parent.common_terms.values()}
        terms |= {name: term.term for name, term in parent.offset_terms.items()}
        self.parts = {
            name: Part(
                [x for x in data if x in term.var_names],
                partial(_columns, term, data),
                name in self._offsets,
            )
            for name, term in terms.items()
        }
        components = (part for term in terms.values() for part in term.components)
        factors = {x for part in components if part.kind == "categoric" for x in part.var_names}
        is_factor = {x: x in factors or data[x].dtype.kind == "b" for x in data}
        self.levels = {x: _levels(data[x]) for x in data if is_factor[x]}

    def values(self, variables: Variables, functions: Functions) -> Array:
        total: Any = functions[CONSTANT] * (variables[self._intercept] if self._intercept else 0)
        for name in self.parts:
            own = np.ones(1) if name in self._offsets else variables[name]
            total = total + functions[name] @ own.reshape(-1, own.shape[-1])
        return total
