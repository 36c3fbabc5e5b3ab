"""What the families share: random choices, and the form of what they return."""

from collections.abc import Callable, Mapping
from types import MappingProxyType
from typing import NamedTuple

import numpy as np
import pymc as pm


class Case(NamedTuple):
    """`log_joint` takes the model's first few variables, as PyMC transforms them, and has the rest
    integrated out. `point` is a plausible value of its arguments. `integrate` takes a Rule."""

    model: pm.Model
    description: str
    log_joint: Callable
    point: tuple
    integrate: Callable


class Marginal(NamedTuple):
    """The posterior of one number: rising values, and the share of the mass up to each."""

    values: np.ndarray
    shares: np.ndarray

    @classmethod
    def of(cls, values, weights):
        order = np.argsort(values)
        order = order[(weights[order] > 0) & np.isfinite(values[order])]
        return cls(values[order], np.cumsum(weights[order]) / weights[order].sum())

    def below(self, value):
        """The shares that lie below the value, and up to it. They differ for a count."""
        places = [np.searchsorted(self.values, value, side) for side in ("left", "right")]
        return np.r_[0, self.shares][places]


class Problem(NamedTuple):
    """`marginals` has the posteriors of some variables, by name."""

    model: object
    log_evidence: float
    family: str
    regime: str
    description: str
    marginals: Mapping = MappingProxyType({})


class Degenerate(Exception):
    """The data overflow or say nothing, so the problem is drawn again."""


def require(condition):
    if not np.all(condition):
        raise Degenerate


def pick(rng, *options):
    return options[rng.integers(len(options))]


def log_uniform(rng, low, high, size=None):
    return np.exp(rng.uniform(np.log(low), np.log(high), size))


def count(rng, low, high):
    return int(log_uniform(rng, low, high + 1))


def units(rng):
    return log_uniform(rng, 1e-3, 1e4)


def describe(*parts):
    return ", ".join(part for part in parts if part)


def wrong_errors(rng, x):
    """Return errors, about 1 in size for the most part, that no model here expects, and a name."""
    rows = len(x)
    flaw = pick(rng, "outliers", "heavy tails", "overdispersion", "missed curve")
    errors = rng.normal(size=rows)
    if flaw == "outliers":
        hit = rng.choice(rows, count(rng, 1, max(1, rows // 3)), replace=False)
        errors[hit] += pick(rng, -1, 1) * log_uniform(rng, 5, 50)
    elif flaw == "heavy tails":
        errors = rng.standard_t(rng.uniform(1.5, 3), rows)
    elif flaw == "overdispersion":
        errors *= log_uniform(rng, 3, 15)
    else:
        errors += log_uniform(rng, 1, 10) * (((x - x.mean()) / x.std()) ** 2 - 1)
    return errors, flaw
