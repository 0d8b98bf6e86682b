"""The layer builder: a form, the verdicts on its layer, and their times."""

from pathlib import Path
from typing import TYPE_CHECKING

import ipywidgets

from layerscope_engine.backends import DEFAULT_TARGET, Target, Verdict, backends_of, support
from layerscope_engine.errors import LayerscopeError, brief
from layerscope_engine.layers import LAYER_TYPES, Convolution2d, Layer, layer_type
from layerscope_engine.layers.saving import layer_to_json, load_layer
from layerscope_engine.runtime.records import ProfileRecord, ProfileRequest
from layerscope_engine.tensors import DataType

from ...profiling import Profile
from ...style import STATUS_LOOKS
from ...tables import support_matrix
from .. import markup
from ..base import View, box, control, html, make, menu, offer, set_class
from ..panes import Card, Cards
from ..runner import Runner
from ..transfer import Code, download, upload
from ..verdicts import status_line, time_line, verdict_card
from ..worker import Task, portable, profiling
from .form import LayerForm
from .presets import presets

if TYPE_CHECKING:
    import pandas as pd

_BUDGET_SECONDS = 1.0


class LayerBuilder(View):
    """Builds one layer in a form, and judges it on every backend at each edit.

    It opens on a layer, or on a typical layer of the type with that name.
    """

    def __init__(self, layer: Layer | str = Convolution2d.kind, *, target: Target | str = DEFAULT_TARGET) -> None:
        first = _layer_of(layer)
        super().__init__("ls-builder", target)
        self._form, self._runner = LayerForm(self._edited), Runner("Run and time", self._task, self._timed)
        self._closing += [self._runner.close, self._form.close_spare]
        self.verdicts: dict[str, Verdict] = {}
        """On `layer`, by backend."""
        self.profile: Profile | None = None
        """The times of `layer`, once it has been run."""
        self._timed_case: tuple[Layer, str] | None = None

        self._kind = control(ipywidgets.Dropdown, "Layer type", self._kind_chosen, options=sorted(LAYER_TYPES))
        dtypes = menu("Data type", "Set all to…", self._retype)
        offer(dtypes, [(dtype.value, dtype) for dtype in DataType])
        known = menu("Preset", "From a known network…", self._take_preset)
        offer(known, [(name, name) for name in presets()])
        self._notice, self._about, self._caption = html(), html(), html("ls-caption")
        files = box(
            "ls-buttons",
            upload("Load JSON", [".json"], self._load_file, self._notice),
            download("Save JSON", lambda: (f"{self.layer.kind}.json", layer_to_json(self.layer)), self._notice),
        )
        self._tiles, self._reasons = make(Cards, "ls-tiles"), make(Cards, "ls-reasons")
        self._code = make(Code, label="Copy as Python")
        self._arrange(
            "Layer builder",
            box("ls-toolbar", self._kind, dtypes, known, files),
            self._notice,
            self._tiles,
            box("ls-row", self._runner.widget, self._caption),
            box(
                "ls-columns",
                box("ls-stack", self._about, self._form.widget),
                box("ls-stack", self._reasons, self._code),
            ),
        )
        self.layer = first

    @property
    def layer(self) -> Layer:
        """The last layer that the form made. Set it to open another."""
        return self._form.layer

    @layer.setter
    def layer(self, given: Layer | str) -> None:
        layer = _layer_of(given)
        with self._form.quiet:
            self._kind.value = layer.kind
        self._notice.value = ""
        self._about.value = markup.heading(layer.kind, (type(layer).__doc__ or "").partition("\n")[0].replace("`", ""))
        self._form.load(layer)

    @property
    def table(self) -> "pd.DataFrame":
        """The layer's row of the support matrix."""
        return support_matrix(self.layer, target=self.target)

    def run(self) -> Profile | None:
        """Presses "Run and time", and waits for the result."""
        self._runner.run()
        return self.profile

    def refresh(self) -> None:
        self._form.changed()

    def _kind_chosen(self) -> None:
        if not self._form.quiet:
            self.layer = self._kind.value

    def _take_preset(self, name: str) -> None:
        self.layer = presets()[name]

    def _load_file(self, file: Path) -> None:
        self.layer = load_layer(file)

    def _retype(self, dtype: DataType) -> None:
        self._form.draft.retype(dtype)
        self._form.redraw()

    def _edited(self, layer: Layer | None) -> None:
        """While an entry is wrong, the last verdicts stay, dimmed."""
        if layer:
            if (layer, self.target) != self._timed_case:
                self._runner.abandon()
                self.profile = None
            self.verdicts = {backend.name: support(layer, backend, self.target) for backend in backends_of(None)}
            self._show_tiles()
            self._reasons.show(self._reason_cards())
            self._code.text = layer.to_python()
        set_class(self, "ls-stale", layer is None)

    def _reason_cards(self) -> list[Card]:
        return [verdict_card(v, v.reasons) for v in self.verdicts.values() if v.reasons or v.warnings]

    def _show_tiles(self) -> None:
        results = {result.backend: result for result in self.profile.record.backends} if self.profile else {}
        tiles = []
        for name, verdict in self.verdicts.items():
            look, result = STATUS_LOOKS[verdict.status], results.get(name)
            said = [*map(str, verdict.reasons), *(f"Warning: {warning}" for warning in verdict.warnings), look.meaning]
            if result and verdict.runs:
                said.insert(0, " ".join(["No time.", *result.notes]))
            gist = (result and time_line(result)) or markup.tag("p.ls-gist", said[0], title=said[0])
            tiles.append(Card(status_line(verdict) + gist, look.colour))
        self._tiles.show(tiles)
        self._caption.value = markup.muted(self.profile.caption) if self.profile else ""

    def _task(self) -> Task:
        if self._form.draft.errors:
            raise LayerscopeError("Mend the marked entry first.")
        self._timed_case = self.layer, self.target
        request = ProfileRequest(self.layer, portable(None), self.target, budget=_BUDGET_SECONDS, peaks=False)
        return profiling(request)

    def _timed(self, record: ProfileRecord) -> None:
        self.profile = Profile(record)
        self._show_tiles()


def _layer_of(given: object) -> Layer:
    if not isinstance(given, Layer | str | type):
        raise LayerscopeError(f"Expected a layer or the name of a layer type, not {brief(given)}.")
    return given if isinstance(given, Layer) else layer_type(given).sample()
