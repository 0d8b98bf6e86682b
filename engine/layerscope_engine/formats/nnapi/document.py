"""An NNAPI model to and from plain JSON values."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from layerscope_engine.base.errors import LayerscopeError, Vocabulary, brief, words
from layerscope_engine.base.files import unwrap, wrap
from layerscope_engine.tensors import Shape, float32, read_shape, shape_text, shortest
from layerscope_engine.tensors.values import read_flag, read_integer, read_list, read_real

from .records import CONSTANTS, PER_CHANNEL, STORAGE, Lifetime, NnapiModel, Operand, Operation
from .signatures import SIGNATURES
from .validation import place, validate

T = TypeVar("T")

FORMAT_VERSION = 1
MAX_ELEMENTS = (1 << 32) - 1
"""Of one operand: NNAPI counts them in 32 bits."""

_PREFIX = "ANEURALNETWORKS_"
OPERAND_TYPES = Vocabulary("operand type", {name: name for name in STORAGE}, {_PREFIX + name: name for name in STORAGE})
KINDS = Vocabulary("operation", {name: name for name in SIGNATURES}, {_PREFIX + name: name for name in SIGNATURES})
_LIFETIMES = Vocabulary(
    "lifetime",
    dict(Lifetime.__members__),
    {"MODEL_INPUT": Lifetime.SUBGRAPH_INPUT, "MODEL_OUTPUT": Lifetime.SUBGRAPH_OUTPUT},
)
OPERAND_KEYS = words(
    "operand field", ["type", "dimensions", "scale", "zero_point", "lifetime", "channel_quant", "data", "name"]
)
_CHANNEL_KEYS = words("key", ["scales", "channel_dim"])
_OPERATION_KEYS = words("key", ["type", "inputs", "outputs"])
_MODEL_KEYS = words("key", ["operands", "operations", "inputs", "outputs", "relaxed", "name", "format", "version"])
_ABOUT_A_TEST = frozenset({"spec", "hal", "expect_failure", "multinomial_tolerance", "ignored"})
"""What Android's conformance cases keep beside a model."""


def _entries(given: object, keys: Vocabulary[str], *required: str) -> dict[str, Any]:
    """The entries that have a value."""
    if not isinstance(given, Mapping):
        raise LayerscopeError(f"Expected an object with {', '.join(required)}, not {brief(given)}.")
    named = {keys[key]: value for key, value in given.items() if key not in _ABOUT_A_TEST}
    entries = {key: value for key, value in named.items() if value is not None}
    for key in required:
        if key not in entries:
            raise LayerscopeError(f"It lacks {key!r}.")
    return entries


def _entry(entries: Mapping[str, Any], key: str, read: Callable[[Any], T], default: object = None) -> T:
    try:
        return read(entries.get(key, default))
    except LayerscopeError as error:
        raise LayerscopeError(f"In {key!r}: {error}") from None


def _signed(value: object) -> int:
    return read_integer(value, signed=True)


def _indices(value: object) -> tuple[int, ...]:
    return tuple(map(_signed, read_list(value)))


def _dimensions(value: object) -> Shape:
    shape = tuple([max(size, 0) for size in read_shape(value)])
    if math.prod(filter(None, shape)) > MAX_ELEMENTS:
        raise LayerscopeError(f"{shape_text(shape)} is more than the {MAX_ELEMENTS:,} values that an operand can hold.")
    return shape


def _scale(value: object) -> float:
    scale = float32(read_real(value))
    if not 0 <= scale < math.inf:
        raise LayerscopeError(f"A scale must be finite and not negative; this is {brief(value)}.")
    return scale


def _channel_quant(value: object) -> tuple[tuple[float, ...], int]:
    entries = _entries(value, _CHANNEL_KEYS, "scales")
    return tuple(map(_scale, read_list(entries["scales"]))), read_integer(entries.get("channel_dim", 0))


def numbers(value: object) -> NDArray[Any]:
    try:
        values = np.asarray(value)
    except ValueError:
        values = np.array(None)
    if values.dtype.kind not in "biuf":
        raise LayerscopeError(f"Expected a list of numbers, not {brief(value)}.")
    return values


def _stored(values: NDArray[Any], type: str) -> NDArray[Any]:
    with np.errstate(invalid="ignore", over="ignore"):
        stored = values.astype(STORAGE[type])
    if stored.dtype.kind != "f" and (wrong := values[stored != values]).size:
        raise LayerscopeError(f"Its data holds {wrong[0]}, which {type} cannot store.")
    return stored


def _check_quantisation(operand: Operand) -> None:
    if operand.type == PER_CHANNEL:
        axis, count = operand.channel_dim, len(operand.scales)
        if not count or not all(operand.scales):
            raise LayerscopeError(f"A {PER_CHANNEL} needs 'channel_quant' with scales above 0.")
        if operand.dimensions[axis : axis + 1] != (count,):
            raise LayerscopeError(
                f"Its {count} scales do not fit dimension {axis} of {shape_text(operand.dimensions)}."
            )
    elif operand.scales:
        raise LayerscopeError(f"Only a {PER_CHANNEL} has a scale for each channel; this is a {operand.type}.")
    elif "QUANT" in operand.type and not operand.scale:
        raise LayerscopeError(f"A {operand.type} needs a scale above 0.")
    if "QUANT" in operand.type:
        limits = np.iinfo(STORAGE[operand.type])
        low, high = (limits.min, limits.max) if "ASYMM" in operand.type else (0, 0)
        if not low <= operand.zero_point <= high:
            wanted = f"from {low} to {high}" if high else "0"
            raise LayerscopeError(f"The zero point of a {operand.type} must be {wanted}, not {operand.zero_point}.")


def read_operand(given: object, lifetime: Lifetime | None = None, *, required: bool = True) -> Operand:
    """`lifetime` is for an operand that states none. Without either, it is a constant if it has data.

    Empty data omits an operand, unless it is `required`: that one is zero-sized, or just has no values yet.
    """
    entries = _entries(given, OPERAND_KEYS, "type")
    data = _entry(entries, "data", numbers) if "data" in entries else None
    usual = Lifetime.CONSTANT_COPY if data is not None and data.size else Lifetime.TEMPORARY_VARIABLE
    operand = Operand(
        OPERAND_TYPES[entries["type"]],
        _entry(entries, "dimensions", _dimensions, ()),
        _LIFETIMES[entries.get("lifetime", lifetime or usual)],
        _entry(entries, "scale", _scale, 0),
        _entry(entries, "zero_point", _signed, 0),
        *(_entry(entries, "channel_quant", _channel_quant) if entries.get("channel_quant") else ((), 0)),
        name=str(entries.get("name", "")),
    )
    if operand.dimensions and not operand.is_tensor:
        raise LayerscopeError(f"{operand.type} is a scalar type, but its dimensions are {list(operand.dimensions)}.")
    constant, fed = operand.lifetime in CONSTANTS, operand.lifetime is Lifetime.SUBGRAPH_INPUT
    empty = data is not None and not data.size and (fed or (constant and 0 in operand.dimensions))
    if (empty and not required) or operand.lifetime is Lifetime.NO_VALUE:
        return replace(operand, omitted=True)
    _check_quantisation(operand)
    if constant and not operand.is_static and not empty:
        raise LayerscopeError(f"A constant tensor needs all its dimensions, not {list(operand.dimensions)}.")
    if constant or (fed and data is not None and not empty and operand.is_static):
        count, wanted = 0 if data is None else data.size, math.prod(operand.dimensions)
        if count != wanted:
            amount, shape = "little" if count < wanted else "much", shape_text(operand.dimensions)
            raise LayerscopeError(f"It has too {amount} data: its shape ({shape}) takes {wanted:,}, not {count:,}.")
    if constant and data is not None:
        return replace(operand, values=_stored(data.ravel(), operand.type).reshape(operand.dimensions))
    return operand


def read_kind(given: object) -> str:
    """An operation's name in its proper spelling. Any name is valid: the driver just lacks the others."""
    if not isinstance(given, str) or not given.strip():
        raise LayerscopeError(f"Expected the name of an operation, such as 'CONV_2D', not {brief(given)}.")
    return KINDS.get(given) or given.strip().upper().removeprefix(_PREFIX)


def _read_operation(number: int, given: object) -> Operation:
    at = f"operation {number}"
    try:
        kind = _entry(_entries(given, _OPERATION_KEYS, "type"), "type", read_kind)
        at += f" ({kind})"
        entries = _entries(given, _OPERATION_KEYS, "inputs", "outputs")
        return Operation(kind, _entry(entries, "inputs", _indices), _entry(entries, "outputs", _indices))
    except LayerscopeError as error:
        raise error.within(at) from None


def _first_use(index: int, operations: Sequence[Operation]) -> str:
    for number, operation in enumerate(operations):
        for side, indices in (("input", operation.inputs), ("output", operation.outputs)):
            if index in indices:
                return place(number, operation, side, indices.index(index))
    return f"operand {index}"


def from_document(document: Mapping[str, Any]) -> NnapiModel:
    """A valid model. The dictionary may be bare, or one that `to_document` wrote."""
    if "format" in document:
        unwrap(dict(document), "nnapi", FORMAT_VERSION, "The model")
    try:
        entries = _entries(document, _MODEL_KEYS, "operands", "operations", "inputs", "outputs")
        listed, steps = (_entry(entries, key, read_list) for key in ("operands", "operations"))
        inputs, outputs = (_entry(entries, key, _indices) for key in ("inputs", "outputs"))
        relaxed = _entry(entries, "relaxed", read_flag, False)
    except LayerscopeError as error:
        raise error.within("the NNAPI model") from None
    operations = tuple(_read_operation(number, given) for number, given in enumerate(steps))
    ends = dict.fromkeys(inputs, Lifetime.SUBGRAPH_INPUT) | dict.fromkeys(outputs, Lifetime.SUBGRAPH_OUTPUT)
    required = {
        index
        for operation in operations
        for position, index in enumerate(operation.inputs)
        if operation.kind in SIGNATURES and not SIGNATURES[operation.kind].may_omit(position)
    }
    operands = []
    for index, given in enumerate(listed):
        try:
            operands.append(read_operand(given, ends.get(index), required=index in required))
        except LayerscopeError as error:
            raise error.within(_first_use(index, operations)) from None
    return validate(
        NnapiModel(tuple(operands), operations, inputs, outputs, relaxed, str(entries.get("name") or "model"))
    )


def _operand_entries(operand: Operand) -> dict[str, Any]:
    entries: dict[str, Any] = {
        "type": operand.type,
        "dimensions": list(operand.dimensions),
        "scale": shortest(operand.scale),
        "zero_point": operand.zero_point,
        "lifetime": operand.lifetime.value,
    }
    if operand.scales:
        entries["channel_quant"] = {"scales": list(map(shortest, operand.scales)), "channel_dim": operand.channel_dim}
    if operand.omitted or operand.values is not None:
        entries["data"] = [] if operand.values is None else operand.values.ravel().tolist()
    return entries | ({"name": operand.name} if operand.name else {})


def to_document(graph: NnapiModel) -> dict[str, Any]:
    body = {
        "name": graph.name,
        "relaxed": graph.relaxed,
        "operands": list(map(_operand_entries, graph.operands)),
        "operations": [
            {"type": o.kind, "inputs": list(o.inputs), "outputs": list(o.outputs)} for o in graph.operations
        ],
        "inputs": list(graph.inputs),
        "outputs": list(graph.outputs),
    }
    return wrap("nnapi", FORMAT_VERSION, body)
