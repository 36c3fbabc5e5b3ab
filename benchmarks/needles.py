"""Generated signals of unknown period or position, whose posteriors have very many peaks.

python benchmarks/needles.py [FIRST_SEED [COUNT]]

Seeds below 10,000 are for development. The reported score is on later ones.
"""

from harness import conclude
from problems.generated.needles import needle
from trust import score, seeds

verdicts, spread, slowest = score(needle, seeds(10_000, 200))
conclude(
    ("wrong in silence", verdicts["wrong"], 0, 0),
    ("share right and unflagged", verdicts["right"] / verdicts.total(), 0.95, 1),
    ("RMS of error / mcse", spread, 0.7, 1.3),
    ("most seconds", slowest, 0, 30),
)
