"""The three headline uses of bayespp, as the README has them."""

import matplotlib
import numpy as np
import pymc as pm

import bayespp as bp

matplotlib.use("agg")
rng = np.random.default_rng(0)
x = rng.uniform(0, 1, 40)
y = np.sin(2 * np.pi * x) + rng.normal(0, 0.25, 40)

print("1. Define a model in Python, and get its evidence and its posterior.\n")
with pm.Model() as model:
    angle = 2 * np.pi * pm.Data("x", x[:10])
    mean = pm.Normal("c") + pm.Normal("a") * np.sin(angle) + pm.Normal("b") * np.cos(angle)
    pm.Normal("y", mean, pm.HalfNormal("sigma"), observed=y[:10])
found = bp.evidence(model, "smc", random_seed=1)
print(found, found.fit, sep="\n\n", flush=True)

print("\n2. Compare its MAP with the full posterior, on the 30 points that it has not seen.\n")
print(bp.map_vs_posterior(found.fit, held_out=(x[10:], y[10:]), random_seed=1), flush=True)

print("\n3. Choose the degree of a polynomial by its evidence.\n")
ranking = bp.select_polynomial(x, y, max_degree=9)
print(ranking)
bp.plots.comparison(ranking).savefig("bayespp-demo.png", dpi=150)
print("Saved bayespp-demo.png")
