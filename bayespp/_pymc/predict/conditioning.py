"""The distribution of appended rows given what was fitted: exact if Gaussian, or else simulated."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from bayespp._core.arrays import Array
from bayespp._core.errors import ModelError
from bayespp._core.interfaces.predictive import Predictive
from bayespp._core.results.diagnostics import Diagnostic, note
from bayespp._pymc.backend import Stream, generators
from bayespp._pymc.model.distributions import family_name
from bayespp._pymc.predict.extension import NewLikelihood
from bayespp._pymc.predict.likelihood import Arguments, draw_count, evenly, some_draws
from bayespp._pymc.predict.normal_mixture import NormalMixture
from bayespp._pymc.predict.predictive import MOST_UNSPLIT_ELEMENTS, DrawsPredictive, means_of
from bayespp._pymc.predict.regression import FreeDraws
from bayespp._pymc.predict.tails import unstable_moments

_WORK = 2e9  # array elements for one prediction
_CALL_WORK = 250_000  # what the Python in one evaluation costs
_CHUNK_WORK = 2e7
_FEWEST_DRAWS, _FEWEST_FOR_EXACT = 100, 400
_SIMULATIONS = 20_000  # of the new latent variables of a point fit
_CHECKED_QUERIES = 8


class Conditional:
    """The new rows under each of the `draws`."""

    def __init__(self, cut: NewLikelihood, draws: FreeDraws, rng: np.random.Generator) -> None:
        self.cut, self.extension, self.likelihood = cut, cut.extension, cut.likelihood
        self.draws, self.count, self.rng = draws, draw_count(draws), rng
        self.rows = self.extension.rows
        self.is_normal = family_name(self.likelihood.rv.owner.op) == "Normal"
        self.is_normal &= not self.likelihood.event
        self.notes: list[Diagnostic] = []
        self._simulated(np.arange(1), rng)  # which measures the work

    def _affordable(self, work: float) -> int:
        return int(max(min(_WORK / (work + 1), MOST_UNSPLIT_ELEMENTS / self.rows), _FEWEST_DRAWS))

    def _simulated(self, which: Array, rng: np.random.Generator) -> Arguments:
        draws = some_draws(self.draws, which)
        values = self.extension.simulate(self.cut.function, draws, len(which), rng)
        return self.cut.arguments(values)

    def _moments(self, arguments: Arguments, count: int) -> list[Array]:
        each = (self.likelihood.evaluate(name, arguments) for name in ("mean", "variance"))
        return [np.broadcast_to(x, (self.rows, count)) for x in each]

    def _linear(self, which: Array, z: Array) -> list[Array] | None:
        """Means, variances and those of the noise alone, if the means are linear in z.

        The columns of z are zero, the unit vectors, and then a random one as a test.
        """
        draws = some_draws(self.draws, which.repeat(z.shape[1]) if len(which) > 1 else which)
        values = self.cut.function.at_once(*self.extension.given(draws, np.tile(z, len(which))))
        means, variances = (
            x.reshape(self.rows, len(which), -1)
            for x in self._moments(self.cut.arguments(values), len(which) * z.shape[1])
        )
        centres, noise = means[..., 0], variances[..., 0]
        slopes = means[..., 1:-1] - centres[..., None]
        total = noise + np.sum(slopes**2, axis=-1)
        miss = np.abs(means[..., -1] - centres - slopes @ z[:, -1])
        linear = np.all(miss <= 1e-6 * np.sqrt(total) + 1e-12 * len(z) * np.abs(centres))
        constant = np.allclose(variances[..., -1], noise, rtol=1e-9, atol=0)
        return [centres, total, noise] if linear and constant else None

    def _exact(self) -> tuple[Array, list[Array]] | None:
        """The draws that were used, with `_linear` for each. None if that fails or takes long."""
        size, work = self.extension.innovations.size, self.cut.function.work
        if not (self.is_normal and size) or generators(self.cut.outputs):
            return None
        # One draw at a time shares whatever does not depend on z, such as a Cholesky factor.
        together = (size + 2) * work
        singly = _CALL_WORK + work + 10 * (size + 2) * (size + self.extension.kept + self.rows)
        most = min(_WORK / min(together, singly), MOST_UNSPLIT_ELEMENTS / self.rows)
        if most < min(self.count, _FEWEST_FOR_EXACT):
            return None
        which = evenly(self.count, int(most))
        step = 1 if singly < together else max(1, int(_CHUNK_WORK / together))
        z, parts = np.c_[np.zeros(size), np.eye(size), 2 * self.rng.standard_normal(size)], []
        for start in range(0, len(which), step):
            if (part := self._linear(which[start : start + step], z)) is None:
                return None
            parts.append(part)
        return which, [np.hstack(column) for column in zip(*parts, strict=True)]

    def _chosen_for_simulation(self) -> Array:
        most = self._affordable(self.cut.function.work)
        is_random = self.extension.innovations.size or generators(self.cut.outputs)
        if self.count > 1 or not is_random:
            return evenly(self.count, most)
        count = min(_SIMULATIONS, most)
        message = (
            f"What the new rows add to the model was simulated {count:,} times, so the mean has "
            f"an error of up to {count**-0.5:.1%} of the sd."
        )
        self.notes.append(note("simulated-moments", message, count))
        return np.zeros(count, dtype=int)

    def _note_thinning(self, used: int) -> None:
        if used < self.count:
            message = (
                f"So many rows are costly, so this rests on {used:,} of the {self.count:,} draws, "
                f"and the mean has an error of up to {used**-0.5:.0%} of the sd. For less, predict "
                "fewer rows at a time."
            )
            self.notes.append(note("thinned-draws", message, used))

    def _sample(self, rng: np.random.Generator, count: int) -> Array:
        """The new rows together, each set under one draw."""
        which = rng.integers(self.count, size=count)
        if self.extension.target.is_joint:
            draws = some_draws(self.draws, which)
            (drawn,) = self.extension.simulate(self.extension.path, draws, count, rng)
        else:
            arguments = self._simulated(which, rng)
            drawn = self.likelihood.evaluate("sample", arguments, stream=Stream(rng, count))
        return np.moveaxis(drawn, -1, 0)

    def _mean_draws(self) -> Array:
        """What the rows add is drawn from one seed, so that like queries share it."""
        under = partial(self._simulated, rng=np.random.default_rng(0))
        return means_of(self.likelihood, under, self.count, self.rows)

    def _refuse_undefined(self, arrays: Sequence[Array]) -> None:
        if any(np.isnan(x).any() for x in arrays):
            raise ModelError(
                f"The distribution of {self.likelihood.name!r} is undefined at these inputs. If "
                "it has a covariance matrix, add some jitter to its diagonal."
            )

    def _normal_mixture(
        self, *, gibbs: bool, twins: Callable[[], NewLikelihood] | None
    ) -> NormalMixture:
        # Under Gibbs's rule a new latent variable is drawn, as a part of the hypothesis.
        if exact := None if gibbs and self.extension.growth else self._exact():
            which, (means, variances, noise) = exact
        else:
            which = self._chosen_for_simulation()
            means, variances = self._moments(self._simulated(which, self.rng), len(which))
            noise = variances
        self._refuse_undefined([means, variances])
        self._note_thinning(len(which))
        picks = self.rng.integers(len(which), size=(self.rows, 1))

        def kept(values: Array) -> Array:
            return np.take_along_axis(values, picks, axis=1) if gibbs else values

        def own_noise() -> Array:
            if twins is None:
                return kept(noise)
            doubled, rng = twins().extension, np.random.default_rng(0)
            draws = some_draws(self.draws, which)
            return kept(doubled.simulate(doubled.noise_variances(), draws, len(which), rng)[0])

        means, variances, rows = kept(means), kept(variances), evenly(self.rows, _CHECKED_QUERIES)
        terms = variances[rows] + (means[rows] - np.median(means[rows], axis=1, keepdims=True)) ** 2
        found = (*self.notes, *unstable_moments(self.likelihood.name, terms))
        return NormalMixture(
            means, variances, own_noise, None if gibbs else self._sample, found, self._mean_draws
        )

    def predictive(
        self, *, gibbs: bool, twins: Callable[[], NewLikelihood] | None, **labels: Any
    ) -> Predictive:
        """`twins` has each new row twice, for a target whose covariance includes its noise."""
        if self.is_normal:
            return self._normal_mixture(gibbs=gibbs, twins=twins)
        which = self._chosen_for_simulation()
        arguments = self._simulated(which, self.rng)
        self._refuse_undefined([*arguments.by_row.values(), *arguments.shared.values()])
        self._note_thinning(len(which))
        predictive = DrawsPredictive(
            self.likelihood,
            arguments,
            self.rng if gibbs else None,
            sampler=None if gibbs else self._sample,
            means=self._mean_draws,
            notes=self.notes,
            **labels,
        )
        predictive.check_parameters()
        return predictive
