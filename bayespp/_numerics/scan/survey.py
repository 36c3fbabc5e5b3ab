"""The search of a density with rough axes: scan their grids, climb, and repeat from the best peaks.

With one rough axis set at random, the other parameters settle where that part of the model explains
little. A line along the axis through such a point is then much like a periodogram of the residuals.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import combinations, islice, permutations
from math import factorial

import numpy as np
from scipy import ndimage, special

from bayespp._core.arrays import Array
from bayespp._numerics.angles import near
from bayespp._numerics.scan.landscape import Gaussians, Landscape
from bayespp._numerics.scan.roughness import Grid, along, grid_along
from bayespp._numerics.scan.symmetry import MOST_LABELLINGS, Circles, labellings
from bayespp._numerics.target import Target, prior_draws, spreads_of
from bayespp._numerics.weights import kish_ess

MOST_DIMENSIONS = 30
# Work is counted in array elements.
_GRID_WORK, _PLANE_WORK, _CLIMB_WORK, _MOST_NODES = 3e9, 1e10, 2e8, 3e6
_LINES, _SETTLED_POINTS, _RESTARTS = 8, 24, 24
_EXCHANGE_CLIMBS, _EXCHANGE_PEAKS = 10, 3
_BEAM, _WIDEST_BEAM, _MOST_ROUNDS, _MOST_NEWS = 2, 12, 8, 0.05
_NEAR = 8  # widths, which is about half of the way to the next peak
_WORTH_A_SCAN = 8.0  # nats below the heaviest peak
_TOWERING = 15.0  # nats above the background, so that no draw of that would find the peak
_SAME_HEIGHT = 1e-3  # nats
_COUPLED = 0.4  # the correlation of two scans, below which their axes are not searched apart


@dataclass(frozen=True)
class Survey:
    """Points are in the coordinates of `circles.target`, and stand for all their labellings.

    The `background` is broad along the rough axes. `unsearched` says why a row may hide a peak.
    """

    circles: Circles
    landscape: Landscape
    grids: list[Grid]
    peaks: Gaussians
    background: Gaussians
    unsearched: Mapping[int, str]

    def widths(self, points: Array) -> Array:
        return _widths(self.landscape, self.grids, points)

    def leading(self, count: int) -> Array:
        """The heaviest peaks and the highest, as columns in the target's own coordinates."""
        orders = np.argsort(-self.peaks.log_masses), np.argsort(-self.peaks.heights)
        chosen = list(dict.fromkeys(np.column_stack(orders).ravel()))[:count]
        return self.circles.to_logits(self.peaks.points[chosen].T)

    def unequal_twins(self) -> Array:
        """The peaks whose labellings differ in height, in the target's own coordinates."""
        if len(self.landscape.labellings) == 1 or not len(points := self.peaks.points):
            return np.zeros((self.landscape.target.dimension, 0))
        heights = self.landscape.height(points[:, self.landscape.labellings])
        return self.circles.to_logits(points[~(np.ptp(heights, axis=1) < _SAME_HEIGHT)].T)


def _widths(landscape: Landscape, grids: list[Grid], points: Array) -> Array:
    widths = np.tile(landscape.spreads / 10, (len(points), 1))
    for grid in grids:
        values = points[:, grid.row]
        is_angle = grid.row in landscape.target.angles
        widths[:, grid.row] = grid.spacing(near(values) if is_angle else values) / 2
    return widths


class _Surveyor:
    def __init__(
        self,
        target: Target,
        rough: Mapping[int, Array],
        work: float,
        rng: np.random.Generator,
        counterexamples: Array | None = None,
    ) -> None:
        """A symmetry must hold at the `counterexamples`, as well as at draws of the prior."""
        self.rng, self.work, self.unsearched = rng, work, dict[int, str]()
        draws = prior_draws(target, rng)
        self.circles = Circles.of(target, draws)
        self.target, self.draws = self.circles.target, self.circles.to_angles(draws)
        self.rows = np.array(list(rough))
        self.smooth = np.setdiff1d(np.arange(target.dimension), self.rows)
        tested = (
            self.draws
            if counterexamples is None
            else np.c_[self.circles.to_angles(counterexamples), self.draws]
        )
        group = labellings(lambda z: self.target.densities(z)[1], tested, list(rough))
        if len(group) > MOST_LABELLINGS:
            self.unsearched[self.rows[0]], group = "too many parts are interchangeable", group[:1]
        self.landscape = Landscape(self.target, spreads_of(self.draws), group)
        self.grids = self._grids(rough)
        self.peaks = self.background = self.landscape.no_peaks
        self.scanned = list[tuple[set[int], Array]]()

    def _grids(self, rough: Mapping[int, Array]) -> list[Grid]:
        """Twins share their nodes."""
        grids: dict[int, Grid] = {}
        most = min(_GRID_WORK / self.work, _MOST_NODES)
        for row, lines in rough.items():
            twin = next((grids[r] for r in self.landscape.labellings[:, row] if r in grids), None)
            lines = self.circles.to_angles(lines)
            own = twin or grid_along(self.target, row, self.draws, lines, self.rng, most)
            grids[row] = Grid(row, own.nodes, own.peaks, own.is_resolved)
            if not own.is_resolved:
                self.unsearched[row] = f"it has over {own.peaks:,} peaks, too many to scan"
        return list(grids.values())

    def _random(self, count: int) -> Array:
        return self.draws[:, self.rng.integers(self.draws.shape[1], size=count)].T

    def _are_coupled(self, one: Grid, other: Grid, lines: Array) -> bool:
        """Whether moving along the other axis changes the whole scan of the first."""
        if other.row in self.landscape.labellings[:, one.row]:
            return False
        nodes, correlations = self.rng.choice(one.nodes, 200), []
        for line, moved in zip(lines[:6], self._random(6), strict=False):
            moved = np.where(np.arange(len(line)) == other.row, moved, line)
            scans = np.array([along(self.target, x, one.row, nodes) for x in (line, moved)])
            correlations.append(np.corrcoef(scans[:, np.isfinite(scans).all(axis=0)])[0, 1])
        return bool(np.median(np.nan_to_num(correlations, nan=1)) < _COUPLED)

    def couple(self, lines: Array) -> None:
        """An axis that is coupled to coarser ones needs a line through each of their peaks."""
        self.partners: dict[int, list[Grid]] = {grid.row: [] for grid in self.grids}
        for fine, coarse in combinations(sorted(self.grids, key=lambda grid: -grid.peaks), 2):
            if self._are_coupled(fine, coarse, lines) and self._are_coupled(coarse, fine, lines):
                self.partners[fine.row].append(coarse)

    def _lines(self, grid: Grid, settled: Array) -> Array:
        partners = self.partners[grid.row]
        wanted = max(_LINES, int(np.prod([2.0 * partner.peaks for partner in partners])))
        count = min(wanted, max(_LINES, int(2 * _PLANE_WORK / (self.work * len(grid.nodes)))))
        if count < wanted / 2:
            self.unsearched[grid.row] = "it is rough together with another, on too fine a grid"
        lines = settled[np.arange(count) % len(settled)]
        for partner in partners:
            places = (self.rng.permutation(count) + self.rng.random()) / count
            lines[:, partner.row] = np.quantile(partner.nodes, places)
        return lines

    def scan(self, grid: Grid, settled: Array, count: int) -> Array:
        """The most promising maxima. A line's standard score z suggests a peak of z^2 / 2 nats."""
        lines, halves = self._lines(grid, settled), (grid.nodes[::2], grid.nodes[1::2])
        best, of_line = np.zeros(len(grid.nodes)), np.zeros(len(grid.nodes), dtype=int)
        for index, line in enumerate(lines):
            values = along(self.target, line, grid.row, halves[index % 2])
            if (finite := values[np.isfinite(values)]).size and np.ptp(finite) > 0:
                middle = np.median(finite)
                scores = (values - middle) / np.mean(np.abs(finite - middle)) * (2 / np.pi) ** 0.5
                higher = 2 * np.flatnonzero(scores > best[index % 2 :: 2]) + index % 2
                best[higher], of_line[higher] = scores[higher // 2], index
        tops = np.flatnonzero((best == ndimage.maximum_filter1d(best, 7)) & (best > 0))
        masses = best[tops] ** 2 / 2 + np.log(grid.spacing(grid.nodes[tops]))
        chosen = tops[np.union1d(np.argsort(-best[tops])[:count], np.argsort(-masses)[:count])]
        starts = lines[of_line[chosen]]
        starts[:, grid.row] = grid.nodes[chosen]
        return starts

    def settled(self, around: Gaussians | None, rows: Array) -> Array:
        """Points for the background, with these rows at random and the smooth ones relaxed."""
        points = self._random(_SETTLED_POINTS)
        is_free = np.isin(np.arange(points.shape[1]), rows)
        if around:
            points = np.where(is_free, points, around.points)
        points = self.landscape.relax(points, self.smooth, 3 if around else 7, self.rng)
        offsets = self.landscape.offsets(points, points[0])
        centre = points[0] + np.median(offsets, axis=0)
        sds = np.quantile(np.abs(self.landscape.offsets(points, centre)), 0.75, axis=0)
        centre[is_free], sds[is_free] = (
            np.median(self.draws[is_free], 1),
            self.landscape.spreads[is_free],
        )
        covariance = np.diag(np.maximum(sds, 1e-6 * self.landscape.spreads * ~is_free) ** 2)
        if around:
            own = around.axes[0] * ~is_free[:, None]
            covariance = np.diag((sds * np.isin(np.arange(len(sds)), [*self.smooth, *rows])) ** 2)
            covariance += own @ own.T
        axes = np.linalg.cholesky(covariance + 1e-9 * np.diag(covariance.diagonal()))
        height = np.median(self.landscape.height(points), keepdims=True)
        self.background = self.background.beside(Gaussians(centre[None], axes[None], height))
        return points

    def restarts(self, peak: Gaussians) -> Array:
        """A peak can have copies with the same rough values, as when a sign and a phase trade."""
        is_drawn = self.rng.random((_RESTARTS, self.target.dimension)) < self.rng.uniform(
            0.3, 1, (_RESTARTS, 1)
        )
        is_drawn[:, self.rows] = False
        points = np.where(is_drawn, self._random(_RESTARTS), peak.points)
        return self.landscape.relax(points, self.smooth, 2, self.rng)

    def _are_near(self, points: Array, peak: Gaussians) -> Array:
        """For each coordinate of the points."""
        reach = _NEAR * _widths(self.landscape, self.grids, peak.points)
        return np.abs(self.landscape.offsets(points, peak.points)) < reach

    def _is_scanned(self, rows: list[int], peak: Gaussians) -> bool:
        """Whether these rows were scanned with the other rough ones at this peak."""
        others = np.setdiff1d(self.rows, rows)
        return any(
            set(g[rows]) == old_rows and self._are_near(old[:, g], peak)[0, others].all()
            for old_rows, old in self.scanned
            for g in self.landscape.labellings
        )

    def _lines_from(self, peak: Gaussians, rows: list[int]) -> Array:
        self.scanned.append((set(rows), peak.points))
        return self.settled(peak, np.array(rows))

    def _scans_from(self, peak: Gaussians, grids: Sequence[Grid], count: int) -> Iterator[Array]:
        for grid in grids:
            if not self._is_scanned([grid.row], peak):
                yield self.scan(grid, self._lines_from(peak, [grid.row]), count)

    def _exchanges(self, peak: Gaussians, pair: Sequence[Grid]) -> Iterator[Array]:
        """Parts with unlike priors are no twins, but each may still take the other's signal.

        They trade places. Then both leave the peak: one finds its best places elsewhere, and the
        other scans from those.
        """
        rows = [grid.row for grid in pair]
        are_twins = rows[1] in self.landscape.labellings[:, rows[0]]
        if are_twins or any(self.partners[row] for row in rows) or self._is_scanned(rows, peak):
            return

        def have_left(points: Array) -> Array:
            return ~self._are_near(points, peak)[:, rows].any(axis=1)

        traded = peak.points.copy()
        traded[:, rows] = peak.points[:, rows[::-1]]
        yield traded
        lines = self._lines_from(peak, rows)
        for one, other in permutations(pair):
            starts = self.scan(one, lines[np.argsort(~have_left(lines))], _EXCHANGE_CLIMBS)
            starts = starts[have_left(starts)]
            widths = _widths(self.landscape, self.grids, starts)
            found = self.landscape.climb(starts, widths, self.landscape.no_peaks)
            found = found.take(have_left(found.points))
            for index in np.argsort(-found.log_masses)[:_EXCHANGE_PEAKS]:
                yield from self._scans_from(found.take(index[None]), [other], _EXCHANGE_CLIMBS)

    def climb(self, starts: Array) -> float:
        """Add the new peaks, and give their share of all the mass."""
        new = self.landscape.climb(starts, _widths(self.landscape, self.grids, starts), self.peaks)
        self.peaks = self.peaks.beside(new)
        if not len(new.heights):
            return 0.0
        return float(special.softmax(self.peaks.log_masses)[-len(new.heights) :].sum())

    @property
    def beam(self) -> int:
        """Two peaks for each order of the rough parts that no symmetry accounts for."""
        apart = sum(not partners for partners in self.partners.values())
        return min(_BEAM * max(1, factorial(apart) // len(self.landscape.labellings)), _WIDEST_BEAM)

    def first_scans(self, count: int) -> Array:
        settled = self.settled(None, self.rows)
        self.couple(settled)
        firsts = [g for g in self.grids if g.row == self.landscape.labellings[:, g.row].min()]
        return np.vstack([self.scan(grid, settled, count) for grid in firsts])

    def _worth_a_scan(self) -> list[Gaussians]:
        masses = self.peaks.log_masses
        count = np.count_nonzero(masses > masses.max() - _WORTH_A_SCAN)
        return [self.peaks.take(index[None]) for index in np.argsort(-masses)[:count]]

    def _towers(self, peaks: Gaussians) -> Array:
        return peaks.heights > self.background.heights.max() + _TOWERING

    def unscanned_towers(self) -> Iterator[Gaussians]:
        for peak in filter(self._towers, self._worth_a_scan()):
            if not all(self._is_scanned([row], peak) for row in self.rows):
                yield peak

    def further_scans(self, count: int) -> Array:
        """Scan each axis from the heaviest peaks, and from a few that the background lacks."""
        starts = []
        for rank, peak in enumerate(self._worth_a_scan()[: self.beam]):
            starts += [
                self.restarts(peak),
                *self._scans_from(peak, self.grids, count // (1 + rank)),
            ]
            for pair in combinations(self.grids, 2):
                starts += self._exchanges(peak, pair)
        for peak in islice(self.unscanned_towers(), self.beam):
            starts += self._scans_from(peak, self.grids, count // 2)
        return np.vstack(starts)

    def is_crowded(self, count: int) -> bool:
        """Whether so many towers share the mass that a scan's `count` climbs may not reach all."""
        masses = self.peaks.log_masses[self._towers(self.peaks)]
        return len(masses) > 0 and kish_ess(special.softmax(masses)) > count / 2

    def run(self, report: Callable[[str], None]) -> Survey:
        count = int(np.clip(_CLIMB_WORK / (self.work * self.target.dimension**2), 16, 100))
        first = int(self.rows[0])
        self.climb(self.first_scans(count))
        for _ in range(_MOST_ROUNDS if len(self.peaks.heights) else 0):
            report(f"scanning for more peaks than the {len(self.peaks.heights):,} so far")
            news = self.climb(self.further_scans(count))
            if self.is_crowded(count):
                self.unsearched.setdefault(first, "too many of them have a like mass")
                break
            if news < _MOST_NEWS / (10 if any(self.unscanned_towers()) else 1):
                break
        else:
            self.unsearched.setdefault(first, "each scan of it found more mass")
        return Survey(
            self.circles, self.landscape, self.grids, self.peaks, self.background, self.unsearched
        )


def survey(
    target: Target,
    rough: Mapping[int, Array],
    work: float,
    rng: np.random.Generator,
    report: Callable[[str], None],
) -> Survey:
    """`rough` is what `rough_rows` found, and `work` is that of one evaluation."""
    report("laying a grid over the peaks")
    found = _Surveyor(target, rough, work, rng).run(report)
    # Parts may be alike wherever the prior goes, and still differ on a narrow peak.
    while (counterexamples := found.unequal_twins()).size:
        surveyor = _Surveyor(target, rough, work, rng, counterexamples)
        if len(surveyor.landscape.labellings) >= len(found.landscape.labellings):
            reason = "its parts are interchangeable on some peaks and not on others"
            return replace(found, unsearched=dict.fromkeys(rough, reason))
        twins = counterexamples.T[:, found.landscape.labellings].reshape(-1, target.dimension)
        surveyor.climb(surveyor.circles.to_angles(twins.T).T)
        found = surveyor.run(report)
    return found
