"""`hypothesis`."""

from typing import TYPE_CHECKING

from bayespp._core.arrays import Seed
from bayespp._core.inputs import checks
from bayespp._core.model import Model
from bayespp._core.results.result import verb
from bayespp._core.runtime.progress import progress
from bayespp._inference.fitted import Fit
from bayespp._inference.fitting import TOLERANCE
from bayespp._selection.hypotheses.result import Hypothesis

if TYPE_CHECKING:
    import pymc as pm


@verb
def hypothesis(
    model_or_fit: "Model | pm.Model | Fit",
    text: str,
    *,
    tolerance: float = TOLERANCE,
    random_seed: Seed = None,
    progressbar: bool = True,
) -> Hypothesis:
    """Weigh a statement about a model's parameters: a direction, an interval, an order or a point.

    The Bayes factor compares the model under that restriction with the model as it stands. It is
    the statement's posterior probability over its prior one or, for `==`, the ratio of densities
    in the parameter as written. Draws are counted while enough of them qualify. Beyond that the
    evidence engine integrates the restricted model, so tiny probabilities stay accurate.

    Args:
        model_or_fit: A PyMC, Bambi or bayespp model, or a `Fit` whose draws are to be used.
        text: Comparisons joined by `and`, such as "abs(b) < 0.1 and mu[0] < mu[1] < mu['c']".
            They may use free variables and Deterministics, with elements named as in a fit's
            table, or by position where the labels are not whole numbers. The text is parsed, and
            never run as Python.
        tolerance: The Monte Carlo error to work towards, in nats.
        random_seed: The same seed gives the same result.
        progressbar: Show the progress of a long run, on a terminal only.

    Returns:
        A `Hypothesis`.

    Raises:
        ModelError: The text cannot be read, the prior rules the statement out, or its prior
            probability depends on an improper prior.

    Example:
        >>> import bayespp as bp
        >>> coin = bp.models.beta_binomial(7, 10)
        >>> round(bp.hypothesis(coin, "p == 0.5", random_seed=1).log_bayes_factor, 1)
        0.3

    References:
        Klugkist, Kato and Hoijtink (2005), Bayesian model selection using encompassing priors.
        Wetzels, Grasman and Wagenmakers (2010), An encompassing prior generalization of the
            Savage-Dickey density ratio.
    """
    from bayespp._selection.hypotheses.weighing import weigh

    tolerance, rng = checks.positive("tolerance", tolerance), checks.generator(random_seed)
    with progress(progressbar) as report:
        return weigh(model_or_fit, text, tolerance, rng, report)
