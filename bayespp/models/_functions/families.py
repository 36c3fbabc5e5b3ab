"""The families of a curve and of a likelihood."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from bayespp._core.arrays import Array
from bayespp._core.errors import ModelError
from bayespp._core.inputs import checks
from bayespp._core.interfaces.family import Curve
from bayespp._core.interfaces.posterior import Posterior
from bayespp._core.results.diagnostics import Diagnostic, note
from bayespp._core.results.text import counted, naming_event
from bayespp.models._base import CatalogueFamily
from bayespp.models._error_bars import KEY, refuse_error_bars
from bayespp.models._functions.black_box import BlackBox
from bayespp.models._functions.means import AtAnyRows, Text
from bayespp.models._functions.predictors import Predictors
from bayespp.models._functions.priors import priors_in_lines
from bayespp.models._functions.tracing import Trace
from bayespp.models._linear import STUDENT_DOF
from bayespp.models._regression import Targets

_LINES = {
    "normal": "Normal({}, sigma)",
    "student-t": f"StudentT({STUDENT_DOF}, {{}}, sigma)",
    "poisson": "Poisson({})",
    "bernoulli": "Bernoulli({})",
}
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
        targets: Targets,
        noise_sd: Any,
        y_name: str,
    ) -> None:
        self.likelihood, self.classes, self.y = targets.likelihood, targets.classes, targets.values
        self.event = self.classes[1] if self.classes else None
        self.bars = targets.error_bars(noise_sd)
        self.noise_sd = self.bars.scale if self.bars else noise_sd
        if self.noise_sd is not None:
            self.noise_sd = checks.positive("noise_sd", self.noise_sd)
        self.fits_noise = self.likelihood in ("normal", "student-t") and noise_sd is None
        other = "" if self.likelihood == "normal" else f", likelihood={self.likelihood!r}"
        improper = ("log_sigma",) if self.fits_noise and noise is None else ()
        title = f"curve({name}{other}){naming_event(self.event)}"
        super().__init__(title, len(self.y), "y", improper)
        self.name, self.mean, self.text, self.given, self.noise = name, mean, text, given, noise
        self.predictors, self.reported = predictors, (*given, *(["sigma"] * self.fits_noise))
        self.priors_in_words = f"The model was {'; '.join(self.priors())}."
        if len(predictors.names) == 1:
            names, errors = (str(predictors.names[0]), y_name), self.bars.sds if self.bars else None
            self.curve = Curve(predictors.values[:, 0], self.y, names, predictors.dated[0], errors)

    def priors(self) -> list[str]:
        lines = priors_in_lines(self.given)
        if self.fits_noise:
            lines += (
                ["log sigma ~ Flat"] if self.improper else priors_in_lines({"sigma": self.noise})
            )
        elif self.noise_sd:
            own = "each point's own error bar" if self.bars else f"{self.noise_sd:g}"
            lines.append(f"{'the noise' if 'sigma' in self.given else 'sigma'} = {own}")
        lines.append(f"y ~ {_LINES[self.likelihood].format(self.name)}")
        return [*lines, "the curve is a black box"] if isinstance(self.mean, AtAnyRows) else lines

    def encode(self, inputs: Any) -> dict[str, Array]:
        x = self.predictors.values if inputs is None else self.predictors.read(inputs)
        return {"x": x} | ({"relative_sd": self.bars.at(inputs, len(x))} if self.bars else {})

    def query_notes(self, inputs: Any) -> list[Diagnostic]:
        if not self.bars and KEY not in self.predictors.names:
            refuse_error_bars(inputs)
        x, seen = self.encode(inputs)["x"], self.predictors.values
        count = int(np.any((x < seen.min(axis=0)) | (x > seen.max(axis=0)), axis=1).sum())
        message = f"At {counted(count, 'input')} outside the data, all rests on the curve's form."
        found = [note("extrapolation", message, count)] if count else []
        return found + (self.bars.query_notes(inputs) if self.bars else [])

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
            log_sigma = pm.Flat("log_sigma", initval=np.log(self.y.std() or 1.0))
            return pm.Deterministic("sigma", pm.math.exp(log_sigma))
        if self.fits_noise:
            return _variables({"sigma": self.noise})[0]
        sigma = np.float64(self.noise_sd)
        return sigma * pm.Data("relative_sd", self.bars.relative) if self.bars else sigma

    def build(self, pm: Any) -> None:
        from bayespp._pymc.model.functions import called, operation

        variables, x = _variables(self.given), pm.Data("x", self.predictors.values)
        if isinstance(self.mean, AtAnyRows):
            mean = called(self.mean, list(self.given.values()), variables, x)
        else:
            columns = [x[:, k] for k in range(len(self.predictors.names))]
            mean = self.mean.run([*variables, *columns], operation)
            mean = mean if mean.ndim else mean + 0 * columns[0]
        if self.likelihood == "normal":
            pm.Normal("y", mean, self._sigma(pm), observed=self.y)
        elif self.likelihood == "student-t":
            pm.StudentT("y", nu=STUDENT_DOF, mu=mean, sigma=self._sigma(pm), observed=self.y)
        else:
            kind = pm.Poisson if self.likelihood == "poisson" else pm.Bernoulli
            kind("y", mean, observed=self.y.astype(int))


def refuse_reserved(names: Any, reserved: Any) -> None:
    if taken := [name for name in names if name in reserved]:
        raise ModelError(f"The name {taken[0]!r} is taken by the model itself. Rename it.")
