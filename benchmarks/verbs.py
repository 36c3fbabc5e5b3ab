"""CPU seconds of every verb on every kind of model.

python benchmarks/verbs.py [DATA_SEED [PART ...]]

Seeds 0 and 1 are for development.
"""

import subprocess
import sys
import tempfile
import time
from contextlib import suppress

import numpy as np
import pymc as pm
from harness import OutOfTime, conclude, time_limit, timed
from problems import workloads
from problems.real_size import PROBLEMS
from problems.smooth import sine
from sklearn import datasets

import bayespp as bp

SEED = int(sys.argv[1]) if sys.argv[1:] else 7
MOST_SECONDS = 150
# Those whose rows are independent given their parameters, as folds need.
BY_ROW = [x for x in PROBLEMS if x not in ("Gaussian process", "GARCH", "hidden Markov")]


def cpu(function, *args, limit=MOST_SECONDS, **kwargs):
    """Its result, or None if that took too long, and its seconds."""
    begun, result = time.process_time(), None
    with suppress(OutOfTime), time_limit(limit):
        result = function(*args, random_seed=SEED, **kwargs)
    return result, time.process_time() - begun


def sampling(model):
    return cpu(pm.sample, model=model, chains=4, cores=1, progressbar=False)[1]


def mean(ratios):
    return np.exp(np.mean(np.log(ratios)))


def real_size():
    """Each verb starts from the model, bar the hypothesis, and is cut short at 3 `pm.sample`s."""
    print("| problem | `pm.sample` | evidence | ten folds | `map_vs_posterior` | hypothesis |")
    folds, contrasts, hypotheses, alarms = [], [], [], 0
    for name, problem in PROBLEMS.items():
        model = problem(seed=SEED)[0]
        theirs = sampling(model)
        found, own = cpu(bp.evidence, model)
        times = [own, np.nan, cpu(bp.map_vs_posterior, model, limit=3 * theirs)[1]]
        if name in BY_ROW:
            result, times[1] = cpu(bp.cross_validate, model, folds=10, limit=3 * theirs)
            alarms += bool(result and not result.reliable)
            folds.append(times[1] / theirs)
        label, row = next(found.fit.table.iterrows())
        times.append(cpu(bp.hypothesis, found.fit, f"{label} > {row['mean']}", limit=3 * theirs)[1])
        contrasts.append(times[2] / theirs)
        hypotheses.append(times[3] / own)
        print(
            f"| {name} | {theirs:.1f} | " + " | ".join(f"{t / theirs:.2f}" for t in times),
            flush=True,
        )
    yield "ten folds over pm.sample", mean(folds), 0, 0.5
    yield "the largest", max(folds), 0, 1.5
    yield "folds in doubt", alarms, 0, 0
    yield "map_vs_posterior over pm.sample", mean(contrasts), 0, 0.3
    yield "the largest", max(contrasts), 0, 1
    yield "a hypothesis over the fit", mean(hypotheses), 0, 1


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
        "hypothesis": lambda model, **seed: bp.hypothesis(model, "x0 > 0.5", **seed),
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
    real_size,
)

if __name__ == "__main__":
    bp.map_vs_posterior(sine(2)[0])  # loads each library
    sampling(sine(2)[0])
    parts = [part for part in PARTS if part.__name__ in sys.argv[2:] or not sys.argv[2:]]
    conclude(*(target for part in parts for target in part()))
