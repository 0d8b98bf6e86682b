"""The layer builder: a form, the verdicts on its layer, their fixes and their times."""

import dataclasses
import functools
from pathlib import Path
from typing import TYPE_CHECKING, Any

import ipywidgets

from layerscope_engine.base.errors import LayerscopeError, brief
from layerscope_engine.formats.layer_json import layer_to_json, load_layer
from layerscope_engine.layers import LAYER_TYPES, Convolution2d, Layer, layer_type
from layerscope_engine.profiles.records import BackendRecord, ProfileRecord, ProfileRequest
from layerscope_engine.support import BUILT_IN, DEFAULT_TARGET, PlanOptions, Target, Verdict, backends_of, support
from layerscope_engine.tensors import DataType
from layerscope_engine.transforms.fixes import LayerFix

from ...api.fixing import fixes
from ...api.profiling import Profile
from ...api.reproducing import reproducer
from ...render import markup
from ...render.components import Card, verdict_card
from ...render.fixes import fix_card
from ...tables import support_matrix
from ..background import Derived
from ..base import box, button, control, html, make, menu, offer, on_edit, set_class, show
from ..frame import View
from ..panes import Cards, pages
from ..reproducers import reproducer_row
from ..runner import Run, Runner
from ..state import State
from ..state.profiles import Profiles
from ..sweep import SweepPanel, Swept
from ..transfer import Code, download, upload
from ..verdicts import time_line
from ..worker import profiling
from .form import LayerForm
from .presets import presets, typical_layer

if TYPE_CHECKING:
    import pandas as pd

_BUDGET_SECONDS = 1.0
_LAYER, _CODE, _SWEEP = "Layer", "Code", "Sweep"


class LayerBuilder(View):
    """Builds one layer in a form, and judges it on every backend at each edit.

    Args:
        layer: The layer to open on, or the name of a type for a typical layer of it.
        target: The build of Arm NN, such as "armv8.0".
        state: The workbench's, for a view that is a part of it.
    """

    def __init__(
        self,
        layer: Layer | str = Convolution2d.kind,
        *,
        target: Target | str = DEFAULT_TARGET,
        state: State | None = None,
    ) -> None:
        first = _layer_of(layer)
        super().__init__("ls-builder", target, state)
        state = self._state
        self.verdicts: dict[str, Verdict] = {}
        """On `layer`, by backend."""
        self._profiles, self._searches = Profiles(), Derived[dict[str, list[LayerFix]]](state.render)
        self._fixes_wanted: tuple[str, ...] = ()
        self._form, self._runner = LayerForm(self._edited), Runner("Run and time", self._prepare)
        self._sweep = SweepPanel(lambda: self._case(self._valid_layer()), state.render)
        self._closing += [self._runner.close, self._sweep.close, self._form.close_spare]

        self._notice, self._about, self._caption = html(), html(), html()
        self._cards, self._code = make(Cards, "ls-verdicts"), make(Code, label="Copy as Python")
        reproducers = reproducer_row(
            "This layer for a bug report", lambda: reproducer(self._valid_layer()), self._notice
        )
        self._no_code = html(value=markup.empty("An entry is wrong", "Mend it to see the layer as Python."))
        verdicts = box("ls-stack ls-side", box("ls-row", self._runner.widget), self._cards, self._caption)
        contents = {
            _LAYER: box("ls-columns ls-fill", box("ls-stack ls-side", self._about, self._form.widget), verdicts),
            _CODE: box("ls-stack", self._no_code, self._code, reproducers),
            _SWEEP: self._sweep.widget,
        }
        self._page, below = pages("About the layer", contents, self._edited)
        files = box(
            "ls-buttons",
            upload("Load JSON", [".json"], self._load_file, self._notice),
            download("Save JSON", self._saved, self._notice),
        )
        toolbar = self._toolbar()
        self.layer = first
        self._arrange("Layer builder", toolbar, box("ls-tab-row", self._page, files), self._notice, below)

    def _toolbar(self) -> Any:
        self._kind = control(ipywidgets.Dropdown, "Layer type", classes="ls-inline", options=sorted(LAYER_TYPES))
        on_edit(self._kind, self._quiet, lambda kind: setattr(self, "layer", kind))
        dtypes = menu("Data type", "Set all to…", self._retype, "ls-inline")
        offer(dtypes, [(dtype.value, dtype) for dtype in DataType])
        known = menu("Preset", "From a network…", lambda name: setattr(self, "layer", presets()[name]), "ls-inline")
        offer(known, [(name, name) for name in presets()])
        self._undo, self._redo = button("Undo", self.undo), button("Redo", self.redo)
        return box("ls-toolbar", self._kind, dtypes, known, box("ls-buttons ls-repeats", self._undo, self._redo))

    @property
    def layer(self) -> Layer:
        """The last layer that the form made. Set it to open another."""
        return self._form.layer

    @layer.setter
    def layer(self, given: Layer | str) -> None:
        layer = _layer_of(given)
        with self._state.lock:
            self._form.load(layer)
            self._page.value = _LAYER

    @property
    def table(self) -> "pd.DataFrame":
        """The layer's row of the support matrix."""
        return support_matrix(self.layer, target=self._state.target)

    @property
    def profile(self) -> Profile | None:
        """The times of `layer`, once it has been run."""
        return self._profiles.of(self.layer, self._case(self.layer).options)

    @property
    def sweep(self) -> "pd.DataFrame | None":
        """The table of the last sweep."""
        return self._sweep.table

    def run(self) -> Profile | None:
        """Presses "Run and time", and waits for the result."""
        self._runner.run()
        return self.profile

    def undo(self) -> None:
        """Takes back the last edit, fix or choice of a layer."""
        self._form.step(-1)

    def redo(self) -> None:
        """Brings back what `undo` took."""
        self._form.step(1)

    def _valid_layer(self) -> Layer:
        """The layer in the form, for a button to act on."""
        if self._form.draft.errors:
            raise LayerscopeError("Mend the marked entry first.")
        return self.layer

    def _case(self, layer: Layer) -> Swept:
        return Swept(layer, PlanOptions.of(target=self._state.target), self._state.registry_version)

    def _load_file(self, file: Path) -> None:
        self.layer = load_layer(file)

    def _saved(self) -> tuple[str, str]:
        layer = self._valid_layer()
        return f"{layer.kind}.json", layer_to_json(layer)

    def _retype(self, dtype: DataType) -> None:
        self._form.draft.retype(dtype)
        self._form.redraw()

    def _edited(self) -> None:
        with self._state.lock:
            self._render()

    def _render(self) -> None:
        """While an entry is wrong, the last verdicts stay, dimmed and without their buttons."""
        layer, history, is_valid = self.layer, self._form.history, not self._form.draft.errors
        case = self._case(layer)
        if self._drawn.changed("kind", layer.kind):
            with self._quiet:
                self._kind.value = layer.kind
            summary = (type(layer).__doc__ or "").partition("\n")[0].replace("`", "")
            self._about.value = markup.heading(layer.kind, summary)
        if self._drawn.changed("case", case, is_valid):
            self._runner.abandon()
            self._notice.value, self._fixes_wanted = "", ()
            self.verdicts = {b.name: support(layer, b, self._state.target) for b in backends_of(None)}
        self._show_cards(case, is_valid=is_valid)
        if self._page.value == _CODE:
            self._code.text = _program(layer, self._state.target) if is_valid else ""
            show(self._code, is_valid)
            show(self._no_code, not is_valid)
        elif self._page.value == _SWEEP:
            self._sweep.render(case if is_valid else None)
        self._undo.disabled, self._redo.disabled = not history.can_undo, not history.can_redo
        set_class(self, "ls-stale", not is_valid)

    def _show_cards(self, case: Swept, *, is_valid: bool) -> None:
        layer, target, wanted, profile = self.layer, case.options.target, self._fixes_wanted, self.profile
        found: dict[str, list[LayerFix]] | None = {}
        if wanted:
            search = self._searches.job((case, wanted), lambda: {b: fixes(layer, b, target=target) for b in wanted})
            found = search.value
            self._notice.value = markup.error(search.error) if search.error else ""
        if not self._drawn.changed("cards", case, is_valid, wanted, found is None, profile):
            return
        results = {result.backend: result for result in profile.record.backends} if profile else {}
        cards = []
        for name, verdict in self.verdicts.items():
            cards.append(self._verdict_card(verdict, results.get(name), (found or {}).get(name)))
            cards += map(self._fix_card, (found or {}).get(name, ()))
        self._cards.show(cards if is_valid else [dataclasses.replace(card, actions={}) for card in cards])
        self._caption.value = markup.notes([profile.caption] if profile else [])

    def _verdict_card(self, verdict: Verdict, result: BackendRecord | None, found: list[LayerFix] | None) -> Card:
        card, name = verdict_card(verdict, verdict.reasons), verdict.backend
        body, actions = card.body, {}
        if result and verdict.loads:
            body += time_line(result) or markup.notes([" ".join(["No time.", *result.notes])])
        if name in self._fixes_wanted and not found:
            body += markup.busy("Looking for fixes…") if found is None else markup.notes(["No fix is known."])
        elif not found and (not verdict.runs or verdict.warnings):
            actions[f"Find fixes for {name}"] = functools.partial(self._find_fixes, name)
        return Card(body, card.colour, actions)

    def _find_fixes(self, backend: str) -> None:
        self._fixes_wanted += (backend,)
        self._edited()

    def _fix_card(self, fix: LayerFix) -> Card:
        """The form holds one layer, so of a chain the user opens one of each type."""
        by_kind = {layer.kind: layer for layer in fix.layers}
        labels = {"Apply" if len(fix.layers) == 1 else f"Open its {kind}": layer for kind, layer in by_kind.items()}
        actions = {label: functools.partial(self._form.load, layer) for label, layer in labels.items()}
        return dataclasses.replace(fix_card(fix), actions=actions)

    def _prepare(self) -> Run:
        layer = self._valid_layer()
        options = self._case(layer).options

        def timed(record: ProfileRecord) -> None:
            with self._state.changing():
                self._profiles.add(layer, options, record)

        return profiling(ProfileRequest(layer, backends_of(None), options, budget=_BUDGET_SECONDS)), timed


def _program(layer: Layer, target: Target) -> str:
    """Python that builds the layer and prints its verdicts."""
    return (
        f"import layerscope as ls\n\nlayer = {layer.to_python()}\n"
        f"for backend in {BUILT_IN!r}:\n    print(ls.support(layer, backend, target={target.name!r}))\n"
    )


def _layer_of(given: object) -> Layer:
    if not isinstance(given, Layer | str | type):
        raise LayerscopeError(f"Expected a layer or the name of a layer type, not {brief(given)}.")
    return given if isinstance(given, Layer) else typical_layer(layer_type(given).kind)
