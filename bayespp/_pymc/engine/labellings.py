"""Interchangeable parts among the draws of SMC, such as clusters or hidden units.

Symmetries are sought in the variables as the user wrote them, where a simplex has them too.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from bayespp._core.arrays import Array
from bayespp._core.results.diagnostics import Diagnostic, doubt, note
from bayespp._numerics.scan.symmetry import (
    MOST_SIGNED_LABELLINGS,
    in_one_labelling,
    signed_labellings,
)
from bayespp._numerics.weighed import Weighed
from bayespp._pymc.engine.integral import Integral
from bayespp._pymc.structure.nonlinear import nonlinear_parameters

_MOST_DIMENSIONS, _PRIOR_DRAWS, _TESTED, _ROUNDS = 40, 1000, 12, 4
_EVERY = 10  # of the draws, among which the highest is sought
_APART = 4.0  # sds. The two halves of one Gaussian are 2.7 apart.
_COUNTABLE, _STARVED = 20, 0.05  # the draws that a labelling is due, and its share of those


def twin_note(names: Sequence[str], count: int, *, one_labelling: bool) -> Diagnostic:
    outcome = (
        "The evidence counts them all, and the draws show one."
        if one_labelling
        else "The draws mix them, so a summary of these variables is meaningless."
    )
    message = (
        f"Each mode has {count} labellings, which differ only in the order or the signs of the "
        f"parts with {', '.join(map(repr, names))}. {outcome}"
    )
    return note("labellings", message, count)


def _squares(centre: Array, sds: Array, x: Array) -> Array:
    return (((x - centre[:, None]) / sds[:, None]) ** 2).sum(axis=0)


def with_twins(
    integral: Integral, found: Weighed, rng: np.random.Generator, *, one_labelling: bool
) -> Weighed:
    """Twins have equal masses, which checks the run. Only distinct modes count as twins."""
    graph, layout = integral.graph, integral.layout
    if layout.dimension > _MOST_DIMENSIONS or len(layout.integers):
        return found
    if not (suspects := {p.name for p in nonlinear_parameters(graph)}):
        return found
    names = np.array([p.name for p, shape in graph.shapes.items() for _ in np.ndindex(shape)])
    density, rng = graph.density(jacobian=False), rng.spawn(1)[0]
    around = found.points[:, rng.integers(found.points.shape[1], size=_PRIOR_DRAWS)]
    # The first draws test a symmetry. A likelihood may be level wherever the prior goes.
    draws = np.c_[around[:, :_TESTED], integral.draw(rng, _PRIOR_DRAWS, around)]
    group = signed_labellings(
        lambda flat: density.value(graph.from_rows(flat)),
        graph.as_rows(draws),
        [row for row, name in enumerate(names) if name in suspects],
    )
    if not 1 < len(group) <= MOST_SIGNED_LABELLINGS:
        return found
    x = mixed = graph.as_rows(found.points)
    centre = x[:, _EVERY * density.value(found.points[:, ::_EVERY]).argmax()]
    for _ in range(_ROUNDS):
        x, choices = in_one_labelling(mixed, group, partial(_squares, centre, x.std(axis=1)))
        centre = x.mean(axis=1)
    gaps = np.linalg.norm((np.r_[centre, -centre][group[1:]] - centre) / x.std(axis=1), axis=1)
    if not (gaps > _APART).any():
        return found
    one_labelling = one_labelling and bool((gaps > _APART).all())
    moved = list(dict.fromkeys(names[np.ptp(group, axis=0) > 0].tolist()))
    diagnostics = [twin_note(moved, len(group), one_labelling=one_labelling)]
    counts = np.bincount(choices, minlength=len(group))
    if counts.mean() >= _COUNTABLE and (starved := np.sum(counts < _STARVED * counts.mean())):
        message = (
            f"The particles all but missed {starved} of {len(group)} labellings that have equal "
            "mass. Use more particles."
        )
        diagnostics.append(doubt("missed-mass", message))
    points = graph.from_rows(x) if one_labelling else found.points
    return replace(found, points=points).with_diagnostics(diagnostics)
