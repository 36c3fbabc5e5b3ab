"""Draws of a surveyed density, put in one labelling and sorted into modes."""

import numpy as np
from scipy import ndimage, signal

from bayespp._core.arrays import Array
from bayespp._numerics.angles import near
from bayespp._numerics.scan.survey import Survey
from bayespp._numerics.scan.symmetry import in_one_labelling

_VALLEY = 1.0  # the fall in the log of the count of draws that parts two modes


def _cells(survey: Survey, z: Array) -> Array:
    """The place of each draw on each grid."""
    z, angles = z.copy(), survey.landscape.target.angles
    z[angles] = near(z[angles])
    return np.array([np.searchsorted(grid.nodes, z[grid.row]) for grid in survey.grids])


def like_the_heaviest(survey: Survey, z: Array) -> Array:
    """The labelling nearest to the heaviest peak, whose rough values are put in rising order.

    Sorting each draw would mix a part that is certain with one that is anywhere.
    """
    orders = survey.landscape.labellings
    heaviest = survey.peaks.points[survey.peaks.log_masses.argmax()]
    pivot = np.array(min(_cells(survey, heaviest[orders].T).T.tolist()))[:, None]
    return in_one_labelling(
        z, orders, lambda x: np.log1p(np.abs(_cells(survey, x) - pivot)).sum(0)
    )[0]


def mode_ranks(survey: Survey, z: Array) -> Array:
    """Zero for a draw in the mode with most draws, one for the next, and so on."""
    basins = []
    for cells in _cells(survey, z):
        counts = ndimage.convolve1d(np.bincount(cells), [1, 1, 1], mode="constant")
        valleys = signal.find_peaks(-np.log(np.r_[0, counts, 0] + 0.5), prominence=_VALLEY)[0]
        basins.append(np.searchsorted(valleys - 1, cells))
    _, modes, sizes = np.unique(basins, axis=1, return_inverse=True, return_counts=True)
    return np.argsort(np.argsort(-sizes, kind="stable"))[modes.ravel()]
