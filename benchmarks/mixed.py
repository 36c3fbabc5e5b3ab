"""The evidence of mixed models from formulas, against the faster of lme4 and glmmTMB.

It needs Debian's r-cran-lme4, r-cran-glmmtmb and r-cran-mass, from which it takes the data too.
"""

import io
import subprocess

import numpy as np
import pandas as pd
from harness import conclude, fastest, timed

import bayespp as bp

PIMA = "rbind(MASS::Pima.tr, MASS::Pima.te)"
MODELS = {  # the data in R, the formula, and the likelihood
    "sleepstudy": ("sleepstudy", "Reaction ~ Days + (Days | Subject)", "normal"),
    "herds": (
        "cbpp",
        "cbind(incidence, size - incidence) ~ factor(period) + (1 | herd)",
        "binomial",
    ),
    "ticks": (
        "grouseticks",
        "TICKS ~ factor(YEAR) + scale(HEIGHT) + (1 | BROOD) + (1 | INDEX) + (1 | LOCATION)",
        "poisson",
    ),
    "aggression": (
        "VerbAgg",
        "r2 ~ scale(Anger) + Gender + btype + situ + (1 | id) + (1 | item)",
        "bernoulli",
    ),
    "ratings": ("InstEval[1:20000, ]", "y ~ factor(service) + (1 | s) + (1 | d)", "normal"),
}
FAMILIES = {"normal": "gaussian", "bernoulli": "binomial"}


def in_r(program):
    program = f"suppressMessages({{library(lme4); library(glmmTMB)}}); {program}"
    return subprocess.run(
        ["Rscript", "-e", program], capture_output=True, check=True, text=True
    ).stdout


def table(expression):
    return pd.read_csv(io.StringIO(in_r(f"write.csv({expression}, row.names = FALSE)")))


def faster_peer(data, formula, likelihood):
    arguments, family = f"{formula}, {data}", FAMILIES.get(likelihood, likelihood)
    lme4 = f"lmer({arguments})" if likelihood == "normal" else f"glmer({arguments}, {family})"
    times = [
        f"replicate(3, system.time({call})[['elapsed']])"
        for call in (lme4, f"glmmTMB({arguments}, {family})")
    ]
    return float(in_r(f"cat(min({', '.join(times)}))"))


def mixed_model(name):
    data, formula, likelihood = MODELS[name]
    rows, peer = table(data), faster_peer(*MODELS[name])

    def solve():
        model = bp.models.regression(formula, rows, likelihood=likelihood)
        return bp.evidence(model, random_seed=0)

    found, first = timed(solve)
    ours = min(first, fastest(solve, 2))
    print(f"{name}: {ours:.2f} s, mcse {found.mcse:.3f}, by {found.method}; peer {peer:.2f} s")
    yield f"{name}: time less 0.3 s, over the peer's", (ours - 0.3) / peer, -np.inf, 5
    yield f"{name}: mcse", found.mcse, 0, 0.03


def logistic_models():
    rows = table(PIMA)
    seconds = fastest(lambda: bp.select_terms("type ~ .", rows, likelihood="bernoulli").inclusion)
    yield "seconds for the 128 logistic models of Pima", seconds, 0, 2


if __name__ == "__main__":
    conclude(*(target for name in MODELS for target in mixed_model(name)), *logistic_models())
