"""What a rewrite builds with. A rewrite states one way to compute a layer otherwise; the search judges it."""

import functools
import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeVar

import numpy as np
from numpy.typing import ArrayLike

from layerscope_engine import layers
from layerscope_engine.base.errors import ShapeError
from layerscope_engine.graph import Model, ModelBuilder, Node, Operation
from layerscope_engine.graph.derived import Derived, Given
from layerscope_engine.graph.node import with_tensors
from layerscope_engine.layers import Layer
from layerscope_engine.support import Finding, Tag
from layerscope_engine.tensors import F32, MAX_ARMNN_RANK, Shape, TensorInfo, same_encoding, shape_text
from layerscope_engine.tensors.quantisation import Array, encoded, recoded

from .deviation import EXACT, Deviation

MAX_LAYERS = 300
"""In the chain that replaces one layer."""


@dataclass(frozen=True, slots=True)
class Change:
    """One transformation, in words."""

    description: str
    at_export: str
    deviation: Deviation = EXACT


@dataclass(frozen=True, slots=True)
class Step:
    change: Change
    chain: Model
    """From the layer's sources, by their names, to its results."""
    core: Node | None = None
    """The changed layer, where the rest only converts around it and an exporter could do without that."""
    drop_in: bool = True
    """False where the chain itself takes or gives other tensors than the layer does."""
    last_resort: bool = False


def with_encoding(info: TensorInfo, like: TensorInfo) -> TensorInfo:
    """The tensor with another's data type and quantisation."""
    return like.replace(shape=info.shape, constant=info.constant)


def _operation_name(node: Node) -> str:
    """The name of the node's operation, without the front end's prefix."""
    return node.operation.name.rpartition(".")[2] if node.operation else ""


def with_parameter(node: Node, model: Model) -> Node:
    """Hands a constant exponent or list of axes to the rewrites as the option `input1`, since they see no values."""
    layer = node.layer
    is_power = isinstance(layer, layers.ElementwiseBinary) and layer.descriptor.operation == "Power"
    has_parameter = is_power or isinstance(layer, layers.ReverseV2) or _operation_name(node) == "cumsum"
    if not has_parameter or node.inputs[1] not in model.constants:
        return node
    info = layer.sources[1]
    if info.size > MAX_ARMNN_RANK or info.dtype.is_quantised or (info.dtype.is_float and not is_power):
        return node
    operation, values = node.operation or Operation(layer.kind), model.constants[node.inputs[1]].read()
    return replace(node, operation=replace(operation, options={**operation.options, "input1": values.ravel().tolist()}))


class Wiring(ModelBuilder):
    """Builds the chain that replaces one layer.

    It starts with the layer's sources as inputs, under their own names. What is done to weights is done ahead.
    """

    def __init__(self, subject: Node, findings: Sequence[Finding]) -> None:
        super().__init__()
        self.layer, self.findings = subject.layer, findings
        self.operation = _operation_name(subject)
        self.options = subject.operation.options if subject.operation else {}
        self._core: Node | None = None
        for name, info in zip(self.layer.source_names, self.layer.sources, strict=True):
            self.input(name, info)

    @functools.cached_property
    def has_sound_shapes(self) -> bool:
        """Whether the inputs fit the descriptor, there are as many outputs as follow, and no tensor is empty."""
        if not all(info.is_static and info.size for info in self.layer.tensors.values()):
            return False
        try:
            shapes = self.layer.infer_shapes()
        except ShapeError:
            return False
        return len(shapes) == len(self.layer.results) and all(map(all, shapes))

    def is_weight(self, value: str) -> bool:
        """Whether a source or a value that was made here is known ahead of time."""
        slot = self.layer.slots.get(value)
        fixed = self.tensors[value].constant or (slot is not None and slot.role == "member")
        return fixed and value not in self.inputs[:1]

    def derive(self, value: str, info: TensorInfo, function: Callable[..., Array], *arguments: Any) -> str:
        """Adds the constant `function(a weight's values, *arguments)`."""
        return self.combine([value], info, function, *arguments)

    def combine(self, values: Sequence[str], info: TensorInfo, function: Callable[..., Array], *arguments: Any) -> str:
        """As `derive`, from the values of several weights."""
        sources = tuple(self.constants.get(value) or Given(value) for value in values)
        return self.constant(values[0], info, Derived(function, sources, info, arguments))

    def numbers(self, real: ArrayLike, like: str) -> str:
        """A constant in the encoding of a value, and of its rank."""
        info, values = self.tensors[like], np.asarray(real)
        values = values.reshape((1,) * (info.rank - values.ndim) + values.shape)
        info = info.replace(shape=values.shape)
        return self.constant("constant", info, encoded(values, info))

    def convert(self, value: str, like: TensorInfo) -> str:
        """The same real values in the data type and quantisation of `like`."""
        old = self.tensors[value]
        if same_encoding(old, like):
            return value
        new = with_encoding(old, like)
        if self.is_weight(value):
            return self.derive(value, new, recoded, old, new)
        kind = layers.Quantize if new.is_scaled else layers.Dequantize if old.is_scaled else layers.Cast
        return self.add(kind, value, output=new.replace(constant=False))

    def real(self, value: str) -> str:
        """The value in floats."""
        return value if self.tensors[value].dtype.is_float else self.convert(value, TensorInfo((), F32))

    def reshape(self, value: str, shape: Shape) -> str:
        info = self.tensors[value]
        if self.is_weight(value) and info.shape != shape and not info.scales:
            if math.prod(shape) != info.size:
                raise ShapeError(f"Its values do not fill {shape_text(shape)}.", value)
            return self.derive(value, info.replace(shape=shape), np.reshape, shape)
        return super().reshape(value, shape)

    def transpose(self, value: str, order: Sequence[int]) -> str:
        info = self.tensors[value]
        if not self.is_weight(value):
            return super().transpose(value, order)
        if len(order) != info.rank or (info.quantization_dim or 0) not in order:
            raise ShapeError(f"It lacks the {len(order)} axes to reorder, or the axis of its scales.", value)
        axis = None if info.quantization_dim is None else list(order).index(info.quantization_dim)
        moved = info.replace(shape=[info.shape[n] for n in order], quantization_dim=axis)
        return self.derive(value, moved, np.transpose, tuple(order))

    def binary(self, operation: str, first: str, second: str | float) -> str:
        other = second if isinstance(second, str) else self.numbers(second, first)
        return self.add(layers.ElementwiseBinary, first, other, operation=operation)

    def again(self, values: Mapping[str, str | None], results: Sequence[TensorInfo], **fields: Any) -> tuple[str, ...]:
        """Adds the layer itself, with other values for some sources, other results and other descriptor fields."""
        sources = {name: value for name in self.layer.source_names if (value := values.get(name, name))}
        layer = self.layer.replace(**{name: None for name in self.layer.source_names if name not in sources})
        infos = [self.tensors[value] for value in sources.values()]
        made = self.node(with_tensors(layer, infos, results, **fields), list(sources.values()))
        self._core = self.nodes[-1]
        return made

    def shaped_again(self, values: Mapping[str, str | None], shape: Sequence[int], **fields: Any) -> str:
        """As `again`, for a layer whose one result changes only its shape."""
        return self.again(values, [self.layer.results[0].replace(shape=shape)], **fields)[0]

    def done(self, outputs: str | Sequence[str], change: Change, *, exportable: bool = False) -> Step:
        """Gives the outputs the shapes and encodings of the layer's. `exportable` marks the step's core."""
        values = zip([outputs] if isinstance(outputs, str) else outputs, self.layer.results, strict=True)
        made = [self.reshape(self.convert(value, info), info.shape) for value, info in values]
        made = [
            self.add(layers.Reshape, v, target_shape=self.tensors[v].shape) if v in self.inputs else v for v in made
        ]
        return Step(change, self.finish(made), self._core if exportable else None)

    def amended(self, layer: Layer, change: Change) -> Step | None:
        """The same stored values through a layer that declares them otherwise, which only an exporter can arrange."""
        if layer == self.layer:
            return None
        return Step(change, replace(Model.of(layer), name="model"), drop_in=False)


Rewrite = Callable[[Wiring, Any], Step | None]
R = TypeVar("R", bound=Rewrite)

REWRITES: list[tuple[tuple[type[Layer] | str, ...], Rewrite]] = []


def rewrite(
    *subjects: type[Layer] | str, mends: Tag = Tag.NONE, sound_shapes: bool = False, last_resort: bool = False
) -> Callable[[R], R]:
    """Declares a rewrite. It returns None, or raises a LayerscopeError, for a layer that it does not suit.

    Args:
        subjects: The layer types that it is for, or the operations of the StandIns.
        mends: If given, it is tried only where a finding has one of these tags.
        sound_shapes: Whether it relies on `Wiring.has_sound_shapes`.
        last_resort: Whether its step counts only where no other rewrite leads to a solution.
    """

    def add(function: R) -> R:
        @functools.wraps(function)
        def guarded(w: Wiring, layer: Layer) -> Step | None:
            if mends and not any(finding.is_about(mends) for finding in w.findings):
                return None
            if sound_shapes and not w.has_sound_shapes:
                return None
            step = function(w, layer)
            return replace(step, last_resort=True) if step and last_resort else step

        REWRITES.append((subjects, guarded))
        return function

    return add


def rewrites_of(subject: Node) -> list[Rewrite]:
    if isinstance(subject.layer, layers.StandIn):
        return [function for subjects, function in REWRITES if _operation_name(subject) in subjects]
    kinds = type(subject.layer).__mro__
    return [function for subjects, function in REWRITES if any(kind in subjects for kind in kinds)]
