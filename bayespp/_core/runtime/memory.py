"""Keeping glibc from handing each freed temporary back to the system.

Faulting those pages in again can take twice as long as the arithmetic on them.
"""

import ctypes
import os
import platform
from collections.abc import Iterator
from contextlib import contextmanager

_KEPT_BYTES = 30 * 2**20
_USUAL_MMAP_BYTES = 128 * 2**10
_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3


@contextmanager
def without_eager_trimming() -> Iterator[None]:
    """Dask pins those thresholds low in its workers. Lift them for the length of a task.

    Any other process has no such pin, and its allocator is left alone.
    """
    pinned = os.environ.get("MALLOC_TRIM_THRESHOLD_", "")
    if not (pinned.isdecimal() and platform.libc_ver()[0] == "glibc"):
        yield
        return
    mallopt = ctypes.CDLL(None).mallopt
    mallopt(_M_MMAP_THRESHOLD, _KEPT_BYTES)
    mallopt(_M_TRIM_THRESHOLD, 2 * _KEPT_BYTES)
    try:
        yield
    finally:
        mallopt(_M_TRIM_THRESHOLD, int(pinned))
        mallopt(_M_MMAP_THRESHOLD, int(os.environ.get("MALLOC_MMAP_THRESHOLD_", _USUAL_MMAP_BYTES)))
