"""Distributions that join their rows: time series, and a multivariate normal over all the rows.

Values have time on their first axis here, wherever PyMC keeps it.
"""

from abc import ABC, abstractmethod
from typing import Any, Protocol

import pymc as pm
import pytensor
import pytensor.tensor as pt

from bayespp._core.errors import ModelError
from bayespp._pymc.model.distributions import family_name

type Shape = tuple[int, ...]

KNOWN_SERIES = "pm.AR, pm.GARCH11, pm.EulerMaruyama and the random walks"
# The place of the location among a distribution's parameters.
_LOCATIONS = dict.fromkeys(("Normal", "MvNormal", "Laplace", "Logistic", "Cauchy", "Gumbel"), 0)
_LOCATIONS |= {"StudentT": 1, "MvStudentT": 1}


class Innovations(Protocol):
    """The source of what is random in new rows."""

    def standard_normal(self, shape: Shape) -> Any: ...

    def draw(self, rv: Any, shape: Shape, known: Shape) -> Any:
        """A draw of `rv` in this shape. Its leading block of the shape `known` will not be used."""


class Series(ABC):
    """`start` is the number of rows that come from the initial distribution."""

    start: int

    def __init__(self, rv: Any) -> None:
        self.op, self.inputs, self.axis = rv.owner.op, rv.owner.inputs, rv.ndim - 1

    def time_first(self, value: Any) -> Any:
        return pt.moveaxis(value, self.axis, 0)

    @abstractmethod
    def one_step(self, x: Any) -> Any:
        """The distribution of each row of `x[start:]`, given those before it."""

    @abstractmethod
    def continued(self, x: Any, shape: Shape, steps: int, innovations: Innovations) -> Any:
        """A draw of the `steps` rows that follow `x`, which has this shape."""

    @abstractmethod
    def initial_density(self, x: Any) -> Any:
        """The log density of `x[:start]`, as an array of any shape."""

    def later_densities(self, x: Any) -> Any:
        return pm.logp(self.one_step(x), x[self.start :], warn_rvs=False)

    def row_densities(self, x: Any) -> Any:
        """The log density of each row given those before it. The first has all the initial ones."""
        later = _by_row(self.later_densities(x))
        if not self.start:
            return later
        return pt.concatenate([[self.initial_density(x).sum()], pt.zeros(self.start - 1), later])


def _by_row(densities: Any) -> Any:
    return densities.sum(axis=tuple(range(1, densities.ndim)))


def _last(x: Any) -> Any:
    return x[-1].astype("float64")


class _RandomWalk(Series):
    start = 1

    def __init__(self, rv: Any) -> None:
        super().__init__(rv)
        self.axis, (self.initial, self.step, _) = rv.ndim - self.op.ndim_supp, self.inputs

    def one_step(self, x: Any) -> Any:
        node = self.step.owner
        if (place := _LOCATIONS.get(family_name(node.op))) is None:
            raise ModelError(
                f"A random walk with {family_name(node.op)} steps cannot be predicted. Use steps "
                f"from one of {sorted(_LOCATIONS)}."
            )
        parameters = list(node.op.dist_params(node))
        parameters[place] = parameters[place] + x[:-1]
        return node.op(*parameters)

    def continued(self, x: Any, shape: Shape, steps: int, innovations: Innovations) -> Any:
        known = (shape[0] - 1, *shape[1:])
        moves = innovations.draw(self.step, (known[0] + steps, *shape[1:]), known)
        return x[-1] + moves[known[0] :].cumsum(axis=0)

    def initial_density(self, x: Any) -> Any:
        return pm.logp(self.initial, x[:1], warn_rvs=False)

    def later_densities(self, x: Any) -> Any:
        return pm.logp(self.step, x[1:] - x[:-1], warn_rvs=False)


class _AutoRegression(Series):
    def __init__(self, rv: Any) -> None:
        super().__init__(rv)
        rhos, self.sigma, self.initial = self.inputs[:3]
        self.start, skip = self.op.ar_order, int(self.op.constant_term)
        self.constant = rhos[..., 0] if skip else 0.0
        self.weights = [rhos[..., skip + lag] for lag in range(self.start)]

    def _mean(self, latest_first: list[Any]) -> Any:
        return pt.add(self.constant, *map(pt.mul, self.weights, latest_first))

    def one_step(self, x: Any) -> Any:
        lagged = [x[self.start - lag : -lag] for lag in range(1, self.start + 1)]
        return pm.Normal.dist(self._mean(lagged), self.sigma)

    def continued(self, x: Any, shape: Shape, steps: int, innovations: Innovations) -> Any:
        def advance(shock: Any, *earliest_first: Any) -> Any:
            return self._mean(list(earliest_first[::-1])) + shock

        past = x[-self.start :].astype("float64")
        return pytensor.scan(
            advance,
            sequences=[self.sigma * innovations.standard_normal((steps, *shape[1:]))],
            outputs_info=[
                {"initial": past, "taps": list(range(-self.start, 0))}
                if self.start > 1
                else past[0]
            ],
            return_updates=False,
        )

    def initial_density(self, x: Any) -> Any:
        return pm.logp(self.initial, pt.moveaxis(x[: self.start], 0, -1), warn_rvs=False)


class _Garch(Series):
    start = 0

    def _next_volatility(self, value: Any, volatility: Any) -> Any:
        omega, alpha, beta = self.inputs[:3]
        return pt.sqrt(omega + alpha * value**2 + beta * volatility**2)

    def _volatilities(self, x: Any) -> Any:
        """One for each row, and one for the row after the last."""
        first = self.inputs[3] * pt.ones_like(x[0], dtype="float64")
        later = pytensor.scan(self._next_volatility, [x], [first], return_updates=False)
        return pt.concatenate([first[None], later])

    def one_step(self, x: Any) -> Any:
        return pm.Normal.dist(pt.zeros_like(x), self._volatilities(x)[:-1])

    def continued(self, x: Any, shape: Shape, steps: int, innovations: Innovations) -> Any:
        def advance(z: Any, volatility: Any) -> tuple[Any, Any]:
            return volatility * z, self._next_volatility(volatility * z, volatility)

        shocks = innovations.standard_normal((steps, *shape[1:]))
        state = [None, _last(self._volatilities(x))]
        return pytensor.scan(advance, [shocks], state, return_updates=False)[0]

    def initial_density(self, x: Any) -> Any:
        return pt.zeros(())


class _EulerMaruyama(Series):
    start = 1

    def _moments(self, before: Any) -> tuple[Any, Any]:
        drift, diffusion = self.op.sde_fn(before, *self.inputs[2:-1])
        return before + self.op.dt * drift, self.op.dt**0.5 * diffusion

    def one_step(self, x: Any) -> Any:
        return pm.Normal.dist(*self._moments(x[:-1]))

    def continued(self, x: Any, shape: Shape, steps: int, innovations: Innovations) -> Any:
        def advance(z: Any, before: Any) -> Any:
            mean, sd = self._moments(before)
            return mean + sd * z

        shocks = innovations.standard_normal((steps, *shape[1:]))
        return pytensor.scan(advance, [shocks], [_last(x)], return_updates=False)

    def initial_density(self, x: Any) -> Any:
        return pm.logp(self.inputs[0], x[0], warn_rvs=False)


_SERIES: dict[str, type[Series]] = {
    "RandomWalk": _RandomWalk,
    "AutoRegressive": _AutoRegression,
    "GARCH11": _Garch,
    "EulerMaruyama": _EulerMaruyama,
}


def series_of(rv: Any) -> Series | None:
    kind = _SERIES.get(family_name(rv.owner.op))
    return kind(rv) if kind else None


def is_normal_over_rows(rv: Any) -> bool:
    """Whether this is one multivariate normal vector, as the data of a Gaussian process are."""
    return family_name(rv.owner.op) == "MvNormal" and rv.ndim == 1


def whitened(rv: Any, x: Any, length: int) -> tuple[Any, Any, Any]:
    """A multivariate normal as mean + factor @ white, given the first `length` entries `x`.

    Return the mean, the lower Cholesky factor, and those entries of white.
    """
    mean, covariance = rv.owner.op.dist_params(rv.owner)
    factor = pt.linalg.cholesky(covariance)
    residual = x - mean[..., :length]
    white = pt.linalg.solve_triangular(
        factor[..., :length, :length], residual, lower=True, b_ndim=1
    )
    return mean, factor, white


def one_step_normal(rv: Any, x: Any, length: int) -> Any:
    """The distribution of each entry of a multivariate normal vector, given those before it."""
    _, factor, white = whitened(rv, x, length)
    sd = pt.diagonal(factor)
    return pm.Normal.dist(x - sd * white, sd)


def later_normals(rv: Any, x: Any, length: int) -> Any:
    """The distribution of each later entry, given the first `length` alone."""
    mean, factor, white = whitened(rv, x, length)
    variance = (factor[length:, length:] ** 2).sum(axis=1)
    return pm.Normal.dist(mean[length:] + pt.dot(factor[length:, :length], white), variance**0.5)
