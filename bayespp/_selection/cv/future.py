"""Leaving the future out (Bürkner, Gabry and Vehtari 2020).

The draws of one fit are reweighted by each later row in turn, until their error grows too large.
Then the model is fitted again.
"""

import numpy as np
from scipy import special

from bayespp._core.arrays import Array
from bayespp._core.results.diagnostics import Diagnostic, about, gravest
from bayespp._core.runtime.progress import prefixed
from bayespp._inference import engines
from bayespp._inference.convergence import mcse_of_mean
from bayespp._inference.draws import Draws
from bayespp._numerics.weights import kish_ess
from bayespp._pymc.model.pointwise import Pointwise, in_blocks, membership
from bayespp._selection.cv.mending import Mender, Suspect
from bayespp._selection.cv.psis import most_pareto_k, smoothed
from bayespp._selection.cv.refits import Refits, far_in_tail
from bayespp._selection.cv.split import Scored
from bayespp._selection.schemes import Future

_MOST_ERROR = 0.025  # of one row's score, in nats, unless the draws are too few for that
_MOST_INFLATION = 2.0  # of that error, over what weights as variable as their mean would give
_LOOK_AHEAD = 500  # rows


def _reweighted(pointwise: Pointwise, draws: Draws, start: int) -> tuple[list[float], float, Array]:
    """The scores of as many rows from `start` on as these draws can give, and their sum's error.

    The last result is the log likelihood of the first row.
    """
    rows = np.arange(start, min(start + _LOOK_AHEAD, pointwise.rows))
    sums = membership(rows, rows, pointwise.rows)
    terms = np.vstack(list(in_blocks(pointwise.at, draws.points, sums)))
    allowed = max(_MOST_ERROR, _MOST_INFLATION / np.sqrt(draws.count))
    log_weights, scores = np.full(draws.count, -np.log(draws.count)), list[float]()
    for term in terms:
        score = special.logsumexp(log_weights + term)
        following = log_weights + term - score
        if not np.isfinite(score):
            break
        error = mcse_of_mean(draws.count * (np.exp(following) - np.exp(log_weights)), draws.chains)
        if error > allowed:
            break
        if smoothed(-np.maximum(following, -700), 1.0)[1] > most_pareto_k(draws.count):
            break
        log_weights = following
        scores.append(score)
    return scores, mcse_of_mean(draws.count * np.exp(log_weights), draws.chains), terms[0]


def leave_future_out(refits: Refits, scheme: Future, mender: Mender) -> Scored:
    pointwise, times = refits.pointwise, np.arange(scheme.end)
    scores, variance, found, sizes = list[float](), 0.0, list[Diagnostic](), {}
    while (row := scheme.first + len(scores)) < scheme.end:
        report = prefixed(f"row {row:,} of {scheme.end:,}", mender.report)
        fit = refits.fit(times < row, mender.rng, report)
        found += about(f"On the first {row:,} rows", fit.diagnostics)
        with np.errstate(all="ignore"):
            more, error, first = _reweighted(pointwise, engines.draws_of(fit), row)
            if not more:  # the row is a surprise, and is mended below
                more = [special.logsumexp(first) - np.log(len(first))]
                sizes[len(scores)] = np.nan_to_num(kish_ess(special.softmax(first)))
        scores, variance = scores + more, variance + error**2
    suspects = {k: Suspect(times[[scheme.first + k]], times < scheme.first + k) for k in sizes}
    scored, failures = mender.mend(
        Scored(np.array(scores), variance**0.5, gravest(found)), suspects
    )
    found = list(scored.diagnostics)
    if failures:
        entry, reason = next(iter(failures.items()))
        found.append(far_in_tail(scheme.first + entry, sizes[entry], np.nan, reason))
    return Scored(scheme.blocks(scored.pointwise), scheme.horizon * scored.mcse, found)
