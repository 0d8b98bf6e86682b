"""The bar that opens a model, with its inputs' shapes and the changes that were made to it."""

import contextlib
import os
from collections.abc import Callable
from pathlib import Path

from layerscope_engine.base.errors import LayerscopeError
from layerscope_engine.formats.loading import SUFFIXES
from layerscope_engine.formats.tflite import TfLiteSource
from layerscope_engine.tensors import shape_text

from ..api.samples import sample_names, sample_path
from ..render import markup
from .base import Drawn, Quiet, box, button, entry, html, menu, offer, on_edit, reporting, show, unquoted
from .exporter import Exporter
from .shapes import ShapeFields
from .state import Pending, State
from .transfer import upload

_MOST_ENTRIES = 500
_PATH_HINT = "The path of a .tflite, .onnx, .armnn or .json file"


class Opener:
    def __init__(self, state: State) -> None:
        self._state, self._quiet, self._drawn = state, Quiet(), Drawn()
        self._notice, self._changes, self._wanted = html(), html("ls-caption"), html("ls-caption")
        self._path = entry("File", classes="ls-cell ls-path", placeholder=_PATH_HINT)
        on_edit(self._path, self._quiet, self._path_entered)
        self._files = menu("Browse", "Browse…", self._try, "ls-cell")
        samples = menu("Sample", "Take a sample…", lambda name: self._try(sample_path(name)), "ls-cell")
        offer(samples, [(name, name) for name in sample_names()])
        self._reload = button("Reload", self._reporting(state.reload), tooltip="Read the file again")
        self._shapes = ShapeFields(state.resize)
        self._undo, self._back = button("Undo", state.undo), button("Back to the open model", state.keep_open_model)
        self._exporter = Exporter(state, self._notice)
        self._changed = box("ls-changed", self._changes, self._undo, self._exporter.controls)
        self._waiting = box("ls-changed", self._wanted, self._back)
        uploader = upload("Upload", SUFFIXES, lambda file: state.open_file(file, uploaded=True), self._notice)
        self.widget = box(
            "ls-opener",
            box("ls-toolbar", self._path, self._reload, self._files, samples, uploader, self._shapes.widget),
            self._notice,
            self._waiting,
            self._changed,
            self._exporter.report,
        )
        with contextlib.suppress(LayerscopeError):
            self._list(Path())

    def render(self) -> None:
        state = self._state
        self._exporter.render()
        if not self._drawn.changed("model", state.versions, state.pending):
            return
        self._notice.value = ""
        self._show_path()
        self._show_changes()
        if state.pending:
            self._show_pending(state.pending)
        else:
            model = state.model
            self._shapes.show({name: shape_text(model.tensors[name].shape) for name in model.inputs} if model else {})
        show(self._waiting, state.pending)

    def _show_path(self) -> None:
        origin = self._state.pending.origin if self._state.pending else self._state.origin
        with self._quiet:
            self._path.value = str(origin.path) if origin and origin.path and not origin.remark else ""
            self._path.placeholder = f"{origin.name} ({origin.remark})" if origin and origin.remark else _PATH_HINT
        show(self._reload, self._path.value)

    def _show_changes(self) -> None:
        state, model = self._state, self._state.model
        changes = [version.change for version in state.versions[1:]]
        is_foreign = model is not None and model.is_imported and not isinstance(model.source, TfLiteSource)
        remarks = [state.remark]
        if is_foreign:
            remarks.append("The download is converted to TfLite, with the fixes that it then needs.")
        elif model and state.is_changed and not changes:
            remarks += model.changes
        listed = markup.tag("ol", *(markup.tag("li", change) for change in changes)) if changes else ""
        self._changes.value = markup.join([markup.notes([" ".join(filter(None, remarks))]), listed])
        show(self._undo, changes)
        show(self._exporter.controls, state.is_changed or is_foreign)
        show(self._changed, self._changes.value and not state.pending)

    def _show_pending(self, pending: Pending) -> None:
        declared = {name: "×".join(map(str, shape or ["any shape"])) for name, shape in pending.inputs.items()}
        self._shapes.show(declared, as_hints=True)
        name = pending.origin.name
        if pending.error:
            self._wanted.value = markup.error(f"{name} has changed, and cannot be read now. {pending.error}")
        else:
            self._wanted.value = markup.tag("b", f"{name} has open dimensions. Give each input's shape to open it.")
        show(self._back, self._state.model)

    def _reporting(self, action: Callable[[], object]) -> Callable[[], None]:
        def reported() -> None:
            with reporting(self._notice):
                action()

        return reported

    def _path_entered(self, text: str) -> None:
        if typed := unquoted(text):
            self._try(Path(os.path.expanduser(typed)))  # noqa: PTH111

    def _try(self, path: Path) -> None:
        with reporting(self._notice):
            if os.path.isdir(path):  # noqa: PTH112  Path.is_dir raises on a name that is too long.
                self._list(path)
            else:
                self._notice.value = markup.muted(f"Opening {path.name}…")
                self._state.open_file(path)

    def _list(self, folder: Path) -> None:
        """Fills the menu with a folder's models and folders."""
        try:
            folder = folder.resolve()
            visible = sorted(path for path in folder.iterdir() if not path.name.startswith("."))
            files = [(path.name, path) for path in visible if path.suffix.casefold() in SUFFIXES]
            folders = [(f"{path.name}/", path) for path in visible if path.is_dir()]
        except OSError as error:
            raise LayerscopeError(f"{folder} cannot be listed: {error.strerror}.") from None
        offer(self._files, [("../", folder.parent), *(files + folders)[:_MOST_ENTRIES]], f"Browse {folder.name}/…")
