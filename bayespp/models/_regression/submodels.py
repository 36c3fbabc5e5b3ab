"""The models that are made from some of a formula's terms."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np

from bayespp._core.arrays import Array
from bayespp._core.errors import ModelError
from bayespp._core.model import Model
from bayespp._numerics.subsets.space import ModelSpace
from bayespp.models._formula.design import FormulaDesign, whitened
from bayespp.models._formula.parsing import parse_terms
from bayespp.models._formula.terms import NUMERIC, Term
from bayespp.models._likelihoods.record import Scales
from bayespp.models._regression.family import formula_model


class Submodels:
    """A mask picks among the `candidates`. The `kept` terms are in every model."""

    def __init__(
        self, design: FormulaDesign, scales: Scales, keep: str | Sequence[str], *, by_size: bool
    ) -> None:
        self.design, self.scales, self.by_size = design, scales, by_size
        for term in (term for term in design.terms if term.leans_on):
            other = ":".join(shared := min(term.leans_on))
            raise ModelError(
                f"{term.name} and {other} overlap, so neither can be left out alone. Add the term "
                f"{':'.join(name for name in term.product if name in shared)} that they share."
            )
        named = {
            t for text in ([keep] if isinstance(keep, str) else keep) for t in self._read(text)
        }
        held = {lower for term in named for lower in (term.product, *term.needs)}
        self.kept = [term for term in design.terms if term.product in held]
        self.candidates = [term for term in design.terms if term.product not in held]
        if not self.candidates:
            raise ModelError("There is no term to choose. Add some to the formula, or keep fewer.")
        self.names = [term.name for term in self.candidates]
        self._places = {term: place for place, term in enumerate(self.candidates)}
        places = {term.product: place for term, place in self._places.items()}
        needs = [[places[x] for x in t.needs if x in places] for t in self.candidates]
        self.space = ModelSpace(needs, self._largest_size(), by_size=by_size)

    def _largest_size(self) -> int:
        """The numeric columns of any model must be fewer than the rows, and independent."""
        rows, has_noise = len(self.design.y), self.design.response.fits_noise
        numeric = [term for term in self.design.terms if term.block == NUMERIC]
        spare = 1 + has_noise  # rows, for the intercept and to show the noise
        room = rows - spare - sum(term.width for term in self.kept if term.block == NUMERIC)
        widths = np.cumsum(
            sorted((t.width * (t.block == NUMERIC) for t in self.candidates), reverse=True)
        )
        if room < max(widths[0], 2 * has_noise):
            raise ModelError(f"{rows} rows are too few for these terms.")
        if numeric := numeric if room >= widths[-1] else [t for t in numeric if t in self.kept]:
            whitened(numeric)
        return int(np.sum(widths <= room))

    @cached_property
    def _by_name(self) -> dict[str, Term]:
        return {term.name: term for term in self.design.terms}

    def _read(self, label: Any) -> list[Term]:
        """The terms of a label, in any order and any spelling that a formula allows."""
        if not isinstance(label, str):
            raise ModelError(f"Name terms by their text, such as 'a + b', and not {label!r}.")
        if all(name in self._by_name for name in label.split(" + ")):
            return [self._by_name[name] for name in label.split(" + ")]
        found, rest = [], f"{label} + "
        for term in self.design.terms:  # a name may itself hold a plus
            if rest.startswith(f"{term.name} + "):
                found.append(term)
                rest = rest.removeprefix(f"{term.name} + ")
        if not rest or label == "1":
            return found
        by_variables = {frozenset(term.product): term for term in self.design.terms}
        wanted = parse_terms(label)
        if unknown := [each for each in wanted if frozenset(each) not in by_variables]:
            raise ModelError(
                f"{':'.join(unknown[0])!r} is not a term of the formula, which has "
                f"{list(self._by_name)[:50]}."
            )
        return [by_variables[frozenset(each)] for each in wanted]

    def mask(self, label: Any) -> Array:
        mask, terms = np.zeros(len(self.candidates), dtype=bool), self._read(label)
        mask[[self._places[term] for term in terms if term in self._places]] = True
        if not (self.space.holds(mask) and set(terms).issuperset(self.kept)):
            raise ModelError(
                f"{label!r} is not among the models. Each has the kept terms, and with an "
                "interaction its main effects, and with s(x) the term x."
            )
        return mask

    @cached_property
    def _is_candidate(self) -> Array:
        return np.array([term in self._places for term in self.design.terms])

    def with_kept(self, masks: Array) -> Array:
        """The same masks, over all the formula's terms."""
        whole = np.ones((*masks.shape[:-1], len(self._is_candidate)), dtype=bool)
        whole[..., self._is_candidate] = masks
        return whole

    def terms(self, mask: Array) -> list[Term]:
        return [self.design.terms[place] for place in np.flatnonzero(self.with_kept(mask))]

    def label(self, mask: Array) -> str:
        return " + ".join(term.name for term in self.terms(mask)) or "1"

    def model(self, mask: Array) -> Model:
        return formula_model(self.design.keeping(self.terms(mask)), self.scales)
