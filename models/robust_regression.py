"""A line through data with two outliers, under normal and under Student-t noise."""

import numpy as np
import pymc as pm

rng = np.random.default_rng(0)
x = np.linspace(0, 1, 30)
y = 1 + 2 * x + rng.normal(0, 0.2, len(x))
y[[3, 25]] += [3, -4]


def line(noise, **settings):
    with pm.Model() as model:
        mean = pm.Normal("intercept", 0, 5) + pm.Normal("slope", 0, 5) * pm.Data("x", x)
        noise("y", mu=mean, sigma=pm.HalfNormal("sigma", 2), observed=y, **settings)
    return model


models = {"normal": line(pm.Normal), "student-t": line(pm.StudentT, nu=4)}

if __name__ == "__main__":
    import bayespp as bp

    print(bp.compare(models))
