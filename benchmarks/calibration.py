"""Whether the stated error matches the real one, over 20 seeds for each kind of problem."""

import numpy as np
from harness import conclude, rms
from problems import KINDS

import bayespp as bp

SEEDS = range(100, 120)

targets = []
for kind, problems in KINDS.items():
    scores, flagged = [], 0
    for index, (name, build) in enumerate(problems.items()):
        model, exact = build()
        # The large problems are slow, so they share the seeds between them.
        seeds = SEEDS[index :: len(problems)] if kind == "large" else SEEDS
        results = [bp.evidence(model, random_seed=seed) for seed in seeds]
        own = [(result.log_evidence - exact) / result.mcse for result in results]
        doubts = sum(not result.reliable for result in results)
        summary = f"RMS {rms(own):.2f}, mean {np.mean(own):+.2f}, largest {np.abs(own).max():.1f}"
        print(f"  {name:24} {summary}, flagged {doubts}", flush=True)
        scores, flagged = scores + own, flagged + doubts
    targets.append((f"{kind}, {len(scores)} runs, {flagged} flagged", rms(scores), 0.5, 1.5))
conclude(*targets)
