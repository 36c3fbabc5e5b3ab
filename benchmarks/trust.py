"""The promise, on generated problems with known answers: right, or it says so.

python benchmarks/trust.py [FIRST_SEED [COUNT [RUNS [curves | others]]]]

Each problem is run RUNS times, with different seeds, and counts as its worst run. Seeds below
1,000,000 are for development. The reported score is on later ones.
"""

import sys
from collections import Counter

import numpy as np
from harness import conclude, rms, timed
from problems.generated import generate
from problems.generated.curves import ridge

import bayespp as bp

VERDICTS = ("right", "flagged", "refused", "wrong")
TAIL = 0.005, 0.055  # the true share that may lie beyond an end of a 95% interval


def seeds(first, count):
    """Those of the command line, or else these."""
    first, count = [*map(int, sys.argv[1:3]), *(first, count)[len(sys.argv[1:]) :]]
    return range(first, first + count)


def covers(fit, marginals):
    """Whether the 2.5% and 97.5% points are right. A count's own share may fall on either side."""
    for name, marginal in marginals.items():
        lower, upper = fit.interval(0.95)[name]
        for least, most in (marginal.below(lower), 1 - marginal.below(upper)[::-1]):
            if least > TAIL[1] or most < TAIL[0]:
                return False
    return True


def judge(problem, seed):
    """The verdict, error / mcse, and the result's codes."""
    try:
        result = bp.evidence(problem.model, random_seed=seed)
    except bp.ModelError as error:
        return "refused", np.nan, str(error)
    except Exception as error:  # a crash counts against the score, like a refusal
        return "refused", np.nan, f"CRASH {error!r}"
    error, tails = result.log_evidence - problem.log_evidence, covers(result.fit, problem.marginals)
    close = abs(error) <= min(0.1, 4 * result.mcse + 0.005)
    verdict = "flagged" if not result.reliable else "right" if close and tails else "wrong"
    codes = " ".join([*(item.code for item in result.diagnostics), *["TAILS"] * (not tails)])
    run = f"{error:+.3f} ± {result.mcse:.3f} {result.method} {result.evaluations} {codes}"
    return verdict, error / result.mcse, run


def score(generator, seeds, runs=1):
    """Print each problem and a table. Give the verdicts, the RMS of z, and the longest time."""
    rows = []
    for seed in seeds:
        problem = generator(seed)
        each = [timed(judge, problem, [seed, run] if run else seed) for run in range(runs)]
        (verdict, _, remark), seconds = max(each, key=lambda run: VERDICTS.index(run[0][0]))
        z = [own for (outcome, own, _), _ in each if outcome in ("right", "wrong")]
        rows.append(
            (problem.family, problem.regime, verdict, z, "prior-conflict" in remark, seconds)
        )
        what = f"{problem.family}, {problem.regime}: {problem.description}"
        print(f"{seed} {verdict} {seconds:.1f} s {remark} | {what}", flush=True)

    print("| problems | count | right | flagged | refused | wrong | RMS of z | conflicts named |")
    print("|---|--:|--:|--:|--:|--:|--:|--:|")
    groups = {
        name: [row for row in rows if name in row[:2]]
        for side in (0, 1)
        for name in sorted({row[side] for row in rows})
    }
    for name, group in (groups | {"all": rows}).items():
        verdicts = Counter(row[2] for row in group)
        spread = rms([z for row in group for z in row[3]])
        counts = [verdicts[verdict] for verdict in VERDICTS]
        conflicts = sum(row[4] for row in group)
        print(f"| {name}", len(group), *counts, f"{spread:.2f}", f"{conflicts} |", sep=" | ")
    times = [row[5] for row in rows]
    print(f"median {np.median(times):.1f} s, in all {sum(times):.0f} s")
    return verdicts, spread, max(times)


if __name__ == "__main__":
    runs, targets = int([*sys.argv[3:4], 2][0]), []
    for name, generator, least in (("curves", ridge, 0.95), ("others", generate, 0.97)):
        if name in sys.argv[4:] or not sys.argv[4:]:
            verdicts, spread, _ = score(generator, seeds(2_000_000, 300), runs)
            targets += [
                (f"{name} wrong in silence", verdicts["wrong"], 0, 0),
                (f"share of {name} right", verdicts["right"] / verdicts.total(), least, 1),
                (f"RMS of error / mcse of {name}", spread, 0.8, 1.2),
            ]
    conclude(*targets)
