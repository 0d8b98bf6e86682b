"""Where a model came from, the versions that it has been through, and reading its file again."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from layerscope_engine.base.errors import Vocabulary
from layerscope_engine.formats import load
from layerscope_engine.formats.open_inputs import Declared, MissingShapes, resizing_text
from layerscope_engine.graph import Model
from layerscope_engine.tensors import Shape

from ...api.samples import data_folder


@dataclass(frozen=True, eq=False)
class Origin:
    """What a model was opened from: anything that `load` takes."""

    source: object
    uploaded: bool = False

    @property
    def path(self) -> Path | None:
        return Path(os.path.expanduser(self.source)) if isinstance(self.source, str | os.PathLike) else None  # noqa: PTH111

    @property
    def name(self) -> str:
        return self.path.name if self.path else "The model"

    @property
    def remark(self) -> str:
        """What to say in place of a path that would mean nothing to the user."""
        is_sample = self.path is not None and self.path.parent == data_folder("models")
        return "uploaded" if self.uploaded else "a sample" if is_sample else ""

    def is_same_file(self, other: "Origin") -> bool:
        """An upload is known by its name alone."""
        if not (self.path and other.path) or self.uploaded != other.uploaded:
            return False
        return self.name == other.name if self.uploaded else os.path.realpath(self.path) == os.path.realpath(other.path)


@dataclass(frozen=True, eq=False)
class Version:
    """The model as it was opened, or after a fix or a new size."""

    model: Model
    shapes: Mapping[str, Shape]
    """The shapes that the user has given so far, by input."""
    change: str = ""
    """What made it of the version before."""
    is_fix: bool = False


@dataclass(frozen=True, eq=False)
class Pending:
    """A file that is to replace the open model, and cannot yet. No view shows a verdict meanwhile."""

    origin: Origin
    shapes: Mapping[str, object] = field(default_factory=dict)
    """Those that are known already."""
    inputs: Mapping[str, Declared] = field(default_factory=dict)
    """The inputs that still need a shape."""
    error: str = ""


def opened(source: object, shapes: Mapping[str, object] | None) -> Version:
    model, given = load(source, shapes), Vocabulary("input", dict.fromkeys(shapes or {}, True))
    return Version(model, {name: model.tensors[name].shape for name in model.inputs if given.get(name)})


def resized(version: Version, shapes: Mapping[str, Shape]) -> Version:
    return Version(load(version.model, shapes), {**version.shapes, **shapes}, resizing_text(shapes))


def reopened(origin: Origin, shapes: Mapping[str, Shape]) -> Version | Pending:
    """Reads a file again, with those of the shapes that it cannot open without."""
    try:
        return opened(origin.source, None)
    except MissingShapes as missing:
        inputs = missing.inputs
    known = {name: shapes[name] for name in inputs if name in shapes and _fits(shapes[name], inputs[name])}
    if unknown := {name: declared for name, declared in inputs.items() if name not in known}:
        return Pending(origin, known, unknown)
    return opened(origin.source, known)


def _fits(shape: Shape, declared: Declared) -> bool:
    if declared is None:
        return True
    pairs = zip(shape, declared, strict=False)
    return len(shape) == len(declared) and all(isinstance(fixed, str) or size == fixed for size, fixed in pairs)
