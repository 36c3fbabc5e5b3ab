"""`regression`."""

from collections.abc import Sequence
from typing import Any

from bayespp._core.model import Model
from bayespp.models._formula.design import FormulaDesign
from bayespp.models._likelihoods.record import PriorScale, Scales
from bayespp.models._likelihoods.table import likelihood_of
from bayespp.models._recipes import maker
from bayespp.models._regression.family import formula_model


def read_formula(
    formula: str, data: Any, likelihood: str, prior_scale: PriorScale, noise_sd: Any = None
) -> tuple[FormulaDesign, Scales]:
    record = likelihood_of(likelihood)
    scales = record.scales.changed(prior_scale)
    return FormulaDesign(formula, data, record, noise_sd), scales


def regression(
    formula: str,
    data: Any,
    *,
    likelihood: str = "normal",
    prior_scale: PriorScale = None,
    noise_sd: Any = None,
) -> Model:
    """Make a regression, an analysis of variance or a mixed model from a formula.

    With normal noise the priors are the defaults of R's BayesFactor and of JASP, and the evidence
    has a closed form. A fit reports each term under its own name, in the units of the data. A
    factor has one effect for each level, and these sum to zero. Rows with a missing value are
    dropped, with a note.

    Args:
        formula: Such as "y ~ a * b + log(x) + s(z) + (x | id)". Text columns are factors, and
            C(x) makes one of numbers. s(z) is z and a smooth curve in it. A dot stands for the
            other columns. Put a name with spaces in backticks. The text is never run as Python.
        data: A DataFrame, or a dict of columns.
        likelihood: "normal" or "student-t". For counts, "poisson", "negative-binomial",
            "zero-inflated-poisson", "zero-inflated-negative-binomial", or "binomial" with the
            response cbind(successes, failures). For classes, "bernoulli", "categorical" or
            "ordinal". "gamma" for positive numbers, "beta" for shares, and "weibull" for times,
            with the response Surv(time, event) if some are censored.
        prior_scale: The width of the priors of numbers and factors. A dict sets those of
            "continuous", "fixed" and "random" terms. With noise they are 0.354, 0.5 and 1.
        noise_sd: Known error bars: a column's name, a number, or one for each row. With
            (1 | study) that is a meta-analysis.

    Returns:
        A `Model`. Print it to see its priors. Its fits predict from a table.

    Raises:
        ModelError: The formula cannot be read, a column is missing, a factor has one level, or
            numeric terms are collinear.

    Example:
        >>> import bayespp as bp
        >>> data = {"feed": list("aaaabbbb"), "gain": [1.1, 0.7, 1.4, 0.8, 3.2, 2.9, 2.7, 3.2]}
        >>> fit = bp.fit(bp.models.regression("gain ~ feed", data))
        >>> fit.mean["feed"].round(1)
        array([-1.,  1.])

    References:
        Rouder, Morey, Speckman and Province (2012), Default Bayes factors for ANOVA designs.
        Liang, Paulo, Molina, Clyde and Berger (2008), Mixtures of g priors for Bayesian
            variable selection.
    """
    return formula_model(*read_formula(formula, data, likelihood, prior_scale, noise_sd))


@maker
def submodel(*, terms: Sequence[str], **arguments: Any) -> Model:
    """A `regression` with some of its terms, as a saved result has it."""
    design, scales = read_formula(**arguments)
    return formula_model(design.keeping(x for x in design.terms if x.name in terms), scales)
