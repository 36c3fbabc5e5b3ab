"""Degrees 0 to 20 on a million rows, against one QR factorisation of that design."""

import numpy as np
from harness import conclude, fastest

import bayespp as bp

rng = np.random.default_rng(0)
x = rng.uniform(-1, 1, 1_000_000)
y = np.sin(3 * x) + rng.normal(0, 0.25, len(x))
design = np.vander(x, 21)

ours = fastest(lambda: bp.select_polynomial(x, y, 20).weights)
peer = fastest(lambda: np.linalg.qr(design))
print(f"select_polynomial {ours:.2f} s, numpy.linalg.qr {peer:.2f} s")
conclude(("time over one QR", ours / peer, 0, 3))
