"""What a Bambi model tells the verbs that its PyMC model does not."""

import sys
from collections.abc import Iterator, Mapping
from importlib.metadata import version
from typing import Any

import numpy as np
import pymc as pm

from bayespp._core.bambi.columns import BambiColumns, name_of
from bayespp._core.bambi.copies import unbuilt_copy
from bayespp._core.bambi.linear_predictor import BambiPredictor, link_of, parent_of
from bayespp._core.errors import ModelError
from bayespp._core.interfaces.predictive import diagnose_boundary
from bayespp._core.plain_family import PlainFamily
from bayespp._core.results.diagnostics import Diagnostic, note

_CENTRED = "{}_centered"  # the intercept at the mean of the predictors, which has the prior


def _shift(part: Any, values: Mapping[str, Any], leading: tuple[int, ...]) -> Any:
    """How far the centred intercept lies above the plain one, for each class of the response."""
    total = 0
    for term in part.common_terms.values():
        means = np.reshape(term.data, (len(term.data), -1)).mean(axis=0)[:, None]
        total += (means * values[name_of(term)].reshape((*leading, len(means), -1))).sum(axis=-2)
    return total


def _classes(spec: Any) -> tuple[Any, ...] | None:
    response = spec.response_term
    if not response.categorical or response.levels is None:
        return None
    levels = list(response.term.components[0].levels)
    if spec.family.likelihood.name == "Bernoulli":
        success = [str(level) for level in levels].index(str(response.success))
        return (levels[1 - success], levels[success]) if len(levels) == 2 else None
    return tuple(levels)


def _build(spec: Any) -> None:
    """With lookups by group, which prediction can extend, where SPARSE_DOT has a fixed matrix."""
    config = sys.modules["bambi"].config
    was_sparse, config["SPARSE_DOT"] = config["SPARSE_DOT"], False
    try:
        with pm.Model(model=None):  # so that a model that the user has open is not its parent
            spec.build()
    except TypeError as error:
        if "drop_first" not in str(error):
            raise
        raise ModelError(
            f"Bambi {version('bambi')} cannot build hsgp() with PyMC {version('pymc')}, whose HSGP "
            "has no drop_first. Install pymc==6.5.0 or a newer Bambi, or use pm.gp.HSGP in a PyMC "
            "model."
        ) from error
    finally:
        config["SPARSE_DOT"] = was_sparse


class BambiFamily(PlainFamily):
    """It builds a copy of the model, in which the intercept is also there as Bambi reports it."""

    is_as_written = False

    def __init__(self, given: Any) -> None:
        self.spec = spec = unbuilt_copy(given)
        parts = spec.conditional_parameters.values() if spec.center_predictors else ()
        self.centred = {
            name_of(p.intercept_term): p for p in parts if p.intercept_term and p.common_terms
        }
        super().__init__(self._built())
        added = set(given.backend.model.named_vars if given.built else ()) - set(
            self.model.named_vars
        )
        if added:
            raise ModelError(
                f"{sorted(added)} were added to the Bambi model after it was built. To keep them, "
                "pass its backend.model."
            )
        self.title = ", ".join(spec.formula.get_all_formulas())
        self.columns, self.classes = BambiColumns(spec), _classes(spec)
        self.indexes = (self.columns.rows.index,)
        self.training_query = self.columns.rows if spec.response_term.is_censored else None
        self.training_arrays = {name: c.training for name, c in self.columns.columns.items()}
        hidden = {*map(_CENTRED.format, self.centred), *self._offsets()}
        names = [
            *self.centred,
            *(v.name for v in self.model.unobserved_RVs if v.name not in hidden),
        ]
        dims = self.model.named_vars_to_dims
        self.reported = tuple(n for n in dict.fromkeys(names) if "__obs__" not in dims.get(n, ()))
        self.link, self.effects = (
            link_of(spec),
            tuple(map(name_of, parent_of(spec).common_terms.values())),
        )
        terms = (
            t
            for part in spec.conditional_parameters.values()
            for t in part.group_specific_terms.values()
        )
        self.by_group = tuple(map(name_of, terms))

    def linear_predictor(self) -> BambiPredictor:
        term, response = parent_of(self.spec).intercept_term, self.spec.response_term
        intercept = term and name_of(term).removesuffix(_CENTRED.format(""))
        y = np.asarray(response.data, float)
        if y.ndim > 1:
            y = y[:, 0] / (y[:, 1].clip(1) if response.term.kind == "proportion" else 1)
        return BambiPredictor(self.spec, self.columns.rows, intercept, y)

    def _built(self) -> pm.Model:
        renamed = {name: _CENTRED.format(name) for name in self.centred}
        for name, part in self.centred.items():
            part.intercept_term.alias = renamed[name]
        self.spec.potentials = [
            ([renamed.get(name, name) for name in np.atleast_1d(names).tolist()], constraint)
            for names, constraint in self.spec.potentials or ()
        ]
        _build(self.spec)
        model = self.spec.backend.model
        for name, part in self.centred.items():
            centred, dims = model[renamed[name]], model.named_vars_to_dims.get(renamed[name])
            plain = centred - _shift(part, model, ()).reshape(centred.shape, ndim=centred.ndim)
            pm.Deterministic(name, plain, model=model, dims=dims)
        return model

    def _offsets(self) -> dict[str, tuple[str, str]]:
        """For each non-centred variable, the names of its effect and of its scale."""
        found = {}
        for part in self.spec.conditional_parameters.values():
            for term in part.group_specific_terms.values():
                scale, name = term.hyperprior_alias.get("sigma", "sigma"), name_of(term)
                found[f"{name}_offset"] = name, f"{name}_{scale}"
        return {name: pair for name, pair in found.items() if name in self.model.named_vars}

    def encode(self, inputs: Any) -> Any:
        return self.columns.encode(inputs, self.model.named_vars_to_dims)

    def query_names(self) -> set[str]:
        return set(self.spec.data.columns)

    def query_notes(self, inputs: Any) -> list[Diagnostic]:
        reaches = () if inputs is None else self.columns.reaches(inputs)
        return [item for pair in reaches for item in diagnose_boundary(*pair)][:1]

    def _automatic_priors(self) -> Iterator[str]:
        parent = parent_of(self.spec)
        for each in (*parent.terms.values(), *self.spec.marginal_parameters.values()):
            if self.spec.auto_scale and getattr(each.prior, "auto_scale", False):
                yield each.name

    def evidence_notes(self) -> list[Diagnostic]:
        if not (names := list(self._automatic_priors())):
            return []
        by_response = self.spec.family.name in ("gaussian", "t")
        message = (
            f"Bambi's automatic priors for {', '.join(names)} are scaled from the "
            f"{'response' if by_response else 'data'}. They are wide, and a Bayes factor depends "
            "on their width. Give priors= that you believe."
        )
        return [note("automatic-priors", message, len(names))]

    def restore(self, idata: Any) -> Any:
        """`Model.fit` drops the offsets, reorders the dimensions and shifts the intercept."""
        if "posterior" not in getattr(idata, "children", ()):
            return idata
        posterior = idata["posterior"].to_dataset()
        for name, (effect, scale) in self._offsets().items():
            if name not in posterior and effect in posterior and scale in posterior:
                posterior[name] = posterior[effect] / posterior[scale]
        for name, dims in self.model.named_vars_to_dims.items():
            if name in posterior and set(posterior[name].dims) == {"chain", "draw", *dims}:
                posterior[name] = posterior[name].transpose("chain", "draw", *dims)
        values = {name: variable.values for name, variable in posterior.items()}
        is_shifted = posterior.attrs.get("modeling_interface") == "bambi"
        for name, part in self.centred.items():
            needed = [name, *map(name_of, part.common_terms.values())]
            if _CENTRED.format(name) not in values and set(needed) <= set(values):
                shape = values[name].shape
                shift = _shift(part, values, shape[:2]).reshape(shape)
                if not is_shifted:  # the trace is from pm.sample
                    posterior[name] = posterior[name] - shift
                posterior[_CENTRED.format(name)] = posterior[name] + shift
        idata["posterior"] = posterior
        return idata
