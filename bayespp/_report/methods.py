"""A paragraph on how some results were obtained, with its references."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from bayespp._core.results.result import Result
from bayespp._inference.fitted import Fit
from bayespp._report.references import REFERENCES
from bayespp._selection.comparison.result import LEADING, Comparison
from bayespp._selection.ppc import SIGNIFICANT, PredictiveCheck
from bayespp._selection.score import Score

_BY_CRITERION = {
    "evidence": "Models were compared by their marginal likelihoods, whose ratios are Bayes "
    "factors (Kass and Raftery 1995).",
    "cv": "Models were compared by cross-validation (Vehtari, Gelman and Gabry 2017), and weighted "
    "by stacking (Yao et al. 2018).",
    "mdl": "Models were compared by the length of a two-part code (Wallace and Freeman 1987).",
}
_BY_ESTIMATOR = {
    "exact": "in closed form",
    "importance": "by importance sampling",
    "smc": "by sequential Monte Carlo (Del Moral, Doucet and Jasra 2006), finished by bridge "
    "sampling (Meng and Wong 1996)",
    "bridge": "by bridge sampling from posterior draws (Meng and Wong 1996)",
    "laplace": "by Laplace's approximation",
    "bic": "by the Bayesian information criterion, as an approximation",
    "pymc-smc": "by PyMC's sequential Monte Carlo sampler",
}
_BY_FIT = {
    "exact": "The posterior was computed in closed form.",
    "importance": "The posterior was computed by importance sampling.",
    "ml": "Parameters were estimated by maximum likelihood.",
    "map": "Parameters were estimated by their posterior mode.",
    "laplace": "The posterior was approximated by a normal distribution at its mode.",
    "nuts": "The posterior was sampled by the No-U-Turn Sampler (Hoffman and Gelman 2014).",
    "smc": "The posterior was sampled by sequential Monte Carlo (Del Moral, Doucet and Jasra "
    "2006).",
}
_BY_KIND = {
    "Hypothesis": "The Bayes factor of a hypothesis is its posterior over its prior probability, "
    "or density (Klugkist, Kato and Hoijtink 2005).",
    "MarginalMeans": "Marginal means weighted the levels of the other factors equally. The Bayes "
    "factor of each pair is a Savage-Dickey ratio, and its prior odds allowed for the number of "
    "pairs (Westfall, Johnson and Utts 1997).",
    "PriorSensitivity": "The Bayes factor was computed over a range of priors.",
    "DescriptionLength": "Lengths are those of a two-part code (Wallace and Freeman 1987).",
}
_CHECK = (
    "Fit was tested by the probability integral transform of the observations under posterior "
    "draws (Johnson 2007)"
)


def _of_scores(scores: Sequence[Any]) -> Iterator[str]:
    for score in scores:
        yield score._fit.model._family.priors_in_words
    if hasattr(scores[0], "log_evidence"):
        ways = " or ".join(dict.fromkeys(_BY_ESTIMATOR[score.method] for score in scores))
        error = max((score.mcse for score in scores if score.mcse > 0), default=0)
        bound = f", with a Monte Carlo error of at most {error:.2g} in the log" if error else ""
        yield f"Marginal likelihoods were computed {ways}{bound}."
    elif hasattr(scores[0], "elpd"):
        schemes = "; ".join(dict.fromkeys(score._source for score in scores))
        yield f"Predictive accuracy is the log density of held-out rows ({schemes})."


def _of_comparison(result: Comparison) -> Iterator[str]:
    yield _BY_CRITERION[result.by]
    yield from result._methods_in_words()
    labels = [label for label in result._leading(LEADING) if label not in result.failures]
    yield from _of_scores([result._score(label) for label in labels]) if labels else ()
    if check := result.predictive_check:
        failed = [test["test"] for test in check._tests if test["p_value"] < SIGNIFICANT]
        outcome = f"it failed in {' and '.join(failed)}" if failed else "no test failed"
        yield f"{_CHECK}, and {outcome} at p < {SIGNIFICANT}."


def _sentences(result: Any) -> Iterator[str]:
    yield _BY_KIND.get(type(result).__name__, "")
    if isinstance(result, Comparison):
        yield from _of_comparison(result)
    elif isinstance(result, Score):
        yield from _of_scores([result])
    elif isinstance(result, PredictiveCheck):
        yield f"{_CHECK}."
    for fit in result.fits.values() if hasattr(result, "fits") else [result]:
        if isinstance(fit, Fit):
            yield from (fit.model._family.priors_in_words, _BY_FIT.get(fit.method, ""))


def describe_methods(
    results: Sequence[Result], versions: Mapping[str, str]
) -> tuple[str, list[str]]:
    sentences = list(filter(None, dict.fromkeys(x for each in results for x in _sentences(each))))
    if not sentences:
        return "", []
    sentences.append("Intervals are equal-tailed.")
    sentences.append(
        f"The analysis used bayespp {versions['bayespp']} and PyMC {versions['pymc']}."
    )
    paragraph = " ".join(sentences)
    return paragraph, sorted(text for cited, text in REFERENCES.items() if cited in paragraph)
