"""Weights that a file stores in a way that Arm NN does not read: after its flatbuffer, or sparse."""

from dataclasses import replace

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
