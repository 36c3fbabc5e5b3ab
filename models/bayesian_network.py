"""A Bayesian network: the grass is wet, so did it rain, or was the sprinkler on?"""

import pymc as pm

# Each table holds the probability of yes, indexed by the parents: 0 is no and 1 is yes.
rain_given_cloudy = pm.math.constant([0.05, 0.6])
sprinkler_given_cloudy = pm.math.constant([0.45, 0.15])
wet_given_rain_and_sprinkler = pm.math.constant([[0.02, 0.85], [0.75, 0.97]])

with pm.Model() as model:
    cloudy = pm.Bernoulli("cloudy", 0.4)
    rain = pm.Bernoulli("rain", rain_given_cloudy[cloudy])
    sprinkler = pm.Bernoulli("sprinkler", sprinkler_given_cloudy[cloudy])
    pm.Bernoulli("wet", wet_given_rain_and_sprinkler[rain, sprinkler], observed=1)

if __name__ == "__main__":
    import bayespp as bp

    result = bp.evidence(model)  # the log probability that the grass is wet
    print(result)
    print(result.fit)  # the mean of each variable is its probability, given wet grass
