"""The layer builder: a form, the verdicts on its layer, their fixes and their times."""

import dataclasses
import functools
from pathlib import Path
from typing import TYPE_CHECKING

import ipywidgets

from layerscope_engine.base.errors import LayerscopeError, brief
from layerscope_engine.formats.layer_json import layer_to_json, load_layer
from layerscope_engine.layers import LAYER_TYPES, Convolution2d, Layer, layer_type
from layerscope_engine.profiles.records import BackendRecord, ProfileRecord, ProfileRequest
from layerscope_engine.support import DEFAULT_TARGET, PlanOptions, Target, Verdict, backends_of, support
from layerscope_engine.tensors import DataType
from layerscope_engine.transforms.fixes import LayerFix

from ...api.fixing import fixes
from ...api.profiling import Profile
from ...api.reproducing import reproducer
from ...render import markup
from ...render.components import Card, verdict_card
from ...render.fixes import fix_card
from ...tables import support_matrix
from ..base import View, box, button, control, html, make, menu, offer, set_class, show
from ..panes import Cards, pages
from ..reproducers import reproducer_row
from ..runner import Runner
from ..transfer import Code, download, upload
from ..verdicts import time_line
from ..worker import Task, profiling
from .form import LayerForm
from .presets import presets, typical_layer
from .sweep import SweepPanel

if TYPE_CHECKING:
    import pandas as pd

_BUDGET_SECONDS = 1.0
_CODE, _SWEEP = "Code", "Sweep"


class LayerBuilder(View):
    """Builds one layer in a form, and judges it on every backend at each edit.

    Args:
        layer: The layer to open on, or the name of a type for a typical layer of it.
        target: The build of Arm NN, such as "armv8.0".
    """

    def __init__(self, layer: Layer | str = Convolution2d.kind, *, target: Target | str = DEFAULT_TARGET) -> None:
        first = _layer_of(layer)
        super().__init__("ls-builder", target)
        self.verdicts: dict[str, Verdict] = {}
        """On `layer`, by backend."""
        self.profile: Profile | None = None
        """The times of `layer`, once it has been run."""
        self._case: tuple[Layer, str] | None = None
        self._fixes: dict[str, list[LayerFix]] = {}
        self._before_fix: list[Layer] = []
        self._form, self._runner = LayerForm(self._edited), Runner("Run and time", self._task, self._timed)
        self._sweep = SweepPanel(lambda: (self.layer, self.target))
        self._closing += [self._runner.close, self._sweep.close, self._form.close_spare]

        self._kind = control(ipywidgets.Dropdown, "Layer type", self._kind_chosen, options=sorted(LAYER_TYPES))
        dtypes = menu("Data type", "Set all to…", self._retype)
        offer(dtypes, [(dtype.value, dtype) for dtype in DataType])
        known = menu("Preset", "From a network…", lambda name: setattr(self, "layer", presets()[name]))
        offer(known, [(name, name) for name in presets()])
        self._notice, self._about, self._caption = html(), html(), html()
        files = box(
            "ls-buttons",
            upload("Load JSON", [".json"], self._load_file, self._notice),
            download("Save JSON", lambda: (f"{self.layer.kind}.json", layer_to_json(self.layer)), self._notice),
        )
        self._cards, self._code = make(Cards, "ls-verdicts"), make(Code, label="Copy as Python")
        self._undo = button("Undo the fix", self.undo, "ls-hidden")
        reproducers = reproducer_row("This layer for a bug report", lambda: reproducer(self.layer))
        sharing = box("ls-stack", self._code, reproducers)
        self._page, below = pages("More", {_CODE: sharing, _SWEEP: self._sweep.widget}, self._show_page)
        self._arrange(
            "Layer builder",
            box("ls-toolbar", self._kind, dtypes, known, files),
            self._notice,
            box(
                "ls-columns",
                box("ls-stack", self._about, self._form.widget),
                box("ls-stack", box("ls-row", self._runner.widget, self._undo), self._cards, self._caption),
            ),
            self._page,
            below,
        )
        self.layer = first

    @property
    def layer(self) -> Layer:
        """The last layer that the form made. Set it to open another."""
        return self._form.layer

    @layer.setter
    def layer(self, given: Layer | str) -> None:
        self._open(_layer_of(given), [])

    @property
    def table(self) -> "pd.DataFrame":
        """The layer's row of the support matrix."""
        return support_matrix(self.layer, target=self.target)

    @property
    def sweep(self) -> "pd.DataFrame | None":
        """The table of the last sweep."""
        return self._sweep.table

    def run(self) -> Profile | None:
        """Presses "Run and time", and waits for the result."""
        self._runner.run()
        return self.profile

    def undo(self) -> None:
        """Goes back to the layer as it was before the last fix."""
        if self._before_fix:
            self._open(self._before_fix[-1], self._before_fix[:-1])

    def refresh(self) -> None:
        self._form.changed()

    def _open(self, layer: Layer, before_fix: list[Layer]) -> None:
        self._before_fix = before_fix
        show(self._undo, before_fix)
        with self._form.quiet:
            self._kind.value = layer.kind
        self._notice.value = ""
        self._about.value = markup.heading(layer.kind, (type(layer).__doc__ or "").partition("\n")[0].replace("`", ""))
        self._form.load(layer)

    def _kind_chosen(self) -> None:
        if not self._form.quiet:
            self.layer = self._kind.value

    def _load_file(self, file: Path) -> None:
        self.layer = load_layer(file)

    def _retype(self, dtype: DataType) -> None:
        self._form.draft.retype(dtype)
        self._form.redraw()

    def _edited(self, layer: Layer | None) -> None:
        """While an entry is wrong, the last verdicts stay, dimmed."""
        if layer:
            if (layer, self.target) != self._case:
                self._runner.abandon()
                self._case, self.profile, self._fixes = (layer, self.target), None, {}
            self.verdicts = {backend.name: support(layer, backend, self.target) for backend in backends_of(None)}
            self._show_cards()
            self._show_page()
        set_class(self, "ls-stale", layer is None)

    def _show_page(self) -> None:
        if self._page.value == _CODE:
            self._code.text = self.layer.to_python()
        else:
            self._sweep.follow()

    def _show_cards(self) -> None:
        results = {result.backend: result for result in self.profile.record.backends} if self.profile else {}
        cards = []
        for name, verdict in self.verdicts.items():
            cards.append(self._verdict_card(verdict, results.get(name)))
            cards += map(self._fix_card, self._fixes.get(name, ()))
        self._cards.show(cards)
        self._caption.value = markup.notes([self.profile.caption] if self.profile else [])

    def _verdict_card(self, verdict: Verdict, result: BackendRecord | None) -> Card:
        card, name = verdict_card(verdict, verdict.reasons), verdict.backend
        body, actions = card.body, {}
        if result and verdict.loads:
            body += time_line(result) or markup.notes([" ".join(["No time.", *result.notes])])
        if self._fixes.get(name) == []:
            body += markup.notes(["No fix is known."])
        elif name not in self._fixes and (not verdict.runs or verdict.warnings):
            actions[f"Find fixes for {name}"] = functools.partial(self._find_fixes, name)
        return Card(body, card.colour, actions)

    def _find_fixes(self, backend: str) -> None:
        self._fixes[backend] = fixes(self.layer, backend, target=self.target)
        self._show_cards()

    def _fix_card(self, fix: LayerFix) -> Card:
        """The form holds one layer, so of a chain the user opens one of each type."""
        by_kind = {layer.kind: layer for layer in fix.layers}
        labels = {"Apply" if len(fix.layers) == 1 else f"Open its {kind}": layer for kind, layer in by_kind.items()}
        history = [*self._before_fix, self.layer]
        return dataclasses.replace(
            fix_card(fix), actions={label: functools.partial(self._open, to, history) for label, to in labels.items()}
        )

    def _task(self) -> Task:
        if self._form.draft.errors:
            raise LayerscopeError("Mend the marked entry first.")
        return profiling(
            ProfileRequest(self.layer, backends_of(None), PlanOptions.of(target=self.target), budget=_BUDGET_SECONDS)
        )

    def _timed(self, record: ProfileRecord) -> None:
        self.profile = Profile(record)
        self._show_cards()


def _layer_of(given: object) -> Layer:
    if not isinstance(given, Layer | str | type):
        raise LayerscopeError(f"Expected a layer or the name of a layer type, not {brief(given)}.")
    return given if isinstance(given, Layer) else typical_layer(layer_type(given).kind)
