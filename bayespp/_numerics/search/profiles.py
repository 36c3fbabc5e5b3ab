"""Following the profile of each coordinate away from a peak, however its ridge bends.

This is continuation by predictor and corrector (Allgower and Georg 1990). A secant predicts the
next section, and Newton's method in the other coordinates corrects it. The marginal of the
coordinate is then that of Tierney and Kadane (1986).
"""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from bayespp._core.arrays import Array
from bayespp._numerics.proposals.mixture import lower_factor
from bayespp._numerics.proposals.ridge import Ridge, Section
from bayespp._numerics.search.corrector import Corrector
from bayespp._numerics.target import Terms

_DEPTH = 8.0  # nats below the heaviest section, which is four sds of a Gaussian
_FIRST_STEP = 1.4  # sds
_MOST_STEPS, _MOST_REFUSALS, _ITERATIONS = 60, 4, 4
# Midway between two sections, interpolation is off by an eighth of the secant's error.
_WANTED_SHIFT, _WANTED_RESHAPING, _WANTED_FALL = 5.0, 2.5, 4.0  # sds, log of a ratio of sds, nats
_ABOVE_THE_GAUSSIAN = 1.0  # nats


class Profiles(NamedTuple):
    """`ridges` are those that the peak's own Gaussian would not cover.

    `log_mass` is Laplace's integral along a profile, as a median over the coordinates. Unless they
    `are_whole`, a profile was given up while it still had mass.
    """

    ridges: list[Ridge]
    log_mass: float
    are_whole: bool


def _sections(
    corrector: Corrector, rows: Sequence[int], guesses: Sequence[Section]
) -> list[Section]:
    """Where the density is zero, the marginal is too."""
    pairs = list(zip(rows, guesses, strict=True))
    points = np.array([np.insert(guess.centre, row, guess.place) for row, guess in pairs])
    axes = np.array([np.insert(guess.factor, row, 0, axis=0) for row, guess in pairs])
    found = []
    for row, point, own, height, _ in zip(rows, *corrector(points, axes, _ITERATIONS), strict=True):
        factor = lower_factor(np.delete(own, row, axis=0))
        log_marginal = height + np.log(np.sqrt(2 * np.pi) * np.diagonal(factor)).sum()
        found.append(Section.of(point[row], np.delete(point, row), factor, log_marginal))
    return found


class _Walk:
    """One profile in one direction. `line` is where the peak's Gaussian has it, one sd away."""

    def __init__(self, row: int, start: Section, line: Section) -> None:
        self.row, self.sections, self.line = row, [start], line
        self.sd = line.place - start.place
        self.step, self.refused = _FIRST_STEP * self.sd, list[float]()

    def predicted(self) -> Section:
        last = self.sections[-1]
        before = self.sections[-2] if self.sections[1:] else self.line
        along = self.step / (last.place - before.place)
        pairs: Iterator[tuple[Any, Any]] = zip(last, before, strict=True)
        return Section(*(a + along * (a - b) for a, b in pairs))

    def take(self, guess: Section, found: Section, floor: float) -> None:
        """Keep the section unless the guess was far off, and fit the next step to that error."""
        whitener, last = np.exp(-found.log_sds)[:, None] * found.unmixing, self.sections[-1]
        shift = np.linalg.norm(whitener @ (found.centre - guess.centre))
        ratios = np.linalg.svd(np.nan_to_num(whitener @ guess.factor), compute_uv=False)
        reshaping = np.abs(np.log(ratios)).max(initial=0)
        fall = abs(max(found.log_marginal, floor - _DEPTH) - last.log_marginal)
        error = max(shift / _WANTED_SHIFT, reshaping / _WANTED_RESHAPING, fall / _WANTED_FALL)
        error = error if np.isfinite(found.log_marginal + error) else np.inf
        # Where a ridge forks or is a sheet, a shorter step does not mend the error.
        is_no_better = self.refused and 0.7 * self.refused[-1] < error < np.inf
        if error < 3 or is_no_better:
            self.sections.append(found)
            self.step *= 2 if is_no_better else np.clip(error**-0.5, 0.7, 2)
            self.refused = []
        else:
            self.step *= np.clip(error**-0.5, 0.25, 0.5)
            self.refused.append(error)

    @property
    def log_tail(self) -> float:
        """Roughly the log mass that lies ahead, were the marginal to stay as it is for a step."""
        return self.sections[-1].log_marginal + np.log(max(abs(self.step), abs(self.sd) / 4))

    @property
    def log_heaviest(self) -> float:
        places, *_, logs = zip(*self.sections, strict=True)
        lengths = np.abs(np.diff(places, prepend=self.line.place))
        return float(np.max(logs + np.log(lengths)))

    @property
    def leaves_the_gaussian(self) -> bool:
        """Whether its mass lies further out than the Gaussian has it, or beside that."""
        start, line = self.sections[0], self.line
        whitener = np.exp(-start.log_sds)[:, None] * start.unmixing
        for section in self.sections[1:]:
            score = (section.place - start.place) / self.sd
            aside = section.centre - start.centre - score * (line.centre - start.centre)
            distance = score**2 + np.sum((whitener @ aside) ** 2)
            rise = section.log_marginal - start.log_marginal
            is_reshaped = np.abs(section.log_sds - start.log_sds).max(initial=0) > 1
            if rise > -_DEPTH and (rise + distance / 2 > _ABOVE_THE_GAUSSIAN or is_reshaped):
                return True
        return False


def _at_the_peak(point: Array, axes: Array, row: int) -> tuple[Section, float, Array]:
    """The section by the peak's Gaussian, the sd of the row, and how the rest move over one sd."""
    sd = float(np.linalg.norm(axes[row]))
    normal, others = axes[row] / sd, np.delete(axes, row, axis=0)
    trend = others @ normal
    factor = lower_factor(others - np.outer(trend, normal))
    return Section.of(point[row], np.delete(point, row), factor, 0.0), sd, trend


def follow_profiles(
    terms: Terms, point: Array, axes: Array, spreads: Array, log_elsewhere: float = -np.inf
) -> Profiles:
    """From a peak with these axes. `spreads` are those of the prior.

    A profile ends sooner if other peaks hold more, which is `log_elsewhere`.
    """
    limits = 2 * np.maximum(spreads, 2 * np.linalg.norm(axes, axis=1))
    corrector, rows = Corrector(terms, limits, is_tracking=True), range(len(point))
    guesses, sds, trends = zip(*(_at_the_peak(point, axes, row) for row in rows), strict=True)
    starts = _sections(corrector, rows, guesses)
    going = walks = [
        _Walk(row, own, own._replace(place=own.place + k * sd, centre=own.centre + k * trend))
        for row, own, sd, trend in zip(rows, starts, sds, trends, strict=True)
        for k in (-1, 1)
    ]
    for _ in range(_MOST_STEPS):
        floor = max(log_elsewhere - 1, *(walk.log_heaviest for walk in walks)) - _DEPTH
        if not (
            going := [w for w in going if w.log_tail > floor and len(w.refused) < _MOST_REFUSALS]
        ):
            break
        guessed = [walk.predicted() for walk in going]
        found = _sections(corrector, [walk.row for walk in going], guessed)
        for walk, guess, section in zip(going, guessed, found, strict=True):
            walk.take(guess, section, floor - np.log(abs(walk.step)))
    ridges, log_masses = [], np.full(len(rows), -np.inf)
    for row, down, up in zip(rows, walks[::2], walks[1::2], strict=True):
        if len(sections := down.sections[:0:-1] + up.sections) > 1:
            log_masses[row] = (ridge := Ridge(row, sections)).log_mass
            if down.leaves_the_gaussian or up.leaves_the_gaussian:
                ridges.append(ridge)
    return Profiles(
        ridges, float(np.median(log_masses)), all(w.log_tail < floor + _DEPTH / 2 for w in going)
    )
