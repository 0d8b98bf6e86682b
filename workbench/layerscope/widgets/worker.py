"""Does long work in a spawned process. A busy notebook does not slow that down, and it can be ended at any moment."""

import contextlib
import multiprocessing
import signal
import traceback
from collections.abc import Callable
from typing import Any

import cloudpickle

from layerscope_engine.base.errors import LayerscopeError
from layerscope_engine.base.progress import Progress
from layerscope_engine.profiles.records import ProfileRecord, ProfileRequest

Task = Callable[[Progress, Callable[[Any], None]], Any]
"""Takes a function for its progress and one for its result so far, and gives its result."""

_IDLE_SECONDS = 600
"""Importing torch takes seconds, so the process waits this long for another task."""


def profiling(request: ProfileRequest) -> Task:
    """Returns the task that measures a profile. Only the process that runs it imports torch."""

    def task(progress: Progress, publish: Callable[[ProfileRecord], None]) -> ProfileRecord:
        from layerscope_engine.runtime.timing.profiler import measure

        return measure(request, progress, publish)

    return task


def _serve(pipe: Any) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Interrupting the kernel signals its whole group.
    with contextlib.suppress(EOFError, OSError):  # The kernel has gone.
        while pipe.poll(_IDLE_SECONDS):
            pipe.send(_answer(pipe.recv_bytes(), pipe.send))


def _answer(task: bytes, send: Callable[[object], None]) -> tuple[str, object]:
    try:
        result = cloudpickle.loads(task)(lambda *step: send(("progress", step)), lambda part: send(("so far", part)))
    except LayerscopeError as error:
        return "error", str(error)
    except Exception as error:  # A user's kernel or a bug of ours. This process has no screen, so the report travels.
        place = traceback.extract_tb(error.__traceback__)[-1]
        return "error", f"The run failed with {type(error).__name__}: {error} ({place.filename}, line {place.lineno})"
    return "done", result


def _pickled(task: Task) -> bytes:
    """Pickles a task. cloudpickle also carries a backend whose class exists only in the notebook."""
    try:
        return bytes(cloudpickle.dumps(task))
    except Exception as error:  # Pickling runs the user's code, and raises whatever that does.
        raise LayerscopeError(f"This cannot be sent to another process ({error}). Run it in a cell instead.") from None


class Worker:
    """A spawned process that runs tasks. One thread calls `run`; any may call `stop`."""

    def __init__(self) -> None:
        context = multiprocessing.get_context("spawn")
        self._pipe, theirs = context.Pipe()
        self._process = context.Process(target=_serve, args=(theirs,), daemon=True)
        self._process.start()
        theirs.close()
        self.stopped = False

    @property
    def is_alive(self) -> bool:
        return not self.stopped and self._process.is_alive()

    def stop(self) -> None:
        self.stopped = True
        self._process.kill()
        self._process.join()

    def run(self, task: Task, progress: Progress) -> Any:
        """Runs a task and returns its result. After `stop`, that is the result so far, or None."""
        result, kind = None, ""
        try:
            self._pipe.send_bytes(_pickled(task))
            while kind != "done":
                kind, content = self._pipe.recv()
                if kind == "error":
                    self.stop()  # CUDA stays broken after a fault.
                    raise LayerscopeError(content)
                if kind == "progress":
                    progress(*content)
                else:
                    result = content
        except (EOFError, OSError):
            if not self.stopped:
                self.stop()
                raise LayerscopeError(
                    f"The measuring process ended with status {self._process.exitcode}. It may have run out of memory."
                ) from None
        return result
