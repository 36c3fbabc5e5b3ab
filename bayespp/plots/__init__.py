"""Pictures of results.

Each function returns a matplotlib figure, which names any doubts across its top.
"""

from bayespp.plots._analysis import check, learning_curve, map_vs_posterior
from bayespp.plots._bayes_factors import hypothesis, prior_sensitivity
from bayespp.plots._decisions import calibration, rejection
from bayespp.plots._fits import modes, posterior
from bayespp.plots._means import marginal_means
from bayespp.plots._predictions import prediction
from bayespp.plots._scores import cross_validation, description_length, evidence, predictive_check
from bayespp.plots._selection import comparison, occam

__all__ = [
    "calibration",
    "check",
    "comparison",
    "cross_validation",
    "description_length",
    "evidence",
    "hypothesis",
    "learning_curve",
    "map_vs_posterior",
    "marginal_means",
    "modes",
    "occam",
    "posterior",
    "prediction",
    "predictive_check",
    "prior_sensitivity",
    "rejection",
]
