"""How SMC's time and memory grow with the number of rows."""

from harness import conclude, peak_gib, timed
from problems.smooth import sine

import bayespp as bp

bp.evidence(sine(3)[0])
seconds = {}
for rows in (10_000, 100_000):
    model, exact = sine(3, rows=rows)
    result, seconds[rows] = timed(bp.evidence, model, random_seed=1)
    error = result.log_evidence - exact
    print(f"{rows:,} rows: error {error:+.3f} ± {result.mcse:.3f}, {seconds[rows]:.1f} s")
conclude(
    ("peak GiB", peak_gib(), 0, 1.5),
    ("time for ten times the rows", seconds[100_000] / seconds[10_000], 0, 15),
)
