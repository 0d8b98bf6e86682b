"""Profiles in a spawned process. A busy notebook does not slow that down, and it can be ended at any moment."""

import contextlib
import multiprocessing
import signal
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import cloudpickle

from layerscope_engine.backends import BUILT_IN, backends_of
from layerscope_engine.errors import LayerscopeError
from layerscope_engine.runtime.records import ProfileRecord, ProfileRequest

_IDLE_SECONDS = 600
"""Importing torch takes seconds, so the process waits this long for another request."""


def _serve(pipe: Any) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Interrupting the kernel signals its whole group.
    with contextlib.suppress(EOFError, OSError):  # The kernel has gone.
        while pipe.poll(_IDLE_SECONDS):
            pipe.send(_answer(pipe.recv_bytes(), pipe.send))


def _answer(request: bytes, send: Callable[[object], None]) -> tuple[str, object]:
    try:
        from layerscope_engine.runtime.profiler import measure

        record = measure(
            cloudpickle.loads(request),
            progress=lambda *step: send(("progress", step)),
            publish=lambda so_far: send(("so far", so_far)),
        )
    except LayerscopeError as error:
        return "error", str(error)
    except Exception as error:  # Such as a user's own kernel failing. Nobody would see a traceback here.
        return "error", f"The run failed with {type(error).__name__}: {error}"
    return "done", record


def _pickled(request: ProfileRequest) -> bytes:
    """cloudpickle also carries a backend whose class exists only in the notebook."""
    backends = tuple(backend.name if backend.name in BUILT_IN else backend for backend in backends_of(request.backends))
    try:
        return bytes(cloudpickle.dumps(replace(request, backends=backends)))
    except Exception as error:  # Pickling runs the user's code, and raises whatever that does.
        raise LayerscopeError(f"This cannot be sent to another process ({error}). Call ls.profile instead.") from None


class Worker:
    """One thread calls `measure`; any may call `stop`."""

    def __init__(self) -> None:
        context = multiprocessing.get_context("spawn")
        self._pipe, theirs = context.Pipe()
        self._process = context.Process(target=_serve, args=(theirs,), daemon=True)
        self._process.start()
        theirs.close()
        self._stopped = False

    @property
    def is_alive(self) -> bool:
        return not self._stopped and self._process.is_alive()

    def stop(self) -> None:
        self._stopped = True
        self._process.kill()
        self._process.join()

    def measure(self, request: ProfileRequest, progress: Callable[[int, int, str], None]) -> ProfileRecord | None:
        """After `stop`, this returns what had been measured, if anything."""
        record: ProfileRecord | None = None
        try:
            self._pipe.send_bytes(_pickled(request))
            kind = ""
            while kind != "done":
                kind, content = self._pipe.recv()
                if kind == "error":
                    self.stop()  # CUDA stays broken after a fault.
                    raise LayerscopeError(content)
                if kind == "progress":
                    progress(*content)
                else:
                    record = content
        except (EOFError, OSError):
            if not self._stopped:
                self.stop()
                raise LayerscopeError(
                    f"The measuring process ended with status {self._process.exitcode}. It may have run out of memory."
                ) from None
        return record
