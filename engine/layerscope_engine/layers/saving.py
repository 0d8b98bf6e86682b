"""A layer as a JSON file."""

import json

from ..errors import LayerscopeError
from ..files import PathLike, read_json, unwrap, wrap, write_text
from .layer import Layer

LAYER_FORMAT_VERSION = 1


def layer_to_json(layer: Layer) -> str:
    return json.dumps(wrap("layer", LAYER_FORMAT_VERSION, layer.to_dict()), indent=2) + "\n"


def layer_from_saved(saved: object, name: str) -> Layer:
    """The layer in a saved document, or in a bare dictionary form."""
    if isinstance(saved, dict) and "format" in saved:
        unwrap(saved, "layer", LAYER_FORMAT_VERSION, name)
    try:
        return Layer.from_dict(saved)
    except LayerscopeError as error:
        raise LayerscopeError(f"{name}: {error}") from None


def save_layer(layer: Layer, path: PathLike) -> None:
    write_text(path, layer_to_json(layer))


def load_layer(path: PathLike) -> Layer:
    return layer_from_saved(read_json(path), str(path))
