"""The executor that --jobs or --scheduler asks for."""

import multiprocessing
import os
import threading
from argparse import Namespace
from collections.abc import Iterator
from concurrent.futures import Executor, ProcessPoolExecutor
from contextlib import contextmanager
from typing import Any

from bayespp._core.errors import ModelError
from bayespp._core.inputs import checks

_FOR_CV = ("folds", "stratify", "groups", "joint", "future")
_MOST_JOBS = 256
_SECONDS_TO_CONNECT = 10


def _end_with_parent() -> None:
    """A parent that is killed cannot stop its workers, so each watches for that itself."""

    def watch() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
            os._exit(1)

    threading.Thread(target=watch, daemon=True).start()


@contextmanager
def _cluster(address: str) -> Iterator[Executor]:
    try:
        from distributed import Client
    except ImportError:
        raise ModelError(
            "--scheduler needs Dask. Install bayespp with its extra, [dask]."
        ) from None
    try:
        client = Client(address, timeout=_SECONDS_TO_CONNECT, set_as_default=False)
    except (OSError, ValueError) as error:
        raise ModelError(f"There is no Dask scheduler at {address}: {error}") from None
    with client:
        yield client.get_executor()


@contextmanager
def executor_of(arguments: Namespace) -> Iterator[Executor | None]:
    if arguments.scheduler:
        with _cluster(arguments.scheduler) as executor:
            yield executor
    elif checks.whole("--jobs", arguments.jobs, 1, _MOST_JOBS) > 1:
        pool = ProcessPoolExecutor(
            arguments.jobs, multiprocessing.get_context("spawn"), _end_with_parent
        )
        try:
            yield pool
        finally:
            pool.shutdown(cancel_futures=True)
    else:
        yield None


@contextmanager
def comparison_options(arguments: Namespace, **named: Any) -> Iterator[dict[str, Any]]:
    """The arguments that `compare` and `select_polynomial` share.

    `named` has the values of those that the flags only name.
    """
    asked = [name for name in _FOR_CV if getattr(arguments, name)]
    if asked and "cv" not in (arguments.by, *(arguments.beside or ())):
        raise ModelError(f"--{asked[0]} needs --by cv, or --beside cv.")
    names = ("by", "beside", "method", "tolerance", "horizon", "checkpoint", *_FOR_CV)
    shared = {name: getattr(arguments, name) for name in names} | named
    shared |= {"random_seed": arguments.seed, "options": dict(arguments.option)}
    with executor_of(arguments) as executor:
        yield shared | {"executor": executor}
