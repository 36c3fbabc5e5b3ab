"""How often each doubt about a model fires: on data from a right model, and from a wrong one.

python benchmarks/model_doubts.py [RUNS [SEED [CASE ...]]]

RUNS data sets come from a right model, and a tenth as many from each size of fault. Each run draws
its own sizes and effects, and its own spelling: arrays, a formula or a curve.
The time of a factor with many levels is here too.
"""

import sys
import warnings

import numpy as np
from harness import conclude, timed
from scipy import signal, special

import bayespp as bp

RUNS, SEED = (int(x) for x in [*sys.argv[1:3], *["1000", "100"][len(sys.argv) - 1 :]])
warnings.simplefilter("ignore", bp.InferenceWarning)


def fitted(formula, data, likelihood):
    return bp.fit(bp.models.regression(formula, data, likelihood=likelihood), random_seed=0)


def along_x(rng, x, y, likelihood="normal", noise_sd=None):
    """A line on the scale of the link, with the general check of fit. Curves are slow, and few."""
    kind, given = rng.random(), {"likelihood": likelihood, "noise_sd": noise_sd}
    if kind < 0.03:
        text = "a + b * x" if likelihood == "normal" else "exp(a + b * x)"
        model = bp.models.curve(text, x, y, {"a": (-9, 9), "b": (-5, 5)}, **given)
    elif kind < 0.5 or noise_sd is not None:
        model = bp.models.polynomial(x, y, 1, **given)
    else:
        model = bp.models.regression("y ~ x", {"x": x, "y": y}, likelihood=likelihood)
    found = bp.fit(model, random_seed=0)
    return bp.predictive_check(found, random_seed=0) if likelihood == "normal" else found


def counts(rng, size):
    """The variance is 1 + size times the mean."""
    x = rng.normal(size=rng.integers(30, 200))
    mean = np.exp(rng.uniform(0, 3) + 0.4 * x)
    return along_x(rng, x, rng.poisson(rng.gamma(mean / size, size) if size else mean), "poisson")


def error_bars(rng, size):
    """The noise is 1 + size times the error bars."""
    x = rng.normal(size=rng.integers(8, 60))
    bars = rng.uniform(0.5, 2, len(x))
    return along_x(rng, x, rng.normal(rng.normal() * x, (1 + size) * bars), noise_sd=bars)


def outliers(rng, size):
    """One row is moved by so many sds."""
    x = rng.normal(size=rng.integers(10, 100))
    y = rng.normal(rng.normal() * x) + size * (np.arange(len(x)) == 0)
    kind = rng.integers(4)
    if kind < 2:
        return along_x(rng, x, y)
    return bp.correlation_test(x, y) if kind == 2 else bp.t_test(y - y.mean() + 1)


def serial(rng, size):
    """Neighbouring errors have this correlation."""
    errors = signal.lfilter([1], [1, -size], rng.normal(size=rng.integers(50, 300)))
    x = np.linspace(-1, 1, len(errors))
    return along_x(rng, x, rng.normal() * x + errors)


def uneven_noise(rng, size):
    """The log of the sd rises by so much along x."""
    x = rng.random(rng.integers(50, 300))
    return along_x(rng, x, rng.normal(rng.normal() * x, np.exp(size * x)))


def overruled(rng, size):
    """Beyond a draw of the prior, two groups differ by so much more in their log rates."""
    group = np.arange(2 * rng.integers(3, 12)) % 2
    mean = np.exp(3 + size / 2 + (size + 2**0.5 * rng.normal()) * (group - 0.5))
    y = rng.poisson(rng.gamma(10, mean / 10))
    return fitted("y ~ g", {"g": group.astype(str), "y": y}, "negative-binomial")


def number_slopes(rng, size):
    """Each person's slope has an sd of `size`."""
    people, rows = rng.integers(8, 30), rng.integers(4, 20)
    person, x = np.repeat(range(people), rows), rng.normal(size=people * rows)
    eta = rng.normal(0, 1, people)[person] + rng.normal(0.3, size, people)[person] * x
    return fitted("y ~ x + (1 | id)", {"y": rng.normal(eta), "x": x, "id": person}, "normal")


def proportions(rng, size):
    """The variance is 1 + size times the binomial's."""
    x, trials = rng.normal(size=rng.integers(30, 200)), rng.integers(8, 40)
    chance = special.expit(rng.uniform(-1.5, 1.5) + 0.5 * x)
    if size:
        chance = rng.beta(*np.array([chance, 1 - chance]) * ((trials - 1) / size - 1))
    data = {"x": x, "y": rng.binomial(trials, chance), "n": np.full(len(x), trials)}
    return fitted("p(y, n) ~ x", data, "binomial")


def slopes(rng, size, likelihood="normal"):
    """Each person's effect at each level has an sd of `size`."""
    people, levels, repeats = rng.integers(10, 30), rng.integers(2, 4), rng.integers(3, 9)
    person, level, _ = np.indices((people, levels, repeats)).reshape(3, -1)
    eta = 0.3 * level + rng.normal(0, 0.6, people)[person]
    eta += size * rng.normal(size=(people, levels))[person, level]
    y = rng.normal(eta) if likelihood == "normal" else (rng.logistic(eta) > 0).astype(int)
    return fitted("y ~ a + (1 | id)", {"y": y, "a": level.astype(str), "id": person}, likelihood)


def spreads(rng, size):
    """The smaller sample has 1 + size times the sd of the other."""
    fewer = rng.integers(8, 40)
    return bp.t_test(rng.normal(0, 1 + size, fewer), rng.normal(0, 1, fewer * rng.integers(2, 5)))


CASES = {
    "counts": ("overdispersion", counts, (0.5, 1, 2)),
    "proportions": ("overdispersion", proportions, (0.5, 1, 2)),
    "slopes": ("missing-slope", slopes, (0.3, 0.6, 1)),
    "slopes, yes or no": ("missing-slope", lambda *x: slopes(*x, "bernoulli"), (0.6, 1, 2)),
    "slopes of a number": ("missing-slope", number_slopes, (0.3, 0.6, 1)),
    "error bars": ("error-bars", error_bars, (0.5, 1, 2)),
    "outliers": ("outlier", outliers, (6, 10, 20)),
    "serial": ("misfit", serial, (0.4, 0.6, 0.8)),
    "uneven noise": ("misfit", uneven_noise, (1, 2, 3)),
    "overruled": ("prior-conflict", overruled, (6, 9, 12)),
    "spreads": ("unequal-spreads", spreads, (0.5, 1, 2)),
}
print("| case | doubt | right model | any doubt | sizes of the fault | power |")
print("|---|---|--:|--:|--:|--:|")
targets = []
for number, (name, (code, run, sizes)) in enumerate(CASES.items()):
    if sys.argv[3:] and name not in sys.argv[3:]:
        continue
    rng, rates = np.random.default_rng([SEED, number]), []
    for size in (0, *sizes):
        results = (run(rng, size) for _ in range(RUNS // 10 if size else RUNS))
        codes = [{x.code for x in each.diagnostics if x.level == "doubt"} for each in results]
        rates.append(np.mean([[code in own, bool(own)] for own in codes], axis=0))
    (alone, at_all), power = rates[0], ", ".join(f"{rate:.0%}" for rate, _ in rates[1:])
    cells = f"`{code}`", f"{alone:.1%}", f"{at_all:.1%}", str(sizes)[1:-1], power
    print(f"| {name} | {' | '.join(cells)} |", flush=True)
    most = 0.02 if code in ("overdispersion", "unequal-spreads") else 0.003
    targets += [(f"false alarms, {name}", alone, 0, most), (f"any doubt, {name}", at_all, 0, 0.03)]

seconds = {}
for count in (300, 300, 1000, 2000):  # the first is to warm up
    level = np.arange(5 * count) % count
    data = {"g": np.char.add("g", level.astype(str)), "y": rng.normal(np.sin(level))}
    seconds[count] = timed(lambda d: bp.evidence(bp.models.regression("y ~ g", d)), data)[1]
print("Seconds for y ~ g, by levels:", {count: round(x, 2) for count, x in seconds.items()})
conclude(
    *targets, ("growth in time over that in rows", seconds[2000] / seconds[300] * 0.15, 0, 1.5)
)
