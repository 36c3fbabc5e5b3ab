"""Bayesian learning on PyMC: right, with an honest error bar, or it says so."""

from bayespp import models, plots
from bayespp._analysis.adequacy import map_vs_posterior
from bayespp._analysis.checking import check
from bayespp._analysis.scorecard import Check
from bayespp._analysis.verdict import MapVsPosterior
from bayespp._core.diagnostics import Diagnostic
from bayespp._core.errors import InferenceWarning, ModelError
from bayespp._core.model import Model
from bayespp._decision.deciding import Decision, decide
from bayespp._inference.fitted import Fit
from bayespp._inference.fitting import fit, from_idata
from bayespp._inference.prediction import Prediction
from bayespp._report.page import report
from bayespp._selection.coding import DescriptionLength, mdl
from bayespp._selection.comparing import compare
from bayespp._selection.degrees import select_polynomial
from bayespp._selection.marginal import evidence
from bayespp._selection.misfit import PredictiveCheck, predictive_check
from bayespp._selection.ranking import Comparison
from bayespp._selection.score import Evidence
from bayespp._selection.sensitivity import PriorSensitivity, prior_sensitivity
from bayespp._selection.validation import CrossValidation, cross_validate

__all__ = [
    "Check",
    "Comparison",
    "CrossValidation",
    "Decision",
    "DescriptionLength",
    "Diagnostic",
    "Evidence",
    "Fit",
    "InferenceWarning",
    "MapVsPosterior",
    "Model",
    "ModelError",
    "Prediction",
    "PredictiveCheck",
    "PriorSensitivity",
    "check",
    "compare",
    "cross_validate",
    "decide",
    "evidence",
    "fit",
    "from_idata",
    "map_vs_posterior",
    "mdl",
    "models",
    "plots",
    "predictive_check",
    "prior_sensitivity",
    "report",
    "select_polynomial",
]
