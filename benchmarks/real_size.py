"""CPU seconds of the evidence, the MAP against the posterior, ten folds and a hypothesis.

python benchmarks/real_size.py [DATA_SEED [NAME ...]]

The peer is `pm.sample`. Compilation counts for both, with a cache that has seen one other model.
Each verb starts from the model, bar the hypothesis. Seeds 0 and 1 are for development.
"""

import os
import sys
import tempfile
import time
from contextlib import suppress

CACHE = tempfile.TemporaryDirectory()
os.environ["PYTENSOR_FLAGS"] = f"base_compiledir={CACHE.name}"

import numpy as np  # noqa: E402
import pymc as pm  # noqa: E402
from harness import OutOfTime, conclude, rms, time_limit  # noqa: E402
from problems.real_size import PROBLEMS  # noqa: E402
from problems.smooth import sine  # noqa: E402

import bayespp as bp  # noqa: E402

SEED = int(sys.argv[1]) if sys.argv[1:] else 7
MOST_RATIO = 2.5  # a verb is cut short at so many times the seconds of pm.sample
IN_ORDER = ("GARCH", "hidden Markov", "Gaussian process")  # their rows make no random folds


def cpu(function, *args, limit=600, **kwargs):
    """Its result, or None if that took too long, and its seconds."""
    begun, result = time.process_time(), None
    with suppress(OutOfTime), time_limit(limit):
        result = function(*args, random_seed=SEED, **kwargs)
    return result, time.process_time() - begun


def sampling(model):
    return cpu(pm.sample, model=model, chains=4, cores=1, progressbar=False)[1]


def mean(ratios):
    return np.exp(np.nanmean(np.log(ratios)))


def measured(name):
    """The evidence's error and its mcse, whether folds are in doubt, and each verb's ratio."""
    model, exact = PROBLEMS[name](seed=SEED)
    size = sum(value.size for value in model.initial_point().values())
    (found, ours), theirs = cpu(bp.evidence, model), sampling(model)
    limit, folds, of_folds = MOST_RATIO * theirs, None, np.nan
    of_contrast = cpu(bp.map_vs_posterior, model, limit=limit)[1]
    if name not in IN_ORDER:
        folds, of_folds = cpu(bp.cross_validate, model, folds=10, limit=limit)
    label, row = next(found.fit.table.iterrows())
    of_hypothesis = cpu(bp.hypothesis, found.fit, f"{label} > {row['mean']}", limit=limit)[1]
    error, ratios = (
        found.log_evidence - exact(),
        np.divide([ours, of_contrast, of_folds, of_hypothesis], theirs),
    )
    is_wrong = not (found.reliable and abs(error) < (0.2 if size > 500 else 0.1))
    doubts = [x.code for x in (folds.diagnostics if folds else ()) if x.level == "doubt"]
    cells = " | ".join(f"{ratio:.2f}" for ratio in ratios)
    print(f"| {name} | {size:,} | {error:+.3f} | {theirs:.1f} | {cells} |", *doubts, flush=True)
    return is_wrong, error / found.mcse, bool(doubts), *ratios


if __name__ == "__main__":
    bp.map_vs_posterior(sine(2)[0])  # loads each library
    sampling(sine(2)[0])
    print("| problem | parameters | error | `pm.sample` | evidence | MAP | folds | hypothesis |")
    rows = np.array([measured(name) for name in sys.argv[2:] or PROBLEMS])
    wrong, scores, alarms, evidences, contrasts, folds, hypotheses = rows.T
    conclude(
        ("wrong or flagged", wrong.sum(), 0, 0),
        ("RMS of error / mcse", rms(scores), 0.6, 1.4),
        ("the evidence: geometric mean of the ratios", mean(evidences), 0, 0.1),
        ("its largest ratio", evidences.max(), 0, 1.5),
        ("map_vs_posterior", mean(contrasts), 0, 0.3),
        ("its largest ratio", contrasts.max(), 0, 1),
        ("ten folds", mean(folds), 0, 0.5),
        ("their largest ratio", np.nanmax(folds), 0, 1.5),
        ("folds in doubt", alarms.sum(), 0, 0),
        ("a hypothesis, over the evidence", mean(hypotheses / evidences), 0, 1),
    )
