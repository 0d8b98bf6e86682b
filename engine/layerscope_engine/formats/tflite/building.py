"""Builds a file's records in a few lines.

g = GraphBuilder()
x = g.input("image", (1, 8, 8, 3))
y = g.add("CONV_2D", [x, g.constant(weights), g.constant(biases)], padding="SAME", fused_activation_function="RELU")
write_file(g.finish(y), "convolution.tflite")
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from layerscope_engine.base.errors import words
from layerscope_engine.tensors import Shape

from ..positional.operators import COMPARISONS
from . import schema
from .importer import LiteRtImporter
from .records import ABSENT, STORAGE, Buffer, File, Operator, Quantization, Subgraph, Tensor

_TYPES = {np.dtype(storage): name for name, storage in STORAGE.items()}
_ONES = ("stride_w", "stride_h", "stride_d", "depth_multiplier", "beta")
"""Options whose default in the schema, 0, is of no use."""
_RESULT_TYPES = {
    **dict.fromkeys(COMPARISONS, "BOOL"),
    **dict.fromkeys(["SHAPE", "RANK", "ARG_MAX", "ARG_MIN"], "INT32"),
    "DEQUANTIZE": "FLOAT32",
}
_DATA_INPUT = {
    "SPLIT": 1,
    "TRANSPOSE_CONV": 2,
    "FILL": 1,
    "SELECT": 1,
    "SELECT_V2": 1,
    "EMBEDDING_LOOKUP": 1,
    "ONE_HOT": 2,
}

Scale = ArrayLike | None


def _quantization(scale: Scale, zero_point: int, axis: int) -> Quantization:
    scales = () if scale is None else tuple(np.array(scale, np.float32).ravel().tolist())
    return Quantization(scales, (zero_point,) * len(scales), axis)


class GraphBuilder:
    """Tensors are referred to by index. `tensors` and `operators` may be edited before `finish`."""

    def __init__(self) -> None:
        self.tensors: list[Tensor] = []
        self.operators: list[Operator] = []
        self.inputs: list[int] = []

    def tensor(
        self,
        name: str,
        shape: Sequence[int],
        type: str = "FLOAT32",
        scale: Scale = None,
        zero_point: int = 0,
        *,
        axis: int = 0,
        **fields: Any,
    ) -> int:
        """Several scales run along `axis`. `fields` are others of the Tensor record."""
        name = name or f"t{len(self.tensors)}"
        self.tensors.append(Tensor(name, tuple(shape), type, _quantization(scale, zero_point, axis), **fields))
        return len(self.tensors) - 1

    def input(self, name: str, shape: Sequence[int], *rest: Any, **named: Any) -> int:
        """Takes what `tensor` takes."""
        self.inputs.append(self.tensor(name, shape, *rest, **named))
        return self.inputs[-1]

    def constant(
        self, values: ArrayLike, scale: Scale = None, zero_point: int = 0, *, axis: int = 0, name: str = ""
    ) -> int:
        """An array keeps its type; Python's numbers become int32 or float32."""
        array = np.asarray(values)
        if not isinstance(values, np.ndarray | np.generic) and array.dtype.kind in "if":
            array = array.astype(f"{array.dtype.kind}4")
        buffer = Buffer.of(array.tobytes()) if array.size else None
        return self.tensor(name, array.shape, _TYPES[array.dtype], scale, zero_point, axis=axis, buffer=buffer)

    def operator(self, kind: str, inputs: Sequence[int | None], outputs: Sequence[int], **options: Any) -> None:
        """Adds an operator between declared tensors. A kind that the schema lacks is a custom operator."""
        given = tuple(ABSENT if index is None else index for index in inputs)
        extra = {name: options.pop(name) for name in ("version", "custom_options", "intermediates") if name in options}
        if kind not in schema.enumeration("BuiltinOperator").numbers:
            self.operators.append(Operator("CUSTOM", given, tuple(outputs), custom_code=kind, **extra))
            return
        table = schema.options_table(kind)
        known = words(f"{kind} option", schema.defaults(table))
        settings = {name: 1 if name in _ONES else value for name, value in schema.defaults(table).items()}
        settings |= {known[name]: tuple(value) if type(value) is list else value for name, value in options.items()}
        self.operators.append(Operator(kind, given, tuple(outputs), settings if table else None, **extra))

    def add(
        self,
        kind: str,
        inputs: Sequence[int | None],
        *,
        name: str = "",
        shape: Shape | None = None,
        type: str = "",
        scale: Scale = None,
        zero_point: int = 0,
        **options: Any,
    ) -> int:
        """Adds an operator with one output. That has its data input's type and scale, and the shape that follows."""
        like = self.tensors[inputs[_DATA_INPUT.get(kind, 0)] or 0]
        type = type or _RESULT_TYPES.get(kind, like.type)
        output = self.tensor(name, like.shape if shape is None else shape, type, scale, zero_point)
        if scale is None and type == like.type:
            self.tensors[output] = replace(self.tensors[output], quantization=like.quantization)
        self.operator(kind, inputs, [output], **options)
        if shape is None:
            self.tensors[output] = replace(self.tensors[output], shape=self._inferred())
        return output

    def _inferred(self) -> Shape:
        """What the last operator makes of its inputs. Where that cannot be told, its output stays as it is."""
        operator = self.operators[-1]
        used = [index for index in (*operator.outputs, *operator.inputs, *operator.intermediates) if index != ABSENT]
        local = {index: position for position, index in enumerate(used)} | {ABSENT: ABSENT}
        inputs, between = (tuple(local[i] for i in indices) for indices in (operator.inputs, operator.intermediates))
        alone = replace(operator, inputs=inputs, outputs=(0,), intermediates=between)
        model = LiteRtImporter(Subgraph(tuple(self.tensors[index] for index in used), (alone,), (), (0,))).model("")
        return model.tensors[model.outputs[0]].shape

    def finish(self, *outputs: int, description: str = "") -> File:
        return File((Subgraph(tuple(self.tensors), tuple(self.operators), tuple(self.inputs), outputs),), description)
