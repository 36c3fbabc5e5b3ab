"""The evidence as a result."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from bayespp._core.interfaces.data_signature import DataSignature
from bayespp._core.results.diagnostics import Diagnostic, note
from bayespp._core.results.result import Block, FrozenDict
from bayespp._core.results.text import with_error
from bayespp._selection.score import Score

_HOW = {
    "gaussian": "exactly, as a Gaussian block",
    "enumeration": "exactly, by summing over each group",
    "quadrature": "group by group, by randomised quadrature",
    "field": "as a latent field, by annealing from a fitted Gaussian",
}


_IN_WORDS = {
    "exact": "in closed form",
    "enumeration": "by summing over every setting",
    "importance": "by importance sampling",
    "smc": "by sequential Monte Carlo (Del Moral, Doucet and Jasra 2006), finished by bridge "
    "sampling (Meng and Wong 1996)",
    "bridge": "by bridge sampling from posterior draws (Meng and Wong 1996)",
    "laplace": "by Laplace's approximation",
    "bic": "by the Bayesian information criterion, as an approximation",
    "pymc-smc": "by PyMC's sequential Monte Carlo sampler",
}


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Evidence(Score):
    """The log marginal likelihood of a model, from `evidence`.

    Attributes:
        log_evidence: log p(observed variables) in nats, under the normalised prior.
        mcse: Its Monte Carlo error: 0 for a closed form, and NaN for an approximation.
        method: The method that ran.
        estimates: The value from each estimator that ran, by name.
        integrated: How each variable that was not sampled was integrated out: "gaussian",
            "enumeration", "quadrature" or "field".
        declined: Why each quicker route was not taken, by its name.
        evaluations: The calls of a black box, or the points at which another model's density
            was evaluated. It is 0 for a closed form.
        fit: The posterior that was found on the way.

    Example:
        >>> import bayespp as bp
        >>> coin = bp.models.beta_binomial(7, 10, alpha=2, beta=2)
        >>> result = bp.evidence(coin)
        >>> round(result.log_evidence, 3), result.mcse, result.method
        (-2.19, 0.0, 'exact')
    """

    log_evidence: float
    estimates: Mapping[str, float]
    integrated: Mapping[str, str] = field(default_factory=FrozenDict)
    declined: Mapping[str, str] = field(default_factory=FrozenDict)
    evaluations: int = 0

    _heading = "log evidence"
    _plot = "evidence"

    @property
    def modes(self) -> tuple[Mapping[str, Any], ...]:
        """The leading modes with their shares of the mass, as in `Fit.modes`."""
        return self._fit.modes

    @property
    def _nats(self) -> tuple[float, float]:
        return self.log_evidence, self.mcse

    @property
    def _cell(self) -> str:
        return with_error(self.log_evidence, self.mcse)

    def _data(self) -> dict[str, Any]:
        names = "log_evidence mcse method estimates integrated declined modes evaluations"
        return {name: getattr(self, name) for name in names.split()}

    def _methods_in_words(self) -> Iterator[str]:
        yield self._fit.model._family.priors_in_words
        yield f"Marginal likelihoods were computed {_IN_WORDS[self.method]}."

    def _blocks(self) -> list[Block]:
        blocks: list[Block] = [self._title("Log evidence"), f"  {self._cell}   {self._source}"]
        if self.integrated:
            (kind,) = set(self.integrated.values())
            blocks.append(f"  Integrated out {_HOW[kind]}: {', '.join(self.integrated)}")
        for route, words in {"importance": "importance sampling", "smc": "SMC"}.items():
            if reason := self.declined.get(route):
                blocks.append(f"  Not by {words}, since {reason}.")
        return blocks + (self._fit._leading.blocks() if self._fit._leading else [])


def improper_notes(signature: DataSignature) -> list[Diagnostic]:
    if not signature.improper:
        return []
    names = ", ".join(sorted(prior.name for prior in signature.improper))
    message = f"The prior of {names} is improper, so the value is defined up to a constant."
    return [note("improper-prior", message)]
