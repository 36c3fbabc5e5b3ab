"""What each device of the sampler is worth: problems with known evidence, run without it.

All runs temper every parameter from its prior. Each device runs on the kinds of problem
that can use it. A run is stopped at three times the time that it takes with every device on, plus
three seconds. Give names to try only those devices.
"""

import sys
import time
from functools import cache, partial
from unittest import mock

import numpy as np
from harness import OutOfTime, conclude, time_limit
from problems import KINDS, hard, large
from problems.hierarchical import simulated_groups

from bayespp._core.model import as_model
from bayespp._core.runtime.progress import SILENT
from bayespp._numerics.kernels.hamiltonian import Hamiltonian
from bayespp._numerics.kernels.mutation import MutationKernel, ScaleWalk
from bayespp._pymc.engine.integral import Integral
from bayespp._pymc.engine.problem import Problem
from bayespp._pymc.engine.request import Request
from bayespp._pymc.engine.solve import solve
from bayespp._pymc.model.graph import ModelGraph

PROBLEMS = KINDS | {
    "large": {
        "70 coefficients": partial(large.wide_regression, 70, 120),
        "70 groups": partial(simulated_groups, 70, 0.5, centred=False),
        "70 groups, centred": partial(simulated_groups, 70, 2.0, centred=True),
        "70 rates": partial(large.many_rates, 70),
    },
    "hard": {
        "needle": hard.needle,
        "mirror images": hard.mirror_images,
        "product of pairs": hard.product_of_pairs,
        "more columns than rows": hard.more_columns_than_rows,
    },
    "crowded": {"32 bumps": hard.scattered_bumps},
    "funnel": {"40 columns, 15 rows": partial(hard.more_columns_than_rows, 40, 15)},
}
SEEDS = (1, 2)


def setting(name, value):
    return mock.patch(f"bayespp._numerics.{name}", value)


def without_kernel(kind):
    usual = MutationKernel._kernels
    return mock.patch.object(
        MutationKernel, "_kernels", lambda *given: [x for x in usual(*given) if type(x) is not kind]
    )


# For each device: the patch that turns it off, and the kinds of problem to try.
DEVICES = {
    "clustering": (
        setting("proposals.mixture_fit.find_clusters", lambda z, *_: [np.arange(z.shape[1])]),
        "smooth multimodal hard crowded",
    ),
    "partial non-centring": (
        mock.patch.object(Integral, "hierarchy", mock.Mock(priors=[])),
        "hierarchical large",
    ),
    "conditional scale": (
        setting("proposals.transforms.find_drivers", lambda _, rows, n: rows[:0]),
        "smooth hard",
    ),
    "tail compression": (
        setting("proposals.transforms.fit_tail_compression", lambda *_: None),
        "hierarchical discrete",
    ),
    "gradient covariance": (
        setting("proposals.adaptation.MANY_DIMENSIONS", np.inf),
        "hierarchical large",
    ),
    "Hamiltonian moves": (without_kernel(Hamiltonian), "hierarchical large hard"),
    "scale walk": (without_kernel(ScaleWalk), "smooth hierarchical large hard"),
    "mode search": (
        setting("smc.mode_search.ModeSearch.missed_modes", lambda *_: []),
        "multimodal hard conflict",
    ),
    "annealing": (setting("smc.bridging.MOST_STEPS", 0), "discrete hard funnel"),
    "second pass": (setting("smc.run.SmcRun.in_doubt", False), "multimodal hard funnel"),
}


def outcome(kind, name, seed, limit):
    """CPU seconds, and one of "right", "wrong", "flagged" and "stopped"."""
    model, exact = PROBLEMS[kind][name]()
    problem = Problem(ModelGraph(as_model(model)), rng := np.random.default_rng(seed))
    begun = time.process_time()
    try:
        with time_limit(limit):
            run = solve(problem, Request(rng, 0.02, SILENT, "smc", collapses=False))
    except OutOfTime:
        return time.process_time() - begun, "stopped"
    seconds = time.process_time() - begun
    if run.mcse > 0.1 or run.doubts:
        return seconds, "flagged"
    return seconds, "right" if abs(run.log_z - exact) < 4 * run.mcse else "wrong"


@cache
def usual(kind, name, seed):
    return outcome(kind, name, seed, 300)


def worth(device):
    """Print a row of the table. Return the ratio of times, and the right answers that were lost."""
    off, kinds = DEVICES[device]
    cases = [(k, name, seed) for k in kinds.split() for name in PROBLEMS[k] for seed in SEEDS]
    on = [usual(*case) for case in cases]
    with off:
        without = [outcome(*case, 3 * usual(*case)[0] + 3) for case in cases]
    ratio = sum(seconds for seconds, _ in without) / sum(seconds for seconds, _ in on)
    changes = [
        f"{case[1]}: {before} to {after}"
        for case, (_, before), (_, after) in zip(cases, on, without, strict=True)
        if before != after
    ]
    right = [sum(verdict == "right" for _, verdict in side) for side in (on, without)]
    print(f"| {device}", len(cases), *right, f"{ratio:.2f}", f"{'; '.join(changes)} |", sep=" | ")
    return ratio, right[0] - right[1]


print("| device | runs | right with it | right without | time without it, over with | changes |")
print("|---|--:|--:|--:|--:|---|")
found = {device: worth(device) for device in sys.argv[1:] or DEVICES}
idle = [device for device, (ratio, lost) in found.items() if ratio < 1.05 and lost <= 0]
conclude((f"devices that do not pay {idle}", len(idle), 0, 0))
