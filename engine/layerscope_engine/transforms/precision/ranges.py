"""The range, and so the scale and offset, of each value that is held in 8 bits."""

import math
from collections.abc import Set

from layerscope_engine import layers
from layerscope_engine.armnn.backends.neon.wrong_values import COARSE_SOFTMAX_STEP, LANES
from layerscope_engine.graph import Model, Node
from layerscope_engine.graph.index import Index
from layerscope_engine.layers.weighted import Weighted
from layerscope_engine.tensors import QS8, Shape, TensorInfo

from .layer_traits import commutes_with_clipping, data_inputs, saturated_beyond
from .statistics import STEPS, Range, Statistics

_SMALLEST_SCALE = 1e-20
_SOFTMAX_REACH = 127
"""CpuAcc counts no score as more steps than this below the best."""


def int8_tensor(shape: Shape, covered: Range) -> TensorInfo:
    """Returns the QAsymmS8 tensor that covers a range, and holds zero exactly."""
    scale = max(covered.step, _SMALLEST_SCALE) if covered.step else 1.0
    return TensorInfo(shape, QS8, scale, QS8.limits[0] + round(-min(covered.low, 0) / scale))


def _never_clipped(model: Model) -> set[str]:
    """Returns the values whose rare extremes are what counts: the inputs, and all that follows the last weights."""
    results = set(model.outputs)
    for node in reversed(model.nodes):
        is_last = not results.isdisjoint(node.outputs) and not isinstance(node.layer, Weighted)
        if is_last or isinstance(node.layer, layers.Softmax):
            results.update(node.inputs)
    return results | set(model.inputs)


def _for_softmax(layer: layers.Softmax, scores: Range) -> Range:
    """Widens the scores' range until those that CpuAcc takes for too high have no probability to speak of."""
    count, beta = layer.input.shape[-1], layer.descriptor.beta
    if count < LANES or beta <= 0 or not scores.step:
        return scores
    reach = min(scores.high - scores.low, math.log((STEPS + 1) * count) / beta)
    needed = max(reach / _SOFTMAX_REACH, 1.001 * COARSE_SOFTMAX_STEP / beta)
    factor = max(needed / scores.step, 1)
    return Range(scores.low * factor, scores.high * factor)


def value_ranges(model: Model, statistics: Statistics, nodes: Set[Node]) -> dict[str, Range]:
    """Returns the range to give each value, where these nodes are in int8.

    A value that only one layer reads needs to hold just what that layer can tell apart. So a convolution before a ReLU
    gets the ReLU's range, and the inputs of a concatenation get its output's.
    """
    whole, index = _never_clipped(model), Index(model.nodes, model.outputs)
    ranges = {name: statistics.extremes[name] if name in whole else best for name, best in statistics.clipped.items()}
    for node in reversed(model.nodes):
        for name in data_inputs(node) if node in nodes else ():
            if name not in ranges or index.only_reader(name) is not node:
                continue
            if isinstance(node.layer, layers.Softmax):
                ranges[name] = _for_softmax(node.layer, ranges[name])
            elif bounds := saturated_beyond(node.layer):
                ranges[name] = ranges[name].within(*bounds)
            elif commutes_with_clipping(node.layer) and len(node.outputs) == 1:
                ranges[name] = ranges[node.outputs[0]]
    return ranges
