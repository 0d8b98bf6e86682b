"""What a .armnn file holds, checked but not yet interpreted."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from layerscope_engine.base.errors import brief
from layerscope_engine.base.origin import Origin
from layerscope_engine.tensors import TensorInfo

from ..flatbuffer import Buffer

if TYPE_CHECKING:
    from numpy.typing import NDArray


@dataclass(frozen=True, slots=True, eq=False)
class Stored:
    """A constant, whose values are read only when they are needed."""

    info: TensorInfo
    buffer: Buffer

    def read(self) -> "NDArray[Any]":
        import numpy as np

        return np.frombuffer(self.buffer.read(), self.info.dtype.storage).reshape(self.info.shape)


@dataclass(frozen=True, slots=True)
class Connection:
    """Where an input slot reads from."""

    source: int
    """The position of a layer in the file."""
    slot: int
    seen_as: TensorInfo | None = None
    """The tensor that the reader sees, where the file overrides the source's."""


@dataclass(frozen=True, slots=True, eq=False)
class Record:
    """A layer as the file holds it."""

    position: int
    """Its place in the file, which is its number as an operator."""
    index: int
    """The number that the file's connections know it by. Only in old files does it differ from the position."""
    kind: str
    """The schema's name for its type, such as Convolution2d, or NEWER_73 for one of a later release."""
    name: str
    inputs: tuple[Connection, ...]
    outputs: tuple[TensorInfo, ...]
    descriptor: Mapping[str, Any] | None
    members: Mapping[str, Stored]
    """The constants within the layer, by the schema's names."""

    def __str__(self) -> str:
        return label(self.position, self.name)


def label(position: int, name: str) -> str:
    """Names a layer in a message."""
    return f"layer {position} ({brief(name)})" if name else f"layer {position}"


@dataclass(frozen=True, slots=True, eq=False)
class File:
    layers: tuple[Record, ...]
    order: tuple[int, ...]
    """The positions of all layers, in an order that can run. It is the file's own where that can."""
    inputs: tuple[int, ...]
    """The positions of the Input layers, in the order that the file lists them."""
    outputs: tuple[int, ...]
    weights_are_inputs: bool
    """The feature version `constantTensorsAsInputs`. Without it, weights are within their layers."""
    has_new_depthwise_layout: bool
    """The feature version `weightsLayoutScheme`: [1, H, W, I*M] in place of [M, I, H, W]."""
    origin: Origin
