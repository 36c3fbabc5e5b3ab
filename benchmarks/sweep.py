"""Degrees 0 to 9 of a noisy sine as plain PyMC models, on data that no cache has seen."""

import secrets

import numpy as np
from blackjax_peer import blackjax_smc
from harness import conclude, rms, stock_smc, timed
from problems.smooth import sine

import bayespp as bp

ENGINES = {
    "bayespp": lambda model, seed: bp.evidence(model, random_seed=seed).log_evidence,
    "bayespp, SMC": lambda model, seed: bp.evidence(model, "smc", random_seed=seed).log_evidence,
    "pm.sample_smc": lambda model, seed: stock_smc(model, seed)[0],
    "BlackJAX": blackjax_smc,
}

seed = secrets.randbelow(2**31)
print(f"data seed {seed}")
errors, seconds = {}, {}
for name, engine in ENGINES.items():
    engine(sine(1, seed + 1)[0], 0)  # loads each library, and fills its caches of generic code
    models, exact = zip(*(sine(degree, seed) for degree in range(10)), strict=True)
    values, times = zip(
        *(timed(engine, model, seed + i) for i, model in enumerate(models)), strict=True
    )
    errors[name], seconds[name] = rms(np.subtract(values, exact)), sum(times)
    print(f"{name:14} RMS error {errors[name]:.3f} nats, {seconds[name]:.1f} s")

conclude(
    ("RMS error", errors["bayespp"], 0, 0.04),
    ("times faster than pm.sample_smc", seconds["pm.sample_smc"] / seconds["bayespp"], 30, np.inf),
    ("times faster than BlackJAX", seconds["BlackJAX"] / seconds["bayespp"], 5, np.inf),
)
