"""The promise, on generated problems with known evidence: right, or it says so.

python benchmarks/trust.py [FIRST_SEED [COUNT]]

Seeds below 1,000,000 are for development. The reported score is on later ones.
"""

import sys
from collections import Counter

import numpy as np
from harness import conclude, rms, timed
from problems.generated import generate

import bayespp as bp

REFERENCE_ERROR = 5e-4


def seeds(first, count):
    """Those of the command line, or else these."""
    first, count = [*map(int, sys.argv[1:]), *(first, count)[len(sys.argv[1:]) :]]
    return range(first, first + count)


def judge(problem, seed):
    """The verdict, error / mcse, and the result's codes."""
    try:
        result = bp.evidence(problem.model, random_seed=seed)
    except bp.ModelError as error:
        return "refused", np.nan, str(error)
    except Exception as error:  # a crash counts against the score, like a refusal
        return "refused", np.nan, f"CRASH {error!r}"
    error = result.log_evidence - problem.log_evidence
    close = abs(error) <= min(0.1, 4 * result.mcse + 10 * REFERENCE_ERROR)
    verdict = "flagged" if not result.reliable else "right" if close else "wrong"
    codes = " ".join(item.code for item in result.diagnostics)
    return verdict, error / result.mcse, f"{error:+.3f} ± {result.mcse:.3f} {result.method} {codes}"


def score(generator, seeds):
    """Print each problem and a table. Give the verdicts, the RMS of z, and the longest time."""
    rows = []
    for seed in seeds:
        problem = generator(seed)
        (verdict, z, remark), seconds = timed(judge, problem, seed)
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
        spread = rms([row[3] for row in group if row[2] in ("right", "wrong")])
        counts = [verdicts[verdict] for verdict in ("right", "flagged", "refused", "wrong")]
        conflicts = sum(row[4] for row in group)
        print(f"| {name}", len(group), *counts, f"{spread:.2f}", f"{conflicts} |", sep=" | ")
    times = [row[5] for row in rows]
    print(f"median {np.median(times):.1f} s, in all {sum(times):.0f} s")
    return verdicts, spread, max(times)


if __name__ == "__main__":
    verdicts, spread, _ = score(generate, seeds(1_100_000, 500))
    conclude(
        ("wrong in silence", verdicts["wrong"], 0, 0),
        ("share right and unflagged", verdicts["right"] / verdicts.total(), 0.97, 1),
        ("RMS of error / mcse", spread, 0.8, 1.2),
    )
