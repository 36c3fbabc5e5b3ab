"""The ways to start climbs. Each is a `Starts`, or makes one.

A mode that a sampler misses is narrow, or lies beyond a valley on the side of the data. So climbs
start from both sides.
"""

from collections.abc import Callable, Iterator

import numpy as np
from scipy import linalg, ndimage, signal, spatial, stats

from bayespp._core.arrays import Array
from bayespp._numerics.optimize.data_side import data_side_starts
from bayespp._numerics.optimize.least_squares import best_fits, least_squares
from bayespp._numerics.proposals.projection import Projection
from bayespp._numerics.search.peaks import MOST_BY_DIFFERENCES, Peak, Search, Starts
from bayespp._numerics.target import Residuals, prior_draws, spreads_of
from bayespp._numerics.weighed import DeclinedError

MOST_LEADS = 4  # from one way of starting, that are climbed to the top
_SHORT_CLIMB, _MOST_COMPARED, _INTEGER_STARTS = 6, 64, 24
_MOST_FITS, _MOST_ROUNDS = 120, 4
_HELD, _HELD_IF_COSTLY = 24, 6
_WAVE, _MOST_CLIMBS = 4, 160
_DAMPINGS = np.array([0.01, 0.3])
_LINE_NODES, _RAY_NODES, _RAYS, _LEAST_ROUGH = 64, 16, 6, 6  # the rays are for each dimension
_PROMINENCE, _SOLVER_ERROR = 0.3, 3e-3  # nats, and the share of a misfit that may be noise


def _along_the_integer(search: Search, count: int) -> Array:
    """Where there is one integer, its best other values with the rest as at the best peak."""
    if len(rows := search.target.integers) != 1:
        return search.draws[:, :0]
    values = np.unique(np.floor(prior_draws(search.target, search.rng, count)[rows[0]]))
    x = np.repeat(search.best.point[:, None], len(values), axis=1)
    x[rows[0]] = values + 0.5
    heights = search.terms.height(x)
    tops = np.flatnonzero((heights == ndimage.maximum_filter1d(heights, 3)) & (heights > -np.inf))
    return x[:, tops[np.argsort(-heights[tops])[:_INTEGER_STARTS]]]


def from_the_prior(
    count: int, promise: Callable[[Array, Array], Array] = lambda _, heights: heights
) -> Starts:
    """The best ends of `count` short climbs.

    `promise` scores points, given their heights. Minus infinity rules one out.
    """

    def starts(search: Search) -> Iterator[Array]:
        if len(search.smooth) > MOST_BY_DIFFERENCES and not search.terms.gradient:
            return
        x = prior_draws(search.target, search.rng, count)
        x = np.c_[x, _along_the_integer(search, 2 * count)]
        x = search.ascended(x, _SHORT_CLIMB, np.diag(search.spreads)[:, search.smooth])
        is_new = ~search.has_arrived(x, heights := search.terms.height(x))
        if (x := x[:, is_new]).size:
            scores = promise(x, heights[is_new])
            best = np.argsort(-scores)[: min(_MOST_COMPARED, np.sum(scores > -np.inf))]
            yield search.distinct(x[:, best], MOST_LEADS)

    return starts


def from_the_data_side(search: Search) -> Iterator[Array]:
    """No draw of the prior comes near a mode in which the data have overruled it."""
    terms, home = search.terms, search.peaks[0]
    if terms.data_side:
        yield search.distinct(terms.data_side(home.point, search.axes), MOST_LEADS)
    elif terms.priors:
        yield data_side_starts(terms, home.point, search.axes)


def by_least_squares(residuals: Residuals, draws: Array) -> Starts:
    """The best fits from these draws of the prior."""

    def starts(search: Search) -> Iterator[Array]:
        some = int(np.clip(draws.shape[1] // 2, 10, _MOST_FITS))
        axes = np.diag(spreads_of(draws))[:, residuals.rows]
        # One part of a curve may press on its bound only because it has taken another's place.
        for own in np.array_split(draws, _MOST_ROUNDS if draws.shape[1] > 4 * some else 1, axis=1):
            yield _with_their_noise(
                search, residuals, best_fits(residuals.values, own, axes, some, search.rng)
            )
            if (
                search.best.is_smooth
                and (np.linalg.norm(search.best.axes, axis=1) < search.spreads).all()
            ):
                return

    return starts


def _with_their_noise(search: Search, residuals: Residuals, x: Array) -> Array:
    """It is fitted too, so that a point can be seen to have arrived."""
    rows = np.setdiff1d(search.smooth, residuals.rows)
    return search.ascended(x, axes=np.diag(search.spreads)[:, rows])


def _with_one_held(search: Search, top: Peak, count: int) -> Array:
    """Each coordinate in turn is held at points across its prior, while the others follow."""
    levels = (np.arange(count) + search.rng.random(count)) / count
    places, ends = np.quantile(search.draws, levels, axis=1).T, [search.draws[:, :0]]
    # The data pin down an amplitude, and the rest could not make up for it.
    for row in np.flatnonzero(np.linalg.norm(top.axes, axis=1) > search.spreads / 50):
        x = np.repeat(top.point[:, None], count, axis=1)
        x[row] = places[row]
        others = top.axes @ linalg.null_space(top.axes[[row]])
        ends.append(search.ascended(x, 2 * _SHORT_CLIMB, others))
    return np.hstack(ends)


def for_twins(projection_at: Callable[[Peak], Projection | None]) -> Starts:
    """A bent ridge often has a twin, as with an amplitude of the other sign.

    So some parameters range over the prior, and the others take their best values given those.
    """

    def starts(search: Search) -> Iterator[Array]:
        if not (top := search.best).ridges:
            return
        count = _HELD_IF_COSTLY if search.terms.is_costly else _HELD
        if projection := projection_at(top):
            x = projection.best_given(prior_draws(search.target, search.rng, 40 * count))
        else:
            x = _with_one_held(search, top, count)
        if (x := x[:, np.isfinite(x).all(axis=0) & ~search.has_arrived(x)]).size:
            x = _isolated(x, search.terms.height(x))[:, : 2 * MOST_LEADS]
            yield search.ascended(x, 2 * _SHORT_CLIMB, top.axes)

    return starts


def _isolated(x: Array, heights: Array) -> Array:
    """The columns of finite height, by their distance from the nearest higher one (Preuss 2010)."""
    cube = stats.rankdata(x, axis=1) / x.shape[1]
    order = np.argsort(-heights, kind="stable")[: np.isfinite(heights).sum()]
    distances = spatial.distance.squareform(spatial.distance.pdist(cube[:, order].T))
    distances[np.triu_indices(len(order))] = np.inf
    # Among equal distances a high point is the better start, and level ground has none.
    merits = distances.min(axis=1, initial=np.inf) * (1 - np.arange(len(order)) / len(order))
    return x[:, order[np.argsort(-merits, kind="stable")]]


def _tops(heights: Array, best: float) -> Array:
    """The peaks along a line that are no noise. One at either end counts."""
    lowest = heights[np.isfinite(heights)].min(initial=best) - 1
    padded = np.r_[lowest, np.maximum(heights, lowest), lowest]
    least = _PROMINENCE + _SOLVER_ERROR * np.abs(best - padded)
    return signal.find_peaks(padded, prominence=(least, None))[0] - 1


def _along_the_axes(search: Search, top: Peak) -> Array:
    """The other peaks on lines through this one."""
    levels = (np.arange(_LINE_NODES) + search.rng.random(_LINE_NODES)) / _LINE_NODES
    starts = []
    for row, nodes in enumerate(np.quantile(search.draws, levels, axis=1).T):
        x = np.repeat(top.point[:, None], _LINE_NODES + 1, axis=1)
        x[row] = np.sort(np.r_[nodes, top.point[row]])
        if len(tops := _tops(search.terms.height(x), top.height)) > _LEAST_ROUGH:
            raise DeclinedError("it has many peaks along one parameter")
        starts.append(x[:, tops])
    return np.hstack(starts)


def _unexplained(search: Search, x: Array, heights: Array) -> Array:
    """The columns that lie highest for their distance from the known peaks.

    On the flank of another peak a point stands out in this way, though it is no summit. Distances
    are taken in the quantiles of the prior, which undoes the stretching of a bounded parameter.
    """
    centres, scales = np.median(search.draws, axis=1), search.spreads / stats.logistic.ppf(0.84)
    prior = stats.logistic(centres[:, None], scales[:, None])
    excess = np.full(len(heights), np.inf)
    for peak in search.peaks:
        top = peak.point[:, None]
        evened = top + (prior.cdf(x) - prior.cdf(top)) / prior.pdf(top)
        excess = np.fmin(
            excess, peak.distances(evened) ** 2 / 2 / np.fmax(peak.height - heights, 1)
        )
    best = np.argsort(-excess)[: 2 * _WAVE]
    return x[:, best[excess[best] > 1]]


def _along_rays(search: Search, top: Peak, at_draws: Array) -> tuple[Array, Array]:
    """The second rises on rays from the peak, and what is unexplained there or among the draws.

    Half the rays point to draws of the prior, and half follow the shape of the peak.
    """
    rng, size = search.rng, len(top.point)
    aims = rng.permutation(search.draws, axis=1)[:, : _RAYS * size] - top.point[:, None]
    aims[:, ::2] = top.axes @ rng.standard_normal((size, aims[:, ::2].shape[1]))
    nearest = 3 / np.linalg.norm(np.linalg.solve(top.axes, aims), axis=0)
    furthest = np.fmax(2 / np.abs(aims / search.spreads[:, None]).max(axis=0), 2 * nearest)
    levels = (np.arange(_RAY_NODES) + rng.random((len(nearest), 1))) / _RAY_NODES
    lengths = nearest[:, None] * (furthest / nearest)[:, None] ** levels
    x = top.point[:, None, None] + aims[:, :, None] * lengths
    heights = search.terms.height(x.reshape(size, -1)).reshape(lengths.shape)
    tops = [
        (heights[ray, node - 1], ray, node - 1)
        for ray, line in enumerate(heights)
        for node in _tops(np.r_[top.height, line], top.height)
        if node
    ]
    rises = np.array([x[:, ray, node] for _, ray, node in sorted(tops)[::-1]]).T.reshape(size, -1)
    x, heights = np.c_[search.draws, x.reshape(size, -1)], np.r_[at_draws, heights.ravel()]
    is_high = heights > np.median(at_draws)
    return rises, _unexplained(search, x[:, is_high], heights[is_high])


def _a_few_steps(search: Search, residuals: Residuals, x: Array, iterations: int) -> Array:
    axes = np.diag(search.spreads)
    x = least_squares(
        lambda z: residuals.values(search.spend(z)),
        x,
        axes[:, residuals.rows],
        iterations,
        _DAMPINGS,
        search.has_arrived,
    )[0]
    return _with_their_noise(search, residuals, x)


def _climbs_wanted(search: Search) -> int:
    """More for each peak, and many more for one with a bent ridge, which often has a twin.

    With 24 climbs, a twin that a quarter of the starts lead to is missed once in a thousand.
    """
    smooth = [peak for peak in search.leading if peak.is_smooth]
    bent = sum(bool(peak.ridges) for peak in smooth)
    return 2 * _WAVE * search.follows_ridges + 5 * max(len(smooth), 1) + 10 * min(bent, 3)


def in_few_climbs(heights: Array, residuals: Residuals | None) -> Starts:
    """For a costly density, whose `heights` at the search's draws of the prior are known.

    Climbs start from the most isolated of those. Lines also leave the best peak, and a second rise
    along one starts a climb. Many along an axis show that the density is rough.
    """

    def starts(search: Search) -> Iterator[Array]:
        def waves(x: Array, axes: Array | None = None) -> Iterator[Array]:
            """With the `axes` of a peak, the first steps are too short to leap a valley."""
            x = x[:, ~search.has_arrived(x)]
            for wave in np.split(x, range(_WAVE, x.shape[1], _WAVE), axis=1) if x.size else ():
                if residuals:  # the sampler needs only some point of a ridge, and not its top
                    yield _a_few_steps(search, residuals, wave, 12 if search.follows_ridges else 60)
                else:
                    yield wave if axes is None else search.ascended(wave, _SHORT_CLIMB, axes)

        looked_from = -np.inf
        for wave in waves(_isolated(search.draws, heights)):
            yield wave
            if search.climbs > _MOST_CLIMBS:
                raise DeclinedError("ever more climbs ended at new peaks")
            if search.climbs >= 2 * _WAVE and (top := search.best).height > looked_from + 1:
                looked_from = top.height
                rises, unexplained = _along_rays(search, top, heights)
                if search.follows_ridges:
                    yield from waves(unexplained, top.axes)
                for lead in waves(np.c_[_along_the_axes(search, top), rises], top.axes):
                    count = len(search.leading)
                    yield lead
                    if len(search.leading) <= count:
                        break
            if search.climbs >= _climbs_wanted(search):
                return

    return starts
