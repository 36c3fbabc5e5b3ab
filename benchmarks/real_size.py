"""CPU seconds of `bp.evidence` and of `bp.map_vs_posterior`, against those of `pm.sample`.

python benchmarks/real_size.py [DATA_SEED [NAME ...]]

Compilation counts for both, with a cache that has seen one other model. Seeds 0 and 1
are for development.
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
MOST_CONTRAST = 2.5  # times the time of pm.sample


def cpu_seconds(function, model):
    begun = time.process_time()
    return function(model), time.process_time() - begun


def evidence(model):
    return bp.evidence(model, random_seed=SEED)


def contrast(model, most_seconds=60):
    """Its time, which is cut short."""

    def run(model):
        with suppress(OutOfTime), time_limit(most_seconds):
            bp.map_vs_posterior(model, random_seed=SEED)

    return cpu_seconds(run, model)[1]


def sample(model):
    return pm.sample(model=model, chains=4, cores=1, random_seed=SEED, progressbar=False)


evidence(sine(2)[0])
contrast(sine(2)[0])
sample(sine(2)[0])
print(
    "| problem | parameters | integrated | error | stated | seconds | `pm.sample` | ratio | MAP |"
)
print("|---|--:|---|--:|--:|--:|--:|--:|--:|")
ratios, contrasts, scores, failures = [], [], [], 0
for name in sys.argv[2:] or PROBLEMS:
    model, exact = PROBLEMS[name](seed=SEED)
    size = sum(value.size for value in model.initial_point().values())
    result, ours = cpu_seconds(evidence, model)
    theirs = cpu_seconds(sample, model)[1]
    error = result.log_evidence - exact()
    failures += not (result.reliable and abs(error) < (0.2 if size > 500 else 0.1))
    ratios.append(ours / theirs)
    contrasts.append(contrast(model, MOST_CONTRAST * theirs) / theirs)
    scores.append(error / result.mcse)
    how = "".join(set(result.integrated.values())) + ("" if result.reliable else " FLAGGED")
    figures = f"{error:+.3f} | {result.mcse:.3f} | {ours:.1f} | {theirs:.1f} | {ratios[-1]:.2f}"
    print(f"| {name} | {size:,} | {how} | {figures} | {contrasts[-1]:.2f} |", flush=True)
conclude(
    ("wrong or flagged", failures, 0, 0),
    ("RMS of error / mcse", rms(scores), 0.6, 1.4),
    ("geometric mean of the ratios", np.exp(np.mean(np.log(ratios))), 0, 0.1),
    ("largest ratio", max(ratios), 0, 1.5),
    ("the same mean for map_vs_posterior", np.exp(np.mean(np.log(contrasts))), 0, 0.6),
    ("its largest ratio", max(contrasts), 0, 2),
)
