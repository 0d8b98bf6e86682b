"""Stores a model's weights in Float16, as TfLite's converter does: each behind a Dequantize, which Arm NN folds."""

from collections.abc import Set
from dataclasses import replace
from itertools import groupby

import numpy as np

from layerscope_engine import layers
from layerscope_engine.graph import Model, ModelBuilder, Node
from layerscope_engine.graph.derived import Derived
from layerscope_engine.graph.edits import with_nodes
from layerscope_engine.graph.node import renamed
from layerscope_engine.layers.weighted import Weighted
from layerscope_engine.tensors import F16, F32
from layerscope_engine.tensors.quantisation import Array, encoded

LARGEST = float(np.finfo(np.float16).max)

_FEWEST_VALUES = 128
"""A smaller constant would save less than the records of its Dequantize take."""
_ROUNDING = 2.0**-10
"""Twice what Float16 changes a number by, as a share of it, unless the number is too large or too small."""


def _fits(values: Array) -> bool:
    with np.errstate(all="ignore"):
        error = np.abs(values.astype(np.float16) - values).max()
        return bool(np.isfinite(error) and error <= _ROUNDING * np.abs(values).max())


def _packable_inputs(node: Node) -> list[str]:
    """Returns the inputs that may come from another operator. The parser reads the rest straight from the file."""
    layer = node.layer
    if isinstance(layer, layers.TransposeConvolution2d | layers.Convolution3d):
        return []
    takes_any = layer.broadcasts or layer.moves_values or isinstance(layer, Weighted | layers.BatchMatMul)
    return list(node.inputs) if takes_any else []


def with_float16_weights(model: Model, kept: Set[int]) -> tuple[Model, list[str]]:
    """Returns an edited copy with its large constants in Float16, and those left as they are because they do not fit.

    Args:
        model: A model from a .tflite file.
        kept: The operators whose constants stay Float32.
    """
    builder, unpacked, unfit = ModelBuilder(), dict[str, str](), dict[str, None]()
    builder.tensors, builder.constants = dict(model.tensors), dict(model.constants)
    for _, group in groupby(model.nodes, lambda node: node.operator):
        nodes = list(group)
        names = [] if nodes[0].operator in kept else [name for node in nodes for name in _packable_inputs(node)]
        for name in names:
            info = model.tensors[name]
            is_large = name in model.constants and info.dtype is F32 and info.size >= _FEWEST_VALUES
            if not is_large or name in unpacked or name in model.foreign_types:
                continue
            if not _fits(model.constants[name].read()):
                unfit[name] = None
                continue
            half = info.with_dtype(F16)
            stored = builder.constant(
                f"{name}/float16", half, Derived(encoded, (model.constants[name],), half, (half,))
            )
            builder.begin(name)
            unpacked[name] = builder.add(layers.Dequantize, stored, named=name, output=info.replace(constant=False))
            builder.nodes[-1] = replace(builder.nodes[-1], rewritten=True)
        builder.nodes += [renamed(node, unpacked) if names else node for node in nodes]
    edited = replace(model, tensors=builder.tensors, constants=builder.constants)
    return with_nodes(edited, builder.nodes), list(unfit)
