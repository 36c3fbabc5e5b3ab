"""Notes and doubts that travel with a result."""

import contextlib
import os
import warnings
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Literal

from bayespp._core.errors import InferenceWarning

_NOT_THE_USERS = str(Path(__file__).parents[2]) + os.sep, contextlib.__file__.removesuffix(".py")
_MOST_ALIKE = 3


@dataclass(frozen=True)
class Diagnostic:
    """Something to know about a result. A doubt makes it unreliable, and a note does not.

    Attributes:
        code: A stable name, such as "divergences". docs/diagnostics.md lists them.
        level: "note" or "doubt".
        value: What was measured, or NaN.
        threshold: What it was held against, or NaN.
        message: What it means, and what to try.

    Example:
        >>> import bayespp as bp
        >>> x, y = [0, 1, 2, 3, 4, 5, 6], [0.1, 1.2, 1.9, 3.2, 3.9, 5.1, 5.8]
        >>> found = bp.evidence(bp.models.polynomial(x, y, 1)).diagnostics[0]
        >>> found.code, found.level
        ('improper-prior', 'note')
    """

    code: str
    level: Literal["note", "doubt"]
    value: float
    threshold: float
    message: str
    # Shared with every copy, so that a doubt warns once however many results inherit it.
    _warned: list[bool] = field(default_factory=list, repr=False, compare=False)

    def __str__(self) -> str:
        return f"[{self.code}] {self.message}"


def is_concern(item: Diagnostic) -> bool:
    """A failed check of fit calls for care, even if the miss is too small for a doubt."""
    return item.level == "doubt" or item.code == "misfit"


def note(code: str, message: str, value: float = float("nan")) -> Diagnostic:
    return Diagnostic(code, "note", float(value), float("nan"), message)


def doubt(code: str, message: str, value: float = float("nan")) -> Diagnostic:
    return Diagnostic(code, "doubt", float(value), float("nan"), message)


def graded(code: str, message: str, value: float, threshold: float, *, bad: bool) -> Diagnostic:
    return Diagnostic(code, "doubt" if bad else "note", float(value), float(threshold), message)


def about(label: str, diagnostics: Iterable[Diagnostic]) -> list[Diagnostic]:
    """Say which part of a larger result these concern."""
    return [replace(item, message=f"{label}: {item.message}") for item in diagnostics]


def abridged(diagnostics: Iterable[Diagnostic]) -> list[Diagnostic]:
    """The doubts and then the notes, with only the first few of a code that many models share."""
    by_kind: dict[tuple[str, str], list[Diagnostic]] = {}
    for item in sorted(diagnostics, key=lambda item: item.level):
        by_kind.setdefault((item.level, item.code), []).append(item)
    for alike in by_kind.values():
        if len(rest := alike[_MOST_ALIKE:]) > 1:
            alike[_MOST_ALIKE:] = [replace(rest[0], message=f"And {len(rest):,} more like these.")]
    return [item for alike in by_kind.values() for item in alike]


def warn_of_doubts(diagnostics: Iterable[Diagnostic]) -> None:
    for item in diagnostics:
        if item.level == "doubt" and not item._warned:
            item._warned.append(True)
            warnings.warn(str(item), InferenceWarning, skip_file_prefixes=_NOT_THE_USERS)


def gravest(diagnostics: Iterable[Diagnostic]) -> list[Diagnostic]:
    """One for each code: the first doubt, or else the first note."""
    found: dict[str, Diagnostic] = {}
    for item in diagnostics:
        if item.code not in found or (found[item.code].level, item.level) == ("note", "doubt"):
            found[item.code] = item
    return list(found.values())
