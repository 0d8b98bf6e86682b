"""A layer as a JSON file."""

import json
from collections.abc import Mapping

from layerscope_engine.base.errors import LayerscopeError, brief, words
from layerscope_engine.base.file_kinds import Kind
from layerscope_engine.base.files import PathLike, read_json, unwrap, wrap
from layerscope_engine.base.writing import write_file
from layerscope_engine.layers import Layer

LAYER_FORMAT_VERSION = 1

_ABOUT_THE_LAYER = ("verdicts", "id", "armnn", "ran", "loads", "spoiled", "edge", "source", "reported_on", "guessed")
"""What a reproducer, or a recording of the real Arm NN, keeps beside a layer."""
_KEYS = words("key", ["layer", "tensors", "descriptor", "format", "version", *_ABOUT_THE_LAYER])


def layer_to_json(layer: Layer) -> str:
    return json.dumps(wrap("layer", LAYER_FORMAT_VERSION, layer.to_dict()), indent=2) + "\n"


def layer_from_saved(saved: object, name: str) -> Layer:
    """The layer in a saved document, or in a bare dictionary form."""
    if isinstance(saved, dict) and "format" in saved:
        unwrap(saved, "layer", LAYER_FORMAT_VERSION, name)
    try:
        for key in saved if isinstance(saved, Mapping) else ():
            _KEYS[key]
        return Layer.from_dict(saved)
    except LayerscopeError as error:
        raise LayerscopeError(f"{name}: {error}") from None


def save_layer(layer: Layer, path: PathLike) -> None:
    """Writes a layer to a JSON file, which `load_layer` reads."""
    if not isinstance(layer, Layer):
        raise LayerscopeError(f"Expected a layer, not {brief(layer)}.")
    write_file(path, layer_to_json(layer), Kind.LAYER)


def load_layer(path: PathLike) -> Layer:
    return layer_from_saved(read_json(path), str(path))
