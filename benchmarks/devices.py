"""What each device of the sampler is worth: problems with known evidence, run without it.

All runs temper every parameter from its prior. Each device runs on the kinds of problem
that can use it. A run is stopped at three times the time that it takes with every device on, plus
three seconds. Give names to try only those devices.
"""

import sys
import time
from dataclasses import replace
from functools import cache, partial

import numpy as np
from harness import OutOfTime, conclude, time_limit
from problems import KINDS, hard, large
from problems.hierarchical import simulated_groups

from bayespp._core.model import as_model
from bayespp._core.runtime.progress import SILENT
from bayespp._numerics.settings import NO_SHORTCUTS, SMCSettings, Speed, Validity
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
USUAL = SMCSettings(shortcuts=NO_SHORTCUTS)
SEEDS = (1, 2)
# For each device: the setting that turns it off, and the kinds of problem to try.
DEVICES = {
    "clustering": (Speed(clustering=False), "smooth multimodal hard"),
    "max_clustered_dimensions": (Speed(max_clustered_dimensions=10**6), "large hard"),
    "non_centering": (Speed(non_centering=False), "hierarchical large"),
    "conditional_scale": (Speed(conditional_scale=False), "smooth hard"),
    "normal_scores": (Speed(normal_scores=False), "discrete"),
    "tail_compression": (Speed(tail_compression=False), "hierarchical discrete"),
    "gradient_covariance": (Speed(gradient_covariance=False), "hierarchical large"),
    "hamiltonian": (Speed(hamiltonian=False), "hierarchical large hard"),
    "scale_walk": (Speed(scale_walk=False), "smooth hierarchical large hard"),
    "max_mode_searches": (Validity(max_mode_searches=0), "multimodal hard"),
    "data_side": (Validity(data_side=False), "conflict"),
    "max_annealing_steps": (Validity(max_annealing_steps=0), "discrete hard funnel"),
    "grow_with_modes": (Validity(grow_with_modes=False), "multimodal crowded"),
    "second_pass": (Validity(second_pass=False), "multimodal hard funnel"),
}


def outcome(kind, name, seed, settings, limit):
    """CPU seconds, and one of "right", "wrong", "flagged" and "stopped"."""
    model, exact = PROBLEMS[kind][name]()
    problem = Problem(ModelGraph(as_model(model)), rng := np.random.default_rng(seed))
    begun = time.process_time()
    try:
        with time_limit(limit):
            run = solve(problem, Request(rng, 0.02, SILENT, "smc", settings=settings))
    except OutOfTime:
        return time.process_time() - begun, "stopped"
    seconds = time.process_time() - begun
    if run.mcse > 0.1 or run.doubts:
        return seconds, "flagged"
    return seconds, "right" if abs(run.log_z - exact) < 4 * run.mcse else "wrong"


@cache
def usual(kind, name, seed):
    return outcome(kind, name, seed, USUAL, 300)


def worth(device):
    """Print a row of the table. Return the ratio of times, and the right answers that were lost."""
    off, kinds = DEVICES[device]
    settings = replace(USUAL, **{"speed" if isinstance(off, Speed) else "validity": off})
    cases = [(k, name, seed) for k in kinds.split() for name in PROBLEMS[k] for seed in SEEDS]
    on = [usual(*case) for case in cases]
    without = [outcome(*case, settings, 3 * usual(*case)[0] + 3) for case in cases]
    ratio = sum(seconds for seconds, _ in without) / sum(seconds for seconds, _ in on)
    changes = [
        f"{case[1]}: {before} to {after}"
        for case, (_, before), (_, after) in zip(cases, on, without, strict=True)
        if before != after
    ]
    right = [sum(verdict == "right" for _, verdict in side) for side in (on, without)]
    print(f"| `{device}`", len(cases), *right, f"{ratio:.2f}", f"{'; '.join(changes)} |", sep=" | ")
    return ratio, right[0] - right[1]


print("| device | runs | right with it | right without | time without it, over with | changes |")
print("|---|--:|--:|--:|--:|---|")
found = {device: worth(device) for device in sys.argv[1:] or DEVICES}
idle = [device for device, (ratio, lost) in found.items() if ratio < 1.05 and lost <= 0]
conclude((f"devices that do not pay {idle}", len(idle), 0, 0))
