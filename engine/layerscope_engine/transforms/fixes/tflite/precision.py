"""The int16x8 part of a model in Float32: no backend convolves 16-bit activations with 8-bit weights."""

from dataclasses import replace

import numpy as np

from layerscope_engine.formats.tflite import Operator, Quantization
from layerscope_engine.formats.tflite.editing import holding, renumbered, touched
from layerscope_engine.tensors import same_encoding

from ..deviation import provided, rounding
from ..wiring import Change
from .editor import Editor

_KEPT = ("CAST", "CUSTOM", "LSTM", "UNIDIRECTIONAL_SEQUENCE_LSTM", "SVDF")
_WEIGHTED = ("CONV_2D", "DEPTHWISE_CONV_2D", "TRANSPOSE_CONV", "FULLY_CONNECTED")
_WITHIN_INPUT = (
    "RESHAPE", "SQUEEZE", "EXPAND_DIMS", "TRANSPOSE", "SLICE", "STRIDED_SLICE", "GATHER", "PAD", "MAX_POOL_2D",
    "AVERAGE_POOL_2D", "MEAN", "RESIZE_BILINEAR", "RESIZE_NEAREST_NEIGHBOR",
)  # fmt: skip
"""Their results stay in range where they have their input's quantisation."""


def _limits(editor: Editor, operator: Operator, result: int) -> dict[str, float]:
    """Returns the operators that saturate a result as its quantisation did, each with its operand."""
    info = editor.info(result)
    if operator.type in _WITHIN_INPUT and operator.inputs and same_encoding(editor.info(operator.inputs[0]), info):
        return {}
    low, high = ((end - info.offset) * info.scale for end in info.dtype.limits)
    is_never_negative = operator.settings.get("fused_activation_function") in ("RELU", "RELU6")
    return {"MINIMUM": high} if is_never_negative else {"MINIMUM": high, "MAXIMUM": low}


def in_float(editor: Editor) -> Change | None:
    """Each result is also quantised as before. Those that only this part reads are then dropped."""
    wide = {
        number: operator
        for number, operator in enumerate(editor.graph.operators)
        if operator.type not in _KEPT
        if any(editor.tensors[i].type == "INT16" and editor.info(i).is_scaled for i in touched(operator))
    }
    if not any(operator.type in _WEIGHTED for operator in wide.values()):
        return None
    twins: dict[int, int] = {}
    for number, operator in wide.items():
        for index in (i for i in touched(operator) if i not in twins):
            tensor, twins[index] = editor.tensors[index], index
            if editor.info(index).is_scaled:
                twin = replace(tensor, name=f"{tensor.name}/float", type="FLOAT32", quantization=Quantization())
                twins[index] = len(editor.tensors)
                editor.tensors.append(holding(twin, editor.real_values(index)) if tensor.buffer else twin)
                if not tensor.buffer and index not in operator.outputs:
                    editor.operator("DEQUANTIZE", [index], [twins[index]])
        if operator.type in ("QUANTIZE", "DEQUANTIZE"):
            editor.copy(twins[operator.inputs[0]], twins[operator.outputs[0]])
        else:
            editor.operators.append(renumbered(operator, twins))
        for index in (index for index in operator.outputs if twins[index] != index):
            for kind, limit in _limits(editor, operator, index).items():
                unclipped = editor.tensors[twins[index]]
                bound = editor.constant(np.full((1,) * len(unclipped.shape), limit, np.float32))
                editor.tensors.append(replace(unclipped, name=f"{unclipped.name}/{kind.lower()}"))
                editor.operator(kind, [twins[index], bound], [len(editor.tensors) - 1])
                twins[index] = len(editor.tensors) - 1
            editor.operator("QUANTIZE", [twins[index]], [index])
        editor.place(number)
    results = [editor.info(index) for operator in wide.values() for index in operator.outputs]
    return Change(
        "Compute the int16x8 operators in Float32",
        "Export in float, or with full-integer int8 quantisation in place of int16x8.",
        rounding(*results) | provided("Between these operators, values saturate as before but are no longer rounded."),
    )
