"""What every result has: diagnostics, a JSON form, and text and notebook views."""

import html
import math
import numbers
import secrets
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, fields, replace
from functools import wraps
from typing import Any, ClassVar, Literal, NoReturn, Self

import numpy as np

from bayespp._core.arrays import Array, read_only
from bayespp._core.files.checkpoints import lasting_seed
from bayespp._core.results.diagnostics import Diagnostic, abridged, is_concern, warn_of_doubts
from bayespp._core.results.text import Table, printable
from bayespp._core.turns import turn

type Block = str | Table

FIT_UNCHECKED = "Whether the model fits the data was not checked."
_WARNINGS = {
    "caution": "Use this result with care: it failed a check of fit, though not badly.",
    "doubt": "Do not rely on this result as it stands.",
}


class FrozenDict[K, V](dict[K, V]):
    """A dict that cannot be changed. Unlike a mapping proxy, it pickles and prints plainly."""

    def _refuse(self, *_: Any, **__: Any) -> NoReturn:
        raise TypeError("Results cannot be changed. Make a copy with dict(...).")

    __setitem__ = __delitem__ = __ior__ = _refuse
    clear = pop = popitem = setdefault = update = _refuse

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (dict(self),)


def frozen(values: Mapping[str, Array]) -> Mapping[str, Any]:
    return FrozenDict({name: read_only(value) for name, value in values.items()})


def json_safe(value: Any) -> Any:
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, Mapping):
        return {str(key): json_safe(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [json_safe(item) for item in value]
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    return value if value is None or isinstance(value, str | int) else str(value)


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Result(ABC):
    """`diagnostics` has its notes and doubts."""

    diagnostics: tuple[Diagnostic, ...] = ()
    _seed: int | None = None

    _plot: ClassVar[str | None] = None  # the name of its function in `plots`

    @property
    def reliable(self) -> bool:
        """False if any diagnostic is a doubt."""
        return not any(item.level == "doubt" for item in self.diagnostics)

    def to_dict(self) -> dict[str, Any]:
        """Return the result as plain data for `json.dumps`, with null for NaN."""
        keys = ("code", "level", "value", "threshold", "message")
        diagnostics = [{key: getattr(item, key) for key in keys} for item in self.diagnostics]
        return json_safe({**self._data(), "reliable": self.reliable, "diagnostics": diagnostics})

    def __getstate__(self) -> dict[str, Any]:
        """What it has worked out since it was made may not pickle, and can be worked out again."""
        kept = (each.name for each in fields(self) if each.name != "_problem")
        return {name: getattr(self, name) for name in kept}

    @abstractmethod
    def _data(self) -> dict[str, Any]: ...

    @abstractmethod
    def _blocks(self) -> Sequence[Block]:
        """A title, then lines and tables."""

    @abstractmethod
    def _checked(self) -> str:
        """What was checked, for a result that passed. It claims no more than that."""

    def _last_line(self) -> str:
        return _WARNINGS.get(self._standing) or self._checked()

    def _verdict(self) -> str:
        """The answer in a sentence, to open a report."""
        lines = [block for block in self._blocks() if isinstance(block, str)]
        return " ".join(lines[-1].split())

    def _findings(self) -> list[str]:
        """Sentences that could go into a paper."""
        return []

    def _fits(self) -> Mapping[str, Any]:
        """Those behind it, by name, with the leading ones first."""
        return {}

    def _methods_in_words(self) -> Iterator[str]:
        """Sentences for a report, with citations as (Author 2000)."""
        return iter(())

    def _warned(self) -> Self:
        warn_of_doubts(self.diagnostics)
        return self

    @property
    def _standing(self) -> Literal["sound", "caution", "doubt"]:
        if not self.reliable:
            return "doubt"
        return "caution" if any(map(is_concern, self.diagnostics)) else "sound"

    def _all_blocks(self, known: Collection[Diagnostic] = ()) -> list[Block]:
        """Without the notes that are `known` from a result above."""
        own = [
            item
            for item in self.diagnostics
            if is_concern(item) or str(item) not in map(str, known)
        ]
        lines = [f"{item.level.capitalize()} {item}" for item in abridged(own)]
        return [*self._blocks(), *lines, self._last_line()]

    def _text(self, known: Collection[Diagnostic] = ()) -> str:
        blocks = self._all_blocks(known)
        return "\n".join(b.text() if isinstance(b, Table) else printable(b) for b in blocks)

    def __repr__(self) -> str:
        return self._text()

    def _repr_html_(self) -> str:
        title, *blocks = self._all_blocks()
        body = (b.html() if isinstance(b, Table) else f"<p>{html.escape(b)}</p>" for b in blocks)
        return f"<div><p><strong>{html.escape(str(title))}</strong></p>{''.join(body)}</div>"


def verb[**P, R: Result](function: Callable[P, R]) -> Callable[P, R]:
    """Choose a seed if none is given and keep it, so that a report can say how to repeat a run."""

    @wraps(function)
    def seeded(*args: P.args, **kwargs: P.kwargs) -> R:
        if kwargs.get("random_seed") is None:
            kwargs["random_seed"] = lasting_seed(kwargs.get("checkpoint"), secrets.randbits(48))
        with turn():
            result, seed = function(*args, **kwargs), kwargs["random_seed"]
        kept = int(seed) if isinstance(seed, numbers.Integral) else None
        return replace(result, _seed=kept)._warned()

    return seeded
