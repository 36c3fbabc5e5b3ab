"""Run benchmarks, each in its own process: python benchmarks/run.py [NAME ...]"""

import os
import subprocess
import sys
from pathlib import Path

NAMES = (
    "trust",
    "needles",
    "planets",
    "black_boxes",
    "nist",
    "real_size",
    "verbs",
    "learners",
    "scaling",
    "cores",
    "sweep",
    "closed_form",
    "terms",
    "mixed",
    "rows",
    "reading",
    "scoreboard",
    "bridge_cost",
    "nuts_overhead",
    "prediction",
    "false_alarms",
    "model_doubts",
    "intervals",
    "folds",
    "future",
    "hypotheses",
    "workers",
    "devices",
    "allocator",
    "digits",
)


def main():
    names = sys.argv[1:] or NAMES
    if unknown := set(names) - set(NAMES):
        sys.exit(f"Unknown: {', '.join(unknown)}. The benchmarks are {', '.join(NAMES)}.")
    cores = sorted(os.sched_getaffinity(0)) if hasattr(os, "sched_setaffinity") else []
    single = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")
    missed = []
    for name in names:
        print(f"\n== {name}", flush=True)
        if cores:
            os.sched_setaffinity(0, cores[-2:] if name in ("cores", "workers") else cores[-1:])
        script = Path(__file__).with_name(f"{name}.py")
        if subprocess.run([sys.executable, script], env=os.environ | single).returncode:
            missed.append(name)
    sys.exit(f"\nMissed a target: {', '.join(missed)}" if missed else 0)


if __name__ == "__main__":
    main()
