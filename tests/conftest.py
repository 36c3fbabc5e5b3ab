import gc
import os
from types import SimpleNamespace

# The tests run side by side, and BLAS threads would only fight over the cores.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
# Compiling takes longer than the small models of the tests run, so it should not optimise hard.
os.environ.setdefault("NUMBA_OPT", "1")

import matplotlib
import pytest

from bayespp._core.inputs import checks
from bayespp._core.results import result

# Graphs are many small objects, so Python would spend a tenth of the time collecting them.
gc.set_threshold(50_000, 20, 100)
matplotlib.use("agg")
# A verb that is given no seed draws one. In the tests it always draws the same.
result.secrets = SimpleNamespace(randbits=lambda bits: 20_240_229)
# A test that passes on one seed only is a fault. This moves the seed of every verb.
if SHIFT := int(os.environ.get("BAYESPP_SEED_SHIFT", 0)):
    plain = checks.generator
    checks.generator = lambda seed: plain(seed + SHIFT if type(seed) is int and seed >= 0 else seed)


@pytest.fixture(autouse=True)
def close_figures():
    yield
    import matplotlib.pyplot as plt

    plt.close("all")
