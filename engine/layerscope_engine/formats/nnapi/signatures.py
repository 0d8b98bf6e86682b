"""The operands of the 80 operations that Arm's driver converts: their names, order and types.

A form is written as `name:role` entries. A name alone has the role T, the operation's own tensor type. `?` marks an
operand that may be omitted, and `|` a place where the list may end.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from layerscope_engine.layers.recurrent import GATES

from ..positional.operators import LSTM_INPUTS
from .records import (
    ASYMM16,
    BOOL8,
    FLOAT16,
    FLOAT32,
    INT32,
    PER_CHANNEL,
    SIGNED,
    SYMM8,
    SYMM16,
    UNSIGNED,
    Operand,
    Operation,
)

_FLOATS, _QUANTISED = (FLOAT32, FLOAT16), (UNSIGNED, SIGNED)
_REALS = _FLOATS + _QUANTISED
_NUMBERS = (*_REALS, INT32)
CASTABLE = (*_FLOATS, INT32, UNSIGNED)
_ALL = (*_NUMBERS, BOOL8, SYMM8, SYMM16, ASYMM16)

_FIXED_ROLES = {
    "int": ("INT32",), "bool": ("BOOL",), "ints": (INT32,), "bools": (BOOL8,), "floats": _FLOATS, "symm8": (SYMM8,),
    "symm16": (SYMM16,),
}  # fmt: skip
_SCALAR_ROLES = ("int", "bool", "real", "element")

DEFAULTS: dict[str, Any] = {
    **dict.fromkeys(["nchw", "align_corners", "half_pixel_centers", "adj_x", "adj_y", "time_major"], False),
    **dict.fromkeys(["stride_x", "stride_y", "dilation_x", "dilation_y", "multiplier"], 1),
    **dict.fromkeys(["pad_left", "pad_right", "pad_top", "pad_bottom", "activation", "keep_dims"], 0),
    **dict.fromkeys(["begin_mask", "end_mask", "shrink_axis_mask", "cell_clip", "proj_clip"], 0),
    "padding": 2, "axis": -1, "beta": 1.0, "cell_activation": 4,
}  # fmt: skip
"""What a parameter is where the list ends before it, or where a model is built without it."""

ACTIVATION_CODES = {"NONE": 0, "RELU": 1, "RELU1": 2, "RELU6": 3, "TANH": 4, "SIGMOID": 6}
PADDING_CODES = {"SAME": 1, "VALID": 2}


@dataclass(frozen=True, slots=True)
class Parameter:
    name: str
    role: str
    optional: bool

    @property
    def is_scalar(self) -> bool:
        return self.role in _SCALAR_ROLES

    def types(self, own: str) -> tuple[str, ...]:
        """What it may be in an operation whose own type is `own`. The first is the usual one."""
        real, quantised = "FLOAT16" if own == FLOAT16 else "FLOAT32", own in _QUANTISED
        by_role = {
            "T": (own,),
            "real": (real,),
            "element": (real if own in _FLOATS else "INT32",),
            "filter": (own, PER_CHANNEL) if quantised else (own,),
            "bias": (INT32 if quantised else own,),
            "cast": CASTABLE if own in CASTABLE else (own,),
        }
        return by_role.get(self.role) or _FIXED_ROLES[self.role]


@dataclass(frozen=True, slots=True)
class Form:
    parameters: tuple[Parameter, ...]
    counts: tuple[int, ...]
    """The lengths that the list may have."""

    @classmethod
    def parse(cls, text: str) -> "Form":
        parameters, counts = list[Parameter](), []
        for part in text.split("|"):
            for entry in part.split():
                name, _, role = entry.removesuffix("?").partition(":")
                parameters.append(Parameter(name, role or "T", entry.endswith("?")))
            counts.append(len(parameters))
        return cls(tuple(parameters), tuple(counts))


@dataclass(frozen=True, slots=True)
class Signature:
    kind: str
    types: tuple[str, ...]
    """What T may be."""
    forms: tuple[Form, ...]
    outputs: Form

    @property
    def typed_by_output(self) -> bool:
        return self.forms[0].parameters[0].role != "T"

    def forms_for(self, count: int) -> tuple[Form, ...]:
        """Only a concatenation's depend on the number of inputs."""
        if self.kind != "CONCATENATION":
            return self.forms
        return (Form.parse(" ".join(f"input{n}" for n in range(max(count - 1, 1))) + " axis:int"),)

    def may_omit(self, position: int) -> bool:
        return any(parameter.optional for form in self.forms for parameter in form.parameters[position : position + 1])

    def own_type(self, operation: Operation, operands: Sequence[Operand]) -> str:
        return operands[(operation.outputs if self.typed_by_output else operation.inputs)[0]].type

    def bind(self, operation: Operation, operands: Sequence[Operand]) -> tuple[Parameter, ...]:
        """The parameter of each input, in the form of that length which fits their types best."""
        count, own = len(operation.inputs), self.own_type(operation, operands)

        def misfits(parameters: Sequence[Parameter]) -> int:
            return sum(operands[i].type not in p.types(own) for p, i in zip(parameters, operation.inputs, strict=True))

        forms = [form.parameters[:count] for form in self.forms_for(count) if count in form.counts]
        return forms[0] if len(forms) == 1 else min(forms, key=misfits)


SIGNATURES: dict[str, Signature] = {}


def _declare(kinds: str, types: tuple[str, ...], *forms: str, outputs: str = "output") -> None:
    for kind in kinds.split():
        SIGNATURES[kind] = Signature(kind, types, tuple(map(Form.parse, forms)), Form.parse(outputs))


_PADS = "pad_left:int pad_right:int pad_top:int pad_bottom:int"
_STRIDES = "stride_x:int stride_y:int"
_FILTER = "input filter:filter bias:bias"
_DILATED = "activation:int | nchw:bool | dilation_x:int dilation_y:int"
_POOL = f"{_STRIDES} filter_width:int filter_height:int activation:int | nchw:bool"
_SAMPLING = "| nchw:bool | align_corners:bool | half_pixel_centers:bool"


def _padded(before: str, after: str) -> tuple[str, str]:
    """The forms with implicit and with explicit padding."""
    return f"{before} padding:int {after}", f"{before} {_PADS} {after}"


_declare("EXP FLOOR LOG SIN SQRT", _FLOATS, "input")
_declare("ABS NEG", (*_FLOATS, INT32), "input")
_declare("HARD_SWISH LOGISTIC RELU RELU1 RELU6 RSQRT TANH", _REALS, "input")
_declare("ELU", _FLOATS, "input alpha:real")
_declare("PRELU", _REALS, "input alpha")
_declare("ADD MUL SUB", _NUMBERS, "input0 input1 activation:int")
_declare("DIV", (*_FLOATS, INT32), "input0 input1 activation:int")
_declare("MAXIMUM MINIMUM", _NUMBERS, "input0 input1")
_declare("POW", _FLOATS, "input0 input1")
_declare(
    "EQUAL GREATER GREATER_EQUAL LESS LESS_EQUAL NOT_EQUAL", (*_NUMBERS, BOOL8), "input0 input1", outputs="output:bools"
)
_declare("LOGICAL_AND LOGICAL_OR", (BOOL8,), "input0 input1")
_declare("LOGICAL_NOT", (BOOL8,), "input")
_declare("CAST", _ALL, "input", outputs="output:cast")
_declare("DEQUANTIZE", (*_QUANTISED, SYMM8, PER_CHANNEL), "input", outputs="output:floats")
_declare("QUANTIZE", _QUANTISED, "input:floats")

_declare("CONV_2D", _REALS, *_padded(_FILTER, f"{_STRIDES} {_DILATED}"))
_declare("DEPTHWISE_CONV_2D", _REALS, *_padded(_FILTER, f"{_STRIDES} multiplier:int {_DILATED}"))
_declare("GROUPED_CONV_2D", _REALS, *_padded(_FILTER, f"{_STRIDES} groups:int activation:int nchw:bool"))
_declare(
    "TRANSPOSE_CONV_2D",
    _REALS,
    f"{_FILTER} {_PADS} {_STRIDES} activation:int nchw:bool",
    f"{_FILTER} output_shape:ints padding:int {_STRIDES} activation:int nchw:bool",
)
_declare("FULLY_CONNECTED", _REALS, "input weights bias:bias activation:int")
_declare("BATCH_MATMUL", (*_FLOATS, SIGNED, INT32), "input0 input1 adj_x:bool adj_y:bool")
_declare("AVERAGE_POOL_2D MAX_POOL_2D", _REALS, *_padded("input", _POOL))
_declare("L2_POOL_2D", _FLOATS, *_padded("input", _POOL))
_declare(
    "RESIZE_BILINEAR RESIZE_NEAREST_NEIGHBOR",
    _REALS,
    f"input width:int height:int {_SAMPLING}",
    f"input width_scale:real height_scale:real {_SAMPLING}",
)
_declare("DEPTH_TO_SPACE SPACE_TO_DEPTH", _REALS, "input block_size:int | nchw:bool")
_declare("BATCH_TO_SPACE_ND", _REALS, "input block_shape:ints | nchw:bool")
_declare("SPACE_TO_BATCH_ND", _REALS, "input block_shape:ints paddings:ints | nchw:bool")

_declare("ARGMAX ARGMIN", _NUMBERS, "input axis:int", outputs="output:ints")
_declare("MEAN", _REALS, "input axes:ints keep_dims:int")
_declare("REDUCE_MAX REDUCE_MIN", _REALS, "input axes:ints keep_dims:bool")
_declare("REDUCE_PROD REDUCE_SUM", _FLOATS, "input axes:ints keep_dims:bool")
_declare("SOFTMAX", _REALS, "input beta:real | axis:int")
_declare("LOG_SOFTMAX", _FLOATS, "input beta:real axis:int")
_declare("L2_NORMALIZATION", _REALS, "input | axis:int")
_declare("LOCAL_RESPONSE_NORMALIZATION", _FLOATS, "input radius:int bias:real alpha:real beta:real | axis:int")
_declare("INSTANCE_NORMALIZATION", _FLOATS, "input gamma:real offset:real epsilon:real nchw:bool")

_declare("CHANNEL_SHUFFLE", _REALS, "input groups:int axis:int")
_declare("CONCATENATION", _REALS, "input0 input1 axis:int")
_declare("EXPAND_DIMS", _NUMBERS, "input axis:int")
_declare("FILL", (*_FLOATS, INT32), "shape:ints value:element")
_declare("GATHER", _NUMBERS, "input axis:int indices:ints")
_declare("PAD", _REALS, "input paddings:ints")
_declare("PAD_V2", _REALS, "input paddings:ints value:element")
_declare("RANK", (*_ALL, PER_CHANNEL), "input", outputs="output:int")
_declare("RESHAPE", _NUMBERS, "input shape:ints")
_declare("REVERSE", _NUMBERS, "input axes:ints")
_declare("SQUEEZE", _REALS, "input axes:ints?")
_declare(
    "STRIDED_SLICE", _REALS, "input begin:ints end:ints strides:ints begin_mask:int end_mask:int shrink_axis_mask:int"
)
_declare("TILE", _NUMBERS, "input multiples:ints")
_declare("TRANSPOSE", _REALS, "input permutation:ints?")

_OPTIONAL_IN_LSTM = ("input_to_input", "recurrent_to_input", "cell_to", "input_gate", "projection")
_FIRST_NORM = LSTM_INPUTS.index("input_layer_norm_weights")


def _lstm_role(name: str) -> str:
    """A tensor's role in QUANTIZED_LSTM."""
    if name.endswith("_bias"):
        return "ints"
    if name.startswith(("cell_to", "cell_state")) or "norm" in name:
        return "symm16"
    return "symm8" if name.endswith("_weights") else "T"


def _lstm(names: Sequence[str], *, integer: bool = False) -> str:
    parameters = []
    for name in names:
        parameter = f"{name}:{_lstm_role(name)}" if integer else name
        is_optional = name.startswith(_OPTIONAL_IN_LSTM) or "norm" in name
        parameters.append(f"{parameter}?" if is_optional else parameter)
    return " ".join(parameters)


_CLIPS = "cell_clip:real proj_clip:real"
_CELL, _NORMS = f"{_lstm(LSTM_INPUTS[:_FIRST_NORM])} cell_activation:int {_CLIPS}", _lstm(LSTM_INPUTS[_FIRST_NORM:])
_GATE_SCALES = " ".join(f"{gate}_intermediate_scale:real" for gate in GATES)

_declare("LSTM", _FLOATS, f"{_CELL} | {_NORMS}", outputs="scratch_buffer output_state_out cell_state_out output")
_declare(
    "UNIDIRECTIONAL_SEQUENCE_LSTM",
    _FLOATS,
    f"{_CELL} time_major:bool {_NORMS}",
    outputs="output | output_state_out cell_state_out",
)
_declare(
    "QUANTIZED_LSTM",
    (SIGNED,),
    f"{_lstm(LSTM_INPUTS, integer=True)} {_CLIPS} {_GATE_SCALES} hidden_state_zero_point:int hidden_state_scale:real",
    outputs="output_state_out cell_state_out:symm16 output",
)
_declare(
    "QUANTIZED_16BIT_LSTM",
    (UNSIGNED,),
    " ".join([*LSTM_INPUTS[:9], *(f"{name}:ints" for name in LSTM_INPUTS[12:16])])
    + " cell_state_in:symm16 output_state_in",
    outputs="cell_state_out:symm16 output",
)
