"""Running independent tasks, here or on any `concurrent.futures` executor."""

from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping
from concurrent.futures import BrokenExecutor, Executor, as_completed
from typing import Any

from bayespp._core.errors import ModelError
from bayespp._core.runtime.memory import without_eager_trimming
from bayespp._core.runtime.progress import SILENT, Progress, prefixed
from bayespp._core.runtime.threads import one_core
from bayespp._core.turns import others_may_run, turn

type Task = Callable[[Progress], Any]


def check_executor(executor: Any) -> None:
    if executor is not None and not isinstance(executor, Executor):
        raise ModelError(
            "executor must be a concurrent.futures.Executor, such as ProcessPoolExecutor(4) or "
            f"Dask's Client(...).get_executor(), not {type(executor).__name__}."
        )


def _attempt(task: Task, report: Progress) -> Any:
    try:
        return task(report)
    except Exception as error:  # a user's own Op may raise anything
        return error


def _on_worker(packed: bytes) -> bytes:
    import cloudpickle

    with turn(), without_eager_trimming(), one_core():
        return bytes(cloudpickle.dumps(_attempt(cloudpickle.loads(packed), SILENT)))


def outcomes[K: Hashable](
    tasks: Mapping[K, Task], executor: Executor | None, report: Progress, noun: str
) -> Iterator[tuple[K, Any]]:
    """Yield each task's result or exception as it finishes. Each task holds its own seed."""
    if executor is None:
        for key, task in tasks.items():
            yield key, _attempt(task, prefixed(f"{noun} {key}", report))
        return
    import cloudpickle  # the pickle of the standard executors cannot carry a PyMC model

    try:
        with turn():
            packed = {key: cloudpickle.dumps(task) for key, task in tasks.items()}
    except Exception as error:
        raise ModelError(f"The model cannot be sent to a worker: {error}.") from error
    futures, left = {}, dict(tasks)
    try:
        # Models usually come in rising size. A long task started last would leave workers idle.
        for key, payload in reversed(packed.items()):
            futures[executor.submit(_on_worker, payload)] = key
    except BrokenExecutor:
        pass
    try:
        ending = as_completed(futures)
        for _ in futures:
            with others_may_run():
                future = next(ending)
            failure = future.exception()
            if not isinstance(failure, BrokenExecutor):
                del left[futures[future]]
                report(f"{len(tasks) - len(left)} of {len(tasks)} done")
                yield futures[future], failure or cloudpickle.loads(future.result())
    finally:
        for future in futures:
            future.cancel()
    # One dead worker breaks a whole process pool, so what it had left is done here.
    yield from outcomes(left, None, report, noun)


def gather[K: Hashable](keys: Iterable[K], ended: Iterable[tuple[K, Any]]) -> dict[K, Any]:
    """All the results among these outcomes, in the order of `keys`. Raises the first exception."""
    found = {}
    for key, outcome in ended:
        if isinstance(outcome, BaseException):
            raise outcome
        found[key] = outcome
    return {key: found[key] for key in keys}
