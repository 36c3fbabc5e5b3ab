"""What a likelihood must say of itself, and a response that it has read."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Literal, NamedTuple

import numpy as np
from scipy import special

from bayespp._core.arrays import Array
from bayespp._core.errors import ModelError
from bayespp._core.inputs import checks
from bayespp._core.inputs.alignment import Indexes
from bayespp._core.results.diagnostics import Diagnostic
from bayespp.models._likelihoods.error_bars import KEY, ErrorBars

type PriorScale = float | Mapping[str, float] | None
# A likelihood's own parameters by name, with "sigma" and any second column of the response.
type Given = Mapping[str, Any]


class Scales(NamedTuple):
    """The widths of the priors of numbers, of factors and of group terms."""

    continuous: float
    fixed: float
    random: float

    def changed(self, prior_scale: PriorScale) -> "Scales":
        """A number sets the first two."""
        if prior_scale is None:
            return self
        if not isinstance(prior_scale, Mapping):
            prior_scale = dict.fromkeys(("continuous", "fixed"), prior_scale)
        for kind in prior_scale:
            checks.one_of("Each key of prior_scale", kind, self._fields)
        return self._replace(**{kind: checked_scale(x) for kind, x in prior_scale.items()})


def checked_scale(value: float) -> float:
    if not 1e-4 <= checks.positive("prior_scale", value) <= 1e4:
        raise ModelError(f"prior_scale must lie between 0.0001 and 10,000, not {value:g}.")
    return float(value)


class Link(NamedTuple):
    """Its inverse gives the mean: on arrays, on a graph given `pm`, in words and in Python."""

    name: str
    inverse: Callable[[Array], Array] = np.asarray
    in_graph: Callable[[Any, Any], Any] = lambda _, eta: eta
    in_words: str = "{}"
    in_python: str = "{}"
    apply: Callable[[Any], Any] = np.asarray  # the link itself, if an intercept may be flat


IDENTITY = Link("identity")
LOG = Link(
    "log",
    lambda x: np.exp(x.clip(max=35)),
    lambda pm, x: pm.math.exp(x),
    "exp({})",
    f"{math.e}**({{}})",
    np.log,
)
LOGIT = Link(
    "logit",
    special.expit,
    lambda pm, x: pm.math.invlogit(x),
    "logistic({})",
    f"1/(1 + {math.e}**-({{}}))",
)


class Extra(NamedTuple):
    """A parameter of the likelihood itself. `build` takes `pm`, that name and the response."""

    name: str
    prior: str
    build: Callable[[Any, str, "Response"], Any]


class Reading(NamedTuple):
    """Classes are numbered from 0. `class_values` are what ordered ones count as in a mean."""

    y: Array
    classes: tuple[Any, ...] | None = None
    class_values: Array | None = None
    notes: tuple[Diagnostic, ...] = ()


@dataclass(frozen=True)
class Likelihood:
    """All that any code knows of a likelihood. Arrays have a row for each row, and draws last."""

    name: str
    line: str  # in a printout, with {} for the mean
    link: Link
    read: Callable[[str, Any], Reading]
    scales: Scales
    intercept_sd: float  # infinite for a flat prior, and 0 where cutpoints take its place
    observe: Callable[[Any, str, Any, Given, Array], Any]  # of pm, a name, the mean, these and y
    simulate: Callable[[np.random.Generator, Array, Given], Array]
    # Of y, the mean and these: the slope of the log likelihood in the predictor, and its weight.
    score: Callable[[Array, Array, Given], tuple[Array, Array]]
    holds: Literal["numbers", "counts", "classes", "ranks"] = "numbers"
    extras: tuple[Extra, ...] = ()
    second_column: Literal["trials", "event"] | None = None
    expected: Callable[[Array, Given, "Response"], Array] = lambda mean, *_: mean
    noise: Callable[[Array], Array] | None = None  # its CDF in units of sigma, if it has a sigma
    contrasts: Callable[[int], Array] | None = None  # from several predictors to so many classes
    remedies: Mapping[str, str] = field(default_factory=dict)  # by the way in which it may fail
    kernel: Callable[["Response"], Any] | None = None  # for the route by matrices
    is_conjugate: bool = False
    remark: str = ""  # for a report

    def __reduce__(self) -> tuple[Any, ...]:
        return named, (self.name,)


LIKELIHOODS: dict[str, Likelihood] = {}


def named(name: str) -> Likelihood:
    return LIKELIHOODS[name]


def register(likelihood: Likelihood) -> Likelihood:
    LIKELIHOODS[likelihood.name] = likelihood
    return likelihood


@dataclass(frozen=True)
class Response:
    """With `bars`, the noise of a row is `noise_sd` times its relative sd."""

    name: str
    likelihood: Likelihood
    y: Array
    classes: tuple[Any, ...] | None = None
    class_values: Array | None = None
    notes: tuple[Diagnostic, ...] = ()
    columns: Mapping[str, Array] = field(default_factory=dict)  # any second one, by its name
    indexes: Indexes = ()
    noise_sd: float | None = None
    bars: ErrorBars | None = None

    def with_noise(self, noise_sd: Any, column: str = KEY) -> "Response":
        """One number, or one for each row."""
        if noise_sd is None:
            return self
        if not self.likelihood.noise:
            raise ModelError(f"The {self.likelihood.name} likelihood has no noise_sd.")
        bars = ErrorBars(noise_sd, len(self.y), column) if np.ndim(noise_sd) else None
        scale = checks.positive("noise_sd", bars.scale if bars else noise_sd)
        return replace(self, noise_sd=scale, bars=bars)

    @property
    def fits_noise(self) -> bool:
        return bool(self.likelihood.noise) and self.noise_sd is None

    @property
    def relative_sd(self) -> Array:
        return self.bars.relative if self.bars else np.ones(len(self.y))

    def relative_sd_at(self, inputs: Any, rows: int) -> Array | float:
        return self.bars.at(inputs, rows) if self.bars else 1.0

    @property
    def event(self) -> Any:
        """Of two classes, the one whose odds the effects are on."""
        is_binary = self.likelihood.holds == "classes" and not self.likelihood.contrasts
        return self.classes[1] if self.classes and is_binary else None

    def lines(self, mean: str, *, is_flat: bool = True) -> list[str]:
        """The last lines of a model's printout."""
        found = [f"{extra.name} ~ {extra.prior}" for extra in self.likelihood.extras]
        found += ["log sigma ~ Flat"] * (self.fits_noise and is_flat)
        if self.noise_sd:
            known = "each point's own error bar" if self.bars else f"{self.noise_sd:g}"
            found.append(f"the noise, sigma = {known}")
        found.append(f"{self.name} ~ {self.likelihood.line.format(mean)}")
        return found + [f"classes: {', '.join(map(str, self.classes or ()))}"] * bool(self.classes)

    def flat_sigma(self, pm: Any) -> Any:
        log_sigma = pm.Flat("log_sigma", initval=np.log(self.y.std() or 1.0))
        return pm.Deterministic("sigma", pm.math.exp(log_sigma))

    def observe(self, pm: Any, target: str, mean: Any, sigma: Any) -> None:
        """Add the likelihood to the current PyMC model."""
        given = {extra.name: extra.build(pm, extra.name, self) for extra in self.likelihood.extras}
        given |= {name: pm.Data(name, column) for name, column in self.columns.items()}
        given["sigma"] = sigma * pm.Data("relative_sd", self.bars.relative) if self.bars else sigma
        y = self.y if self.likelihood.holds == "numbers" else self.y.astype(int)
        self.likelihood.observe(pm, target, mean, given, y)
