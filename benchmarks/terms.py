"""The choice of terms, against R's BayesFactor. It needs Debian's r-cran-bayesfactor."""

import itertools
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from harness import conclude, fastest, peak_gib, timed

import bayespp as bp

RNG = np.random.default_rng(2026)


def in_r(data, call):
    """The least time of three, the number of models, and the largest stated relative error."""
    with tempfile.TemporaryDirectory() as folder:
        data.to_csv(path := Path(folder, "data.csv"), index=False)
        program = (
            f"suppressMessages(library(BayesFactor)); d <- read.csv('{path}', stringsAsFactors=T);"
            f"t <- Inf; for (i in 1:3) t <- min(t, system.time(b <- {call})[['elapsed']]);"
            "cat(t, length(b), max(extractBF(b)$error))"
        )
        done = subprocess.run(["Rscript", "-e", program], capture_output=True, check=True)
    return map(float, done.stdout.split())


def correlated(rows, columns):
    """Neighbours correlate by 0.5. Six columns matter, from plainly to barely."""
    x = RNG.normal(size=(rows, columns))
    for j in range(1, columns):
        x[:, j] = 0.5 * x[:, j - 1] + 0.75**0.5 * x[:, j]
    y = x[:, :12:2] @ [1, 0.7, 0.5, 0.35, 0.3, 0.25] + RNG.normal(size=rows)
    return pd.DataFrame(x).add_prefix("x").assign(y=y)


def enumeration():
    data = correlated(100, 15)
    seconds, count, _ = in_r(data.iloc[:, 8:], "regressionBF(y ~ ., d, progress=F)")
    ours = fastest(lambda: bp.select_terms("y ~ .", data).inclusion)
    print(f"15 predictors: {ours:.2f} s; BayesFactor {1000 * seconds / count:.1f} ms a model")
    _, large = timed(lambda: bp.select_terms("y ~ .", correlated(100, 22)).inclusion)
    print(f"22 predictors: {large:.1f} s")
    yield "models a second, over BayesFactor's", 2**15 / ours * seconds / count, 500, np.inf
    yield "GiB for 22 predictors", peak_gib(), 0, 1


def two_way():
    data = pd.DataFrame(itertools.product("ab", "cde", range(10)), columns=["a", "b", "y"])
    data["y"] = (data.a == "a") + (data.b == "c") * (1 + (data.a == "b")) + RNG.normal(size=60)
    seconds, _, error = in_r(data, "anovaBF(y ~ a * b, d, progress=F)")
    ours = fastest(lambda: bp.select_terms("y ~ a * b", data).inclusion)
    model = bp.models.regression("y ~ a * b", data)
    sampled = bp.evidence(model, "smc", tolerance=0.0005, random_seed=0)
    gap = abs(bp.evidence(model).log_evidence - sampled.log_evidence)
    print(f"two-way: {ours:.3f} s, {gap:.4f} from SMC; anovaBF {seconds:.3f} s, error {error:.3f}")
    yield "time over anovaBF's", ours / seconds, 0, 1
    yield "gap to SMC, over anovaBF's error", gap / error, 0, 0.1


def repeated_measures():
    data = pd.DataFrame(itertools.product(range(240), *["lh"] * 3), columns=["id", *"abc"])
    a, b = (np.where(data[name] == "h", 1, -1) for name in "ab")
    own = RNG.normal(size=(2, 240))[:, data.id]
    data["y"] = own[0] + (0.2 + 0.3 * own[1] + 0.05 * b) * a + RNG.normal(size=len(data))
    formula = "y ~ a * b * c + ((a + b + c)^2 | id)"
    result, seconds = timed(bp.select_terms, formula, data, random_seed=0)
    yield "seconds for the 19 repeated-measures models", seconds, 0, 60
    yield "their largest mcse", result.table["mcse"].max(), 0, 0.05


def wide():
    data = correlated(200, 1000)
    runs = [timed(bp.select_terms, "y ~ .", data, random_seed=seed) for seed in range(5)]
    first, *others = (result.inclusion["posterior"] for result, _ in runs)
    yield "seconds for 1,000 predictors", np.median([seconds for _, seconds in runs]), 0, 60
    yield "their largest stated error", runs[0][0].inclusion["mcse"].max(), 0, 0.02
    yield "their largest gap to four other runs", np.abs(first - np.mean(others, 0)).max(), 0, 0.02


if not shutil.which("Rscript"):
    sys.exit("This benchmark needs R with BayesFactor: apt-get install r-cran-bayesfactor")
conclude(*enumeration(), *two_way(), *repeated_measures(), *wide())
