"""The promise, on generated problems with known evidence: right, or it says so.

python benchmarks/trust.py [FIRST_SEED [COUNT]]

Seeds below 400,000 are for development. The reported score is on later ones.
"""

import sys
from collections import Counter

import numpy as np
from harness import conclude, rms, timed
from problems.generated import generate

import bayespp as bp

FIRST = int(sys.argv[1]) if sys.argv[1:] else 400_000
COUNT = int(sys.argv[2]) if sys.argv[2:] else 500
REFERENCE_ERROR = 5e-4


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


rows = []
for seed in range(FIRST, FIRST + COUNT):
    problem = generate(seed)
    (verdict, score, remark), seconds = timed(judge, problem, seed)
    rows.append(
        (problem.family, problem.regime, verdict, score, "prior-conflict" in remark, seconds)
    )
    print(
        f"{seed} {verdict} {seconds:.1f} s {remark} | {problem.regime}: {problem.description}",
        flush=True,
    )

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
    print(
        f"| {name}",
        len(group),
        *counts,
        f"{spread:.2f}",
        f"{sum(row[4] for row in group)} |",
        sep=" | ",
    )
times = [row[5] for row in rows]
print(f"median {np.median(times):.1f} s, in all {sum(times):.0f} s")
conclude(
    ("wrong in silence", verdicts["wrong"], 0, 0),
    ("share right and unflagged", verdicts["right"] / COUNT, 0.97, 1),
    ("RMS of error / mcse", spread, 0.8, 1.2),
)
