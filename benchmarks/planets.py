"""The EPRV3 Evidence Challenge, beside the nested samplers dynesty and nautilus.

python benchmarks/planets.py [SECONDS [STAR,PLANETS ...]]

The peers keep their defaults, but are told which parameters are angles. They stop after SECONDS.
"""

import sys

import dynesty
import nautilus
import numpy as np
from harness import OutOfTime, conclude, time_limit, timed
from problems.eprv import LOG_EVIDENCE, Star

import bayespp as bp

SECONDS = float(sys.argv[1]) if sys.argv[1:] else 300
CASES = [tuple(map(int, case.split(","))) for case in sys.argv[2:]] or [
    (star, planets) for planets in (1, 2, 3) for star in LOG_EVIDENCE
]
TARGETS = {1: (0.1, 30), 2: (0.2, 120)}  # nats and seconds, by the number of planets


def angles(star):
    return [i for i, (_, high) in enumerate(star.bounds.values()) if high == 2 * np.pi]


def by_dynesty(star):
    sampler = dynesty.NestedSampler(
        star.log_likelihood,
        lambda cube: cube,
        len(star.bounds),
        periodic=angles(star),
        rstate=np.random.default_rng(1),
    )
    sampler.run_nested(print_progress=False)
    return sampler.results.logz[-1]


def by_nautilus(star):
    sampler = nautilus.Sampler(
        lambda cube: cube,
        star.log_likelihood,
        len(star.bounds),
        periodic=np.array(angles(star)),
        vectorized=True,
        seed=1,
    )
    sampler.run(discard_exploration=True)
    return sampler.log_z


def peer(run, star, reference):
    try:
        with time_limit(SECONDS):
            value, seconds = timed(run, star)
    except OutOfTime:
        return "unfinished"
    return f"{value - reference:+.2f} in {seconds:.0f} s"


print("| star | planets | log evidence | error | seconds | dynesty | nautilus |")
print("|--:|--:|--:|--:|--:|--:|--:|")
targets = []
for number, planets in CASES:
    star, reference = Star(number, planets), LOG_EVIDENCE[number].get(planets)
    found, seconds = timed(bp.evidence, star.model(), random_seed=1)
    ours = f"{found.log_evidence:.2f} ± {found.mcse:.2f}{'' if found.reliable else ', flagged'}"
    cells = ["", f"{seconds:.0f}", "", ""]
    if reference:
        error, (most_error, most_seconds) = found.log_evidence - reference, TARGETS[planets]
        cells[0] = f"{error:+.2f}"
        cells[2:] = [peer(run, star, reference) for run in (by_dynesty, by_nautilus)]
        name = f"star {number} with {planets}"
        targets += [
            (f"{name}: error", abs(error) if found.reliable else np.inf, 0, most_error),
            (f"{name}: seconds", seconds, 0, most_seconds),
        ]
    print(f"| {number} | {planets} | {ours} | {' | '.join(cells)} |", flush=True)
conclude(*targets)
