"""Sharing array work among the machine's cores. The pieces never depend on how many there are."""

import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar, copy_context
from functools import cache
from typing import Any

from threadpoolctl import ThreadpoolController

from bayespp._core.turns import turn

_MOST_THREADS = 8  # beyond this, they mostly wait for the interpreter's lock
_ALONE = ContextVar("alone", default=False)


@contextmanager
def one_core() -> Iterator[None]:
    """For work that is itself one of several tasks in parallel."""
    token = _ALONE.set(True)
    try:
        yield
    finally:
        _ALONE.reset(token)


_thread_pools = cache(ThreadpoolController)
_LIMITS: list[Any] = []  # of the calls that are running, of which the first knows the user's own


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """Small products gain nothing from threads, and their number would change the draws.

    Calls from the user's threads may overlap, so the last one to end lifts the limit.
    """
    with turn():
        _LIMITS.append(_LIMITS[0] if _LIMITS else _thread_pools().limit(limits=1, user_api="blas"))
    try:
        yield
    finally:
        with turn():
            limit = _LIMITS.pop()
            if not _LIMITS:
                limit.restore_original_limits()


def _cores() -> int:
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def in_order[T, R](function: Callable[[T], R], items: Sequence[T]) -> list[R]:
    """Map a function over the items, on threads if there are cores for them."""
    threads = 1 if _ALONE.get() else min(len(items), _cores(), _MOST_THREADS)
    if threads < 2:
        return [function(item) for item in items]
    pool = ThreadPoolExecutor(threads)
    try:
        with one_core():  # the context also carries NumPy's error state
            futures = [pool.submit(copy_context().run, function, item) for item in items]
        return [future.result() for future in futures]
    finally:
        pool.shutdown(cancel_futures=True)
