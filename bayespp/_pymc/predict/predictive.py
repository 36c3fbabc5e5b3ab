"""Predictive distributions from posterior draws, a block of queries at a time."""

from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from typing import Any

import numpy as np
from scipy import special

from bayespp._core.arrays import Array
from bayespp._core.errors import ModelError
from bayespp._core.interfaces.predictive import NO_RESIDUALS, Of, Replicas, Sampler, subsample_rows
from bayespp._core.results.diagnostics import Diagnostic, note
from bayespp._numerics.angles import unwrapped
from bayespp._numerics.quantiles import invert_cdf, invert_counting_cdf
from bayespp._pymc.backend import Stream
from bayespp._pymc.model.distributions import family_name
from bayespp._pymc.predict.likelihood import Arguments, RowLikelihood, evenly
from bayespp._pymc.predict.tails import unstable_moments

_BLOCK_ELEMENTS = 131_072
_GIBBS_ROWS = 128
_SIMULATIONS = 20_000
_RANKED_AMONG = 200
_CHECKED_DRAWS = 32
_CHECKED_QUERIES, _CHECKED_SIMULATIONS = 8, 4000
MOST_UNSPLIT_ELEMENTS = 20_000_000


def _simulations(rows: int) -> int:
    """Fewer where many rows must be simulated together."""
    return int(np.clip(MOST_UNSPLIT_ELEMENTS // rows, _RANKED_AMONG, _SIMULATIONS))


def means_of(
    likelihood: RowLikelihood, under: Callable[[Array], Arguments], count: int, rows: int
) -> Array:
    """The mean of each row under each of `count` draws, which come first."""
    if not likelihood.has("mean"):
        raise ModelError(f"There is no formula for the mean of {likelihood.name!r}. Use sample().")
    parts = np.array_split(np.arange(count), min(1 + count * rows // _BLOCK_ELEMENTS, count))
    each = ((likelihood.evaluate("mean", under(which)), len(which)) for which in parts)
    whole = np.concatenate([np.broadcast_to(x, (*x.shape[:-1], n)) for x, n in each], axis=-1)
    return np.moveaxis(whole, -1, 0)


class _QueryBlock:
    """Some queries under all the draws or, given `picks`, query i under draw `picks[i]` alone.

    The hypotheses are on the last axis of every array.
    """

    def __init__(
        self, likelihood: RowLikelihood, arguments: Arguments, picks: Array | None
    ) -> None:
        self.likelihood, self.arguments, self.picks = likelihood, arguments, picks
        self.count, self.simulations = arguments.count, _simulations(arguments.rows)
        if picks is not None:
            used, self.picks = np.unique(picks, return_inverse=True)
            self.arguments, self.count = arguments.of_draws(used), len(used)

    def each(self, quantity: str, values: Array | None = None) -> Array:
        result = self.likelihood.evaluate(quantity, self.arguments, values)
        if self.picks is None or result.shape[-1] == 1:
            return result
        return result[np.arange(len(result)), ..., self.picks][..., None]

    def sample(self, rng: np.random.Generator, which: Array) -> Array:
        """One observation under each of these hypotheses."""

        def draw(hypotheses: Array) -> Array:
            arguments, stream = self.arguments.of_draws(hypotheses), Stream(rng, len(which))
            try:
                return self.likelihood.evaluate("sample", arguments, stream=stream)
            except (NotImplementedError, ValueError) as error:
                raise ModelError(f"Cannot simulate {self.likelihood.name!r}: {error}") from error

        if self.picks is None:
            return draw(which)
        rows = [draw(np.array([used]))[self.picks == used] for used in range(self.count)]
        return np.concatenate(rows)[np.argsort(np.argsort(self.picks, kind="stable"))]

    def simulated(self, count: int) -> Array:
        """The same observations at every call, so that summaries agree with each other."""
        which = np.linspace(0, self.count, count, endpoint=False).astype(int)
        drawn = self.sample(np.random.default_rng(0), which)
        return unwrapped(drawn) if self.likelihood.circular else drawn

    def mean(self) -> Array:
        if self.likelihood.has("mean"):
            return self.each("mean").mean(axis=-1)
        return self.simulated(self.simulations).mean(axis=-1)

    def curves(self) -> Array:
        if self.likelihood.has("mean"):
            return self.each("mean")
        if self.picks is not None or self.count == 1:
            return self.mean()[..., None]
        raise ModelError(
            f"There is no formula for the mean of {self.likelihood.name!r}, so it has no band. "
            "Use of='target'."
        )

    def variance(self, of: Of) -> Array:
        if of == "mean":
            return self.curves().var(axis=-1)
        if self.likelihood.has("mean"):
            return self.each("variance").mean(axis=-1) + self.each("mean").var(axis=-1)
        return self.simulated(self.simulations).var(axis=-1)

    @cached_property
    def _means_and_sds(self) -> tuple[Array, Array]:
        """A quantile takes many CDFs, each of which would else evaluate the whole graph again."""
        return self.each("mean"), np.sqrt(self.each("variance"))

    def cdf(self, values: Array, of: Of) -> Array:
        if of == "mean":
            return np.mean(self.curves() <= values[..., None], axis=-1)
        if family_name(self.likelihood.rv.owner.op) == "Normal":
            means, sds = self._means_and_sds
            return special.ndtr((values[..., None] - means) / sds).mean(axis=-1)
        if self.likelihood.has("log_cdf"):
            values = np.floor(values) if self.likelihood.discrete else values
            return np.exp(self.each("log_cdf", values)).mean(axis=-1)
        return np.mean(self.simulated(self.simulations) <= values[..., None], axis=-1)

    def quantile(self, level: float, of: Of) -> Array:
        if of == "mean":
            return np.quantile(self.curves(), level, axis=-1)
        if not self.likelihood.has("log_cdf"):
            return np.quantile(
                self.simulated(self.simulations), level, axis=-1, method="inverted_cdf"
            )
        guesses = self.simulated(16)
        low, high = guesses.min(axis=-1).astype(float), guesses.max(axis=-1).astype(float)
        for _ in range(200):
            below, above = self.cdf(low, of) >= level, self.cdf(high, of) < level
            if not (below.any() or above.any()):
                break
            width = np.where(high > low, high - low, 1.0)
            low, high = low - below * width, high + above * width
        invert = invert_counting_cdf if self.likelihood.discrete else invert_cdf
        return invert(lambda values: self.cdf(values, of), level, low, high)

    def log_prob(self, values: Array) -> Array:
        terms = self.each("log_prob", values)
        return special.logsumexp(terms, axis=-1) - np.log(terms.shape[-1])


class DrawsPredictive:
    """The average over all draws or, given `rng`, one draw for each query.

    Unless the rows are `separable`, they are all evaluated together. A `sampler` knows of a
    dependence between the rows that the likelihood does not, and `means` of draws that the
    `arguments` lack.
    """

    def __init__(
        self,
        likelihood: RowLikelihood,
        arguments: Arguments,
        rng: np.random.Generator | None,
        *,
        separable: bool = True,
        classes: tuple[Any, ...] | None = None,
        components: tuple[Any, ...] = (),
        sampler: Sampler | None = None,
        means: Callable[[], Array] | None = None,
        notes: Sequence[Diagnostic] = (),
    ) -> None:
        self._every_draw, self._means = arguments, means
        if not separable:
            most = max(MOST_UNSPLIT_ELEMENTS // arguments.rows, 1)
            arguments = arguments.of_draws(evenly(arguments.count, most))
        self.likelihood, self.arguments, self.separable = likelihood, arguments, separable
        self.size, self.count, self.discrete = arguments.rows, arguments.count, likelihood.discrete
        first = arguments.of_rows(slice(1)) if separable else arguments
        self.classes, self.components = classes or likelihood.classes(first), components
        self.picks = None if rng is None else rng.integers(self.count, size=self.size)
        self._sampler, self._notes, self.circular = sampler, notes, likelihood.circular

    def check_parameters(self) -> None:
        """Refuse inputs at which a rate or a scale, say, leaves its range."""
        some = self.arguments.of_draws(evenly(self.count, _CHECKED_DRAWS))
        step = _BLOCK_ELEMENTS // _CHECKED_DRAWS if self.separable else self.size
        for start in range(0, self.size, step):
            if not self.likelihood.evaluate(
                "valid", some.of_rows(slice(start, start + step))
            ).all():
                raise ModelError(
                    f"At some of these inputs a parameter of {self.likelihood.name!r} leaves its "
                    "range, as when a rate or a scale turns negative. Predict nearer to the data, "
                    "or keep it in range with a link such as pm.math.exp."
                )

    @cached_property
    def diagnostics(self) -> tuple[Diagnostic, ...]:
        found = list(self._notes)
        if not self.likelihood.has("mean"):
            count = _SIMULATIONS if self.separable else _simulations(self.size)
            message = (
                f"There is no formula for the mean and sd of {self.likelihood.name!r}, so they "
                f"come from {count:,} simulated observations, with an error of about "
                f"{count**-0.5:.0%} of the sd unless the tails are heavy."
            )
            found.append(note("simulated-moments", message, count))
        if not self.classes:
            found += unstable_moments(self.likelihood.name, self._squared_deviations())
        return tuple(found)

    def _block(self, rows: Array | slice) -> _QueryBlock:
        picks = None if self.picks is None else self.picks[rows]
        return _QueryBlock(self.likelihood, self.arguments.of_rows(rows), picks)

    def _squared_deviations(self) -> Array:
        """For a spread of the queries, the terms whose mean is the predictive variance."""
        block = self._block(evenly(self.size, _CHECKED_QUERIES) if self.separable else slice(None))
        with np.errstate(all="ignore"):
            if self.likelihood.has("mean"):
                values, variances = block.each("mean"), block.each("variance")
            else:
                try:
                    values, variances = (
                        block.simulated(min(_CHECKED_SIMULATIONS, block.simulations)),
                        np.zeros(1),
                    )
                except ModelError:  # asking for the moments gives the same error
                    return np.zeros((0, 1))
            terms = variances + (values - np.median(values, axis=-1, keepdims=True)) ** 2
        terms = terms.reshape(-1, terms.shape[-1])
        return terms[:: max(1, len(terms) // _CHECKED_QUERIES)]

    def _blocks(self, columns: int = 1) -> Iterator[tuple[slice, _QueryBlock]]:
        if not (self.likelihood.has("mean") and (columns == 1 or self.likelihood.has("log_cdf"))):
            columns = max(columns, _SIMULATIONS // 16)
        step = max(_BLOCK_ELEMENTS // max(self.count, columns), 1)
        if self.picks is not None:
            step = max(_GIBBS_ROWS // columns, 1)
        step = step if self.separable else self.size
        for start in range(0, self.size, step):
            rows = slice(start, start + step)
            yield rows, self._block(rows)

    def _gather(self, summary: Callable[[slice, _QueryBlock], Array], columns: int = 1) -> Array:
        return np.concatenate([summary(rows, block) for rows, block in self._blocks(columns)])

    def mean(self) -> Array:
        return self._gather(lambda _, block: block.mean())

    def mean_draws(self) -> Array:
        if self._means:
            return self._means()
        every = self._every_draw
        return means_of(self.likelihood, every.of_draws, every.count, self.size)

    def variance(self, of: Of) -> Array:
        return self._gather(lambda _, block: block.variance(of))

    def cdf(self, values: Array, of: Of) -> Array:
        return self._gather(lambda rows, block: block.cdf(values[rows], of), 16)

    def quantile(self, level: float, of: Of) -> Array:
        return self._gather(lambda _, block: block.quantile(level, of), 16)

    def log_prob(self, values: Array) -> Array:
        return self._gather(lambda rows, block: block.log_prob(values[rows]))

    def sample(self, rng: np.random.Generator, count: int) -> Array:
        if self._sampler:
            return self._sampler(rng, count)
        which = rng.integers(self.count, size=count)
        return np.moveaxis(self._gather(lambda _, block: block.sample(rng, which), count), -1, 0)


def _checked_entries(y: Array, rng: np.random.Generator) -> tuple[Array, ...]:
    """Some rows without a missing value. One entry stands for a vector, whose entries are tied."""
    complete = np.flatnonzero(np.isfinite(y.reshape(len(y), -1)).all(axis=1))
    if not len(complete):
        raise ModelError("Every row has a missing value, so none can be checked.")
    rows = complete[subsample_rows(len(complete))]
    return (rows, *(rng.integers(length, size=len(rows)) for length in y.shape[1:]))


def replicate(
    likelihood: RowLikelihood, training: Arguments, y: Array, count: int, rng: np.random.Generator
) -> Replicas:
    """A copy of the data under each of `count` draws. Without a CDF, ranks stand in for it."""
    if likelihood.classes(training):
        raise ModelError(NO_RESIDUALS)
    block, at = _QueryBlock(likelihood, training, None), _checked_entries(y, rng)
    y = np.where(np.isnan(y), np.nanmax(y), y).astype(y.dtype)
    seen, jitter = y[at][:, None], rng.random((len(at[0]), count))
    simulated = block.sample(rng, np.arange(count))[at]
    has_atoms = not likelihood.discrete and np.any(simulated == seen)  # as if censored
    if likelihood.has("log_cdf") and not has_atoms:
        upper = np.exp(block.each("log_cdf", y)[at])
        lower = np.exp(block.each("log_cdf", y - 1)[at]) if likelihood.discrete else upper
        pit = upper - jitter * (upper - lower)
    else:
        pit, among = np.empty(jitter.shape), max(_RANKED_AMONG * len(seen) // len(y), 9)
        for i in range(count):
            gaps = block.sample(rng, np.full(among, i))[at] - seen
            rank = np.sum(gaps < 0, axis=1) + jitter[:, i] * (np.sum(gaps == 0, axis=1) + 1)
            pit[:, i] = rank / (among + 1)
    # Which rows have a limit often depends on their values, and so would a censored mean.
    has_mean = likelihood.has("mean") and family_name(likelihood.rv.owner.op) != "Censored"
    expected = block.each("mean")[at] if has_mean else 0
    return Replicas(seen[:, 0], simulated.T, (expected + np.zeros(jitter.shape)).T, pit.T)
