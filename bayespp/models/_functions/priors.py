"""The priors of a function's parameters."""

import inspect
import math
import numbers
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any

import numpy as np

from bayespp._core.arrays import Array
from bayespp._core.errors import ModelError
from bayespp._core.inputs.checks import refuse_sample_dims

_FAR, _CLOSE = 10.0, 1e-6  # times the range of many draws, and their distance from a bound


def _range(name: str, prior: Any) -> tuple[float, float, bool]:
    is_log = len(prior) == 3 and isinstance(prior[2], str) and prior[2] == "log"
    ends = prior[:2]
    if len(prior) != 2 + is_log or not all(isinstance(end, numbers.Real) for end in ends):
        raise ModelError(
            f"The prior of {name!r} must be (low, high) or (low, high, 'log'), not {prior!r:.60}."
        )
    low, high = map(float, ends)
    if not math.isfinite(high - low):
        raise ModelError(
            f"The range of {name!r} must be finite, since the evidence depends on its width. For "
            "an open end, use a distribution such as pm.HalfNormal.dist(10)."
        )
    if not low < high:
        raise ModelError(f"The range of {name!r} must run from low to high, not {tuple(ends)}.")
    if is_log and low <= 0:
        raise ModelError(f"A log-uniform range must be positive, and that of {name!r} is not.")
    return low, high, is_log


def read_priors(priors: Any) -> dict[str, Any]:
    """Each as a PyMC distribution."""
    from bayespp._pymc.model.functions import distribution

    if not isinstance(priors, Mapping) or not all(isinstance(name, str) for name in priors):
        raise ModelError('priors must be a dict by name, such as {"a": (0, 10), "k": (-4, 0)}.')
    if not priors:
        raise ModelError("priors is empty. Give one for each parameter.")
    if odd := [name for name in priors if not name or "/" in name or name.endswith("__")]:
        raise ModelError(f"A parameter cannot be named {odd[0]!r}.")
    refuse_sample_dims(priors)
    return {
        name: distribution(name, _range(name, x) if isinstance(x, tuple | list | np.ndarray) else x)
        for name, x in priors.items()
    }


def parameters_of(
    function: Callable[..., Any], given: Sequence[str], skipped: int, others: Collection[str] = ()
) -> list[str]:
    """Those that it needs after its first few, and those of the `given` names that it may take.

    Any of the `others` counts only if the function names it.
    """
    if not callable(function):
        raise ModelError(f"Expected a function, not {function!r:.60}.")
    try:
        own = list(inspect.signature(function).parameters.values())[skipped:]
    except (TypeError, ValueError):  # compiled code may show no signature
        return list(given)
    if any(p.kind == p.VAR_KEYWORD for p in own):
        return list(dict.fromkeys([*given, *(p.name for p in own if p.name in others)]))
    if any(p.kind in (p.VAR_POSITIONAL, p.POSITIONAL_ONLY) for p in own):
        raise ModelError("The function must take each parameter by its name, as in f(a=1, b=2).")
    return [p.name for p in own if p.default is p.empty or p.name in (*given, *others)]


def check_names(needed: Sequence[str], given: Sequence[str]) -> None:
    if missing := [name for name in needed if name not in given]:
        hint = (
            " It gets each by name, and not as one vector." if len(needed) == 1 < len(given) else ""
        )
        raise ModelError(
            f"The function has a parameter {missing[0]!r}, and priors has only {list(given)}. "
            f"There is no default, since the evidence depends on it.{hint}"
        )
    if unused := [name for name in given if name not in needed]:
        raise ModelError(f"priors has {unused[0]!r}, which the function does not take.")


def priors_in_lines(priors: Mapping[str, Any]) -> list[str]:
    from bayespp._pymc.model.functions import described

    return [f"{name} ~ {described(prior)}" for name, prior in priors.items()]


class Parameters:
    """How the parameters lie in one row of numbers, and where their priors put them."""

    def __init__(self, priors: Mapping[str, Any]) -> None:
        from bayespp._pymc.model.functions import outlines

        found = outlines(priors)
        self.names = list(priors)
        self._kinds = [
            (own.draws.shape[:-1], own.draws.dtype.kind != "f") for own in found.values()
        ]
        self._are_plain = all(kind == ((), False) for kind in self._kinds)
        count = max(own.draws.shape[-1] for own in found.values())
        self.draws, (self._low, self._high), (self._centre,) = (
            np.vstack([np.ones(size) * x.reshape(-1, x.shape[-1]) for x in part]).T
            for part, size in zip(zip(*found.values(), strict=True), (count, 2, 1), strict=True)
        )
        self._are_real = np.repeat(
            [not is_whole for _, is_whole in self._kinds], [math.prod(s) for s, _ in self._kinds]
        )

    def are_inside(self, rows: Array) -> Array:
        return np.all((rows > self._low) & (rows < self._high), axis=1)

    def have_no_mass(self, rows: Array) -> Array:
        """Far beyond the priors, or exactly at a centre or a tie. Only a search goes there."""
        least, most = self.draws.min(axis=0), self.draws.max(axis=0)
        reach = np.where(most > least, _FAR * (most - least), np.inf)
        with np.errstate(invalid="ignore"):
            is_extreme = (rows < least - reach) | (rows > most + reach)
            is_extreme |= rows - self._low < _CLOSE * (least - self._low)
            is_extreme |= self._high - rows < _CLOSE * (self._high - most)
        is_extreme |= (rows == self._centre) & self._are_real
        have_a_tie = (np.diff(np.sort(rows[:, self._are_real]), axis=1) == 0).any(axis=1)
        return is_extreme.any(axis=1) | have_a_tie

    def by_name(self, rows: Array) -> dict[str, Any]:
        """For one row, or for many along a first axis."""
        if self._are_plain:
            return dict(zip(self.names, rows.T.copy(), strict=True))
        found, start = {}, 0
        for name, (shape, is_whole) in zip(self.names, self._kinds, strict=True):
            own = rows[..., start : (start := start + math.prod(shape))]
            found[name] = own.reshape((*rows.shape[:-1], *shape)).astype(int if is_whole else float)
        return {name: values[()] for name, values in found.items()}

    def in_words(self, row: Array) -> str:
        return ", ".join(f"{name}={x.tolist()!r}" for name, x in self.by_name(row).items())
