"""The target that remains once a block is integrated out."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import cached_property, partial

import numpy as np

from bayespp._core.arrays import Array
from bayespp._core.runtime.threads import in_order
from bayespp._numerics.marginal.gaussian import GaussianIntegrator
from bayespp._numerics.marginal.interface import Integrator
from bayespp._numerics.marginal.noise import noise_variance
from bayespp._numerics.target import Target, Terms
from bayespp._numerics.weighed import DeclinedError

_CHUNK_ELEMENTS = 2e6
_CHUNK_WORK = 5e7
_WIDE_ENOUGH = 64  # points, for a matrix product to run at full speed
_DIFFERENCE_STEP = 2e-3  # an integral has fewer exact digits than a density
_NOISE_TRIALS, _MOST_NOISE = 48, 2.5  # a variance; beyond it, rare estimates hold the mass
_FURTHER, _CHECK_WORK = 1.3, 3e8
_MOST_UNRESOLVED = 0.003


def stand_in(log_constant: float) -> Target:
    """A standard normal, to carry an integrator's random numbers where no parameter remains."""

    def log_density(x: Array) -> Array:
        return -(x[0] ** 2 + np.log(2 * np.pi)) / 2

    return Target(
        1,
        lambda rng, count: rng.standard_normal((1, count)),
        lambda x: (log_density(x), log_density(x) + log_constant),
        lambda x, beta: -x,
        lambda: False,
        terms=lambda: Terms(1, lambda x: log_density(x)[None] + log_constant, None),
    )


class Collapsed:
    """`outer` has the terms that depend on theta alone, and the integrator supplies the rest.

    `data_side` is passed on to `Terms`, which describes it.
    """

    def __init__(
        self,
        outer: Target,
        integrator: Integrator,
        data_side: Callable[[Array, Array], Array],
        *,
        on_threads: bool,
    ) -> None:
        self._map = in_order if on_threads else lambda function, items: list(map(function, items))
        self.outer, self.integrator, self.data_side = outer, integrator, data_side

    def _chunks(self, count: int) -> list[slice]:
        integrator = self.integrator
        for_threads = max(_CHUNK_WORK / integrator.work, min(_WIDE_ENOUGH, count / 2))
        most = min(_CHUNK_ELEMENTS / (integrator.elements + 1), for_threads)
        length = -(-count // -(-count // max(1, int(most))))
        return [slice(start, start + length) for start in range(0, count, length)]

    def _apply(self, function: Callable[..., Array], *arrays: Array) -> Array:
        chunks = self._chunks(arrays[0].shape[1])
        parts = self._map(lambda chunk: function(*(x[:, chunk] for x in arrays)), chunks)
        return np.concatenate(parts, axis=-1)

    def _where_possible(self, function: Callable[..., Array], base: Array, *arrays: Array) -> Array:
        values, possible = np.full(len(base), -np.inf), base > -np.inf
        if possible.any():
            values[possible] = self._apply(function, *(x.compress(possible, 1) for x in arrays))
        return np.where(values < np.inf, values, -np.inf)

    def densities(self, theta: Array, *through: Array) -> tuple[Array, Array]:
        log_reference, own = self.outer.densities(theta)
        estimates = self._where_possible(self.integrator.estimate, own, theta, *through)
        return log_reference, own + estimates

    def has_gradient(self) -> bool:
        return self.outer.has_gradient() and self.integrator.gradient is not None

    def _pull(self, theta: Array) -> Array:
        assert self.integrator.gradient
        return self._apply(self.integrator.gradient, np.nan_to_num(theta))

    @cached_property
    def terms(self) -> Terms:
        assert self.outer.terms
        own = self.outer.terms()

        def each(theta: Array) -> Array:
            rows = own.each(theta)
            last = self._where_possible(self.integrator.approximate, rows.sum(axis=0), theta)
            return np.vstack([rows, last])

        def gradient(theta: Array, weights: Array) -> Array:
            assert own.gradient
            return own.gradient(theta, weights[:-1]) + weights[-1] * self._pull(theta)

        return Terms(
            own.count + 1,
            each,
            gradient if self.has_gradient() else None,
            own.priors,
            priors_alone=lambda: own,
            data_side=self.data_side,
            difference_step=_DIFFERENCE_STEP,
            is_costly=True,
        )

    @property
    def target(self) -> Target:
        return replace(
            self.outer,
            densities=self.densities,
            gradient=lambda theta, beta: (
                self.outer.gradient(theta, beta) + beta * self._pull(theta)
            ),
            has_gradient=self.has_gradient,
            terms=lambda: self.terms,
        )

    def complete(self, theta: Array, rng: np.random.Generator) -> Array:
        if isinstance(self.integrator, GaussianIntegrator):
            with suppress(DeclinedError):  # then each theta gets a factor of its own
                return self.integrator.complete_by_series(theta, rng)
        chunks = self._chunks(theta.shape[1])
        tasks = list(zip(chunks, rng.spawn(len(chunks)), strict=True))
        return np.hstack(self._map(lambda t: self.integrator.complete(theta[:, t[0]], t[1]), tasks))

    def holds(self, theta: Array, u: Array, rng: np.random.Generator) -> bool:
        """Check the integrator at posterior draws, and that it also works a little beyond them."""
        middle = np.median(theta, axis=1, keepdims=True)
        distances = np.abs((theta - middle) / (theta.std(axis=1, keepdims=True) + 1e-300))
        count = min(theta.shape[1] // 20, int(_CHECK_WORK / self.integrator.work))
        outermost = np.argsort(-distances.max(axis=0))[: max(8, count)]
        further = middle + _FURTHER * (theta[:, outermost] - middle)
        possible = self.outer.densities(further)[1] > -np.inf
        unresolved = np.isnan(self._apply(self.integrator.estimate, further)) & possible
        few = rng.choice(theta.shape[1], 4, replace=False)
        some = theta[:, rng.choice(theta.shape[1], _NOISE_TRIALS // 2)]
        estimate = partial(self._apply, self.integrator.estimate)
        return bool(
            (
                self.integrator.is_exact
                or noise_variance(estimate, some, _NOISE_TRIALS) < _MOST_NOISE
            )
            and unresolved.sum() <= _MOST_UNRESOLVED * theta.shape[1]
            and np.isfinite(u).all()
            and self.integrator.holds(theta[:, few], u[:, few], rng)
        )
