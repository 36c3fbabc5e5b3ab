"""A paragraph on how some results were obtained, with its references."""

from collections.abc import Mapping, Sequence

from bayespp._core.results.result import Result

REFERENCES = {
    "Del Moral, Doucet and Jasra 2006": (
        "Del Moral, P., Doucet, A. and Jasra, A. (2006). Sequential Monte Carlo samplers. Journal "
        "of the Royal Statistical Society, Series B 68, 411-436."
    ),
    "Gunel and Dickey 1974": (
        "Gunel, E. and Dickey, J. (1974). Bayes factors for independence in contingency tables. "
        "Biometrika 61, 545-557."
    ),
    "Hoffman and Gelman 2014": (
        "Hoffman, M. D. and Gelman, A. (2014). The No-U-Turn sampler: adaptively setting path "
        "lengths in Hamiltonian Monte Carlo. Journal of Machine Learning Research 15, 1593-1623."
    ),
    "Johnson 2007": (
        "Johnson, V. E. (2007). Bayesian model assessment using pivotal quantities. Bayesian "
        "Analysis 2, 719-734."
    ),
    "Kass and Raftery 1995": (
        "Kass, R. E. and Raftery, A. E. (1995). Bayes factors. Journal of the American "
        "Statistical Association 90, 773-795."
    ),
    "Klugkist, Kato and Hoijtink 2005": (
        "Klugkist, I., Kato, B. and Hoijtink, H. (2005). Bayesian model selection using "
        "encompassing priors. Statistica Neerlandica 59, 57-69."
    ),
    "Liang et al. 2008": (
        "Liang, F., Paulo, R., Molina, G., Clyde, M. A. and Berger, J. O. (2008). Mixtures of g "
        "priors for Bayesian variable selection. Journal of the American Statistical Association "
        "103, 410-423."
    ),
    "Ly, Verhagen and Wagenmakers 2016": (
        "Ly, A., Verhagen, J. and Wagenmakers, E.-J. (2016). Harold Jeffreys's default Bayes "
        "factor hypothesis tests: explanation, extension, and application in psychology. Journal "
        "of Mathematical Psychology 72, 19-32."
    ),
    "Meng and Wong 1996": (
        "Meng, X.-L. and Wong, W. H. (1996). Simulating ratios of normalizing constants via a "
        "simple identity: a theoretical exploration. Statistica Sinica 6, 831-860."
    ),
    "Rouder et al. 2009": (
        "Rouder, J. N., Speckman, P. L., Sun, D., Morey, R. D. and Iverson, G. (2009). Bayesian t "
        "tests for accepting and rejecting the null hypothesis. Psychonomic Bulletin & Review 16, "
        "225-237."
    ),
    "Rouder et al. 2012": (
        "Rouder, J. N., Morey, R. D., Speckman, P. L. and Province, J. M. (2012). Default Bayes "
        "factors for ANOVA designs. Journal of Mathematical Psychology 56, 356-374."
    ),
    "Scott and Berger 2010": (
        "Scott, J. G. and Berger, J. O. (2010). Bayes and empirical-Bayes multiplicity adjustment "
        "in the variable-selection problem. The Annals of Statistics 38, 2587-2619."
    ),
    "Vehtari, Gelman and Gabry 2017": (
        "Vehtari, A., Gelman, A. and Gabry, J. (2017). Practical Bayesian model evaluation using "
        "leave-one-out cross-validation and WAIC. Statistics and Computing 27, 1413-1432."
    ),
    "Wallace and Freeman 1987": (
        "Wallace, C. S. and Freeman, P. R. (1987). Estimation and inference by compact coding. "
        "Journal of the Royal Statistical Society, Series B 49."
    ),
    "Westfall, Johnson and Utts 1997": (
        "Westfall, P. H., Johnson, W. O. and Utts, J. M. (1997). A Bayesian perspective on the "
        "Bonferroni adjustment. Biometrika 84, 419-427."
    ),
    "Wood 2017": "Wood, S. N. (2017). Generalized Additive Models, second edition. CRC Press.",
    "Yao et al. 2018": (
        "Yao, Y., Vehtari, A., Simpson, D. and Gelman, A. (2018). Using stacking to average "
        "Bayesian predictive distributions. Bayesian Analysis 13, 917-1007."
    ),
    "Zanella and Roberts 2019": (
        "Zanella, G. and Roberts, G. (2019). Scalable importance tempering and Bayesian variable "
        "selection. Journal of the Royal Statistical Society, Series B 81, 489-517."
    ),
}


def describe_methods(
    results: Sequence[Result], versions: Mapping[str, str]
) -> tuple[str, list[str]]:
    sentences = list(
        filter(None, dict.fromkeys(x for each in results for x in each._methods_in_words()))
    )
    if not sentences:
        return "", []
    sentences.append("Intervals are equal-tailed.")
    sentences.append(
        f"The analysis used bayespp {versions['bayespp']} and PyMC {versions['pymc']}."
    )
    paragraph = " ".join(sentences)
    return paragraph, sorted(text for cited, text in REFERENCES.items() if cited in paragraph)
