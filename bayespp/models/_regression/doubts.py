"""Ways in which a regression is often wrong, and its answers then far too sure."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
from scipy import sparse

from bayespp._core.arrays import Array
from bayespp._core.model import Model
from bayespp._core.results.diagnostics import Diagnostic, graded, note
from bayespp._numerics.weighed import DeclinedError
from bayespp.models._designs.naming import part_name, variable_name
from bayespp.models._formula.design import FormulaDesign
from bayespp.models._formula.groups import Grouping
from bayespp.models._formula.smooths import Smooth
from bayespp.models._formula.terms import Term
from bayespp.models._likelihoods import doubts
from bayespp.models._likelihoods.record import Given
from bayespp.models._regression.posterior import NormalPosterior
from bayespp.models._regression.predictor import predictor_draws
from bayespp.models._regression.specification import Specification

_MOST_ROWS, _MOST_COLUMNS, _FEWEST_DOF = 5000, 60, 4
_WIDE_DRAWS = 500
_MOST_CELLS = 5e5  # rows times draws
_MOST_VARIATION = 1.5  # a ratio of variances
_STRAINED, _WIDENING, _MOST_SHIFT = 0.4, 10.0, 3.5  # the first and the last in posterior sds


def _fitted(family: Specification, posterior: Any, rows: Array) -> tuple[Array, Given]:
    eta, given = predictor_draws(
        family, posterior, rows, int(np.clip(_MOST_CELLS / len(rows), 3, doubts.DRAWS))
    )
    return family.likelihood.link.inverse(eta), given


def _within_groups(groups: Array, blocks: Sequence[Array]) -> tuple[Any, Any]:
    """Orthonormal columns for the span of the blocks in each group, by Gram and Schmidt.

    The first matrix has those that the last block adds, and the second has all.
    """
    basis, rows = list[Array](), np.arange(len(groups))
    for column in np.hstack(blocks).T:
        before = np.bincount(groups, column**2)
        for known in basis:
            column = column - known * np.bincount(groups, known * column)[groups]
        squares = np.bincount(groups, column**2)
        basis.append(column / np.where(squares > 1e-9 * before, np.sqrt(squares), np.inf)[groups])
    each = [sparse.csr_array((x, (groups, rows)))[np.bincount(groups, x**2) > 0] for x in basis]
    return sparse.vstack(each[-blocks[-1].shape[1] :]), sparse.vstack(each)


def _variation(added: Any, every: Any, values: Array) -> Array:
    """The F ratio for the added columns."""
    within = np.sum(values**2, axis=0) - np.sum((every @ values) ** 2, axis=0)
    return np.mean((added @ values) ** 2, axis=0) / (within / (len(values) - every.shape[0])).clip(
        1e-300
    )


def _missing_slopes(
    family: Specification, posterior: Any, design: FormulaDesign, each: Grouping
) -> Iterator[Diagnostic]:
    ranks = np.random.default_rng(0).permutation(len(each.levels))[each.index]
    rows = np.argsort(ranks, kind="stable")[:_MOST_ROWS]  # of whole groups
    has_slope = {frozenset(slope.term.product) for slope in each.slopes}
    residuals, varying = None, dict[Term, float]()
    for term in design.whole:
        if frozenset(term.product) in has_slope or term.learns_scale:
            continue
        below = [other for other in design.whole if set(other.product) < set(term.product)]
        if sum(x.width for x in (*below, term)) > _MOST_COLUMNS:
            continue
        blocks = [np.ones((len(rows), 1)), *(x.training[rows] for x in (*below, term))]
        added, every = _within_groups(ranks[rows], blocks)
        if min(added.shape[0], len(rows) - every.shape[0]) >= _FEWEST_DOF:
            residuals = residuals or doubts.with_copies(
                family.response, rows, *_fitted(family, posterior, rows)
            )
            ratio = doubts.excess(*(_variation(added, every, values) for values in residuals))
            varying |= {term: ratio} if ratio > _MOST_VARIATION else {}
    if varying:
        names = [term.name for term in varying]
        slopes = [slope.term.name for slope in each.slopes if slope.term.product]
        message = (
            f"The effect of {' and '.join(names)} clearly varies by {each.name}, which the model "
            "leaves out, so Bayes factors are too strong and intervals too narrow. Write "
            f"({' + '.join([*slopes, *names])} | {each.name})."
        )
        yield graded("missing-slope", message, max(varying.values()), _MOST_VARIATION, bad=True)


def _held_down(
    family: Specification, posterior: Any, rescaled: Callable[[float], Model]
) -> Iterator[Diagnostic]:
    """A normal prior moves a weight by about mean * sd / scale^2 of its sds.

    Where that is much, a fit under a wider prior shows how far it moves in truth.
    """
    from bayespp._inference.engines import quick_draws

    blocks = [block for block in family.blocks if block.places[0] and not block.has_g]
    weights = family.weights(posterior.variables)
    sizes, sds = np.abs(weights.mean(axis=-1)), weights.std(axis=-1)
    if not any(
        np.any((sizes[x.places] > x.scale) & ((sizes * sds)[x.places] > _STRAINED * x.scale**2))
        for x in blocks
    ):
        return
    try:
        model = rescaled(_WIDENING * max(block.scale for block in blocks))
        wide = family.weights(quick_draws(model, np.random.default_rng(0), _WIDE_DRAWS).variables)
    except DeclinedError:  # as when classes are separated, and only a prior can hold the weights
        return
    shifts = np.abs(wide.mean(axis=-1) - weights.mean(axis=-1)) / wide.std(axis=-1).clip(1e-300)
    if (shift := shifts[1:].max()) > _MOST_SHIFT:
        message = (
            f"The prior overrules the data: it holds an effect {shift:.2g} sds from where they put "
            f"it. Use prior_scale={np.ceil(np.abs(wide.mean(axis=-1))[1:].max()):g}."
        )
        yield graded("prior-conflict", message, shift, _MOST_SHIFT, bad=True)


def _held_up(family: Specification, posterior: Any) -> Iterator[Diagnostic]:
    """The prior of a g is nearly zero where scale^2 / 2g is large.

    The posterior sd of that term is how many sds the prior moves g (Kallioinen et al. 2024).
    """
    for _, slope in family.slopes:
        if isinstance(posterior, NormalPosterior):
            g, weights = posterior.g_of(slope)
        else:
            g, weights = posterior.variables[part_name("g", slope.name)], None
        pulls = family.scales.random**2 / 2 / g
        if (shift := float(np.cov(pulls, aweights=weights, ddof=0)) ** 0.5) > 1:
            scale = np.sqrt(np.average(g, weights=weights)) / 5
            message = (
                f"The groups differ less in {slope.name} than its prior allows, so that prior sets "
                "its sd, which may well be zero. See it with "
                f"prior_scale={{'random': {scale:.1g}}}."
            )
            yield note("prior-conflict", message, shift)


def _few_knots(design: FormulaDesign, posterior: Any) -> Iterator[Diagnostic]:
    """If the data insist on the wiggliest of a smooth's columns, they may want wigglier ones."""
    smooths = [x for x in design.variables if isinstance(x, Smooth) and x.could_have_more]
    means, sds = (posterior.mean(), posterior.sd()) if smooths else ({}, {})
    for smooth in smooths:
        name, last = variable_name(smooth.name), smooth.contrasts[:, -2:]
        weights = np.linalg.lstsq(smooth.contrasts, means[name])[0][-2:]
        if (size := float(np.sqrt(np.mean((last @ weights) ** 2)) / np.median(sds[name]))) > 1:
            knots = len(smooth.labels)
            message = (
                f"{smooth.name} uses all the freedom of its {knots} knots, so the curve may have "
                f"finer detail. Try s({smooth.line}, k={2 * knots})."
            )
            yield note("few-knots", message, size)


def model_doubts(
    family: Specification, posterior: Any, rescaled: Callable[[float], Model]
) -> list[Diagnostic]:
    design, response, found = family.design, family.response, []
    if doubts.has_residual_doubts(response):
        rows = np.arange(count := len(response.y))
        if count > _MOST_ROWS and not family.likelihood.noise:  # where any one row may matter
            rows = np.random.default_rng(0).choice(count, _MOST_ROWS, replace=False)
        found += doubts.residual_doubts(response, rows, *_fitted(family, posterior, rows))
    if isinstance(design, FormulaDesign) and not family.likelihood.contrasts:
        found += _few_knots(design, posterior)
        for each in design.groupings:
            found += _missing_slopes(family, posterior, design, each)
    if family.likelihood.noise:
        return [*found, *_held_up(family, posterior)]
    return [*found, *_held_down(family, posterior, rescaled)] if not design.prior_sd else found
