"""Bayesian learning on PyMC: right, with an honest error bar, or it says so."""

from importlib.metadata import version as _version

from bayespp import models, plots
from bayespp._analysis.adequacy import map_vs_posterior
from bayespp._analysis.checking import check
from bayespp._analysis.learning import LearningCurve, learning_curve
from bayespp._analysis.scorecard import Check
from bayespp._analysis.verdict import MapVsPosterior
from bayespp._core.errors import InferenceWarning, ModelError
from bayespp._core.model import Model
from bayespp._core.results.diagnostics import Diagnostic
from bayespp._decision.deciding import Decision, decide
from bayespp._inference.fitted import Fit
from bayespp._inference.fitting import fit, from_idata
from bayespp._inference.prediction import Prediction
from bayespp._report.page import report
from bayespp._selection.comparison.degrees import select_polynomial
from bayespp._selection.comparison.plan import compare
from bayespp._selection.comparison.result import Comparison
from bayespp._selection.cv.jobs import cross_validate
from bayespp._selection.cv.result import CrossValidation
from bayespp._selection.default_tests.associations import (
    contingency_test,
    correlation_test,
    proportion_test,
)
from bayespp._selection.default_tests.means import t_test
from bayespp._selection.default_tests.result import DefaultTest
from bayespp._selection.description_length.jobs import mdl
from bayespp._selection.description_length.result import DescriptionLength
from bayespp._selection.hypotheses.result import Hypothesis
from bayespp._selection.hypotheses.testing import hypothesis
from bayespp._selection.marginal_likelihood.jobs import evidence
from bayespp._selection.marginal_likelihood.result import Evidence
from bayespp._selection.means.estimating import marginal_means
from bayespp._selection.means.result import MarginalMeans
from bayespp._selection.ppc import PredictiveCheck, predictive_check
from bayespp._selection.sensitivity.result import PriorSensitivity
from bayespp._selection.sensitivity.sweep import prior_sensitivity
from bayespp._selection.terms.result import TermSelection
from bayespp._selection.terms.selecting import select_terms
from bayespp._storage.files import load, save

__version__ = _version("bayespp")

__all__ = [
    "Check",
    "Comparison",
    "CrossValidation",
    "Decision",
    "DefaultTest",
    "DescriptionLength",
    "Diagnostic",
    "Evidence",
    "Fit",
    "Hypothesis",
    "InferenceWarning",
    "LearningCurve",
    "MapVsPosterior",
    "MarginalMeans",
    "Model",
    "ModelError",
    "Prediction",
    "PredictiveCheck",
    "PriorSensitivity",
    "TermSelection",
    "check",
    "compare",
    "contingency_test",
    "correlation_test",
    "cross_validate",
    "decide",
    "evidence",
    "fit",
    "from_idata",
    "hypothesis",
    "learning_curve",
    "load",
    "map_vs_posterior",
    "marginal_means",
    "mdl",
    "models",
    "plots",
    "predictive_check",
    "prior_sensitivity",
    "proportion_test",
    "report",
    "save",
    "select_polynomial",
    "select_terms",
    "t_test",
]
