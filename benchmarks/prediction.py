"""Bayes-optimal means of 100,000 queries from 4,000 draws."""

from unittest import mock

import numpy as np
import pymc as pm
from harness import conclude, peak_gib, timed
from problems.smooth import sine_data
from pytensor.compile.maker import FunctionMaker

import bayespp as bp

x_train, y_train = sine_data(0, 200)
with pm.Model() as model:
    x = pm.Data("x", x_train)
    mean = pm.Normal("a", 0, 5) + pm.Normal("b", 0, 5) * x
    pm.Normal("y", mean, pm.HalfNormal("sigma"), observed=y_train, shape=x.shape)
fit = bp.fit(model, "nuts", random_seed=1)
queries = np.linspace(0, 1, 100_000)

first = timed(lambda: fit.predict(queries[:5]).mean)[1]
spy = mock.patch.object(FunctionMaker, "create", autospec=True, side_effect=FunctionMaker.create)
with spy as compiled:
    second = timed(lambda: fit.predict(queries[:7]).mean)[1]
ours = timed(lambda: fit.predict(queries).mean)[1]
memory = peak_gib()


def stock():
    pm.set_data({"x": queries}, model=model)
    draws = pm.sample_posterior_predictive(fit.idata, model, predictions=True, progressbar=False)
    return draws.predictions["y"].mean(["chain", "draw"])


peer = timed(stock)[1]
print(f"first prediction {first * 1000:.0f} ms, second at a new size {second * 1000:.1f} ms")
print(f"bayespp {ours:.1f} s, pm.sample_posterior_predictive {peer:.1f} s and {peak_gib():.1f} GiB")
conclude(
    ("compilations at a new size", compiled.call_count, 0, 0),
    ("peak GiB", memory, 0, 1.5),
    ("times faster", peer / ours, 1, np.inf),
)
