"""Weights that Arm NN cannot read as they are stored: after the flatbuffer, sparse, or quantised by channel."""

from dataclasses import replace

from layerscope_engine.armnn.optimiser.rewrites import folds_cleanly
from layerscope_engine.formats.tflite.dequantising import can_dequantise
from layerscope_engine.formats.tflite.writer import MAX_BYTES

from ..wiring import Change
from .editor import Editor


def weights_inside(editor: Editor) -> Change | None:
    """Writing the file is what moves them."""
    buffers = {tensor.buffer for tensor in editor.tensors if tensor.buffer}
    moved = {buffer: replace(buffer, outside=False) for buffer in buffers if buffer.outside}
    if not moved or sum(buffer.size for buffer in buffers) > MAX_BYTES:
        return None
    editor.tensors = [
        replace(t, buffer=moved[t.buffer]) if t.buffer and t.buffer.outside else t for t in editor.tensors
    ]
    return Change("Store the weights inside the flatbuffer", "Export without buffer offsets.")


def dense_weights(editor: Editor) -> Change | None:
    change = None
    for number, operator in editor.numbered("DENSIFY"):
        if len(operator.outputs) == 1 and (dense := editor.unpacked(operator.outputs[0])).buffer:
            editor.tensors[operator.outputs[0]] = dense
            editor.place(number)
            change = Change("Store the weights dense", "Export without sparse weights.")
    return change


def float_weights(editor: Editor) -> Change | None:
    """Folds each DEQUANTIZE of weights that Optimize() would not fold rightly. The others stay small in the file."""
    change = None
    for number, operator in editor.numbered("DEQUANTIZE"):
        (stored,), (real,) = operator.inputs, operator.outputs
        if stored in editor.inputs or real in editor.outputs or editor.tensors[real].type != "FLOAT32":
            continue
        info = editor.info(stored)
        is_folded = folds_cleanly(info, editor.info(real)) and editor.tensors[stored].type != "INT4"
        if can_dequantise(editor.unpacked(stored)) and not is_folded and (dense := editor.unpacked(real)).buffer:
            editor.tensors[real] = dense
            editor.place(number)
            advice = "Export without weight-only quantisation, or with one int8 scale for each tensor."
            change = Change("Store the weights as Float32", advice)
    return change
