"""Smooths against mgcv, likelihoods against glmmTMB and survreg, and the estimators against peers.

python benchmarks/learners.py [DATA_SEED [PART ...]]

It needs Debian's r-cran-mgcv, r-cran-glmmtmb, r-cran-survival, r-cran-lme4 and r-cran-mass, from
which it takes most of its tables.
"""

import sys
import tempfile

import numpy as np
import pandas as pd
from harness import conclude, rms, timed
from mixed import in_r, table
from scipy import special
from sklearn import (
    datasets,
    ensemble,
    linear_model,
    metrics,
    model_selection,
    pipeline,
    preprocessing,
)

import bayespp as bp
from bayespp.sklearn import BayesianClassifier, BayesianRegressor

SEED = int(sys.argv[1]) if sys.argv[1:] else 7
SMOOTHS = "y ~ s(x0) + s(x1) + s(x2) + s(x3)"
TABLES = {  # in R, with the target first. The estimators' priors were not chosen on these.
    "Boston": "MASS::Boston[c(14, 1:13)]",
    "airquality": "na.omit(airquality)",
    "quakes": "quakes[c(4, 1:3, 5)]",
    "cpus": "transform(MASS::cpus[c(8, 2:7)], perf = log(perf))",
    "mcycle": "MASS::mcycle[2:1]",
    "Cars93": "MASS::Cars93[c(7, 5, 12:15, 17:22, 25)]",
    "Pima": "rbind(MASS::Pima.tr, MASS::Pima.te)[c(8, 1:7)]",
    "biopsy": "na.omit(MASS::biopsy)[c(11, 2:10)]",
    "synth": "transform(rbind(MASS::synth.tr, MASS::synth.te)[3:1], yc = letters[yc + 1])",
    "birthwt": "transform(MASS::birthwt[1:9], low = letters[low + 1])",
    "flchain": "transform(na.omit(survival::flchain[c(10, 1, 4, 5, 7)])[1:1500 * 4, ], "
    "death = letters[death + 1])",
}


def with_r(program, **tables):
    """The numbers that the program prints, given these tables under their names."""
    with tempfile.TemporaryDirectory() as folder:
        for name, rows in tables.items():
            rows.to_csv(f"{folder}/{name}.csv", index=False)
            program = f"{name} <- read.csv('{folder}/{name}.csv'); {program}"
        return np.array(in_r(f"library(mgcv); library(survival); {program}").split(), float)


def additive(rng, rows):
    """A wave, a step that is smoothed, a line and nothing."""
    data = pd.DataFrame(rng.uniform(size=(rows, 4))).add_prefix("x")
    return data, np.sin(7 * data.x0) + np.tanh(8 * data.x1 - 3) + data.x2


def smooths():
    rng = np.random.default_rng(SEED)
    for likelihood, family, rows, inverse, noise in (
        ("normal", "gaussian", 300, np.asarray, rng.normal),
        ("poisson", "poisson", 300, lambda eta: np.exp(eta / 2), rng.poisson),
        ("bernoulli", "binomial", 800, special.expit, lambda p: rng.binomial(1, p)),
    ):
        errors, covered = [], []
        for _ in range(8):
            data, eta = additive(rng, rows)
            data["y"] = noise(mean := inverse(eta))
            model = bp.models.regression(SMOOTHS, data, likelihood=likelihood)
            ours = bp.fit(model, random_seed=SEED).predict()
            theirs = with_r(f"cat(fitted(gam({SMOOTHS}, {family}, d, method = 'REML')))", d=data)
            errors.append([rms(ours.mean - mean), rms(theirs - mean)])
            lower, upper = ours.interval(0.9, of="mean")
            covered.append(np.mean((lower < mean) & (mean < upper)))
        yield f"{likelihood}: error over mgcv's", np.divide(*np.mean(errors, axis=0)), 0, 1.1
        yield f"{likelihood}: coverage of 90% bands", np.mean(covered), 0.85, 0.97
    seconds = {}
    for rows in (10**6, 10**5, 10**4):
        data, eta = additive(rng, rows)
        data["y"] = rng.normal(eta)
        seconds[rows] = timed(
            lambda d=data: bp.evidence(bp.models.regression(SMOOTHS, d)).fit.table
        )[1]
    (gam,) = with_r(f"cat(system.time(gam({SMOOTHS}, data = d, method = 'REML'))[3])", d=data)
    print(f"seconds by rows: {seconds}; gam on 10,000: {gam}")
    yield "time on 10,000 rows, over gam's", seconds[10**4] / gam, 0, 0.5
    yield "time for ten times the rows, from 100,000", seconds[10**6] / seconds[10**5], 0, 11


def likelihoods():
    rng, rows = np.random.default_rng(SEED), 1500
    x, kept = rng.normal(size=rows), rng.random(rows) > 0.25
    mean, share, end = np.exp(1 + 0.4 * x), special.expit(0.4 * x - 1), rng.uniform(1, 9, rows)
    time = mean * rng.weibull(2, rows)
    tmb = "summary(glmmTMB(y ~ x, d, {}))$coefficients$cond[2, 1:2]".format
    cases = {
        "gamma": (rng.gamma(2, mean / 2), tmb("Gamma('log')")),
        "beta": (rng.beta(12 * share, 12 * (1 - share)), tmb("beta_family()")),
        "zero-inflated-poisson": (kept * rng.poisson(mean), tmb("poisson, ~1")),
        "zero-inflated-negative-binomial": (
            kept * rng.poisson(rng.gamma(4, mean / 4)),
            tmb("nbinom2, ~1"),
        ),
        "weibull": (np.minimum(time, end), "summary(survreg(Surv(y, seen) ~ x, d))$table[2, 1:2]"),
    }
    bp.fit(bp.models.polynomial(x, time, 1, likelihood="student-t"))  # loads each library
    for likelihood, (y, peer) in cases.items():
        data = pd.DataFrame({"x": x, "y": y, "seen": 1 * (time < end)})
        formula = "Surv(y, seen) ~ x" if likelihood == "weibull" else "y ~ x"
        fit, seconds = timed(bp.fit, bp.models.regression(formula, data, likelihood=likelihood))
        slope, error = with_r(f"cat({peer})", d=data)
        yield (
            f"{likelihood}: gap in the slope, in errors",
            (fit.mean["x"] - slope) / error,
            -0.15,
            0.15,
        )
        yield f"{likelihood}: sd over the peer's error", fit.sd["x"] / error, 0.92, 1.08
        yield f"{likelihood}: seconds", seconds if fit.reliable else np.inf, 0, 2


def by_mgcv(x, y, new):
    knots = [min(len(np.unique(column)), 10, len(x) // x.shape[1]) for column in x.T]
    terms = " + ".join(f"s(x{j}, k = {k})" if k > 4 else f"x{j}" for j, k in enumerate(knots))
    family = "binomial" if y.dtype == bool else "gaussian"
    program = f"cat(predict(gam(y ~ {terms}, {family}, d, method = 'REML'), new, 'response'))"
    d, new = (pd.DataFrame(each).add_prefix("x") for each in (x, new))
    return with_r(program, d=d.assign(y=1 * y), new=new)


def estimators():
    """Held-out log loss or squared error on a third of the rows, in three random splits."""
    print("| table | rows | columns | ours | linear terms | mgcv | boosting |")
    ratios, covered, slowness = [], [], []
    for name, expression in TABLES.items():
        data = table(expression)
        x, y = data.iloc[:, 1:].to_numpy(float), data.iloc[:, 0].to_numpy()
        if is_class := y.dtype.kind == "O":
            y, kind, boosting = (
                y == max(y),
                BayesianClassifier,
                ensemble.HistGradientBoostingClassifier,
            )
            peer = linear_model.LogisticRegressionCV(scoring="neg_log_loss", max_iter=2000)
        else:
            kind, boosting, peer = (
                BayesianRegressor,
                ensemble.HistGradientBoostingRegressor,
                linear_model.BayesianRidge(),
            )
        peer, losses = pipeline.make_pipeline(preprocessing.StandardScaler(), peer), []
        for train, test in model_selection.ShuffleSplit(
            3, test_size=1 / 3, random_state=SEED
        ).split(x):
            learners = peer, kind(random_state=SEED), kind("linear", random_state=SEED), boosting()
            seconds = [timed(each.fit, x[train], y[train])[1] for each in learners]
            found = [
                each.predict_proba(x[test])[:, 1] if is_class else each.predict(x[test])
                for each in learners
            ]
            found.insert(3, by_mgcv(x[train], y[train], x[test]))
            loss = metrics.log_loss if is_class else metrics.mean_squared_error
            losses.append([loss(y[test], each) for each in found])
            slowness.append((seconds[2] - 0.5) / seconds[0])
            if not is_class:
                lower, upper = learners[1].predict_interval(x[test])
                covered.append(np.mean((lower < y[test]) & (y[test] < upper)))
        theirs, *own = np.mean(losses, axis=0)
        ratios.append(np.divide(own, theirs))
        cells = " | ".join(f"{ratio:.2f}" for ratio in ratios[-1])
        print(f"| {name} | {len(y):,} | {x.shape[1]} | {cells} |", flush=True)
    print("geometric means:", (means := np.exp(np.mean(np.log(ratios), axis=0))).round(2))
    yield "loss over the tuned linear peer's", means[0], 0, 0.95
    yield "the largest", np.max(ratios, axis=0)[0], 0, 1.15
    yield "coverage of 90% intervals", np.mean(covered), 0.87, 0.93
    yield "time with linear terms, less 0.5 s, over the peer's", max(slowness), -np.inf, 10
    x, y = datasets.make_friedman1(2000, 20, noise=1, random_state=SEED)
    yield "seconds for 2,000 numbers on 20 columns", timed(BayesianRegressor().fit, x, y)[1], 0, 10
    yield "the same for classes", timed(BayesianClassifier().fit, x, y > np.median(y))[1], 0, 10


if __name__ == "__main__":
    parts = (smooths, likelihoods, estimators)
    parts = [part for part in parts if part.__name__ in sys.argv[2:] or not sys.argv[2:]]
    conclude(*(target for part in parts for target in part()))
