"""The download of the open model as a .tflite, with the check of that file."""

import contextlib
import time
from pathlib import Path

from layerscope_engine.base.wording import percent
from layerscope_engine.formats import load
from layerscope_engine.formats.tflite import TfLiteSource
from layerscope_engine.transforms.fixes import ModelFix

from ..api.exporting import with_verification, written_and_read_back
from ..api.fixing import Fixes, repair
from ..api.saving import planned_as_tflite
from ..api.verifying import given_samples
from ..render import markup
from ..render.exports import file_check_html
from .base import Drawn, box, button, entry, html, show, unquoted
from .state import State
from .transfer import download, written

_SECONDS_BETWEEN_DRAWINGS = 0.3


class Exporter:
    """`controls` go beside the list of changes, and `report` below it. A report goes when its model or options do."""

    def __init__(self, state: State, notice: object) -> None:
        self._state, self._drawn, self._last_drawing = state, Drawn(), 0.0
        self._inputs = entry("Check on", classes="ls-inline", placeholder="Random, or a .npy or .npz file")
        self._text = html()
        self.controls = box("ls-export", self._inputs, download("Download .tflite", self._file, notice))
        self.report = box("ls-file-check", self._text, button("Close", lambda: self._show("")))
        self._show("")

    def render(self) -> None:
        if self._drawn.changed("case", self._state.case, self._state.pending):
            self._show("")

    def _show(self, content: str) -> None:
        self._text.value = content
        show(self.report, content)

    def _file(self) -> tuple[str, bytes]:
        state = self._state
        with state.lock:
            name, case, versions = state.download_name, state.case, state.versions
        plan = state.required_plan()
        original = load(versions[0].model, versions[-1].shapes)
        samples = given_samples(original, unquoted(self._inputs.value) or None)

        def report(content: str) -> None:
            with state.lock:
                self._show(content if state.case == case else "")

        def tick(done: int, total: int, label: str) -> None:
            if time.monotonic() > self._last_drawing + _SECONDS_BETWEEN_DRAWINGS:
                self._last_drawing = time.monotonic()
                report(markup.busy(f"{label}: {percent(round(done / total, 2))}"))

        def write(file: Path) -> None:
            if isinstance(plan.model.source, TfLiteSource):
                before, after, applied = plan, plan, Fixes[ModelFix]([], "", plan.options)
            else:
                before = planned_as_tflite(plan.model, plan.options)
                after, applied = repair(before, progress=tick)
            made = written_and_read_back(before, after, applied, file, name)
            report(file_check_html(with_verification(made, original, samples or None, tick)))

        with contextlib.ExitStack() as on_failure:
            on_failure.callback(report, "")
            result = written(name, write)
            on_failure.pop_all()
        return result
