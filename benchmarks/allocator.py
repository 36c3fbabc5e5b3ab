"""What the hint to glibc's allocator is worth. Each timing has a process of its own."""

import os
import subprocess
import sys
from contextlib import nullcontext

import numpy as np
from harness import conclude, timed

import bayespp as bp
from bayespp._core.runtime.memory import without_eager_trimming

AS_UNDER_DASK = {"MALLOC_TRIM_THRESHOLD_": "65536"}


def measure(hints):
    rng = np.random.default_rng(0)
    x = rng.uniform(0, 1, 3000)
    y = np.sin(6 * x) + 0.25 * rng.standard_t(4, len(x))
    model = bp.models.polynomial(x, y, 3, likelihood="student-t")
    model.to_pymc()
    with without_eager_trimming() if hints == "mallopt" else nullcontext():
        return timed(bp.evidence, model, random_seed=1)[1]


def seconds(hints):
    command = [sys.executable, __file__, hints]
    return float(subprocess.check_output(command, env=os.environ | AS_UNDER_DASK))


if sys.argv[1:]:
    print(measure(sys.argv[1]))
else:
    pinned = seconds("none") / seconds("mallopt")
    conclude(("time without mallopt, in a Dask worker's environment", pinned, 1.1, np.inf))
