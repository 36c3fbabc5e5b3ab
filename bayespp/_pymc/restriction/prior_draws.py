"""The margins of a statement under the prior."""

import copy

import numpy as np

from bayespp._core.arrays import Array
from bayespp._pymc.engine.integral import Integral
from bayespp._pymc.model.graph import ModelGraph
from bayespp._pymc.model.priors import drawable_parameters
from bayespp._pymc.restriction.statement import Statement

_PROBES = 2000


class PriorDraws:
    """Forward draws of `prior`, in which the parameters that cannot be drawn are held fixed."""

    def __init__(self, prior: ModelGraph, statement: Statement) -> None:
        self.prior, self.statement, drawable = prior, statement, drawable_parameters(prior)
        self.held = [p.name for p in prior.layout.parameters if p not in drawable]
        self._integral = Integral(prior, prior.layout, list(prior.terms), drawable)

    def margins(self, rng: np.random.Generator, count: int, shifts: Array | float = 0.0) -> Array:
        given = np.tile(self.prior.layout.start[:, None], count) + shifts
        return self.statement.at(self.prior.constrained(self._integral.draw(rng, count, given)))

    def depends_on(self, names: list[str], rng: np.random.Generator) -> bool:
        """Whether the statement's prior changes with these held parameters."""
        layout = self.prior.layout
        rows = layout.rows(p for p in layout.parameters if p.name in names)
        shifts = np.zeros((layout.dimension, _PROBES))
        shifts[rows] = rng.standard_normal((len(rows), _PROBES)) * np.logspace(-1, 1.3, _PROBES)
        self.margins(rng, _PROBES)  # the first call checks itself, and takes more random numbers
        twin = copy.deepcopy(rng)
        before, after = self.margins(rng, _PROBES), self.margins(twin, _PROBES, shifts)
        is_equality = self.statement.kinds == "=="
        same = np.allclose(before[is_equality], after[is_equality], 1e-4, 1e-6, equal_nan=True)
        changed = self.statement.holds(before) != self.statement.holds(after)
        return not same or bool(changed.any())
