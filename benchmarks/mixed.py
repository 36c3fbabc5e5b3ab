"""The evidence of mixed models, as formulas and as graphs, against the faster of lme4 and glmmTMB.

python benchmarks/mixed.py [NAME ...]

It needs Debian's r-cran-lme4, r-cran-glmmtmb and r-cran-mass, from which it takes the data too.
"""

import io
import re
import subprocess
import sys
from functools import cache

import numpy as np
import pandas as pd
import pymc as pm
from formulaic import model_matrix
from harness import OutOfTime, conclude, fastest, time_limit, timed

import bayespp as bp

MOST_SECONDS = 300
PIMA = "rbind(MASS::Pima.tr, MASS::Pima.te)"
SHORT_TEST = """local({
    set.seed(1); rows <- expand.grid(item = letters[1:5], id = 1:2000)
    eta <- rnorm(2000, 0, 1.5)[rows$id] + as.integer(rows$item) / 2 - 1
    cbind(rows, r2 = factor(ifelse(rlogis(10000) < eta, "Y", "N")))
})"""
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
    "short test": (SHORT_TEST, "r2 ~ item + (1 | id)", "bernoulli"),
    "ratings": ("InstEval[1:20000, ]", "y ~ factor(service) + (1 | s) + (1 | d)", "normal"),
    "all ratings": ("InstEval", "y ~ factor(service) + (1 | s) + (1 | d)", "normal"),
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
        f"replicate(2, system.time({call})[['elapsed']])"
        for call in (lme4, f"glmmTMB({arguments}, {family})")
    ]
    return float(in_r(f"cat(min({', '.join(times)}))"))


def as_a_graph(rows, formula, likelihood):
    """The same design in plain PyMC, with non-centred effects and weakly informative priors."""
    response, terms = formula.split(" ~ ")
    fixed = re.sub(r" \+ \(\w+ \| \w+\)", "", terms).replace("factor(", "C(")
    design = model_matrix(fixed, rows).to_numpy(float)
    y = rows["incidence" if likelihood == "binomial" else response].to_numpy()
    unit = y.std() if likelihood == "normal" else 1
    with pm.Model() as model:
        eta = design @ pm.Normal("fixed", 0, 5 * unit, shape=design.shape[1])
        for slope, group in re.findall(r"\((\w+) \| (\w+)\)", terms):
            index, levels = pd.factorize(rows[group])
            if slope == "1":
                z = pm.Normal(group, shape=len(levels))
                eta += (pm.HalfNormal(f"sd_{group}", unit) * z)[index]
                continue
            sds = pm.HalfNormal.dist(unit, shape=2)
            root = pm.LKJCholeskyCov(f"cov_{group}", n=2, eta=1, sd_dist=sds)[0]
            lines = (pm.Normal(group, shape=(len(levels), 2)) @ root.T)[index]
            eta += lines[:, 0] + lines[:, 1] * rows[slope].to_numpy()
        if likelihood == "normal":
            pm.Normal("y", eta, pm.HalfNormal("sigma", unit), observed=y)
        elif likelihood == "poisson":
            pm.Poisson("y", pm.math.exp(eta), observed=y)
        elif likelihood == "binomial":
            pm.Binomial("y", rows["size"].to_numpy(), logit_p=eta, observed=y)
        else:
            pm.Bernoulli("y", logit_p=eta, observed=y == "Y")
    return model


def mixed_model(name):
    data, formula, likelihood = MODELS[name]
    rows, peer = table(data), faster_peer(*MODELS[name])
    forms = {  # how to build the model, and the seconds that it is allowed besides
        "formula": (lambda: bp.models.regression(formula, rows, likelihood=likelihood), 0.3),
        "graph": (cache(lambda: as_a_graph(rows, formula, likelihood)), 1.5),
    }
    for form, (build, allowance) in forms.items():

        def solve(build=build):
            return bp.evidence(build(), random_seed=0)

        label = f"{name} as a {form}"
        try:
            with time_limit(MOST_SECONDS):
                found, first = timed(solve)
        except OutOfTime:
            yield f"{label}: seconds", np.inf, 0, MOST_SECONDS
            continue
        ours = min(first, fastest(solve, 2)) if first < 10 else first
        how = f"mcse {found.mcse:.3f}, by {found.method}"
        print(f"{label}: {ours:.2f} s, {how}; peer {peer:.2f} s", flush=True)
        yield (
            f"{label}: time less {allowance} s, over the peer's",
            (ours - allowance) / peer,
            -np.inf,
            5,
        )
        yield f"{label}: mcse", found.mcse if found.reliable else np.inf, 0, 0.03


def logistic_models():
    rows = table(PIMA)
    seconds = fastest(lambda: bp.select_terms("type ~ .", rows, likelihood="bernoulli").inclusion)
    yield "seconds for the 128 logistic models of Pima", seconds, 0, 2


if __name__ == "__main__":
    names = sys.argv[1:] or MODELS
    conclude(*(target for name in names for target in mixed_model(name)), *logistic_models())
