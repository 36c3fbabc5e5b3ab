"""The catalogue. Each model has a PyMC twin from `to_pymc()`, and a closed form if one exists."""

from bayespp.models._counts import beta_binomial, dirichlet_categorical, gamma_poisson
from bayespp.models._finite import hypotheses, version_space
from bayespp.models._from_arrays import (
    linear_regression,
    logistic_regression,
    polynomial,
    softmax_regression,
)
from bayespp.models._from_formula import regression
from bayespp.models._from_function import curve, from_likelihood
from bayespp.models._normal import normal_known_variance, normal_unknown_variance

__all__ = [
    "beta_binomial",
    "curve",
    "dirichlet_categorical",
    "from_likelihood",
    "gamma_poisson",
    "hypotheses",
    "linear_regression",
    "logistic_regression",
    "normal_known_variance",
    "normal_unknown_variance",
    "polynomial",
    "regression",
    "softmax_regression",
    "version_space",
]
