"""The device view: the command to run on a device, and what its log says about warnings and times."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import ipywidgets

from layerscope_engine.armnn import execute_network
from layerscope_engine.armnn.logs.explanation import lacks_float16
from layerscope_engine.armnn.logs.lines import read_log
from layerscope_engine.armnn.logs.messages import messages_in
from layerscope_engine.base.errors import LayerscopeError
from layerscope_engine.base.file_kinds import Kind, kind_of
from layerscope_engine.base.files import PathLike, checked_path
from layerscope_engine.profiles.device_records import MEASURED_BY, device_record
from layerscope_engine.support import DEFAULT_TARGET, Target

from ..api.devices import DeviceComparison, compare_with_device
from ..api.explaining import Explanation, explain
from ..api.planning import Plan
from ..api.profiling import Profile, load_profile
from ..api.samples import sample_path
from ..render import markup
from ..render.explanations import explanation_html
from ..tables.timings import total_seconds
from .background import Derived, Job
from .base import box, button, control, html, make, on_edit, show
from .device_table import AgainstThePlan
from .frame import ViewOfModel
from .panes import pages, tabs
from .state import State
from .timings import Timings
from .transfer import Code, upload

_WARNINGS, _TIMES, _JOINED = "Warnings", "Times", "Against the plan"
_WHAT_IT_DOES = "It logs the warnings and the times."
_DEVICE, _SAMPLE = "a device", "fallback.tflite"
_WITHOUT_FLOAT16 = "armv8.0"


@dataclass(frozen=True, eq=False)
class _Log:
    text: str
    profile: Profile | None
    why_no_times: str = ""

    @classmethod
    def of(cls, text: str, name: str, device: str) -> "_Log":
        try:
            return cls(text, Profile(device_record(text, name, device)))
        except LayerscopeError as error:
            return cls(text, None, str(error))


@dataclass(frozen=True, eq=False)
class _Reading:
    """What a log says of the open model."""

    explanation: Explanation | None
    comparison: DeviceComparison | None
    why_no_comparison: str = ""


def _read(log: _Log, subject: object, target: Target, host: Profile | None, network: str) -> _Reading:
    explanation = explain(f"{log.text}\n", subject, target=target) if log.text else None
    if not (log.profile and subject):
        return _Reading(explanation, None, "This needs a log with a profile in it, and the model that ran.")
    try:
        return _Reading(explanation, compare_with_device(subject, log.profile, host, network=network, target=target))
    except LayerscopeError as error:
        return _Reading(explanation, None, str(error))


class DeviceView(ViewOfModel):
    """Reads what Arm NN printed on a device. With the model, it names the layers and checks the plan.

    Args:
        model: The model that ran: anything that `ls.load` takes.
        log: The file of a log to open on.
        shapes: The shapes of a model's inputs, by name.
        target: The build of Arm NN, such as "armv8.0".
        state: The workbench's, for a view that is a part of it.
    """

    def __init__(
        self,
        model: object = None,
        log: PathLike | None = None,
        *,
        shapes: Mapping[str, object] | None = None,
        target: Target | str = DEFAULT_TARGET,
        state: State | None = None,
    ) -> None:
        super().__init__("ls-device", model, shapes, target, state)
        self._log: _Log | None = None
        self._readings = Derived[_Reading](self._state.render)
        self._target_from_log: Target | None = None
        self._command, self._about_command, self._notice, self._remark = make(Code), html(), html(), html()
        self._pasted = control(ipywidgets.Textarea, "Log", classes="ls-cell", placeholder="Paste it here")
        on_edit(self._pasted, self._quiet, self._take_pasted)
        self._warnings, self._no_times = html("ls-report"), html()
        self._timings, self._network = Timings(self._state.lock, self._lead_of_report), tabs("Network", [""])
        on_edit(self._network, self._quiet, lambda _: self._state.render())
        self._joined = AgainstThePlan(self._network)
        times = box("ls-stack ls-fill", self._no_times, self._timings.widget)
        contents = {_WARNINGS: self._warnings, _TIMES: times, _JOINED: self._joined.widget}
        self._page, content = pages("What the log says", contents, self._state.render)
        self._results = box("ls-stack ls-fill", self._page, content)
        self._sample = button("Try a sample", self._take_sample)
        self._arrange("Device", self._steps(), self._notice, self._remark, self._results)
        if log is not None:
            self.read(log)

    def _steps(self) -> Any:
        sources = box("ls-buttons", self._sample, upload("Upload log", [], self.read, self._notice))
        first = box("ls-row ls-column-head", self._about_command)
        second = box("ls-row", html(value=markup.heading("2. Bring its log here", "Any of Arm NN's will do.")), sources)
        origin = html("ls-caption", markup.muted(execute_network.WHERE_FROM))
        halves = box("ls-stack", first, self._command, origin), box("ls-stack", second, self._pasted)
        return box("ls-columns ls-halves", *halves)

    @property
    def profile(self) -> Profile | None:
        """The device's times, if the log holds them."""
        return self._log.profile if self._log else None

    @property
    def explanation(self) -> Explanation | None:
        """What the log's warnings mean."""
        reading = self._finished_reading()
        return reading.explanation if reading else None

    @property
    def comparison(self) -> DeviceComparison | None:
        """The device's times beside the plan and this host's."""
        reading = self._finished_reading()
        return reading.comparison if reading else None

    def read(self, path: PathLike, device: str = _DEVICE) -> None:
        """Opens a log's file, or a device's profile that was saved. `device` names the machine in tables and plots."""
        if kind_of(checked_path(path)) is Kind.PROFILE:
            log = _Log("", saved := load_profile(path))
            if saved.record.measured_by != MEASURED_BY:
                raise LayerscopeError(f"{path} holds this host's times. Open it in the Profile view.")
        else:
            log = _Log.of(read_log(path), Path(path).name, device)
        self._take(log)
        with self._quiet:
            self._pasted.value, self._pasted.placeholder = "", f"Showing {Path(path).name}. Paste another log here."

    def _take_pasted(self, text: str) -> None:
        self._pasted.placeholder = "Paste it here"
        self._take(_Log.of(text, "The pasted log", _DEVICE) if text.strip() else None)

    def _take_sample(self) -> None:
        self.model = sample_path(_SAMPLE)
        self.read(sample_path("fallback.log"), "an emulated Arm CPU")

    def _take(self, log: _Log | None) -> None:
        state, messages = self._state, messages_in(log.text if log else "")
        with state.changing():
            self._log, self._target_from_log = log, None
            with self._quiet:
                self._network.offer([r.backend for r in self.profile.record.backends] if self.profile else [""])
            if state.target.fp16 and lacks_float16(messages):
                board = state.target.board
                state.choose(target=Target.on(board, _WITHOUT_FLOAT16) if board else _WITHOUT_FLOAT16)
                self._target_from_log = state.target
            self._page.value = _TIMES if self.profile and not messages else _WARNINGS

    def _lead_of_report(self) -> Plan | None:
        return self._state.required_plan() if self.model else None

    def _reading(self) -> Job[_Reading] | None:
        """The job that reads the log. There is none until the model has its plan."""
        state = self._state
        with state.lock:
            log, judged, host, network, target = (
                self._log,
                state.shown,
                state.profile,
                self._network.value,
                state.target,
            )
            if log is None or (state.model and not judged):
                return None
            if host and not any(map(total_seconds, host.record.backends)):
                host = None
            # Alone, the view has no choice of backends or route, so those follow from the log.
            subject = judged and (judged.plan.model if self._is_alone else judged.plan)
            key = log, judged, target, host, network
            return self._readings.job(key, lambda: _read(log, subject, target, host, network))

    def _finished_reading(self) -> _Reading | None:
        self._state.wait()
        job = self._reading()
        return job.result() if job else None

    def _render(self) -> None:
        state = self._state
        self._show_command()
        show(self._sample, not state.model or state.model.name == _SAMPLE)  # It would take the open model's place.
        job, planning = self._reading(), state.planning
        reading = job.value if job else None
        show(self._results, reading)
        if error := (job.error if job else planning.error if planning else ""):
            self._remark.value = markup.error(error)
        elif self._log and not reading and not state.pending:
            self._remark.value = markup.busy("Reading the log…")
        else:
            followed = f"The log says that the device has no Float16 kernels, so the target is now {state.target.name}."
            self._remark.value = markup.notes([followed if self._target_from_log is state.target else ""])
        if self._log and reading:
            self._show_reading(self._log, reading)

    def _show_command(self) -> None:
        try:
            self._command.text, about = ("", _WHAT_IT_DOES) if self._state.pending else self._command_and_hint()
        except LayerscopeError as error:
            self._command.text, about = "", str(error)
        self._about_command.value = markup.heading("1. Run this on the device", about)
        show(self._command, self._command.text)

    def _command_and_hint(self) -> tuple[str, str]:
        model, options = self._state.model, self._state.options
        name, hint = execute_network.file_name(model, options) if model else "model.tflite", _WHAT_IT_DOES
        if name is None:
            name, hint = self._state.download_name, "Download the .tflite first."
            options = options if options.route == "delegate" else replace(options, route=None)
        elif model and name != model.name:
            hint = f"Copy the model there as {name}."
        return execute_network.command(name, options, model), hint

    def _show_reading(self, log: _Log, reading: _Reading) -> None:
        state, explanation = self._state, reading.explanation
        if self._drawn.changed("warnings", reading):
            saved = markup.empty("No warnings", "A saved profile holds only times.")
            self._warnings.value = explanation_html(explanation) if explanation else saved
            self._page.badges = {_WARNINGS: len(explanation.groups) if explanation else 0}
            notes = markup.folded(log.profile.notes) if log.profile else ""
            self._no_times.value = notes if log.profile else markup.empty("No times", log.why_no_times)
        if self._page.value == _TIMES:
            self._timings.render(log.profile, {}, id(log), state.model if reading.comparison else None)
        elif self._page.value == _JOINED:
            self._joined.render(reading.comparison, reading.why_no_comparison, id(log))
