"""CPU seconds of every verb on every kind of model.

python benchmarks/verbs.py [DATA_SEED [PART ...]]

Seeds 0 and 1 are for development. real_size.py has the large models in plain PyMC.
"""

import subprocess
import sys
import tempfile

import numpy as np
import pymc as pm
from harness import conclude, timed
from problems import workloads
from problems.smooth import sine
from real_size import SEED, cpu, sampling
from sklearn import datasets

import bayespp as bp


def seconds_if_reliable(function, *args, **kwargs):
    result, seconds = cpu(function, *args, **kwargs)
    return seconds if result and result.reliable else np.inf


def bad_rows():
    model = workloads.absorption(SEED)
    ours = seconds_if_reliable(bp.cross_validate, model)
    yield "leave-one-out with bad rows, over pm.sample", ours / sampling(model), 0, 1


def sensitivity():
    data = workloads.table(SEED, 300)

    def build(width):
        with pm.Model() as model:
            level = pm.HalfNormal("between") * pm.Normal("z", shape=30)[data.group.to_numpy()]
            eta = pm.Normal("a", 0, 2) + pm.Normal("b", 0, width) * data.x0.to_numpy() + level
            pm.Poisson("y", pm.math.exp(eta), observed=data["count"])
        return model

    one = cpu(bp.evidence, build(1))[1]
    eight = cpu(bp.prior_sensitivity, build, np.geomspace(0.2, 5, 8), rival=build(1e-3))[1]
    yield "eight settings of a prior, in evidences besides the rival's", eight / one - 1, 0, 2.5


def latents():
    for build in (workloads.abundance, workloads.spike_and_slab):
        yield f"{build.__name__}, seconds", seconds_if_reliable(bp.evidence, build(SEED)), 0, 10


def classes():
    for load, model, most in (
        (datasets.load_breast_cancer, bp.models.logistic_regression, 3),
        (datasets.load_wine, bp.models.softmax_regression, 3),
    ):
        seconds = seconds_if_reliable(bp.fit, model(*load(return_X_y=True)))
        yield f"{load.__name__}, seconds", seconds, 0, most


def digits():
    x, y = datasets.load_digits(return_X_y=True)
    model = bp.models.softmax_regression(x / 16, y, prior_sd=1)
    yield "softmax on the digits, seconds", seconds_if_reliable(bp.fit, model), 0, 20


def row_effects():
    model = bp.models.regression(
        "spread ~ x0 + (1 | row)", workloads.table(SEED, 500), likelihood="poisson"
    )
    yield (
        "counts with an effect for each row, seconds",
        seconds_if_reliable(bp.evidence, model),
        0,
        2.3,
    )


def one_row():
    data = workloads.table(SEED, 300)
    terms = bp.select_terms("y ~ " + " + ".join(data.columns[:10]), data)
    yield (
        "one row from select_terms, seconds",
        timed(lambda: terms.predict(data[:1]).mean)[1],
        0,
        0.1,
    )


def catalogue():
    """No verb on a catalogue model of 200 or 20,000 rows should keep a user waiting."""
    verbs = {
        "fit": bp.fit,
        "evidence": bp.evidence,
        "MAP": lambda model, **seed: bp.fit(model, "map", **seed),
        "leave-one-out": bp.cross_validate,
        "ten folds": lambda model, **seed: bp.cross_validate(model, folds=10, **seed),
        "MDL": bp.mdl,
        "contrast": bp.map_vs_posterior,
        "check of fit": bp.predictive_check,
        "hypothesis": lambda model, **seed: bp.hypothesis(model, "x0 > 0", **seed),
        "sensitivity": bp.prior_sensitivity,
    }
    print(f"| model | rows | {' | '.join(verbs)} |")
    longest = 0
    for formula, likelihood in (
        ("y ~ x0 + x1", "normal"),
        ("y ~ x0 + s(x1)", "normal"),
        ("grouped ~ x0 + x1 + (1 | group)", "normal"),
        ("y ~ x0 + x1", "student-t"),
        ("count ~ x0 + x1", "poisson"),
        ("count ~ x0 + x1 + (1 | group)", "poisson"),
    ):
        for rows in (200, 20_000):
            data = workloads.table(SEED, rows)
            models = (bp.models.regression(formula, data, likelihood=likelihood) for _ in verbs)
            times = [cpu(*pair, limit=30)[1] for pair in zip(verbs.values(), models, strict=True)]
            longest = max(longest, *times) if rows == 200 else longest
            cells = " | ".join(f"{seconds:.2f}" for seconds in times)
            print(f"| {formula}, {likelihood} | {rows:,} | {cells} |", flush=True)
    yield "the longest on 200 rows, seconds", longest, 0, 10


def command_line():
    with tempfile.TemporaryDirectory() as folder:
        for rows in (200, 20_000):
            workloads.table(SEED, rows).to_csv(f"{folder}/data.csv", index=False)
            for words in (
                ["select", "data.csv", "--x", "x0", "--y", "y"],
                ["terms", "data.csv", "y ~ x0 + x1 + x2", "--save", "terms.nc"],
                ["terms", "data.csv", "count ~ x0 + x1 + x2", "--likelihood", "poisson"],
                ["predict", "terms.nc", "data.csv"],
            ):
                command = [sys.executable, "-m", "bayespp", *words]
                seconds = timed(
                    subprocess.run, command, cwd=folder, check=True, capture_output=True
                )[1]
                yield f"{' '.join(words)} on {rows:,} rows, seconds", seconds, 0, 10


PARTS = (
    bad_rows,
    sensitivity,
    latents,
    classes,
    row_effects,
    one_row,
    digits,
    catalogue,
    command_line,
)

if __name__ == "__main__":
    bp.map_vs_posterior(sine(2)[0])  # loads each library
    sampling(sine(2)[0])
    parts = [part for part in PARTS if part.__name__ in sys.argv[2:] or not sys.argv[2:]]
    conclude(*(target for part in parts for target in part()))
