"""A neural network with one input and two hidden units, on 20 noisy points of a step."""

import numpy as np
import pymc as pm

rng = np.random.default_rng(0)
x = rng.uniform(-2, 2, 20)
y = np.sign(x) + rng.normal(0, 0.3, len(x))

# Swapping the units, or flipping the signs of one unit's weights and bias, leaves the curve as it
# is. So the posterior is made of eight copies of one shape, and the evidence must count them all.
with pm.Model() as model:
    weights_in = pm.Normal("weights_in", 0, 2, shape=2)
    biases = pm.Normal("biases", 0, 1, shape=2)
    weights_out = pm.Normal("weights_out", 0, 1, shape=2)
    hidden = pm.math.tanh(pm.Data("x", x)[:, None] * weights_in + biases)
    pm.Normal("y", hidden @ weights_out, 0.3, observed=y)

if __name__ == "__main__":
    import bayespp as bp

    result = bp.evidence(model)
    print(result)
    print(result.fit.predict({"x": [-1, 0, 1, 5]}))
