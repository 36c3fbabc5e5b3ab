"""`fit(model, "nuts")` against bare `pm.sample` with nutpie, both from a warm cache."""

import gc

import pymc as pm
from harness import conclude, timed
from problems import PROBLEMS

import bayespp as bp


def bare(model):
    return pm.sample(model=model, chains=4, nuts_sampler="nutpie", random_seed=1, progressbar=False)


def ours(model):
    return bp.fit(model, "nuts", options={"random_seed": 1})


targets = []
for name in ("sine, degree 3", "eight schools", "150 groups"):
    seconds = {bare: [], ours: []}
    for _ in range(4):
        for run, times in seconds.items():
            gc.collect()  # or the full collection of every second run falls on one side alone
            times.append(timed(run, PROBLEMS[name]()[0])[1])
    print(f"{name}: pm.sample {min(seconds[bare]):.2f} s, fit {min(seconds[ours]):.2f} s")
    targets.append((name, min(seconds[ours]) / min(seconds[bare]), 0, 1.15))
conclude(*targets)
