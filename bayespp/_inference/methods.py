"""The table of the ways in which a fit is made."""

from typing import Literal, NamedTuple

from bayespp._core.inputs.options import OptionCheck, no_options, pymc_options, smc_options


class FitMethod(NamedTuple):
    """`options` checks those given to `fit`, and is None if `fit` does not offer the method."""

    title: str
    gives: Literal["closed form", "point", "gaussian", "draws"]
    options: OptionCheck | None
    in_words: str = ""  # for a report

    @property
    def checked(self) -> str:
        """What it means that such a fit has no doubt."""
        if self.gives == "closed form" and self.options:
            return "The posterior is exact."
        if self.gives in ("point", "gaussian"):
            return "The checks of the optimum passed."
        return "The sampler's checks passed."


POSTERIOR_TOLERANCE = 0.1  # nats, where only the draws are wanted
ROUTES = ("enumeration", "importance", "smc")  # of the engine, from the quickest
FIT_METHODS = {
    "exact": FitMethod(
        "Exact posterior", "closed form", no_options, "The posterior was computed in closed form."
    ),
    "ml": FitMethod(
        "Maximum likelihood estimate",
        "point",
        no_options,
        "Parameters were estimated by maximum likelihood.",
    ),
    "map": FitMethod(
        "MAP estimate", "point", pymc_options, "Parameters were estimated by their posterior mode."
    ),
    "laplace": FitMethod(
        "Laplace approximation",
        "gaussian",
        no_options,
        "The posterior was approximated by a normal distribution at its mode.",
    ),
    "nuts": FitMethod(
        "Posterior by NUTS",
        "draws",
        pymc_options,
        "The posterior was sampled by the No-U-Turn Sampler (Hoffman and Gelman 2014).",
    ),
    "smc": FitMethod(
        "Posterior by SMC",
        "draws",
        smc_options,
        "The posterior was sampled by sequential Monte Carlo (Del Moral, Doucet and Jasra 2006).",
    ),
    "importance": FitMethod(
        "Posterior by importance sampling",
        "closed form",
        None,
        "The posterior was computed by importance sampling.",
    ),
    "enumeration": FitMethod(
        "Posterior by enumeration", "draws", None, "The posterior was summed over every setting."
    ),
    "pymc-smc": FitMethod("Posterior by pm.sample_smc", "draws", None),
    "idata": FitMethod("Posterior from given draws", "draws", None),
}
