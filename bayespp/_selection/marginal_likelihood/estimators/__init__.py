"""The table of the estimators of the evidence that work on a PyMC model.

Each has a module in this folder, with a function `estimate(problem, report)`. The modules import
PyMC, so they load only when they are run.
"""

from importlib import import_module
from typing import TYPE_CHECKING, NamedTuple

from bayespp._core.inputs.options import (
    OptionCheck,
    bridge_options,
    no_options,
    pymc_options,
    smc_options,
)
from bayespp._core.runtime.progress import Progress
from bayespp._selection.marginal_likelihood.result import Evidence

if TYPE_CHECKING:
    from bayespp._selection.marginal_likelihood.problem import EvidenceProblem


class Estimator(NamedTuple):
    module: str
    check_options: OptionCheck

    def estimate(self, problem: "EvidenceProblem", report: Progress) -> Evidence:
        if not problem.graph.layout.dimension:
            return problem.without_parameters(report)
        return import_module(f"{__name__}.{self.module}").estimate(problem, report)


ESTIMATORS = {
    "smc": Estimator("engine", smc_options),
    "bridge": Estimator("bridge", bridge_options),
    "laplace": Estimator("laplace", no_options),
    "bic": Estimator("bic", no_options),
    "pymc-smc": Estimator("pymc_smc", pymc_options),
}
