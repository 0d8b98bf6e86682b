"""The named ways in which a layer can be varied: `channels`, `dtype`, `weights.scale`, `stride_x`."""

import functools
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from layerscope_engine.base.errors import LayerscopeError, ShapeError, Vocabulary, brief
from layerscope_engine.layers import LAYER_TYPES, DataLayout, Layer, TransposeConvolution2d
from layerscope_engine.layers.weighted import Weighted
from layerscope_engine.tensors import DataType, TensorInfo, read_shape
from layerscope_engine.tensors.values import read_flag, read_integer, read_real

from . import dimensions
from .dimensions import Changes

T = TypeVar("T")

_TENSOR_FIELDS: dict[str, Callable[[Any], Any]] = {
    "shape": read_shape,
    "dtype": DataType.parse,
    "scale": read_real,
    "offset": functools.partial(read_integer, signed=True),
    "constant": read_flag,
}
_SIDES = {"x": ("pad_left", "pad_right"), "y": ("pad_top", "pad_bottom"), "z": ("pad_front", "pad_back")}
_POOL_SIZES = ("pool_depth", "pool_height", "pool_width")


@dataclass(frozen=True, slots=True)
class Variable(Generic[T]):
    name: str
    read: Callable[[Any], Any]
    """Turns a value, or text as typed, into what `apply` takes."""
    apply: Callable[[T, Any], T]
    general: bool = False
    """True where it keeps the layer's tensors in agreement; False where it sets one field and no other."""
    on_output: bool = False
    """True where it must be applied after the outputs have followed the inputs."""


def read_size(value: object) -> int:
    size = read_integer(value)
    if not size:
        raise LayerscopeError(f"Expected a whole number from 1, not {brief(value)}.")
    return size


def variables(layer: Layer) -> Vocabulary[Variable[Layer]]:
    """Every way to vary this layer, the general ones first."""
    found = {variable.name: variable for variable in (*_general(layer), *_fields(layer), *_tensor_fields(layer))}
    aliases = {name.removeprefix("descriptor."): variable for name, variable in found.items()}
    aliases |= {"data_layout": found["layout"]} if "layout" in found else {}
    aliases |= {"data_type": found["dtype"]} if "dtype" in found else {}
    return Vocabulary(f"{layer.kind} variable", found, aliases)


def with_outputs_following(layer: Layer) -> Layer:
    """The layer with inferred output shapes, and with the outputs' types and quantisation as they were."""
    if not _infers(layer):
        return layer
    static = all(tensor.is_static for tensor in layer.sources)
    shapes = layer.infer_shapes() if static else [tensor.shape for tensor in layer.infer_results()]
    results = layer.results
    if len(shapes) != len(results):
        return layer.replace(**{slot.name: None for slot in layer.result_slots})
    made = [t if t.shape == shape else t.with_shape(shape) for t, shape in zip(results, shapes, strict=True)]
    return layer.replace(
        **{slot.name: made[at:] if slot.many else made[at] for at, slot in enumerate(layer.result_slots)}
    )


def _infers(layer: Layer) -> bool:
    return type(layer).infer_shapes is not Layer.infer_shapes and bool(layer.source_slots and layer.result_slots)


def _general(layer: Layer) -> Iterator[Variable[Layer]]:
    def variable(
        name: str, changes: Callable[[Any, Any], Changes], read: Callable[[Any], Any] = read_size
    ) -> Variable[Layer]:
        return Variable(name, read, lambda layer, value: layer.replace(**changes(layer, value)), general=True)

    fields, axes, weights = layer.descriptor.fields, dimensions.input_axes(layer), dimensions.weight_axes(layer)
    for name in axes:
        yield Variable(name, read_size, functools.partial(_resized, (name,)), general=True)
    if "height" in axes:
        yield Variable("size", read_size, functools.partial(_resized, ("height", "width")), general=True)
    if weights:
        yield variable("filters", dimensions.with_filters)
    if "kernel" in weights or "pool_width" in fields:
        yield Variable("kernel", read_size, _with_kernel, general=True)
    if "stride_x" in fields:
        yield variable("stride", lambda layer, value: _on_all_sides(layer, "stride", value))
    if "dilation_x" in fields:
        yield Variable("dilation", read_size, _with_dilation, general=True)
    if layer.tensors:
        yield Variable("dtype", DataType.parse, _retyped, general=True)
    if dimensions.layout_of(layer):
        yield variable("layout", dimensions.with_layout, Vocabulary("layout", DataLayout.__members__).__getitem__)


def _resized(names: tuple[str, ...], layer: Layer, size: int) -> Layer:
    for name in names:
        changes = dimensions.with_input_size(layer, name, size)
        layer = layer.replace(**changes)
        if () in changes.values():
            layer = layer.replace(descriptor=layer._completed_descriptor())
    return layer


def _on_all_sides(layer: Layer, field: str, value: int) -> Changes:
    return {f"{field}_{side}": value for side in _SIDES if f"{field}_{side}" in layer.descriptor.fields}


def _kernel(layer: Layer) -> list[int]:
    """The window's sizes, from the outer axis inwards."""
    if isinstance(layer, Weighted):
        return [layer.weights.shape[axis] for axis in dimensions.weight_axes(layer).get("kernel", ())]
    return [getattr(layer.descriptor, name) for name in _POOL_SIZES if name in layer.descriptor.fields]


def _with_kernel(layer: Layer, size: int) -> Layer:
    if not isinstance(layer, Weighted):
        return _padded_alike(layer.replace(**{name: size for name in _POOL_SIZES if name in layer.descriptor.fields}))
    weights = layer.weights
    for axis in dimensions.weight_axes(layer)["kernel"]:
        weights = dimensions.with_size(weights, axis, size)
    return _padded_alike(layer.replace(weights=weights))


def _with_dilation(layer: Layer, dilation: int) -> Layer:
    return _padded_alike(layer.replace(**_on_all_sides(layer, "dilation", dilation)))


def _padded_alike(layer: Layer) -> Layer:
    """A padded window stays centred on its pixel when it grows. One without padding gets none."""
    d: Any = layer.descriptor
    if isinstance(layer, TransposeConvolution2d) or not any(map(any, d.pads)):
        return layer
    pads: Changes = {}
    for (side, (before, after)), size in zip(_SIDES.items(), reversed(_kernel(layer)), strict=False):
        total = (size - 1) * getattr(d, f"dilation_{side}", 1)
        pads |= {before: total // 2, after: total - total // 2}
    return layer.replace(**pads)


@functools.cache
def _typical(kind: str, dtype: DataType) -> tuple[Layer, bool]:
    """The type's sample, and whether its outputs are of the types that are inferred."""
    sample = LAYER_TYPES[kind].sample(dtype)
    return sample, _infers(sample) and sample.infer_results() == sample.results


def _retyped(layer: Layer, dtype: DataType) -> Layer:
    """Each tensor takes the type and quantisation that it has in a typical layer of `dtype`."""
    if (layer.sources or layer.results)[0].dtype is dtype:
        return layer
    sample, inferred = _typical(layer.kind, dtype)

    def like(tensor: TensorInfo, model: TensorInfo) -> TensorInfo:
        return model.replace(shape=None if tensor.unranked else tensor.shape, constant=tensor.constant)

    changes: Changes = {name: value for name, value in sample.descriptor.changed().items() if "scale" in name}
    for name, slot in layer.slots.items():
        if held := getattr(layer, name):
            model: Any = getattr(sample, name) or _typical_lstm_tensor(sample, name)
            changes[name] = [like(tensor, model[0]) for tensor in held] if slot.many else like(held, model)
    layer = layer.replace(**changes)
    if inferred and len(layer.results) == 1 and not (slot := layer.result_slots[0]).many:
        return layer.replace(**{slot.name: like(layer.results[0], layer._result_like(0))})
    return layer


def _typical_lstm_tensor(sample: Layer, name: str) -> TensorInfo:
    """The samples have no peepholes, projection or layer normalisation."""
    bias, weights = sample.tensors["forget_gate_bias"], sample.tensors["input_to_forget_weights"]
    if name.startswith("projection"):
        return bias if name.endswith("bias") else weights
    return bias if bias.dtype.is_float else bias.replace(dtype="QSymmS16")


def _fields(layer: Layer) -> Iterator[Variable[Layer]]:
    def apply(name: str, layer: Layer, value: object) -> Layer:
        return layer.replace(**{name: value})

    for name, field in layer.descriptor.fields.items():
        yield Variable(f"descriptor.{name}", field.read, functools.partial(apply, name))


def _tensor_fields(layer: Layer) -> Iterator[Variable[Layer]]:
    for name, tensor in layer.tensors.items():
        on_output = name not in layer.source_names
        for field, read in _TENSOR_FIELDS.items():
            yield Variable(f"{name}.{field}", read, functools.partial(_with_field, name, field), on_output=on_output)
        for axis in range(tensor.rank):
            apply = functools.partial(_with_field, name, axis)
            yield Variable(f"{name}.shape[{axis}]", read_integer, apply, on_output=on_output)


def _with_field(name: str, field: str | int, layer: Layer, value: Any) -> Layer:
    """`field` may be an axis."""
    tensor = layer.tensors.get(name)
    if tensor is None or (isinstance(field, int) and field >= tensor.rank):
        raise ShapeError("The other variables leave no such tensor or axis.", name)
    changed = dimensions.with_size(tensor, field, value) if isinstance(field, int) else tensor.replace(**{field: value})
    if listed := re.fullmatch(r"(\w+)\[(\d+)]", name):
        held = list(getattr(layer, listed[1]))
        held[int(listed[2])] = changed
        return layer.replace(**{listed[1]: held})
    return layer.replace(**{name: changed})
