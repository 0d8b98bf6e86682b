"""Builds an NNAPI model in Python, an operation at a time."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from layerscope_engine.base.errors import LayerscopeError, ShapeError, Vocabulary, brief, words
from layerscope_engine.graph import Model
from layerscope_engine.tensors import Shape, read_shape
from layerscope_engine.tensors.values import read_flag

from .document import KINDS, OPERAND_KEYS, OPERAND_TYPES, numbers, read_kind, read_operand
from .importer import AndroidImporter
from .records import (
    ARMNN_TYPES,
    BOOL8,
    FLOAT16,
    FLOAT32,
    INT32,
    PER_CHANNEL,
    SIGNED,
    STORAGE,
    UNSIGNED,
    Lifetime,
    NnapiModel,
    Operand,
    Operation,
)
from .signatures import ACTIVATION_CODES, DEFAULTS, PADDING_CODES, SIGNATURES, Parameter, Signature
from .source import lower
from .validation import check_operation, place, validate

TENSOR_TYPES = Vocabulary(
    "tensor type",
    {name: name for name in STORAGE if name.startswith("TENSOR_")},
    {name.removeprefix("TENSOR_"): name for name in STORAGE if name.startswith("TENSOR_")}
    | {dtype.value: name for name, dtype in ARMNN_TYPES.items()}
    | {"uint8": UNSIGNED, "int8": SIGNED, "bool": BOOL8},
)
_CODES = {
    "padding": Vocabulary("padding", PADDING_CODES),
    **dict.fromkeys(["activation", "cell_activation"], Vocabulary("activation", ACTIVATION_CODES)),
}
_FIXED_OUTPUTS = {"LOGISTIC": (256, 0), "SOFTMAX": (256, 0), "TANH": (128, 128), "L2_NORMALIZATION": (128, 128)}
"""The steps to 1, and the unsigned zero point, that NNAPI prescribes for a quantised output."""

Fields = Mapping[str, Any]


@dataclass(frozen=True, slots=True)
class Ref:
    """An operand of a model that is being built. A Builder's methods return these.

    Args:
        index: The operand's position in the model.
        type: Its operand type, such as TENSOR_FLOAT32.
        shape: Its shape as far as that is known, with 0 for an unknown dimension.
        owner: The Builder that made it.
    """

    index: int
    type: str
    shape: Shape
    owner: "Builder" = field(repr=False)


def _type_of(values: "np.ndarray[Any, Any]") -> str:
    if values.dtype.kind == "f":
        return FLOAT16 if values.dtype == np.float16 else FLOAT32
    return TENSOR_TYPES.get(values.dtype.name) or INT32


def _type_for(name: object, shape: Shape | None) -> str:
    """A type by its loose name, which is a scalar type where the shape is a scalar's."""
    if shape != ():
        return TENSOR_TYPES[name]
    return OPERAND_TYPES["BOOL" if name == BOOL8 else str(name).upper().removeprefix("TENSOR_")]


class Builder:
    """Makes operands and operations in the order that they run; `finish` gives the model.

    Args:
        name: The model's name.
        relaxed: Whether the model allows Float32 to be computed in Float16.
        declare_shapes: Whether each output is declared with the shape that follows from the inputs, or left unknown.
    """

    def __init__(self, name: str = "model", *, relaxed: bool = False, declare_shapes: bool = True) -> None:
        self.name, self.relaxed, self.declare_shapes = str(name), read_flag(relaxed), read_flag(declare_shapes)
        self._operands: list[Operand] = []
        self._operations: list[Operation] = []
        self._shapes: dict[int, Shape] = {}
        """What was worked out for outputs, whether it is declared or not."""

    def _add(self, fields: Fields, lifetime: Lifetime) -> Ref:
        self._operands.append(read_operand(fields, lifetime))
        return self._ref(len(self._operands) - 1)

    def _ref(self, index: int) -> Ref:
        return Ref(index, self._operands[index].type, self._shapes.get(index, self._operands[index].dimensions), self)

    def _index(self, ref: object) -> int:
        if not isinstance(ref, Ref) or ref.owner is not self:
            raise LayerscopeError(f"Expected an operand that this builder made, not {brief(ref)}.")
        return ref.index

    def _tensor(self, type: object, shape: Shape | None, lifetime: Lifetime, fields: Fields) -> Ref:
        fields = dict(fields)
        if "scales" in fields:
            fields["channel_quant"] = {"scales": fields.pop("scales"), "channel_dim": fields.pop("channel_dim", 0)}
        fields = {OPERAND_KEYS[key]: value for key, value in fields.items()}
        return self._add({"type": _type_for(type, shape), "dimensions": shape, **fields}, lifetime)

    def input(self, shape: object, type: str = FLOAT32, **fields: Any) -> Ref:
        """Adds an input of the model and returns it.

        Args:
            shape: Its dimensions. `()` makes a scalar, and None a tensor of unknown rank.
            type: Its type, such as TENSOR_QUANT8_ASYMM or "uint8".
            **fields: `name`, and `scale` and `zero_point` or else `scales` and `channel_dim`.
        """
        return self._tensor(type, None if shape is None else read_shape(shape), Lifetime.SUBGRAPH_INPUT, fields)

    def constant(self, values: object, type: str | None = None, **fields: Any) -> Ref:
        """Adds a constant and returns it.

        Args:
            values: A number or an array, as stored: a quantised constant takes integers.
            type: Its type. By default, that follows from the values'.
            **fields: As for `input`.
        """
        array = numbers(values)
        type = type or (PER_CHANNEL if "scales" in fields else _type_of(array))
        return self._tensor(type, array.shape, Lifetime.CONSTANT_COPY, {"data": array, **fields})

    def operation(self, kind: str, /, *inputs: Any, output: Fields | Sequence[Fields] = (), **named: Any) -> Any:
        """Adds an operation and returns its output, or a tuple of them. On an error, nothing is added.

        Args:
            kind: NNAPI's name for the operation, such as CONV_2D.
            *inputs: Its inputs in NNAPI's order. Numbers and arrays become constants, and None is omitted.
            output: The fields, such as type, scale or dimensions, in which the output differs from the usual one.
                For several outputs, a list of them.
            **named: Further inputs, by name.
        """
        kind, start = read_kind(kind), len(self._operands)
        outputs = [output] if isinstance(output, Mapping) else output
        try:
            if not isinstance(outputs, list | tuple) or not all(isinstance(fields, Mapping) for fields in outputs):
                raise LayerscopeError(
                    f"Expected an operand's fields, such as {{'scale': 0.1}}, not {brief(output)}.", "output"
                )
            outputs = [{OPERAND_KEYS[key]: value for key, value in fields.items()} for fields in outputs]
            if kind in SIGNATURES:
                operation = self._known_operation(SIGNATURES[kind], inputs, named, outputs)
            else:
                operation = self._other_operation(kind, inputs, named, outputs)
            check_operation(len(self._operations), operation, self._operands)
            self._work_out_shapes(operation, ["dimensions" in fields for fields in outputs])
        except LayerscopeError as error:
            del self._operands[start:]
            at = place(len(self._operations), Operation(kind, (), ()))
            raise (error if error.field.startswith(at) else LayerscopeError(str(error), at)) from None
        self._operations.append(operation)
        refs = tuple(map(self._ref, operation.outputs))
        return refs[0] if len(refs) == 1 else refs

    def _other_operation(self, kind: str, inputs: Sequence[Any], named: Fields, outputs: Sequence[Fields]) -> Operation:
        if named or not outputs:
            try:
                KINDS[kind]
            except LayerscopeError as error:
                advice = "For an operation that the driver lacks, give its inputs in order, and its `output`."
                raise LayerscopeError(f"{error} {advice}") from None
        given = [self._add({"type": FLOAT32}, Lifetime.NO_VALUE) if value is None else value for value in inputs]
        indices = [self._index(value if isinstance(value, Ref) else self.constant(value)) for value in given]
        made = [self._output({"type": FLOAT32} | dict(fields)) for fields in outputs]
        return Operation(kind, tuple(indices), tuple(made))

    def _known_operation(
        self, signature: Signature, inputs: Sequence[Any], named: Fields, outputs: Sequence[Fields]
    ) -> Operation:
        if signature.kind == "CONCATENATION" and inputs and isinstance(inputs[0], list | tuple):
            inputs = [*inputs[0], *inputs[1:]]
        bound = _bound(signature, inputs, named)
        if signature.typed_by_output:
            own = TENSOR_TYPES[outputs[0].get("type", signature.types[0])] if outputs else signature.types[0]
        else:
            first = bound[0][1]
            own = first.type if isinstance(first, Ref) else _type_of(numbers(first))
        indices: list[int] = []
        for parameter, value in bound:
            try:
                indices.append(self._index(self._argument(parameter, value, own, indices)))
            except LayerscopeError as error:
                raise error.within(parameter.name) from None
        sources = {parameter.name: self._operands[i] for (parameter, _), i in zip(bound, indices, strict=True)}
        counts, made = signature.outputs.counts, []
        count = next((count for count in counts if count >= len(outputs)), counts[-1])
        for position, parameter in enumerate(signature.outputs.parameters[:count]):
            usual = _usual_output(signature.kind, parameter, own, sources)
            given = outputs[position] if position < len(outputs) else {}
            same = "type" not in given or TENSOR_TYPES[given["type"]] == usual["type"]
            made.append(self._output({**(usual if same else {}), **given}, scalar=parameter.is_scalar))
        return Operation(signature.kind, tuple(indices), tuple(made))

    def _argument(self, parameter: Parameter, value: Any, own: str, earlier: Sequence[int]) -> Ref:
        type = parameter.types(own)[0]
        if isinstance(value, Ref):
            return value
        if value is None:
            return self._add({"type": type}, Lifetime.NO_VALUE)
        if isinstance(value, str) and parameter.name in _CODES:
            value = _CODES[parameter.name][value]
        values = numbers(value) if parameter.is_scalar else np.atleast_1d(numbers(value))
        fields: dict[str, Any] = {"type": type, "dimensions": values.shape, "data": values}
        if parameter.role == "bias" and type == INT32:
            fields["scale"] = self._operands[earlier[0]].scale * self._operands[earlier[1]].scale
        return self._add(fields, Lifetime.CONSTANT_COPY)

    def _output(self, fields: Fields, *, scalar: bool = False) -> int:
        type = fields["type"] if scalar else TENSOR_TYPES[fields["type"]]
        return self._add({**fields, "type": type}, Lifetime.TEMPORARY_VARIABLE).index

    def _work_out_shapes(self, operation: Operation, stated: Sequence[bool]) -> None:
        """Reads the operation as a model of its own. An output whose dimensions are stated keeps them."""
        touched = list(dict.fromkeys(operation.inputs + operation.outputs))
        operands = [replace(self._operands[index], dimensions=self._ref(index).shape) for index in touched]
        inputs, outputs = (tuple(map(touched.index, side)) for side in (operation.inputs, operation.outputs))
        fed = tuple(index for index in dict.fromkeys(inputs) if operands[index].values is None)
        meaning = AndroidImporter(
            NnapiModel(tuple(operands), (Operation(operation.kind, inputs, outputs),), fed, outputs)
        )
        meaning.model()
        if failure := meaning.failures.get(0):
            if isinstance(failure, ShapeError) and not any(stated):
                raise failure
            return
        for position, (index, local) in enumerate(zip(operation.outputs, outputs, strict=True)):
            self._shapes[index] = meaning.operand_shape(local)
            if not any(stated[position : position + 1]):
                sizes = self._shapes[index] if self.declare_shapes else (0,) * len(self._shapes[index])
                self._operands[index] = replace(self._operands[index], dimensions=sizes)

    def finish(self, *outputs: Ref) -> Model:
        """Returns the model so far. The builder can go on afterwards.

        Args:
            *outputs: The model's outputs. By default, every result that no operation reads.
        """
        read = {index for operation in self._operations for index in operation.inputs}
        ends = tuple(map(self._index, outputs)) or tuple(
            index for operation in self._operations for index in operation.outputs if index not in read
        )
        operands = [
            replace(operand, lifetime=Lifetime.SUBGRAPH_OUTPUT)
            if index in ends and operand.lifetime is Lifetime.TEMPORARY_VARIABLE
            else operand
            for index, operand in enumerate(self._operands)
        ]
        inputs = tuple(index for index, operand in enumerate(operands) if operand.lifetime is Lifetime.SUBGRAPH_INPUT)
        return lower(
            validate(NnapiModel(tuple(operands), tuple(self._operations), inputs, ends, self.relaxed, self.name))
        )


def _suits(parameter: Parameter, value: object) -> bool:
    """Tells the forms apart that have one length: by a flag's place, or by sizes against scales."""
    if isinstance(value, Ref):
        return value.type.startswith("TENSOR_") != parameter.is_scalar and (value.type == "BOOL") == (
            parameter.role == "bool"
        )
    if isinstance(value, bool | np.bool_):
        return parameter.role == "bool" or parameter.name == "keep_dims"
    if parameter.role == "int":
        return isinstance(value, int | np.integer | str)
    return parameter.role != "bool"


def _bound(signature: Signature, inputs: Sequence[Any], named: Fields) -> list[tuple[Parameter, Any]]:
    """Each parameter with its value, in the first form that has all those given, and as few others as it can."""
    open_axis = signature.kind == "CONCATENATION" and (named or not inputs or isinstance(inputs[-1], Ref))
    forms = signature.forms_for(len(inputs) + 1 if open_axis else len(inputs))
    names = words(f"{signature.kind} input", dict.fromkeys(p.name for form in forms for p in form.parameters))
    by_name = {names[name]: value for name, value in named.items()}
    candidates = []
    for form in forms:
        positions = {parameter.name: position for position, parameter in enumerate(form.parameters)}
        if len(inputs) <= len(positions) and all(positions.get(name, -1) >= len(inputs) for name in by_name):
            given = dict(enumerate(inputs)) | {positions[name]: value for name, value in by_name.items()}
            count = next(count for count in form.counts if count > max(given, default=0))
            candidates.append((form.parameters[:count], given))
    if not candidates:
        listed = "; or ".join(", ".join(parameter.name for parameter in form.parameters) for form in forms)
        raise LayerscopeError(f"The inputs fit none of its forms, each of which takes an input once: {listed}.")
    parameters, given = min(candidates, key=lambda c: sum(not _suits(c[0][at], value) for at, value in c[1].items()))
    for position, parameter in enumerate(parameters):
        if position not in given and not parameter.optional and parameter.name not in DEFAULTS:
            raise LayerscopeError(f"It needs its {parameter.name} (input {position}).")
    return [(p, given.get(position, DEFAULTS.get(p.name))) for position, p in enumerate(parameters)]


def _usual_output(kind: str, parameter: Parameter, own: str, sources: Mapping[str, Operand]) -> dict[str, Any]:
    """An output's type, and the quantisation of what it continues or that NNAPI prescribes."""
    type = parameter.types(own)[0]
    state = "cell_state_in" if parameter.name == "cell_state_out" else "output_state_in"
    like = sources.get(state) or next(iter(sources.values()))
    if "QUANT" not in type or like.type != type:
        return {"type": type}
    if kind in _FIXED_OUTPUTS:
        steps, zero_point = _FIXED_OUTPUTS[kind]
        return {"type": type, "scale": 1 / steps, "zero_point": zero_point - 128 if type == SIGNED else zero_point}
    return {"type": type, "scale": like.scale, "zero_point": like.zero_point}
