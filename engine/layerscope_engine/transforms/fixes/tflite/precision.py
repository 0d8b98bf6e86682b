"""The int16x8 part of a model in Float32: no backend convolves 16-bit activations with 8-bit weights."""

from dataclasses import replace

from layerscope_engine.formats.tflite import Quantization
from layerscope_engine.formats.tflite.editing import holding, renumbered, touched

from ..deviation import unbounded
from ..wiring import Change
from .editor import Editor

_KEPT = ("CAST", "CUSTOM", "LSTM", "UNIDIRECTIONAL_SEQUENCE_LSTM", "SVDF")
_WEIGHTED = ("CONV_2D", "DEPTHWISE_CONV_2D", "TRANSPOSE_CONV", "FULLY_CONNECTED")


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
            editor.operator("QUANTIZE", [twins[index]], [index])
        editor.place(number)
    return Change(
        "Compute the int16x8 operators in Float32",
        "Export in float, or with full-integer int8 quantisation in place of int16x8.",
        unbounded("Values are no longer rounded to 16 bits, or clipped to their range, between these operators."),
    )
