"""The probability of a statement, or its density, under a prior or a posterior.

Draws are counted while enough of them qualify. Otherwise the engine integrates the model times a
soft factor that is 1 where the statement holds. Then P = (Z_soft / Z) P_soft exactly, and under
the soft model most draws qualify. An equality enters as an observation with a tiny error.
"""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np

from bayespp._core.arrays import Array
from bayespp._core.errors import ModelError
from bayespp._core.results.diagnostics import Diagnostic, note
from bayespp._core.runtime.progress import Progress
from bayespp._inference.convergence import mcmc_ess
from bayespp._numerics.smc.population import RUNS
from bayespp._numerics.weighed import DeclinedError
from bayespp._pymc.engine.problem import Problem
from bayespp._pymc.engine.request import Request
from bayespp._pymc.engine.solve import solve
from bayespp._pymc.restriction.statement import Statement
from bayespp._pymc.restriction.variants import Softening, restricted

_SOFTNESS = 0.5  # in standard deviations
_MOST_DRAWS, _MOST_CELLS = 20_000, 2e6  # that are drawn to be counted
_SPARE, _SHORTFALL = 1.2, 4  # four times too few draws still give twice the error that was wanted
_LEAST_SHARE, _ATTEMPTS = 0.2, 4


class LogValue(NamedTuple):
    value: float
    mcse: float
    diagnostics: tuple[Diagnostic, ...] = ()


class MarginDraws(NamedTuple):
    """The margins at some draws, one chain after another. Independent draws have no `chains`."""

    margins: Array
    chains: int | None

    def log_share(self, hits: Array) -> LogValue:
        if not (share := hits.mean()):
            return LogValue(-np.inf, np.inf)
        count = float(len(hits))
        if self.chains and share < 1:
            count = min(mcmc_ess(hits.reshape(self.chains, -1).astype(float)), count)
        return LogValue(
            float(np.log(share)), float(np.sqrt(max(1 - share, 1 / count) / share / count))
        )

    @property
    def spreads(self) -> Array:
        """Robust standard deviations. A margin that seldom varies gets one all the same."""
        low, high = np.nanquantile(self.margins, [0.16, 0.84], axis=1)
        fallback = np.maximum(np.nanstd(self.margins.clip(-1e100, 1e100), axis=1), np.abs(low) / 2)
        return np.where(high > low, (high - low) / 2, np.where(fallback > 0, fallback, 0.5))

    @property
    def reaches(self) -> Array:
        """The distance from zero over which each margin's density changes by about a nat."""
        distances = np.abs(np.nanmedian(self.margins, axis=1)) / self.spreads
        return self.spreads / np.maximum(distances, 1)


@dataclass(frozen=True)
class StatementIntegrator:
    statement: Statement
    rng: np.random.Generator
    tolerance: float
    report: Progress
    routes: list[str] = field(default_factory=list)  # those that were taken

    def integrate(self, problem: Problem) -> tuple[LogValue, MarginDraws]:
        request = Request(self.rng, self.tolerance / 2**0.5, self.report, every_labelling=True)
        run = solve(problem, request)
        self.routes.append(run.method)
        margins = self.statement.at(problem.graph.constrained(run.points))
        return LogValue(run.log_z, run.mcse, run.doubts), MarginDraws(margins, RUNS)


class Distribution:
    """A prior or a posterior, with draws of it. Its constant is found only if it is needed.

    `more` gives about so many further draws, or raises `DeclinedError` if that is not quick.
    """

    def __init__(
        self,
        problem: Problem,
        sample: MarginDraws,
        constant: Callable[[], LogValue],
        engine: StatementIntegrator,
        more: Callable[[int], MarginDraws] | None = None,
    ) -> None:
        self.problem, self.sample, self._constant, self.engine = problem, sample, constant, engine
        self._more = more

    @cached_property
    def constant(self) -> LogValue:
        return self._constant()

    def _hits(self, sample: MarginDraws, softening: Softening) -> Array:
        holds = self.engine.statement.holds(sample.margins)[~softening.points].all(axis=0)
        return holds != softening.complement

    def integrated(self, softening: Softening) -> tuple[LogValue, MarginDraws]:
        """Also give the draws under the soft factor, which is narrowed until enough qualify."""
        for _ in range(_ATTEMPTS):
            graph = restricted(self.problem.graph, self.engine.statement, softening)
            soft, sample = self.engine.integrate(self.problem.with_prior_of(graph))
            share = sample.log_share(self._hits(sample, softening))
            if share.value >= np.log(_LEAST_SHARE):
                break
            narrower = softening.widths * max(np.exp(share.value), 0.01)
            softening = softening._replace(
                widths=np.where(softening.points, softening.widths, narrower)
            )
        value = soft.value - self.constant.value + share.value
        mcse = float(np.linalg.norm([soft.mcse, self.constant.mcse, share.mcse]))
        return LogValue(value, mcse, (*soft.diagnostics, *self.constant.diagnostics)), sample

    def softening(self, points: Array, widths: Array | float = 0.0) -> Softening:
        """`widths` are for the `points`."""
        return Softening(np.where(points, widths, _SOFTNESS * self.sample.reaches), points)

    def log_probability(self, enough: float, *, complement: bool = False) -> LogValue:
        """Of a statement without densities. A count will do if its error is within `enough`."""
        softening = self.softening(np.zeros(len(self.sample.margins), bool))
        softening = softening._replace(complement=complement)
        counted = self.sample.log_share(self._hits(self.sample, softening))
        wanted = _SPARE * self.sample.margins.shape[1] * (counted.mcse / enough) ** 2
        most = min(_MOST_DRAWS, _MOST_CELLS / self.problem.graph.layout.dimension)
        if counted.mcse > enough and self._more and wanted < _SHORTFALL * most:
            more, self._more = self._more, None
            with suppress(DeclinedError):  # then the engine integrates the statement itself
                self.sample = more(int(min(wanted, most)))
                return self.sample.log_share(self._hits(self.sample, softening))
        if counted.mcse <= enough:
            return counted
        try:
            found = min(self.integrated(softening)[0], counted, key=lambda each: each.mcse)
        except ModelError as error:  # the count still stands, with its own error
            message = f"Few draws qualify, and the restricted model was out of reach. {error}"
            return counted._replace(diagnostics=(note("not-checked", message),))
        return found._replace(value=min(found.value, 0))
