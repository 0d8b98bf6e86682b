"""The weights of a channels-first depthwise convolution, which Optimize() reorders for Compute Library."""

from collections.abc import Mapping

from layerscope_engine.layers import NCHW, Constant, DepthwiseConvolution2d, Permute
from layerscope_engine.support import Backend, Rule, Substitution
from layerscope_engine.support.rules import FAILS_AT_LOAD, WRONG_VALUES
from layerscope_engine.tensors import QSYMM8

from .graph import Graph, Vertex

_MUST = (
    "A channels-first DepthwiseConvolution2d must run on CpuAcc or GpuAcc, in a network that uses only one of them: "
    "Optimize() reorders its weights once for each, whichever backend has the layer."
)
_ADVICE = "Make it channels last, or keep the whole network on one backend."

MISORDERED_WEIGHTS = Rule(
    "optimize.depthwise.misordered-weights",
    must=_MUST,
    got="It is on {backend}, and its weights are reordered for {others} too.",
    advice=_ADVICE,
    source="PermuteDepthwiseConv2dWeights.hpp",
    effect=WRONG_VALUES,
    subject="descriptor.data_layout",
)
UNUSABLE_WEIGHTS = Rule(
    "optimize.depthwise.unusable-weights",
    must=_MUST,
    got="It is on {backend}, which cannot load {dtype} weights that are reordered to {shape}.",
    advice=_ADVICE,
    source="PermuteDepthwiseConv2dWeights.hpp",
    effect=FAILS_AT_LOAD,
    subject="descriptor.data_layout",
)


def permute_weights(graph: Graph, selected: Mapping[str, Backend]) -> None:
    """Reorders weights ahead of time if they are constant, and otherwise in every run.

    `selected` holds the backends that were given a layer.
    """
    wanting = [name for name, one in selected.items() if Substitution.PERMUTE_DEPTHWISE_WEIGHTS in one.substitutions]
    if not wanting:
        return
    for vertex in graph:
        is_channels_first = vertex.kind is DepthwiseConvolution2d and vertex.descriptor.data_layout is NCHW
        if is_channels_first and vertex.backend in selected and not vertex.hosted and vertex.inlets[1].info.rank == 4:
            _judge(graph, vertex, wanting)
            inlet = vertex.inlets[1]
            if inlet.source.owner.kind is not Constant:
                weights = inlet.info
                layer = Permute.exactly({"input": weights}, {"dim_mappings": (0, 2, 3, 1)})
                graph.insert(layer, inlet, "permute_layer", vertex).backend = vertex.backend
                inlet.view = weights


def _judge(graph: Graph, vertex: Vertex, wanting: list[str]) -> None:
    backend, weights = vertex.backend, vertex.inlets[1].info
    others = [name for name in wanting if name != backend]
    if not others:
        return
    first, height, width, channels = weights.shape
    once = (first, channels, height, width)
    shape = once if len(wanting) == 1 else (first, width, channels, height)
    if backend in wanting:
        loads = shape == once
    else:  # CpuRef finds the channels at either end, and has no Permute for QSymmS8.
        needs_permute = vertex.inlets[1].source.owner.kind is not Constant
        loads = channels in (shape[1], shape[3]) and not (needs_permute and weights.dtype is QSYMM8)
    if not loads:
        graph.log.fail(vertex, UNUSABLE_WEIGHTS(backend=backend, dtype=weights.dtype, shape=shape), backend)
    elif weights.size > 1:
        graph.log.warn(vertex, MISORDERED_WEIGHTS(backend=backend, others=" and ".join(others)), backend)
