"""Composite operators, which neither of Arm NN's front ends knows, as the operators that they stand for."""

from layerscope_engine.formats.tflite.composites import COMPOSITE, inlined

from ..wiring import Change
from .editor import Editor


def composites_inlined(editor: Editor) -> Change | None:
    composites = editor.numbered(COMPOSITE)
    if not composites:
        return None
    for number, operator in composites:
        editor.slots[number] = inlined(operator, editor.tensors, editor.file.subgraphs)
    editor.drops_subgraphs = True
    return Change("Put its decomposition in the place of each composite", "Export without composite operators.")
