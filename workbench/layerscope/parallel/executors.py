"""Runs tasks here, or through any `concurrent.futures.Executor`."""

import contextlib
import functools
import itertools
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, Executor, Future, wait
from typing import Any, TypeVar

from layerscope_engine.base.errors import LayerscopeError, brief

T = TypeVar("T")
R = TypeVar("R")

MAX_JOBS = 256
_MOST_PENDING = 512
_CONNECT_SECONDS = 10


def completed(work: Callable[[T], R], tasks: Iterable[T], executor: Executor | None) -> Generator[tuple[T, R]]:
    """Each task with its result, as they finish. Closing the iterator cancels the tasks that have not started."""
    if executor is None:
        return ((task, work(task)) for task in tasks)
    if not isinstance(executor, Executor):
        hint = " For Dask, pass client.get_executor()." if hasattr(executor, "get_executor") else ""
        raise LayerscopeError(f"Expected a concurrent.futures.Executor, not {brief(executor)}.{hint}", "executor")
    return _submitted(work, iter(tasks), executor)


def _submitted(work: Callable[[T], R], tasks: Iterator[T], executor: Executor) -> Generator[tuple[T, R]]:
    import cloudpickle

    packed = cloudpickle.dumps(work)  # Plain pickle cannot carry a backend that was defined in a notebook.
    pending: dict[Future[R], T] = {}
    try:
        while True:
            for task in itertools.islice(tasks, _MOST_PENDING - len(pending)):
                pending[executor.submit(_call, packed, task)] = task
            if not pending:
                return
            for future in sorted(wait(pending, return_when=FIRST_COMPLETED).done, key=_has_failed):
                yield pending.pop(future), future.result()
    except LayerscopeError:
        raise
    except Exception as error:  # Each kind of executor has errors of its own for a lost worker.
        raise LayerscopeError(f"A worker failed: {type(error).__name__}: {error}") from error
    finally:
        for future in pending:
            future.cancel()


def _has_failed(future: Future[Any]) -> bool:
    return future.cancelled() or future.exception() is not None


@functools.lru_cache(maxsize=1)
def _unpacked(packed: bytes) -> Any:
    import cloudpickle

    return cloudpickle.loads(packed)


def _call(packed: bytes, task: object) -> Any:
    return _unpacked(packed)(task)


@contextlib.contextmanager
def executor_for(jobs: int = 1, scheduler: str | None = None) -> Iterator[Executor | None]:
    """The workers of a Dask scheduler, that many local processes, or None for one job."""
    if not 1 <= jobs <= MAX_JOBS:
        raise LayerscopeError(f"Expected a number from 1 to {MAX_JOBS}, not {jobs}.", "--jobs")
    if scheduler:
        with _client(scheduler) as client:
            yield client.get_executor(pure=False)
    elif jobs > 1:
        import multiprocessing
        from concurrent.futures import ProcessPoolExecutor

        with ProcessPoolExecutor(jobs, multiprocessing.get_context("spawn")) as pool:
            yield pool
    else:
        yield None


def _client(address: str) -> Any:
    try:
        from distributed import Client
    except ImportError:
        raise LayerscopeError("Dask is not installed: pip install 'layerscope[dask]'.", "--scheduler") from None
    try:
        return Client(address.strip(), timeout=_CONNECT_SECONDS)
    except (OSError, ValueError) as error:
        raise LayerscopeError(f"No Dask scheduler answers at {brief(address)}: {error}", "--scheduler") from None
