"""Model: layers joined by named values. It keeps what the source file means."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import ClassVar

from layerscope_engine.base.errors import LayerscopeError, printable, words
from layerscope_engine.layers import Layer
from layerscope_engine.tensors import Shape, TensorInfo

from .constants import Weights
from .node import Node


@dataclass(frozen=True, eq=False, repr=False)
class Source:
    """What a format's reader keeps of a file, beyond its meaning. This base serves the models that no file holds."""

    format: ClassVar[str] = "layers"
    as_read: "Model | None" = field(default=None, kw_only=True)
    """The model as the file holds it, which shows what was edited since."""

    def attached_to(self, model: "Model") -> "Model":
        """Returns the model that was just read from this source, with the source in it."""
        as_read = replace(model, tensors=dict(model.tensors), constants=dict(model.constants))
        return replace(model, source=replace(self, as_read=as_read))

    def read_back(self, model: "Model") -> "Model":
        """Returns an edited model as a file of this format would hold it, or as it is where none can be written."""
        return model

    def file_bytes(self, model: "Model") -> int | None:
        """Returns the size of the file that holds a model from this source, or None where no file does or could."""
        return None

    def named_dimensions(self) -> dict[str, tuple[tuple[str, int], ...]]:
        """Lists the dimensions that the file names, each with the inputs and axes where it stands."""
        return {}

    def reshaped(self, model: "Model", shapes: Mapping[str, Shape]) -> "Model":
        """Returns the model with other shapes for these inputs."""
        for name in shapes:
            words("input", model.inputs)[name]
        raise LayerscopeError(f"The inputs of {model.name} cannot be resized: build it again with the new shapes.")


@dataclass(frozen=True, eq=False, repr=False)
class Model:
    """Nodes in an order that can run: each reads only inputs, constants and the outputs of earlier nodes."""

    nodes: tuple[Node, ...]
    tensors: Mapping[str, TensorInfo]
    """Every value, by its unique name."""
    inputs: tuple[str, ...]
    outputs: tuple[str, ...]
    constants: Mapping[str, Weights] = field(default_factory=dict)
    name: str = "model"
    source: Source = Source()
    foreign_types: Mapping[str, str] = field(default_factory=dict)
    """The source's type of each value that no DataType describes, such as complex64. Only StandIns touch those."""
    changes: tuple[str, ...] = ()
    """A sentence for each fix and each new size that makes this a copy of what its file holds."""

    @property
    def layers(self) -> tuple[Layer, ...]:
        return tuple(node.layer for node in self.nodes)

    @property
    def is_imported(self) -> bool:
        """Whether a format's reader made it, rather than a program that joined layers."""
        return self.source.as_read is not None

    @property
    def is_edited(self) -> bool:
        """Whether it differs from what its source holds. Nodes and weights are compared by identity."""
        read = self.source.as_read
        parts = ("nodes", "inputs", "outputs", "tensors", "constants")
        return read is not None and any(getattr(self, part) != getattr(read, part) for part in parts)

    @classmethod
    def of(cls, layer: Layer) -> "Model":
        """A model of one layer. Its inputs are all the layer's sources, named as in `layer.tensors`."""
        tensors, inputs = layer.tensors, layer.source_names
        outputs = tuple(name for name in tensors if name not in inputs)
        return cls((Node(layer, inputs, outputs, layer.kind),), tensors, inputs, outputs, name=layer.kind)

    def __repr__(self) -> str:
        def listed(names: tuple[str, ...]) -> str:
            return "; ".join(f"{printable(name)} ({self.tensors[name]})" for name in names)

        return (
            f"Model {printable(self.name)}: {len(self.nodes):,} layers\n"
            f"  inputs   {listed(self.inputs)}\n  outputs  {listed(self.outputs)}"
        )
