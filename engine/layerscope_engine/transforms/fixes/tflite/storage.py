"""Weights that Arm NN cannot read as they are stored: after the flatbuffer, sparse, or quantised by channel."""

from dataclasses import replace

from layerscope_engine.armnn.optimiser.rewrites import folds_cleanly
from layerscope_engine.formats.tflite.dequantising import Dequantised, can_dequantise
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


def _optimize_folds(editor: Editor, stored: int, real: int) -> bool:
    """Says whether Optimize() itself makes the real values of stored weights, and rightly."""
    return editor.tensors[stored].type != "INT4" and folds_cleanly(editor.info(stored), editor.info(real))


def float_weights(editor: Editor) -> Change | None:
    """Folds each DEQUANTIZE of weights that Optimize() would not fold rightly. The others stay small in the file."""
    change = None
    for number, operator in editor.numbered("DEQUANTIZE"):
        (stored,), (real,) = operator.inputs, operator.outputs
        if stored in editor.inputs or real in editor.outputs or editor.tensors[real].type != "FLOAT32":
            continue
        is_folded = _optimize_folds(editor, stored, real)
        if can_dequantise(editor.unpacked(stored)) and not is_folded and (dense := editor.unpacked(real)).buffer:
            editor.tensors[real] = dense
            editor.place(number)
            advice = "Export without weight-only quantisation, or with one int8 scale for each tensor."
            change = Change("Store the weights as Float32", advice)
    return change


def float_tables(editor: Editor) -> Change | None:
    """Turns each EMBEDDING_LOOKUP that dequantises its rows by their own scales into a GATHER of real values."""
    change = None
    for number, operator in editor.numbered("EMBEDDING_LOOKUP"):
        (indices, stored), (rows,) = operator.inputs, operator.outputs
        table = editor.unpacked(stored)
        if stored in editor.inputs or editor.tensors[rows].type != "FLOAT32" or not can_dequantise(table):
            continue
        if _optimize_folds(editor, stored, rows) or 4 * table.size > MAX_BYTES:
            continue
        real = editor.constant(Dequantised(table).read(), name=f"{table.name}/float")
        editor.operator("GATHER", [real, indices], [rows])
        editor.place(number)
        change = Change(
            "Gather from a table of Float32", "Leave the embedding table in float, and look it up with GATHER."
        )
    return change
