"""One sweep on a local Dask cluster of one worker, and of two. Each has just been started."""

import numpy as np
from distributed import Client, LocalCluster
from harness import conclude, timed

import bayespp as bp


def sweep(workers):
    rng = np.random.default_rng(0)
    x = rng.uniform(0, 1, 3000)
    y = np.sin(2 * np.pi * x) + 0.25 * rng.standard_t(4, len(x))
    settings = {"threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    with LocalCluster(n_workers=workers, **settings) as cluster, Client(cluster) as client:
        shared = {"executor": client.get_executor(), "random_seed": 0}
        return timed(bp.select_polynomial, x, y, 15, likelihood="student-t", **shared)


if __name__ == "__main__":
    import pymc  # noqa: F401 (so that the first sweep does not pay for it)

    (first, one), (second, two) = sweep(1), sweep(2)
    print(f"one worker {one:.1f} s, two workers {two:.1f} s")
    conclude(
        ("seconds on one worker", one, 60, np.inf),
        ("times faster", one / two, 1.6, np.inf),
        ("same answer", first.to_dict() == second.to_dict(), 1, 1),
    )
