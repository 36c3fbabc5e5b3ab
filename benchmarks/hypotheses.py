"""A version space of a million concepts, against a Python loop that only filters them."""

import itertools

import numpy as np
from harness import conclude, timed

import bayespp as bp

examples = np.random.default_rng(0).integers(3, size=(20, 10))
labels = examples[:, 0] == 1


def loop():
    rows = list(zip(examples.tolist(), labels.tolist(), strict=True))
    return sum(
        all(all(c in (3, v) for c, v in zip(concept, row, strict=True)) == y for row, y in rows)
        for concept in itertools.product(range(4), repeat=10)
    )


def ours():
    posterior = bp.fit(bp.models.version_space(examples, labels))
    posterior.predict(examples)
    return np.count_nonzero(list(posterior.probs.values()))


(found, seconds), (expected, peer) = timed(ours), timed(loop)
print(f"fit, predict and list {seconds:.2f} s, loop {peer:.2f} s, {found} concepts left")
conclude(("difference in concepts left", found - expected, 0, 0), ("time", seconds / peer, 0, 1))
