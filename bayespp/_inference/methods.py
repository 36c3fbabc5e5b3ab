"""The table of the ways in which a fit is made."""

from typing import Literal, NamedTuple

from bayespp._core.inputs.options import OptionCheck, no_options, pymc_options, smc_options


class FitMethod(NamedTuple):
    """`options` checks those given to `fit`, and is None if `fit` does not offer the method."""

    title: str
    gives: Literal["closed form", "point", "gaussian", "draws"]
    options: OptionCheck | None

    @property
    def checked(self) -> str:
        """What it means that such a fit has no doubt."""
        if self.gives == "closed form" and self.options:
            return "The posterior is exact."
        if self.gives in ("point", "gaussian"):
            return "The checks of the optimum passed."
        return "The sampler's checks passed."


POSTERIOR_TOLERANCE = 0.1  # nats, where only the draws are wanted
ROUTES = ("importance", "smc")  # of the engine, from the quickest
FIT_METHODS = {
    "exact": FitMethod("Exact posterior", "closed form", no_options),
    "ml": FitMethod("Maximum likelihood estimate", "point", no_options),
    "map": FitMethod("MAP estimate", "point", pymc_options),
    "laplace": FitMethod("Laplace approximation", "gaussian", no_options),
    "nuts": FitMethod("Posterior by NUTS", "draws", pymc_options),
    "smc": FitMethod("Posterior by SMC", "draws", smc_options),
    "importance": FitMethod("Posterior by importance sampling", "closed form", None),
    "pymc-smc": FitMethod("Posterior by pm.sample_smc", "draws", None),
    "idata": FitMethod("Posterior from given draws", "draws", None),
}
