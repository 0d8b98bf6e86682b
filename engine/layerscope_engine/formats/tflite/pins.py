"""Pins: the tensors whose sizes a fix has built into its operators. They travel in the file's metadata."""

import json
from collections.abc import Iterable
from dataclasses import replace

from layerscope_engine.base.errors import LayerscopeError, brief
from layerscope_engine.base.files import parse_json, unwrap, wrap
from layerscope_engine.tensors import shape_text

from .records import Buffer, File, Subgraph

METADATA_NAME, FORMAT, VERSION = "layerscope_pins", "pins", 1


def pins_of(file: File) -> list[str]:
    """The names of the pinned tensors."""
    buffer = dict(file.metadata).get(METADATA_NAME)
    if buffer is None:
        return []
    where = f"The model's metadata entry {METADATA_NAME}"
    names = unwrap(parse_json(bytes(buffer.read()), where), FORMAT, VERSION, where).get("tensors")
    if not isinstance(names, list) or not all(isinstance(name, str) for name in names):
        raise LayerscopeError(f"{where} is damaged.")
    return names


def with_pins(file: File, names: Iterable[str]) -> File:
    """The file with these tensors pinned as well."""
    if not (added := set(names)):
        return file
    document = wrap(FORMAT, VERSION, {"tensors": sorted({*pins_of(file), *added})})
    others = [entry for entry in file.metadata if entry[0] != METADATA_NAME]
    return replace(file, metadata=(*others, (METADATA_NAME, Buffer.of(json.dumps(document).encode()))))


def check_pins(file: File, resized: Subgraph) -> None:
    """Refuses new shapes that reach a pinned tensor. Where a later fix has removed one, any new shape might."""
    pins, tensors = set(pins_of(file)), file.subgraphs[0].tensors
    are_all_there = pins <= {tensor.name for tensor in tensors}
    for old, new in zip(tensors, resized.tensors, strict=False):
        if old.shape != new.shape and (old.name in pins or not are_all_there):
            raise LayerscopeError(
                f"This model has a fix that holds only while {brief(old.name)} is {shape_text(old.shape)}, not "
                f"{shape_text(new.shape)}. Resize the original, and fix that.",
                "shapes",
            )
