"""The device view: the command to run on a device, and what its log says about warnings and times."""

from collections.abc import Mapping
from pathlib import Path

import ipywidgets
import traitlets

from layerscope_engine.armnn.logs.lines import read_log
from layerscope_engine.base.errors import LayerscopeError
from layerscope_engine.base.files import PathLike
from layerscope_engine.profiles.device_records import device_record
from layerscope_engine.support import DEFAULT_TARGET, PlanOptions, Target

from ..api.devices import DeviceComparison, compare_with_device, device_command
from ..api.explaining import Explanation, explain
from ..api.planning import Plan, plan
from ..api.profiling import Profile
from ..api.samples import sample_path
from ..render import markup
from ..render.components import stack
from ..render.explanations import explanation_html
from ..render.profiles import device_html
from .base import Quiet, box, button, control, html, make, reporting, show
from .opener import ViewOfModel
from .panes import pages, tabs
from .timings import Timings
from .transfer import Code, download, upload

_WARNINGS, _TIMES, _JOINED = "Warnings", "Times", "Against the plan"
_DEVICE, _SAMPLE = "a device", "fallback.tflite"
_NEEDS = markup.empty("Nothing to set side by side", "This needs a log with a profile in it, and the model that ran.")


class DeviceView(ViewOfModel):
    """Reads what Arm NN printed on a device. With the model, it names the layers and checks the plan.

    Args:
        model: The model that ran: anything that `ls.load` takes.
        log: The file of a log to open on.
        shapes: The shapes of a model's inputs, by name.
        target: The build of Arm NN, such as "armv8.0".
    """

    plan = traitlets.Instance(Plan, allow_none=True, help="What to check. Left unset, the model's default plan.")
    host = traitlets.Instance(Profile, allow_none=True, help="This host's times, to set beside the device's.")

    def __init__(
        self,
        model: object = None,
        log: PathLike | None = None,
        *,
        shapes: Mapping[str, object] | None = None,
        target: Target | str = DEFAULT_TARGET,
    ) -> None:
        super().__init__("ls-device", model, shapes, target)
        self.explanation: Explanation | None = None
        self.profile: Profile | None = None
        """The device's, if the log holds one."""
        self.comparison: DeviceComparison | None = None
        self._log, self._quiet = "", Quiet()
        self._command, self._notice = make(Code), html()
        self._pasted = control(ipywidgets.Textarea, "Log", self._take_pasted, "ls-cell", placeholder="Paste it here")
        self._warnings, self._no_times, self._joined = html("ls-report"), html(), html("ls-report")
        self._timings, self._network = Timings(lambda: self.plan or self.model), tabs("Network", [""], self._join)
        save = download(
            "CSV", lambda: ("device.csv", self.comparison.to_csv() if self.comparison else ""), self._notice
        )
        self._join_bar = box("ls-row", self._network, box("ls-buttons", save))
        self._page, content = pages(
            "What the log says",
            {
                _WARNINGS: self._warnings,
                _TIMES: box("ls-stack", self._no_times, self._timings.widget),
                _JOINED: box("ls-stack", self._join_bar, self._joined),
            },
        )
        self._results = box("ls-stack", self._page, content)
        self._sample = button("Try a sample", self._take_sample)
        sources = box("ls-buttons", self._sample, upload("Upload log", [], self.read, self._notice))
        self._arrange(
            "Device",
            self._opener.widget,
            html(value=markup.heading("1. Run this on the device", "It writes Arm NN's warnings and its profile.")),
            self._command,
            box("ls-row", html(value=markup.heading("2. Bring its log here", "Any log of Arm NN's will do.")), sources),
            self._pasted,
            self._notice,
            self._results,
        )
        self.observe(lambda _: self.refresh(), ["plan", "host"])
        self.refresh()
        if log is not None:
            self.read(log)

    def read(self, path: PathLike, device: str = _DEVICE) -> None:
        """Opens a log's file. `device` names the machine in tables and plots."""
        self._take(read_log(path), Path(path).name, device)
        with self._quiet:
            self._pasted.value, self._pasted.placeholder = "", f"Showing {Path(path).name}. Paste another log here."

    def refresh(self) -> None:
        with reporting(self._notice):
            self._command.text = self._command_text()
            subject = self._own_plan() or self.model
            self.explanation = explain(f"{self._log}\n", subject, target=self.target) if self._log.strip() else None
        self._warnings.value = explanation_html(self.explanation) if self.explanation else ""
        self._page.badges = {_WARNINGS: len(self.explanation.groups) if self.explanation else 0}
        self._join()
        show(self._results, self.explanation)
        show(self._sample, not self.model or self.model.name == _SAMPLE)  # It would take the open model's place.

    def _own_plan(self) -> Plan | None:
        return self.plan if self.plan and self.plan.model is self.model else None

    def _command_text(self) -> str:
        name, made = self.model.name if self.model else "model.tflite", self._own_plan()
        return device_command(name, made.options if made else PlanOptions.of())

    def _take_pasted(self) -> None:
        if not self._quiet:
            self._pasted.placeholder = "Paste it here"
            self._take(self._pasted.value, "The pasted log", _DEVICE)

    def _take_sample(self) -> None:
        self.model = sample_path(_SAMPLE)
        self.read(sample_path("fallback.log"), "an emulated Arm CPU")

    def _take(self, log: str, name: str, device: str) -> None:
        self._log, self.profile = log, None
        try:
            self.profile = Profile(device_record(log, name, device))
            self._no_times.value = markup.notes(self.profile.notes)
        except LayerscopeError as error:
            self._no_times.value = markup.empty("No times", str(error))
        self._timings.show(self.profile)
        with self._quiet:
            self._network.offer([result.backend for result in self.profile.record.backends] if self.profile else [""])
        self.refresh()
        self._page.value = _TIMES if self.profile and not (self.explanation and self.explanation.groups) else _WARNINGS

    def _join(self) -> None:
        if self._quiet:
            return
        self.comparison, shown = None, _NEEDS
        if self.profile and self.model:
            try:
                made = self._own_plan() or plan(self.model, target=self.target)
                self.comparison = both = compare_with_device(made, self.profile, self.host, network=self._network.value)
                shown = stack(device_html(both), markup.plot(both.plot, "The device beside this host"))
            except LayerscopeError as error:
                shown = markup.error(str(error))
        self._joined.value = shown
        show(self._network, len(self._network.options) > 1)
        show(self._join_bar, self.comparison)
