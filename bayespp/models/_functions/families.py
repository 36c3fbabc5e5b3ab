"""The families of a curve and of a likelihood."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from bayespp._core.arrays import Array
from bayespp._core.errors import ModelError
from bayespp._core.interfaces.posterior import Posterior
from bayespp._core.interfaces.predictive import subsample_rows
from bayespp._core.results.diagnostics import Diagnostic, note
from bayespp._core.results.text import counted, naming_event
from bayespp._core.runtime.metering import current_meter
from bayespp.models._base import CatalogueFamily
from bayespp.models._designs.predictors import Predictors
from bayespp.models._from_arrays import unless_normal
from bayespp.models._functions.black_box import BlackBox
from bayespp.models._functions.means import AtAnyRows, Text
from bayespp.models._functions.priors import priors_in_lines
from bayespp.models._functions.tracing import Trace
from bayespp.models._likelihoods import doubts
from bayespp.models._likelihoods.error_bars import noise_notes
from bayespp.models._likelihoods.record import Response

_COMPARED_DRAWS, _COMPARED_ROWS = 400, 200


def _variables(priors: Mapping[str, Any]) -> list[Any]:
    from bayespp._pymc.model.functions import variable

    return [variable(name, prior) for name, prior in priors.items()]


class LikelihoodFamily(CatalogueFamily):
    def __init__(self, name: str, box: BlackBox, priors: Mapping[str, Any]) -> None:
        super().__init__(f"from_likelihood({name})", 0, None)
        self.box, self.given = box, priors

    def priors(self) -> list[str]:
        kind = "a vectorized" if self.box.vectorized else "a"
        return [*priors_in_lines(self.given), f"the likelihood is {kind} black box"]

    def build(self, pm: Any) -> None:
        from bayespp._pymc.model.functions import called

        value = called(self.box, list(self.given.values()), _variables(self.given))
        pm.Potential("the likelihood", value)


class CurveFamily(CatalogueFamily):
    """`given` has the priors of the curve's own parameters, and `noise` any prior of sigma."""

    def __init__(
        self,
        name: str,
        mean: Trace | AtAnyRows,
        text: Text | None,
        given: Mapping[str, Any],
        noise: Any,
        predictors: Predictors,
        response: Response,
    ) -> None:
        self.response, self.classes, self.event = response, response.classes, response.event
        improper = ("log_sigma",) if response.fits_noise and noise is None else ()
        title = f"curve({name}{unless_normal(response.likelihood)}){naming_event(self.event)}"
        super().__init__(title, len(response.y), "y", improper)
        self.name, self.mean, self.text, self.given, self.noise = name, mean, text, given, noise
        extras = (extra.name for extra in response.likelihood.extras)
        self.reported = (*given, *["sigma"] * response.fits_noise, *extras)
        self.predictors, self.curve = predictors, predictors.curve(response)
        self.priors_in_words = f"The model was {'; '.join(self.priors())}."

    def priors(self) -> list[str]:
        lines = priors_in_lines(
            dict(self.given) | ({} if self.noise is None else {"sigma": self.noise})
        )
        lines += self.response.lines(self.name, is_flat=bool(self.improper))
        return [*lines, "the curve is a black box"] if isinstance(self.mean, AtAnyRows) else lines

    def encode(self, inputs: Any) -> dict[str, Array]:
        x, bars = self.predictors.read(inputs), self.response.bars
        return {"x": x} | ({"relative_sd": bars.at(inputs, len(x))} if bars else {})

    def query_notes(self, inputs: Any) -> list[Diagnostic]:
        noise = noise_notes(self.response.bars, inputs, lambda: self.predictors.names)
        count = self.predictors.count_outside(inputs)
        message = f"At {counted(count, 'input')} outside the data, all rests on the curve's form."
        return [note("extrapolation", message, count)] * bool(count) + noise

    def model_doubts(self, posterior: Posterior) -> list[Diagnostic]:
        is_affordable = current_meter().left > doubts.DRAWS
        if not (doubts.has_residual_doubts(self.response) and is_affordable):
            return []
        means = posterior.replicate(np.random.default_rng(0), doubts.DRAWS).expected.T
        return doubts.residual_doubts(self.response, subsample_rows(self.rows), means, {})

    def numeric_inputs(self) -> dict[str, Array]:
        return dict(zip(map(str, self.predictors.names), self.predictors.values.T, strict=True))

    def remedies(self) -> Mapping[str, str]:
        return self.response.likelihood.remedies

    def equation(self, posterior: Posterior) -> str | None:
        """With the mean parameters or, if they give an odd curve, with the most central draw."""
        if not (self.text and isinstance(self.mean, Trace)):
            return None
        drawn, means = posterior.idata()["posterior"], posterior.mean()
        each = [np.r_[means[name], drawn[name].values.ravel()] for name in self.given]
        values = np.array(each)[:, :: 1 + len(each[0]) // _COMPARED_DRAWS]
        x = self.predictors.values[:: 1 + self.rows // _COMPARED_ROWS]
        with np.errstate(all="ignore"):
            curves = self.mean.run([*values, *x.T[:, :, None]]) + 0 * x[:, :1]
            gaps = np.sum((curves - curves[:, 1:].mean(axis=1, keepdims=True)) ** 2, axis=0)
        chosen = 0 if not gaps[0] > np.median(gaps) / 4 else gaps.argmin()
        return self.text.with_values(dict(zip(self.given, values[:, chosen], strict=True)))

    def printing_advice(self, posterior: Posterior) -> list[str]:
        return ["Here x counts days since 1970."] if any(self.predictors.dated) else []

    def _sigma(self, pm: Any) -> Any:
        if self.improper:
            return self.response.flat_sigma(pm)
        return (
            self.response.noise_sd if self.noise is None else _variables({"sigma": self.noise})[0]
        )

    def build(self, pm: Any) -> None:
        from bayespp._pymc.model.functions import called, operation

        variables, x = _variables(self.given), pm.Data("x", self.predictors.values)
        if isinstance(self.mean, AtAnyRows):
            mean = called(self.mean, list(self.given.values()), variables, x)
        else:
            columns = [x[:, k] for k in range(len(self.predictors.names))]
            mean = self.mean.run([*variables, *columns], operation)
            mean = mean if mean.ndim else mean + 0 * columns[0]
        self.response.observe(pm, "y", mean, self._sigma(pm))


def refuse_reserved(names: Any, reserved: Any) -> None:
    if taken := [name for name in names if name in reserved]:
        raise ModelError(f"The name {taken[0]!r} is taken by the model itself. Rename it.")
