"""Results as plain data: their fields, the recipes of their models, and their draws."""

import dataclasses
from collections.abc import Mapping
from typing import Any

import numpy as np

from bayespp._core.errors import ModelError
from bayespp._core.interfaces import data_signature
from bayespp._core.interfaces.closed_form import PartlySampled
from bayespp._core.interfaces.predictive import Replicas
from bayespp._core.model import Model
from bayespp._core.results.diagnostics import Diagnostic
from bayespp._inference.fitted import Fit
from bayespp._inference.fitting import closed_form
from bayespp._numerics.subsets.scores import WeightedModels
from bayespp._selection.comparison.result import LEADING, Comparison
from bayespp._selection.cv.result import CrossValidation
from bayespp._selection.description_length.result import DescriptionLength
from bayespp._selection.job import Settings
from bayespp._selection.marginal_likelihood.result import Evidence
from bayespp._selection.ppc import PredictiveCheck
from bayespp._selection.terms.assembly import listed
from bayespp._selection.terms.evaluation import Evaluator
from bayespp._selection.terms.result import TermSelection
from bayespp._selection.terms.weighing import ModelPosterior
from bayespp._storage.values import Decoder, Encoder, is_plain
from bayespp.models._from_formula import read_formula
from bayespp.models._recipes import Recipe
from bayespp.models._regression.family import formula_recipe
from bayespp.models._regression.screening import AveragedCoefficients
from bayespp.models._regression.submodels import Submodels

# The only types that a file can ask for. To rename one, or one of its fields, changes the format.
_RECORDS: dict[str, Any] = {
    kind.__name__: kind
    for kind in (
        Comparison,
        CrossValidation,
        DescriptionLength,
        Diagnostic,
        Evidence,
        ModelPosterior,
        PredictiveCheck,
        Replicas,
        WeightedModels,
        data_signature.DataSignature,
        data_signature.ImproperPrior,
    )
}


def _fields(record: Any, *without: str) -> dict[str, Any]:
    names = getattr(record, "_fields", None) or [x.name for x in dataclasses.fields(record)]
    return {name: getattr(record, name) for name in names if name not in without}


def _of_terms(terms: TermSelection) -> dict[str, Any]:
    """Only the models that carry weight keep their draws. Another is fitted again if asked for."""
    evaluator, posterior, submodels = terms._evaluator, terms._posterior, terms._listing.submodels
    needed = {*terms._leading(LEADING), *terms._shares(None)}
    arguments = dict(formula_recipe(submodels.design, submodels.scales).arguments)
    del arguments["terms"]
    return {
        "arguments": arguments,
        "keep": [term.name for term in submodels.kept],
        "by_size": submodels.by_size,
        "tolerance": evaluator.settings.tolerance,
        "seed": evaluator.seed,
        "known": {
            label: score if label in needed else dataclasses.replace(score, _fit=None)  # type: ignore[arg-type]
            for label, score in evaluator.known.items()
        },
        "posterior": dataclasses.replace(posterior, moments=None),
        "moments": posterior.moments and _fields(posterior.moments, "design"),
        "fields": {
            key: getattr(terms, key) for key in ("diagnostics", "predictive_check", "_seed")
        },
    }


def _terms_from(kept: Mapping[str, Any]) -> TermSelection:
    design, scales = read_formula(**kept["arguments"])
    submodels = Submodels(design, scales, kept["keep"], by_size=kept["by_size"])
    evaluator = Evaluator(submodels, Settings("auto", kept["tolerance"]), kept["seed"])
    evaluator.known |= kept["known"]
    moments = kept["moments"] and AveragedCoefficients(design, **kept["moments"])
    posterior = dataclasses.replace(kept["posterior"], moments=moments)
    return listed(evaluator, posterior, **kept["fields"])


class ResultEncoder(Encoder):
    """`labels` names each model of a comparison, in case it must be given again."""

    def __init__(self, labels: Mapping[int, Any]) -> None:
        super().__init__()
        self._labels = labels

    def _model(self, model: Model) -> list[Any]:
        if model._recipe and is_plain(model._recipe.arguments):  # and not a function, say
            return ["model", model._recipe.maker, self(model._recipe.arguments)]
        return ["given", self(self._labels.get(id(model))), model._family.title]

    def _fit(self, fit: Fit) -> list[Any]:
        kept, posterior = _fields(fit, "_posterior", "_problem"), fit._posterior
        if hasattr(posterior, "free"):
            from bayespp._inference.draws import stored

            state = stored(posterior)  # type: ignore[arg-type]
        else:
            state = {"stream": getattr(posterior, "stream", {})}
        is_given = self.shared[self(fit.model)[0]][0] == "given"
        return ["fit", self(kept), self(state), self(fit._probes if is_given else None)]

    def tagged(self, value: Any) -> list[Any]:
        if isinstance(value, Model):
            return self._model(value)
        if type(value) is Fit:
            return self._fit(value)
        if type(value) is TermSelection:
            return ["terms", self(_of_terms(value))]
        if type(value) is data_signature.Observations:
            return ["observations", self(value.arrays), self(value.discrete)]
        if _RECORDS.get(name := type(value).__name__) is type(value):
            return ["record", name, self(_fields(value))]
        return super().tagged(value)


class ResultDecoder(Decoder):
    """`given` has the models that the file could not hold, by label, or one under None."""

    def __init__(self, shared: list[Any], content: bytes, given: Mapping[Any, Model]) -> None:
        super().__init__(shared, content)
        self._given, self.unused = given, set(given)

    def _model(self, label: Any, title: str) -> Model:
        if label not in self._given:
            how = "model=" if label is None else f"model={{{label!r}: ..., ...}}"
            raise ModelError(f"A file holds no code, so {title} must be given again, as {how}.")
        self.unused.discard(label)
        return self._given[label]

    def _fit(self, kept: Mapping[str, Any], state: Mapping[str, Any], probes: Any) -> Fit:
        model = kept["model"]
        posterior: Any
        if "stream" not in state:
            from bayespp._inference.draws import restored

            posterior = restored(model, state)
        elif kept["_point"] is not None:
            found = closed_form(model).optimum(kept["method"])
            posterior = found and found.posterior
        else:
            form, stream = closed_form(model), state["stream"]
            if isinstance(form, PartlySampled):
                form = form.seeded(stream["seed"], stream["mcse"])
            posterior = form.posterior(np.random.default_rng(0))
            if stream:
                posterior.draws_seed = stream["draws_seed"]
        fit = Fit(_posterior=posterior, **kept)
        if probes is not None:
            from bayespp._inference.imported import check_same_model

            check_same_model(fit, probes)
        return fit

    def untagged(self, tagged: list[Any]) -> Any:
        match tagged:
            case ["model", maker, arguments]:
                return Recipe(maker, self(arguments)).model()
            case ["given", label, title]:
                return self._model(self(label), title)
            case ["fit", kept, state, probes]:
                return self._fit(self(kept), self(state), self(probes))
            case ["terms", kept]:
                return _terms_from(self(kept))
            case ["observations", arrays, discrete]:
                return data_signature.Observations(self(arrays), discrete=self(discrete))
            case ["record", name, fields]:
                return _RECORDS[name](**self(fields))
        return super().untagged(tagged)
