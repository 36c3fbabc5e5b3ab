"""Calling a function that is known only by its values: sparingly, safely, and where asked."""

import logging
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import nullcontext, suppress
from dataclasses import dataclass, field
from itertools import count
from typing import Any

import numpy as np

from bayespp._core.arrays import Array
from bayespp._core.errors import ModelError, reason_for
from bayespp._core.files.checkpoints import Journal
from bayespp._core.files.digests import code_digest, digest
from bayespp._core.runtime.metering import Meter, current_meter
from bayespp._core.turns import others_may_run
from bayespp.models._functions.priors import Parameters

_PIECES, _LARGEST_VECTOR, _REPORT_EVERY = 32, 500, 20
_RECHECKED = 30, 300  # of a journal's calls: from all over, and from its end, at the posterior
_REPEAT_EVERY, _OTHER_TRIES = 50, 20  # calls
_REPEATABLE = 1e-7


@dataclass(frozen=True)
class BlackBox:
    """The function gets any `leading` arguments, and then the parameters by name.

    It gives one number, or `size` of them.
    """

    function: Callable[..., Any]
    parameters: Parameters
    vectorized: bool = False
    leading: Callable[[], Sequence[Any]] = tuple
    size: int | None = None

    def _checked(self, given: Any, rows: Array) -> Array:
        if isinstance(given, float) and given < np.inf and not (self.size or self.vectorized):
            return np.array([[given]])  # the usual case, in a tenth of the time
        if np.ma.is_masked(given):
            raise ModelError("it gave a masked value")
        values = np.asarray(given)
        wanted = len(rows) if self.vectorized else self.size
        if values.dtype.kind not in "biuf":
            raise ModelError(f"it gave {given!r:.60}, and not real numbers")
        if values.size != (wanted or 1) and not (self.size and values.ndim == 0):
            advice = "" if wanted else ". Add up the log likelihoods of the observations"
            raise ModelError(f"it gave {values.size:,} numbers, and not {wanted or 1:,}{advice}")
        if np.isnan(values).any() or (not self.size and (values == np.inf).any()):
            raise ModelError(f"it gave {'NaN' if np.isnan(values).any() else 'plus infinity'}")
        return np.broadcast_to(values.ravel(), wanted or 1).reshape(len(rows), -1).astype(float)

    def _call(self, rows: Array) -> Array:
        given = self.parameters.by_name(rows if self.vectorized else rows[0])
        with np.errstate(all="ignore"):
            return self._checked(self.function(*self.leading(), **given), rows)

    def _advice(self) -> str:
        """The values are to blame only if the function works at some others."""
        for row in self.parameters.draws[:_OTHER_TRIES]:
            with suppress(Exception):  # the first failure is the one that is reported
                self._call(row[None])
                return "Narrow the priors" + (
                    "." if self.size else ", or return -inf to forbid that."
                )
        hint = " Its x is a whole array." if self.size else ""
        return f"It failed at other draws of the priors too, so the fault is in the function.{hint}"

    def values(self, rows: Array) -> Array:
        """From one call. A failure names its values, unless the priors give those no mass."""
        try:
            return self._call(rows)
        except Exception as error:
            if len(rows) > 1:
                halves = np.vstack([self.values(half) for half in np.array_split(rows, 2)])
                if np.isneginf(halves[self.parameters.have_no_mass(rows)]).any():
                    return halves
            where = f"{len(rows)} points at once" if rows[1:].size else None
            failure = f"Your function failed at {where or self.parameters.in_words(rows[0])}: "
            failure += reason_for(error).rstrip(".")
            if not where and self.parameters.have_no_mass(rows)[0]:
                logging.getLogger("bayespp").info("bayespp: %s. It counts as forbidden.", failure)
                return np.full((1, self.size or 1), -np.inf)
            advice = "It does take them one at a time." if where else self._advice()
            raise ModelError(f"{failure}. {advice}") from error

    def _calls(self, rows: Array) -> list[Array]:
        step = _LARGEST_VECTOR if self.vectorized else 1
        return [rows[start : start + step] for start in range(0, len(rows), step)]

    def in_turn(self, rows: Array) -> Array:
        return np.vstack([self.values(some) for some in self._calls(rows)])

    def pieces(self, rows: Array, executor: Executor | None) -> Iterator[tuple[Array, Array]]:
        """Some rows with their values. The calls are the same, wherever they are made."""
        if executor is None:
            yield from ((some, self.values(some)) for some in self._calls(rows))
            return
        parts = self._calls(rows) if self.vectorized else np.array_split(rows, _PIECES)
        sent = self if isinstance(executor, ThreadPoolExecutor) else _packed(self)
        futures = [(some, executor.submit(_on_worker, sent, some)) for some in parts if len(some)]
        try:
            yield from ((some, future.result()) for some, future in futures)
        finally:
            for _, future in futures:
                future.cancel()

    def __call__(self, log_prior: Array, points: Array) -> Array:
        """With the points on a last axis. Outside the priors it is -inf, with no call."""
        meter, rows = current_meter(), np.ascontiguousarray(points.T)
        is_inside = self.parameters.are_inside(rows) & (log_prior > -np.inf)
        values = np.full((len(rows), self.size or 1), -np.inf)
        if is_inside.any():
            if id(self) not in meter.memory:
                meter.memory[id(self)] = _Memory(self, meter)
            values[is_inside] = meter.memory[id(self)].values(rows[is_inside])
        return values.T if self.size else values[:, 0]


def _packed(box: BlackBox) -> bytes:
    import cloudpickle  # the pickle of the standard executors cannot carry a lambda

    try:
        return bytes(cloudpickle.dumps(box))
    except Exception as error:
        raise ModelError(f"The function cannot be sent to a worker: {error}.") from error


def _on_worker(box: BlackBox | bytes, rows: Array) -> Array:
    import cloudpickle

    return (cloudpickle.loads(box) if isinstance(box, bytes) else box).in_turn(rows)


def _agree(values: Array, others: Array) -> bool:
    size = np.abs(values[np.isfinite(values)]).max(initial=0) if values.shape[1] > 1 else 1
    return bool(np.allclose(values, others, _REPEATABLE, _REPEATABLE * size))


@dataclass
class _Memory:
    """What one run knows of a function: its latest values, and those of a checkpoint."""

    box: BlackBox
    meter: Meter
    latest: dict[bytes, Array] = field(default_factory=dict)
    stored: dict[bytes, Array] = field(default_factory=dict)
    journal: Journal | None = None
    seen: int = 0  # points with a finite value

    def _check_it_repeats(self, rows: Array, found: Mapping[bytes, Array]) -> None:
        """A few of the calls are made again, here and one at a time."""
        is_finite = np.array([np.isfinite(found[row.tobytes()]).all() for row in rows], dtype=bool)
        chosen = rows[is_finite][-self.seen % _REPEAT_EVERY :: _REPEAT_EVERY]
        self.seen += int(is_finite.sum())
        for row in chosen[: int(min(len(chosen), self.meter.left))]:
            is_stored = row.tobytes() in self.stored
            self.meter.spend(int(not is_stored), int(is_stored))
            if is_stored or _agree(found[row.tobytes()][None], self.box.values(row[None])):
                continue
            cause = "If it draws random numbers, start them from one seed in every call."
            if isinstance(self.meter.executor, ThreadPoolExecutor):
                cause += (
                    " If it uses global state, such as np.random.seed, it is not safe on threads: "
                    "use a ProcessPoolExecutor."
                )
            where = self.box.parameters.in_words(row)
            raise ModelError(f"Your function gave two results for {where}. {cause}")

    def _open_journal(self, row: Array, values: Array) -> None:
        """The same code may have other data, so a journal must also give the same values."""
        assert self.meter.folder
        name = digest(code_digest(self.box.function), self.box.parameters.names, row, values)[:40]
        for number in count():
            path = self.meter.folder / f"{name}-{number}.calls"
            self.journal = journal = Journal(path, row.shape[1], values.shape[1])
            if not (size := len(journal.values)):
                return
            first, last = np.linspace(0, size - 1, _RECHECKED[0]), min(_RECHECKED[1], size // 10)
            some = np.union1d(first, np.linspace(0.6 * size, size - 1, last).round()).astype(int)
            # The journal stands in for these same calls later, so they cost no more in all.
            is_same = _agree(journal.values[some], self.box.in_turn(journal.arguments[some]))
            self.meter.count += len(some)
            if is_same:
                self.meter.replayed -= len(some)
                keys = (own.tobytes() for own in journal.arguments)
                self.stored = dict(zip(keys, journal.values, strict=True))
                return

    def _make(self, rows: Array, found: dict[bytes, Array]) -> None:
        meter, before = self.meter, self.meter.count
        meter.spend(len(rows))
        # A single point may be for PyTensor, which must keep the turn.
        with others_may_run() if len(rows) > 1 else nullcontext():
            for some, values in self.box.pieces(rows, meter.executor if len(rows) > 1 else None):
                found |= {own.tobytes(): each for own, each in zip(some, values, strict=True)}
                if self.journal:
                    self.journal.append(some, values)
                if (before := before + len(some)) % _REPORT_EVERY < len(some):
                    meter.report(f"{before + meter.replayed:,} calls")

    def values(self, rows: Array) -> Array:
        keys, meter = [row.tobytes() for row in rows], self.meter
        found = {key: self.latest[key] for key in keys if key in self.latest}
        new_rows = rows[[key not in found for key in keys]]
        if meter.folder and not self.journal:
            self._make(rows[:1], found)
            self._open_journal(rows[:1], found[keys[0]][None])
        replayed = {
            key: self.stored[key] for key in keys if key in self.stored and key not in found
        }
        meter.spend(0, len(replayed))
        found |= replayed
        if new := {key: row for key, row in zip(keys, rows, strict=True) if key not in found}:
            self._make(np.array(list(new.values())), found)
        if meter.is_a_run:
            self._check_it_repeats(new_rows, found)
        # PyTensor checks single points of the batch before.
        self.latest = found if len(rows) > 1 else self.latest | found
        return np.array([found[key] for key in keys])
