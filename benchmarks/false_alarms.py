"""How often `check` fails a correct sampler, and how often it catches a wrong reference."""

import numpy as np
import nutpie
import pymc as pm
from harness import conclude
from scipy import stats

import bayespp as bp

RUNS = 300
counts, y = np.array([0, 3, 12]), np.array([0.4, 1.9, 1.1])
with pm.Model() as model:
    pm.Binomial("wins", 10, pm.Beta("p", 2, 2), observed=7)
    pm.Poisson("counts", pm.Gamma("rates", 2, 1, shape=3), observed=counts)
    pm.Normal("y", pm.Normal("mu"), 1, observed=y)
right = {"p": stats.beta(9, 5), "rates": stats.gamma(2 + counts, scale=0.5)}
centre = y.sum() / 4
references = {
    "correct": stats.norm(centre, 0.5),
    "mean off by 0.15 sd": stats.norm(centre + 0.075, 0.5),
    "sd 15% too wide": stats.norm(centre, 0.575),
}

compiled = nutpie.compile_pymc_model(model)
samplers = {
    "nutpie": lambda seed: bp.from_idata(
        model, nutpie.sample(compiled, chains=4, seed=seed, progress_bar=False)
    ),
    "smc": lambda seed: bp.fit(model, "smc", random_seed=seed),
}
targets = []
for name, sample in samplers.items():
    failed = dict.fromkeys(references, 0)
    for seed in range(RUNS):
        fit = sample(seed)
        for case, reference in references.items():
            failed[case] += not bp.check(fit, reference=right | {"mu": reference}).passed
    for case, count in failed.items():
        span = (0, 0.02) if case == "correct" else (0.9, 1)
        targets.append((f"{name}, {case}: share of {RUNS} not passed", count / RUNS, *span))
conclude(*targets)
