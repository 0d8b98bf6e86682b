"""A magnitude spectrum without complex numbers, which Arm NN lacks."""

import numpy as np

from layerscope_engine.formats.tflite import values_of

from ..deviation import rounding
from ..wiring import Change
from .editor import Editor

MAX_FFT_LENGTH = 2048
"""The two matrices for this length hold 16 MiB."""


def _transform_before(editor: Editor, index: int) -> tuple[int, int] | None:
    """The signal and the length of the one-dimensional RFFT2D that gives a tensor, through any reshaping."""
    maker = editor.graph.operators[editor.makers[index]] if index in editor.makers else None
    if maker and maker.inputs and maker.type in ("RESHAPE", "SQUEEZE", "EXPAND_DIMS"):
        return _transform_before(editor, maker.inputs[0])
    if not maker or maker.type != "RFFT2D" or not editor.tensors[maker.inputs[1]].buffer:
        return None
    if editor.tensors[maker.inputs[1]].type != "INT32":
        return None
    height, length = values_of(editor.tensors[maker.inputs[1]]).tolist()
    is_row = height == 1 == editor.tensors[maker.inputs[0]].shape[-2]
    return (maker.inputs[0], length) if is_row and 0 < length <= MAX_FFT_LENGTH else None


def spectrum_as_products(editor: Editor) -> Change | None:
    change = None
    for number, operator in editor.numbered("COMPLEX_ABS"):
        found = _transform_before(editor, operator.inputs[0])
        if not found or editor.is_open(number):
            continue
        (signal, length), (result,) = found, operator.outputs
        width, name = editor.tensors[signal].shape[-1], editor.tensors[result].name
        rows = editor.tensor(f"{name}/frames", (editor.tensors[signal].size // width, width))
        editor.copy(signal, rows)
        samples = np.arange(width)
        angles = 2 * np.pi / length * np.outer(np.arange(length // 2 + 1), samples)
        squares = []
        for wave in (np.cos, np.sin):
            weights = editor.constant((wave(angles) * (samples < length)).astype(np.float32))
            part = editor.add("FULLY_CONNECTED", [rows, weights, None], name=f"{name}/{wave.__name__}")
            squares.append(editor.add("MUL", [part, part]))
        editor.copy(editor.add("SQRT", [editor.add("ADD", squares)]), result)
        editor.place(number)
        advice = "Compute the spectrogram outside the model, or multiply the frames by a cosine and a sine matrix."
        change = Change("Compute the spectrum with two matrix products", advice, rounding(editor.info(result)))
    return change
