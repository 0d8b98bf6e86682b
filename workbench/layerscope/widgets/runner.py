"""The button that starts long work, with its progress bar and its cancel button."""

import threading
from collections.abc import Callable
from typing import Any

import ipywidgets

from layerscope_engine.base.errors import LayerscopeError

from ..render import markup
from .base import box, button, html, make, reporting, show
from .worker import Task, Worker

Run = tuple[Task, Callable[[Any], object]]


class Runner:
    """A button that runs a task in a worker process.

    Args:
        label: The button's text.
        prepare: Returns what to do at the time of the click, and the function that gets its result in another thread.
    """

    def __init__(self, label: str, prepare: Callable[[], Run]) -> None:
        self._prepare = prepare
        self._worker: Worker | None = None
        self._thread: threading.Thread | None = None
        self._wanted = True
        self.button = button(label, self.start, "ls-primary")
        self._bar = make(ipywidgets.FloatProgress, "ls-progress", max=1)
        self._stage = html("ls-stage")
        self._running = box("ls-running ls-hidden", button("Cancel", self.cancel), self._bar)
        self.widget = box("ls-runner", self.button, self._running, self._stage)

    @property
    def is_running(self) -> bool:
        return self._thread is not None and self._thread.is_alive()

    def start(self) -> None:
        if self.is_running:
            return
        run = None
        with reporting(self._stage):
            run = self._prepare()
        if run is not None:
            if not (self._worker and self._worker.is_alive):
                self._worker = Worker()
            self._wanted = True
            self._progress(0, 1, "Starting the engine")
            self._show_running(True)
            self._thread = threading.Thread(target=self._follow, args=(self._worker, *run), daemon=True)
            self._thread.start()

    def cancel(self) -> None:
        """Ends the run. What it had measured is shown."""
        if self._worker and self.is_running:
            self._worker.stop()
            self.wait()

    def abandon(self) -> None:
        """Ends a run whose subject has gone, and shows nothing of it. It returns without waiting."""
        self._wanted = False
        if self._worker and self.is_running:
            self._worker.stop()
        self._stage.value = ""

    def wait(self) -> None:
        if self._thread:
            self._thread.join()

    def run(self) -> None:
        """Presses the button, and waits for the end."""
        if not self._wanted:
            self.wait()
        self.start()
        self.wait()

    def close(self) -> None:
        self.abandon()
        if self._worker:
            self._worker.stop()
        self.wait()

    def _follow(self, worker: Worker, task: Task, finished: Callable[[Any], object]) -> None:
        try:
            result = worker.run(task, self._progress)
            if result is not None and self._wanted:
                finished(result)
            self._stage.value = markup.muted("Cancelled.") if worker.stopped and self._wanted else ""
        except LayerscopeError as error:
            self._stage.value = markup.error(str(error))
        finally:
            self._show_running(False)

    def _progress(self, done: int, total: int, stage: str) -> None:
        self._bar.value, self._stage.value = done / total, markup.muted(f"{stage}…")

    def _show_running(self, running: bool) -> None:
        show(self.button, not running)
        show(self._running, running)
