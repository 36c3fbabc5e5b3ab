"""Summaries of angles, which must not be split where -pi meets pi."""

import numpy as np

from bayespp._core.arrays import Array


def circular_mean(angles: Array, weights: Array | float = 1.0) -> Array:
    """The direction of the resultant, over the last axis."""
    return np.angle(np.sum(weights * np.exp(1j * angles), axis=-1))


def near(angles: Array, centre: Array | float = 0.0) -> Array:
    """The same directions, each within half a turn of the centre."""
    return angles - 2 * np.pi * np.round((angles - centre) / (2 * np.pi))


def unwrapped(angles: Array) -> Array:
    """Around their circular mean, so that ordinary means, sds and quantiles describe them."""
    found = near(angles, circular_mean(angles)[..., None])
    return found + (near(mean := found.mean(axis=-1, keepdims=True), np.zeros(1)) - mean)
