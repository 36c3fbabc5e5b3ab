"""Importance sampling of a surveyed density, with Student-t's on its peaks and its background.

Draws come from one labelling, and are weighed against the mean of the proposal over all of them.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import special

from bayespp._core.arrays import Array
from bayespp._numerics.angles import near
from bayespp._numerics.importance.estimator import (
    DRAWS,
    EFFECTIVE_SHARE,
    Sample,
    concluded,
    flattened,
    heavy_tail,
    joined,
    normalised,
)
from bayespp._numerics.proposals.mixture import log_t_density
from bayespp._numerics.scan.landscape import Landscape
from bayespp._numerics.scan.survey import Survey
from bayespp._numerics.weighed import Weighed
from bayespp._numerics.weights import kish_ess, thin

_DOF, _WIDEST_ANGLE = 7.0, 1.7
_MOST_PEAKS, _NEGLIGIBLE = 300, 1e-5  # the latter is a share of the mass
_GUARDS = 0.1  # the share of draws from components that are never refitted
_PILOT_WORK, _FINAL_WORK, _COMPONENT_WORK = 3e8, 1.2e10, 12  # array elements
_MOST_UNREACHED, _ATTEMPTS = 2.0, 2  # the former in Monte Carlo errors
_MOST_ROUNDS, _GOOD_SHARE, _HEAVY_DRAWS, _SPLITS = 10, 0.35, 16, 3
_CHUNK, _CHECKED = 10_000, 2000


@dataclass(frozen=True)
class _PeakMixture:
    """An angle reaches half a turn from each centre, and a draw beyond that is lost.

    The first `guards` components stay as they are, so that no refit can close in on a few draws.
    """

    landscape: Landscape
    weights: Array
    means: Array
    axes: Array
    guards: int

    @cached_property
    def _whiteners(self) -> Array:
        return np.linalg.inv(self.axes)

    @property
    def work(self) -> float:
        return _COMPONENT_WORK * self.means.size * len(self.landscape.labellings) / 3

    def _offsets(self, z: Array, index: int) -> Array:
        offsets, angles = z - self.means[index, :, None], self.landscape.target.angles
        offsets[angles] = near(offsets[angles])
        return offsets

    def squares(self, z: Array) -> Array:
        """Squared distances, with the shape (labellings, components, points)."""
        squares = np.empty((len(self.landscape.labellings), len(self.weights), z.shape[1]))
        for own, order in zip(squares, self.landscape.labellings, strict=True):
            x = z[order]
            for index, whitener in enumerate(self._whiteners):
                white = whitener @ self._offsets(x, index)
                np.einsum("ij,ij->j", white, white, out=own[index])
        return squares

    def log_parts(self, squares: Array) -> Array:
        heights = np.log(self.weights / len(squares)) - np.linalg.slogdet(self.axes)[1]
        return heights[:, None] + log_t_density(squares, _DOF, self.means.shape[1])

    def log_density(self, z: Array) -> Array:
        log_parts = self.log_parts(self.squares(z))
        top = log_parts.max(axis=(0, 1))
        return top + np.log(np.exp(log_parts - top).sum(axis=(0, 1)))

    def weights_at(self, z: Array) -> Array:
        return self.landscape.target.densities(z)[1] - self.log_density(z)

    def _some(self, rng: np.random.Generator, count: int) -> Sample:
        size, target = self.means.shape[1], self.landscape.target
        white = rng.standard_normal((size, count)) * np.sqrt(_DOF / rng.chisquare(_DOF, count))
        counts = rng.multinomial(count, self.weights / self.weights.sum())
        parts = np.split(white, np.cumsum(counts)[:-1], axis=1)
        offsets = np.hstack([axes @ part for axes, part in zip(self.axes, parts, strict=True)])
        z = np.repeat(self.means.T, counts, axis=1) + offsets
        log_weights = np.full(count, -np.inf)
        is_kept = (np.abs(offsets[target.angles]) < np.pi).all(axis=0)
        log_weights[is_kept] = self.weights_at(z.compress(is_kept, axis=1))
        return Sample(z, log_weights)

    def sample(self, rng: np.random.Generator, count: int) -> Sample:
        chunk = min(
            _CHUNK, count, int(2e6 / (len(self.weights) * len(self.landscape.labellings))) + 100
        )
        return joined([self._some(rng, chunk) for _ in range(-(-count // chunk))])

    def with_more(self, means: Array, axes: Array, weights: Array) -> "_PeakMixture":
        angles, axes = self.landscape.target.angles, axes.copy()
        sds = np.linalg.norm(axes[:, angles], axis=2, keepdims=True)
        axes[:, angles] /= np.maximum(sds / _WIDEST_ANGLE, 1)
        weights = np.r_[self.weights, weights]
        return replace(
            self,
            weights=weights / weights.sum(),
            means=np.vstack([self.means, means]),
            axes=np.vstack([self.axes, axes]),
        )

    def refitted(self, sample: Sample) -> "_PeakMixture":
        """One step of expectation-maximisation, in which the old shape counts as a few draws."""
        size = self.means.shape[1]
        weights = flattened(sample.log_weights, min(20 * size, sample.size / 20))
        chosen, weights = thin(weights, 4000)
        z = sample.points[:, chosen]
        squares = self.squares(z)
        shares = special.softmax(self.log_parts(squares), axis=(0, 1)) * weights
        means, axes = self.means.copy(), self.axes.copy()
        for index in range(self.guards, len(means)):
            own = shares[:, index].ravel()
            if (count := min(kish_ess(own + 1e-150), own.sum() * kish_ess(weights))) < 2:
                continue
            pulls = own / (_DOF + squares[:, index].ravel())
            offsets = np.hstack([self._offsets(z[g], index) for g in self.landscape.labellings])
            white, trust = self._whiteners[index] @ offsets, count / (count + 2 * size)
            shift = trust * white @ (pulls := pulls / pulls.sum())
            white -= shift[:, None]
            covariance = trust * (white * pulls) @ white.T + (1 - trust) * np.eye(size)
            means[index] += axes[index] @ shift
            axes[index] = axes[index] @ np.linalg.cholesky(covariance)
        # The variance is least if each component is drawn in proportion to its root mean square.
        true = normalised(sample.log_weights)[chosen]
        wanted = np.sqrt(self.weights * (shares.sum(axis=0) @ true))
        new = 0.75 * wanted / wanted.sum() + 0.25 * self.weights
        new[: self.guards] = np.maximum(new[: self.guards], _GUARDS / self.guards)
        return replace(self, weights=new / new.sum(), means=means, axes=axes)

    def split(self, heavy: Array) -> "_PeakMixture":
        """Put a copy of the nearest component on each of these draws, where a peak is not a t."""
        log_parts = self.log_parts(self.squares(heavy))
        flat = log_parts.reshape(-1, heavy.shape[1]).argmax(axis=0)
        orders, nearest = np.divmod(flat, len(self.weights))
        means = np.take_along_axis(heavy.T, self.landscape.labellings[orders], axis=1)
        return self.with_more(means, self.axes[nearest], self.weights[nearest].clip(None, 0.1) / 2)


def _first_mixture(survey: Survey) -> _PeakMixture:
    peaks, background = survey.peaks, survey.background
    shares = special.softmax(np.r_[peaks.log_masses, background.log_masses])
    of_peaks, of_background = np.split(shares, [len(peaks.heights)])
    kept = np.argsort(-of_peaks)[: min(_MOST_PEAKS, np.sum(of_peaks > _NEGLIGIBLE))]
    # Laplace's method says little of the background, so only a hopeless part is dropped.
    broad = background.take(of_background > _NEGLIGIBLE**3)
    peaks, roots = peaks.take(kept), np.sqrt(of_peaks[kept])
    guards = broad.beside(peaks.take(slice(3)))
    size, count = background.points.shape[1], len(guards.heights)
    empty = _PeakMixture(survey.landscape, np.zeros(0), *survey.landscape.no_peaks[:2], count)
    everything = (
        guards._replace(axes=(1 + 1.5 / size**0.5) * guards.axes).beside(broad).beside(peaks)
    )
    weights = np.r_[
        np.full(count, _GUARDS / count),
        np.full(len(broad.heights), 0.3 / max(len(broad.heights), 1)),
        0.6 * roots / roots.sum(),
    ]
    return empty.with_more(everything.points, everything.axes, weights)


class _Adaptation:
    """The heaviest draws of each pilot are climbed, in case they lie on peaks that scans missed."""

    def __init__(self, survey: Survey, work: float, rng: np.random.Generator) -> None:
        self.survey, self.work, self.rng = survey, work, rng
        self.mixture, self.known = _first_mixture(survey), survey.peaks

    def pilot(self, mixture: _PeakMixture) -> Sample:
        count = np.clip(_PILOT_WORK / (self.work + mixture.work), 6000, 60_000)
        return mixture.sample(self.rng, int(count))

    def learn(self, pilot: Sample) -> None:
        landscape = self.survey.landscape
        heavy = pilot.points[:, np.argsort(-pilot.log_weights)[:_HEAVY_DRAWS]]
        new = landscape.climb(heavy.T, self.survey.widths(heavy.T), self.known)
        self.known = self.known.beside(new)
        shares = np.exp(new.log_masses + np.log(len(landscape.labellings)) - pilot.log_z)
        new, shares = new.take(shares > _NEGLIGIBLE), shares[shares > _NEGLIGIBLE]
        mixture = self.mixture.split(heavy[:, :_SPLITS]).refitted(pilot).refitted(pilot)
        self.mixture = mixture.with_more(new.points, new.axes, shares.clip(0.002, 0.2))

    def settle(self) -> None:
        """The last mixture stays. That of the best pilot may only have missed the heavy draws."""
        best, stalls = 0.0, 0
        for _ in range(_MOST_ROUNDS):
            share = (pilot := self.pilot(self.mixture)).share
            best, stalls = max(best, share), 0 if share > 1.1 * best else stalls + 1
            if share > _GOOD_SHARE or (stalls >= 2 and share > _GOOD_SHARE / 5):
                return
            self.learn(pilot)

    def final(self, tolerance: float, report: Callable[[str], None]) -> Sample:
        """Uneven weights understate their own error at first, so they get more draws."""
        mixture, rng = self.mixture, self.rng
        most = np.clip(_FINAL_WORK / (self.work + mixture.work), 20_000, 2e6)
        sample = mixture.sample(rng, _CHUNK)
        while sample.size < most and (
            sample.mcse > tolerance * min(1, sample.share / _GOOD_SHARE) ** 0.5
            or sample.share * sample.size < EFFECTIVE_SHARE * DRAWS
            or heavy_tail(sample)
        ):
            report(f"importance sampling: error {sample.mcse:.3f} of {tolerance:.2g} wanted")
            sample = joined([sample, mixture.sample(rng, sample.size // 2)])
        order = rng.permutation(sample.size)  # draws come component by component
        return Sample(sample.points.take(order, axis=1), sample.log_weights[order])

    def unreached(self, sample: Sample, check: Sample) -> float:
        """By the check, the share of the mass where a weight would exceed all of the sample's."""
        heavy = np.argsort(-check.log_weights)[:_CHECKED]
        is_beyond = self.mixture.weights_at(check.points[:, heavy]) > sample.log_weights.max()
        return float(np.exp(check.log_weights[heavy[is_beyond]] - sample.log_z).sum() / check.size)


def by_needles(
    survey: Survey,
    work: float,
    rng: np.random.Generator,
    tolerance: float,
    report: Callable[[str], None],
) -> tuple[Weighed, str | None]:
    """The result, in the coordinates of the survey, and why its error is in doubt if it is.

    The check is the proposal as the survey left it, before any refit could lose a part of it.
    """
    report("fitting a proposal to the peaks")
    adaptation = _Adaptation(survey, work, rng)
    adaptation.settle()
    for _ in range(_ATTEMPTS):
        sample = adaptation.final(tolerance, report)
        check = adaptation.pilot(_first_mixture(survey))
        fault, lesson = heavy_tail(sample), sample
        if (lost := adaptation.unreached(sample, check)) > _MOST_UNREACHED * sample.mcse:
            fault, lesson = f"the proposal seldom reached {lost:.0%} of the mass", check
        if not fault:
            break
        adaptation.learn(lesson)
    found = concluded(sample, None, rng)
    source = f"{found.source}, on {len(survey.peaks.heights):,} peaks"
    return replace(found, estimates={**found.estimates, "wider": check.log_z}, source=source), fault
