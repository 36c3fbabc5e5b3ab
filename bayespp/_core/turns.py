"""Calls from several threads take turns, since PyTensor and `warnings` have global state."""

import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

_LOCK = threading.Lock()
# A call's own helper threads copy its context, and so share its turn.
_IS_OURS = ContextVar("has_the_turn", default=False)


def _after_a_fork() -> None:
    """The thread that has the turn may not exist in the new process."""
    if _LOCK.locked() and not _IS_OURS.get():
        _LOCK.release()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_a_fork)


@contextmanager
def _having_the_turn(wanted: bool) -> Iterator[None]:
    if _IS_OURS.get() == wanted:
        yield
        return
    enter, leave = (_LOCK.acquire, _LOCK.release)[:: 1 if wanted else -1]
    enter()
    token = _IS_OURS.set(wanted)
    try:
        yield
    finally:
        _IS_OURS.reset(token)
        leave()


@contextmanager
def turn() -> Iterator[None]:
    """Wait until no other thread's call is running. It may be nested, and may decorate."""
    with _having_the_turn(True):
        yield


@contextmanager
def others_may_run() -> Iterator[None]:
    """For waiting on workers or on a user's function, which may need the turn themselves."""
    with _having_the_turn(False):
        yield
