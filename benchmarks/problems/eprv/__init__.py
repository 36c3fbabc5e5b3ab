"""The first three stars of the EPRV3 Evidence Challenge, and its model under the broad prior.

The data and the model are those of Nelson et al. (2020), The Astronomical Journal 159, 73. The
data are under the licence in this folder. Times are in days, and velocities in m/s. Each parameter
is written so that its prior is uniform, which lets nested samplers share the definition.
"""

from pathlib import Path

import numpy as np
import pymc as pm
import pytensor.tensor as pt

# By the number of planets, from a separate scan of all periods. They are good to 0.01.
LOG_EVIDENCE = {
    1: {1: -445.951, 2: -398.794},
    2: {1: -386.079, 2: -381.756},
    3: {1: -376.146, 2: -366.711},
}
_OF_THE_STAR = {"log1p_jitter": (0, np.log(100)), "offset": (-1000, 1000)}
_OF_A_PLANET = {
    "log_period": (np.log(1.25), np.log(10_000)),
    "log1p_amplitude": (0, np.log(1000)),
    "eccentricity_rank": (0, 1),
    "periastron": (0, 2 * np.pi),
    "phase": (0, 2 * np.pi),
}


def _orbit(xp, days, log_period, log1p_amplitude, rank, periastron, phase):
    """K (cos(v + w) + e cos w), with Kepler's equation solved by Halley's method."""
    e = xp.sqrt(-0.08 * xp.log(1 - rank * (1 - np.exp(-12.5))))  # Rayleigh(0.2), below 1
    mean = phase + 2 * np.pi * days * xp.exp(-log_period)
    anomaly = mean + e * xp.sin(mean) / xp.sqrt(1 - 2 * e * xp.cos(mean) + e**2)
    for _ in range(3):
        bend, slope = e * xp.sin(anomaly), 1 - e * xp.cos(anomaly)
        excess = anomaly - bend - mean
        anomaly = anomaly - excess / (slope - excess * bend / (2 * slope))
    distance = 1 - e * xp.cos(anomaly)
    cos_v, sin_v = (xp.cos(anomaly) - e) / distance, xp.sqrt(1 - e**2) * xp.sin(anomaly) / distance
    shape = (cos_v + e) * xp.cos(periastron) - sin_v * xp.sin(periastron)
    return xp.expm1(log1p_amplitude) * shape


class Star:
    """The data are turned to the eigenvectors of the known part of the noise's covariance."""

    def __init__(self, number, planets):
        path = Path(__file__).with_name(f"star_{number}.csv")
        days, velocities, errors = np.loadtxt(path, delimiter=",", skiprows=1, unpack=True)
        lags = np.subtract.outer(days, days)
        spots = 3 * np.exp(-2 * np.sin(np.pi * lags / 20) ** 2 - lags**2 / 5000)
        self.variances, self.turn = np.linalg.eigh(spots + np.diag(errors**2))
        self.days, self.observed = days - days.mean(), velocities @ self.turn
        self.bounds = _OF_THE_STAR | {
            f"{name}_{planet}": ends
            for planet in range(1, planets + 1)
            for name, ends in _OF_A_PLANET.items()
        }

    def _mean_and_variance(self, xp, values):
        log1p_jitter, offset, *rest = values
        orbits = [_orbit(xp, self.days, *rest[i : i + 5]) for i in range(0, len(rest), 5)]
        return (offset + sum(orbits)) @ self.turn, self.variances + xp.expm1(log1p_jitter) ** 2

    def model(self):
        with pm.Model() as model:
            values = [pm.Uniform(name, *ends) for name, ends in self.bounds.items()]
            mean, variance = self._mean_and_variance(pt, values)
            pm.Normal("velocity", mean, pt.sqrt(variance), observed=self.observed)
        return model

    def log_likelihood(self, cube):
        """At one point of the unit cube, or at rows of them."""
        low, high = np.array(list(self.bounds.values())).T
        mean, variance = self._mean_and_variance(np, (low + (high - low) * cube).T[..., None])
        return -((self.observed - mean) ** 2 / variance + np.log(2 * np.pi * variance)).sum(-1) / 2
