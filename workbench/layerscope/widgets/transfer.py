"""Moving text and files between the kernel and the browser: copy, download and upload."""

import shutil
import tempfile
import weakref
from collections.abc import Callable, Sequence
from pathlib import Path, PureWindowsPath
from typing import Any

import anywidget
import traitlets

from layerscope_engine.base.errors import LayerscopeError

from .background import in_background
from .base import make, reporting, static

MAX_UPLOAD_BYTES = 2 << 30


class Code(anywidget.AnyWidget):
    """Source text with a button that copies it."""

    _esm = static("dom.js", "code.js")
    label = traitlets.Unicode("Copy").tag(sync=True)
    text = traitlets.Unicode().tag(sync=True)


class Download(anywidget.AnyWidget):
    """A button that saves what `produce` gives, in the background, after a click: a file name and its content."""

    _esm = static("dom.js", "download.js")
    label = traitlets.Unicode().tag(sync=True)

    def __init__(self, produce: Callable[[], tuple[str, str | bytes]], notice: Any, **traits: Any) -> None:
        super().__init__(**traits)
        self.produce, self._notice = produce, notice
        self.on_msg(lambda _, request, __: in_background(lambda: self._answer(request)))

    def _answer(self, request: dict[str, Any]) -> None:
        """An answer with no name only frees the button."""
        buffers = []
        try:
            with reporting(self._notice):
                request["name"], content = self.produce()
                buffers.append(content.encode() if isinstance(content, str) else content)
        finally:
            self.send(request, buffers)


class Upload(anywidget.AnyWidget):
    """A button that sends a file in pieces, since Jupyter drops the connection on a message above 10 MiB.

    `receive` is called with the path of a scratch copy, which stays until the widget closes: weights are read late.
    """

    _esm = static("dom.js", "upload.js")
    label = traitlets.Unicode().tag(sync=True)
    accept = traitlets.Unicode().tag(sync=True)

    def __init__(self, receive: Callable[[Path], object], notice: Any, **traits: Any) -> None:
        super().__init__(**traits)
        self._receive, self._notice = receive, notice
        self._folder: Path | None = None
        self._arriving: Path | None = None
        self.on_msg(lambda _, piece, buffers: self.send({"more": self.take(piece, buffers)}))

    def take(self, piece: dict[str, Any], buffers: Sequence[bytes]) -> bool:
        """Stores one piece of a file, and says whether to send another."""
        with reporting(self._notice):
            name = PureWindowsPath(piece["name"]).name  # Splits at either kind of slash.
            if piece["size"] > MAX_UPLOAD_BYTES:
                raise LayerscopeError(f"{name} is larger than the limit of {MAX_UPLOAD_BYTES >> 30} GiB.")
            try:
                file = self._append(name, b"".join(buffers), first=piece["at"] == 0)
            except OSError as error:
                raise LayerscopeError(f"{name} cannot be stored: {error.strerror}.") from None
            if file.stat().st_size < piece["size"]:
                return True
            self._deliver(file)
        return False

    def _append(self, name: str, content: bytes, *, first: bool) -> Path:
        if self._folder is None:
            self._folder = Path(tempfile.mkdtemp(prefix="layerscope-"))
            self._remove_folder = weakref.finalize(self, shutil.rmtree, self._folder, ignore_errors=True)
        if first or self._arriving is None:
            self._arriving = Path(tempfile.mkdtemp(dir=self._folder)) / name
        with self._arriving.open("ab") as stream:
            stream.write(content)
        return self._arriving

    def _deliver(self, file: Path) -> None:
        self._arriving = None
        try:
            self._receive(file)
        except LayerscopeError as error:
            shutil.rmtree(file.parent)
            raise LayerscopeError(str(error).replace(str(file), file.name)) from None

    def close(self) -> None:
        if self._folder:
            self._remove_folder()
        super().close()


def download(label: str, produce: Callable[[], tuple[str, str | bytes]], notice: Any) -> Any:
    return make(Download, produce=produce, notice=notice, label=label)


def written(name: str, write: Callable[[Path], object]) -> tuple[str, bytes]:
    """A download of what `write` puts in the file that it is given."""
    with tempfile.TemporaryDirectory(prefix="layerscope-") as folder:
        file = Path(folder, "download").with_suffix(Path(name).suffix)  # A model's name may not suit a file.
        write(file)
        return name, file.read_bytes()


def upload(label: str, suffixes: Sequence[str], receive: Callable[[Path], object], notice: Any) -> Any:
    return make(Upload, receive=receive, notice=notice, label=label, accept=",".join(suffixes))
