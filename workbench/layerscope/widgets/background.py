"""Slow work in threads, so that the widgets keep answering."""

import threading
from collections.abc import Callable, Hashable
from contextlib import AbstractContextManager
from typing import Generic, TypeVar

from layerscope_engine.base.errors import LayerscopeError

T = TypeVar("T")
Lock = AbstractContextManager[object]

_THREAD_NAME = "layerscope-background"
_MOST_KEPT = 4
_GRACE_SECONDS = 0.1
"""A result that comes this soon is drawn at once, with no word of waiting before it."""


def in_background(work: Callable[[], object]) -> None:
    threading.Thread(target=work, name=_THREAD_NAME, daemon=True).start()


def wait_for_background() -> None:
    """Returns once all background work has ended and has been drawn."""
    while busy := [thread for thread in threading.enumerate() if thread.name == _THREAD_NAME and thread.is_alive()]:
        busy[0].join()


def holding(lock: Lock, action: Callable[..., object]) -> Callable[..., None]:
    """Wraps what a click does, so that it does not cross a drawing in another thread."""

    def locked(*arguments: object) -> None:
        with lock:
            action(*arguments)

    return locked


def failure_text(error: Exception) -> str:
    """Returns bad input's message, or for anything else its type and where to read more."""
    if isinstance(error, LayerscopeError):
        return str(error)
    return f"This failed with {type(error).__name__}: {error}. JupyterLab's log has more."


class Job(Generic[T]):
    """A computation that runs once. `value` is None until it has succeeded, and `error` says why it failed."""

    def __init__(self, work: Callable[[], T]) -> None:
        self._work, self._running = work, threading.Lock()
        self._failure: Exception | None = None
        self.done = threading.Event()
        self.value: T | None = None

    @property
    def error(self) -> str:
        return failure_text(self._failure) if self._failure else ""

    def result(self) -> T | None:
        """Does the work in this thread, or waits for the thread that does it. Bad input gives None."""
        with self._running:
            if not self.done.is_set():
                try:
                    self.value = self._work()
                except Exception as error:  # It is shown in the view, and a bug is raised again below.
                    self._failure = error
                self.done.set()
        if self._failure and not isinstance(self._failure, LayerscopeError):
            raise self._failure
        return self.value


class Derived(Generic[T]):
    """Results that follow from a key. The last few are kept, and a job that a newer key overtakes is not started.

    `finished` is called in the job's thread.
    """

    def __init__(self, finished: Callable[[], object]) -> None:
        self._finished = finished
        self._jobs: dict[Hashable, Job[T]] = {}
        self._latest: Job[T] | None = None
        self._lock = threading.Lock()
        self._slots = threading.Semaphore(2)  # A thread cannot be stopped, so a new job runs beside an outdated one.

    def job(self, key: Hashable, work: Callable[[], T]) -> Job[T]:
        """Returns the job for a key, and starts it in the background if it is new."""
        with self._lock:
            job = self._jobs[key] = self._jobs.pop(key, Job(work))
            if len(self._jobs) > _MOST_KEPT:
                del self._jobs[next(iter(self._jobs))]
            is_wanted, self._latest = job is not self._latest and not job.done.is_set(), job
        if is_wanted:
            in_background(lambda: self._run(job))
            job.done.wait(_GRACE_SECONDS)
        return job

    def _run(self, job: Job[T]) -> None:
        try:
            with self._slots:
                if job is self._latest:
                    job.result()
        finally:
            self._finished()
