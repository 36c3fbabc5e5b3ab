"""Calls for an evidence: ours at the error that nautilus states, beside nautilus and dynesty.

python benchmarks/black_boxes.py [SEED [RUNS [curves]]]

The peers run once, with their defaults. We run RUNS times on each problem. With RUNS above 5 the
peers are left out, and each run has a fresh problem. Seeds under 100 are for development.
With "curves", the problems are curves with bent ridges, and dynesty is left out.
"""

import contextlib
import io
import sys
from itertools import count

import numpy as np
from harness import conclude, rms
from problems.black_boxes import CURVES, PROBLEMS

import bayespp as bp

SEED, RUNS = (int(text) for text in [*sys.argv[1:3], *["100", "3"][len(sys.argv) - 1 :]])
WITH_PEERS = RUNS <= 5
OF_CURVES = "curves" in sys.argv
MOST_CALLS = 300_000  # of dynesty


def model_of(function, half, size):
    priors = {f"p{k}": (-half, half) for k in range(size)}
    return bp.models.from_likelihood(lambda **p: function(np.array(list(p.values()))), priors)


def by_nautilus(function, half, size):
    import nautilus

    sampler = nautilus.Sampler(lambda u: half * (2 * u - 1), function, n_dim=size, seed=SEED)
    sampler.run()
    return sampler.log_z, sampler.n_eff**-0.5, sampler.n_like


def by_dynesty(function, half, size):
    """It can stall within one step, where its own limit on calls is not tested."""
    import dynesty

    def limited(x):
        if next(calls) > MOST_CALLS:
            raise TimeoutError
        return function(x)

    rng, calls = np.random.default_rng(SEED), count()
    sampler = dynesty.NestedSampler(limited, lambda u: half * (2 * u - 1), size, rstate=rng)
    try:
        with contextlib.redirect_stdout(io.StringIO()):
            sampler.run_nested(print_progress=False)
    except TimeoutError:
        return np.nan, np.nan, MOST_CALLS
    return sampler.results.logz[-1], sampler.results.logzerr[-1], sampler.ncall


print("| problem | parameters | our calls | RMS error | MAP | nautilus | error | dynesty | error |")
print("|---|--:|--:|--:|--:|--:|--:|--:|--:|")
ratios, scores, failures, small = [], [], 0, []
for name, make in (CURVES if OF_CURVES else PROBLEMS).items():
    *problem, exact = make(np.random.default_rng(SEED))
    peers = (
        [peer(*problem) for peer in (by_nautilus, by_dynesty)[: 2 - OF_CURVES]]
        if WITH_PEERS
        else []
    )
    tolerance, calls, errors = peers[0][1] if peers else 0.01, [], []
    for run in range(RUNS):
        if run and not WITH_PEERS:
            *problem, exact = make(np.random.default_rng([SEED, run]))
        found = bp.evidence(model_of(*problem), tolerance=tolerance, random_seed=SEED + run)
        calls.append(found.evaluations)
        errors.append(found.log_evidence - exact)
        scores.append(errors[-1] / found.mcse)
        if not found.reliable or abs(scores[-1]) > 4 or found.method != "importance":
            failures += not found.reliable or abs(scores[-1]) > 4
            print(f"{name}, run {run}: off by {errors[-1]:+.3f}\n{found}", file=sys.stderr)
    made = []
    function, half, size = problem
    counted = model_of(lambda x, f=function, made=made: made.append(1) or f(x), half, size)
    failures += not bp.fit(counted, "map", random_seed=SEED).reliable and name != "shells"
    small += [(max(calls), len(made))] * (name == "ellipse")
    ratios += [np.mean(calls) / n for *_, n in peers[:1]]
    theirs = "".join(f" {n:,} | {value - exact:+.3f} |" for value, _, n in peers)
    figures = f"{np.mean(calls):,.0f} | {rms(errors):.3f} | {len(made):,}"
    print(f"| {name} | {size} | {figures} |{theirs}", flush=True)
conclude(
    ("wrong or flagged", failures, 0, 0),
    ("RMS of error / mcse", rms(scores), 0.6, 1.4),
    ("our calls over nautilus's, geometric mean", np.exp(np.mean(np.log(ratios or 0.3))), 0, 1 / 3),
    ("the largest such ratio", max(ratios, default=0), 0, 1),
    ("calls for an evidence of three parameters", max((x for x, _ in small), default=0), 0, 12_000),
    ("calls for its MAP", max((x for _, x in small), default=0), 0, 4000),
)
