"""At least one result of each kind, with a label of the caller's wherever one can go."""

import numpy as np
import pandas as pd
from catalogue import FINITE, X, Y
from helpers import mean_draws, mean_model

import bayespp as bp


def every_kind_of_result(label):
    sampled = bp.from_idata(mean_model(), mean_draws())
    table = pd.DataFrame({label: X})
    line, flat = bp.models.linear_regression(table, Y), bp.models.polynomial(X, Y, 0)
    choice = bp.models.hypotheses("uniform", {label: 0.2, "b": 0.1}, {label: label, "b": "b"})
    return [
        bp.compare({label: line, "flat": flat}, beside="cv", random_seed=41),
        bp.compare([line, flat], by="cv", beside="mdl", random_seed=0),
        bp.fit(line),
        bp.fit(line, "ml"),
        bp.fit(bp.models.linear_regression(np.random.default_rng(0).normal(size=(24, 14)), Y)),
        bp.fit(choice),
        bp.fit(line).predict(),
        bp.fit(choice).predict(),
        bp.decide(bp.fit(choice).predict(), reject_cost=0.4),
        bp.evidence(line),
        bp.cross_validate(sampled),
        bp.mdl(FINITE["hypotheses"]()),
        bp.predictive_check(line, random_seed=0),
        bp.check(sampled, reference={"mu": 0.95}),
        bp.map_vs_posterior(sampled, random_seed=0),
        bp.select_terms("y ~ .", table.assign(y=Y, z=X**2), random_seed=0),
        bp.t_test(Y),
        bp.marginal_means(bp.fit(line), label, random_seed=0),
        bp.learning_curve(line, [8, 16], random_seed=0),
        bp.hypothesis(sampled, "mu > 0.5", random_seed=0),
        bp.prior_sensitivity(
            lambda sd: bp.models.normal_known_variance(Y, 1, 0, sd),
            [1, 9],
            bp.models.normal_known_variance(Y, 1, 0, 2),
        ),
    ]
