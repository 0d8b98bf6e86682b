"""The bar that opens a model and holds it, with the changes that were made to it. Several views can share one."""

import contextlib
import os
from collections.abc import Mapping
from pathlib import Path

import traitlets

from layerscope_engine.base.errors import LayerscopeError
from layerscope_engine.formats import load
from layerscope_engine.formats.loading import SUFFIXES
from layerscope_engine.formats.open_inputs import MissingShapes, resizing_text
from layerscope_engine.formats.tflite import TfLiteSource
from layerscope_engine.graph import Model
from layerscope_engine.support import Target
from layerscope_engine.tensors import Shape, shape_text

from ..api.samples import data_folder, sample_names, sample_path
from ..api.saving import save_tflite
from ..render import markup
from .base import Quiet, View, box, button, entry, html, menu, offer, reporting, show
from .shapes import ShapeFields
from .transfer import download, upload, written

_MOST_ENTRIES = 500
_PATH_HINT = "The path of a .tflite, .onnx, .armnn or .json file"


class Opener(traitlets.HasTraits):
    model = traitlets.Instance(Model, allow_none=True)

    def __init__(self) -> None:
        super().__init__()
        self.history: list[tuple[Model, str]] = []
        """Each model that a change replaced, with what the change was."""
        self._quiet = Quiet()
        self._waiting: object = None
        self._notice, self._changes = html(), html("ls-caption")
        self._path = entry("File", self._path_entered, "ls-path", placeholder=_PATH_HINT)
        self._files = menu("Browse", "Choose a file…", self._try)
        samples = menu("Sample", "Take one…", lambda name: self.open(sample_path(name)))
        offer(samples, [(name, name) for name in sample_names()])
        self._reload = button("Reload", self._path_entered, "ls-hidden", tooltip="Read the file again")
        self._shapes = ShapeFields(self._resize)
        self._save = download("Download .tflite", self._changed_file, self._notice)
        self._changed = box("ls-changed ls-hidden", self._changes, button("Undo", self.undo), self._save)
        self._wanted = html()
        uploader = upload("Upload", SUFFIXES, self._take_upload, self._notice)
        self.widget = box(
            "ls-opener",
            box("ls-toolbar", self._path, self._reload, self._files, samples, uploader),
            self._notice,
            self._wanted,
            self._shapes.widget,
            self._changed,
        )
        with contextlib.suppress(LayerscopeError):
            self._list(Path())

    def open(self, source: object, shapes: Mapping[str, object] | None = None) -> None:
        """On an error the open model stays. So it does until a model with open dimensions has been given its sizes."""
        try:
            model = load(source, shapes)
        except MissingShapes as missing:
            self._waiting = source
            declared = {name: "×".join(map(str, shape or ["any shape"])) for name, shape in missing.inputs.items()}
            self._shapes.show(declared, as_hints=True)
            name = Path(source).name if isinstance(source, str | os.PathLike) else "The model"
            self._wanted.value = markup.tag("b", f"{name} has open dimensions. Give each input's shape to open it.")
        else:
            self.history = []
            self._take(model)
        self._show_path(source)

    def change(self, model: Model, description: str) -> None:
        """Puts a changed copy in the open model's place."""
        if self.model:
            self.history.append((self.model, description))
        self._take(model)

    def undo(self) -> None:
        if self.history:
            self._take(self.history.pop()[0])

    def _take(self, model: Model) -> None:
        self._waiting, self._notice.value, self._wanted.value = None, "", ""
        self._shapes.show({name: shape_text(model.tensors[name].shape) for name in model.inputs})
        self._changes.value = markup.tag("ol", *(markup.tag("li", change) for _, change in self.history))
        show(self._changed, self.history)
        show(self._save, isinstance(model.source, TfLiteSource))
        self.model = model

    def _resize(self, shapes: dict[str, Shape]) -> None:
        if self._waiting is not None:
            model, self.history = load(self._waiting, shapes), []
            self._take(model)
        else:
            self.change(load(self.model, shapes), resizing_text(shapes))

    def _changed_file(self) -> tuple[str, bytes]:
        name = Path(self.model.name if self.model else "model").stem
        return written(f"{name}.fixed.tflite", lambda file: save_tflite(self.model, file))

    def _show_path(self, source: object, origin: str = "") -> None:
        """The path of a sample or an upload would mean nothing to the user."""
        path = os.fspath(source) if isinstance(source, str | os.PathLike) else ""
        origin = "a sample" if Path(path).parent == data_folder("models") else origin
        with self._quiet:
            self._path.value = "" if origin else path
            self._path.placeholder = f"{Path(path).name} ({origin})" if origin else _PATH_HINT
        show(self._reload, self._path.value)

    def _take_upload(self, file: Path) -> None:
        self.open(file)
        self._show_path(file, "uploaded")

    def _path_entered(self) -> None:
        if not self._quiet and (typed := self._path.value.strip().strip("'\"")):
            self._try(Path(os.path.expanduser(typed)))  # noqa: PTH111

    def _try(self, path: Path) -> None:
        with reporting(self._notice):
            if os.path.isdir(path):  # noqa: PTH112  Path.is_dir raises on a name that is too long.
                self._list(path)
            else:
                self._notice.value = markup.muted(f"Opening {path.name}…")
                self.open(path)

    def _list(self, folder: Path) -> None:
        """Fills the menu with a folder's models and folders."""
        try:
            folder = folder.resolve()
            visible = sorted(path for path in folder.iterdir() if not path.name.startswith("."))
            files = [(path.name, path) for path in visible if path.suffix.casefold() in SUFFIXES]
            folders = [(f"{path.name}/", path) for path in visible if path.is_dir()]
        except OSError as error:
            raise LayerscopeError(f"{folder} cannot be listed: {error.strerror}.") from None
        offer(self._files, [("../", folder.parent), *(files + folders)[:_MOST_ENTRIES]], f"In {folder.name}/…")


class ViewOfModel(View):
    """A view that follows the model in an opener: its own, or the one that it is given in place of a model."""

    def __init__(self, name: str, source: object, shapes: Mapping[str, object] | None, target: Target | str) -> None:
        super().__init__(name, target)
        self._opener = source if isinstance(source, Opener) else Opener()
        if source is not None and source is not self._opener:
            self._opener.open(source, shapes)
        self._opener.observe(lambda _: self._follow(), "model")

    @property
    def model(self) -> Model | None:
        """The open model, with any fixes and new sizes. Set it to anything that `ls.load` takes."""
        return self._opener.model

    @model.setter
    def model(self, source: object) -> None:
        self._opener.open(source)
