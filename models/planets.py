"""How many planets? A star's velocity on 50 nights, and circular orbits of unknown period.

The posterior has thousands of narrow peaks along each period, which bayespp finds by itself.
"""

import numpy as np
import pymc as pm

rng = np.random.default_rng(4)
days = np.sort(rng.uniform(0, 400, 50))
velocity = 6 * np.sin(2 * np.pi * days / 17.3) + 4 * np.cos(2 * np.pi * days / 2.61)
velocity += rng.normal(0, 1.5, 50)


def star(planets):
    with pm.Model() as model:
        t, mean = pm.Data("days", days), pm.Normal("offset", 0, 10)
        for planet in "bcd"[:planets]:
            log_period = pm.Uniform(f"log_period_{planet}", 0, np.log(1000))
            period = pm.Deterministic(f"period_{planet}", pm.math.exp(log_period))
            phase = pm.Uniform(f"phase_{planet}", 0, 2 * np.pi)
            mean += pm.HalfNormal(f"size_{planet}", 10) * pm.math.sin(
                2 * np.pi * t / period + phase
            )
        pm.Normal("velocity", mean, pm.HalfNormal("noise", 5), observed=velocity)
    return model


models = {"one planet": star(1), "two planets": star(2)}

if __name__ == "__main__":
    import bayespp as bp

    ranking = bp.compare(models)
    print(ranking)
    print(ranking.scores[ranking.best])
