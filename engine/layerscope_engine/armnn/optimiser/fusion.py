"""What each backend does to the layers that it was given: fusing, splitting and dropping some."""

from collections.abc import Callable
from typing import cast

from layerscope_engine.armnn import releases
from layerscope_engine.layers import (
    Activation,
    Constant,
    Input,
    Output,
    Pad,
    Pooling2d,
    Reduce,
    Reshape,
)
from layerscope_engine.support import Backend, Rule, Substitution, Target
from layerscope_engine.support.rules import CRASHES, WRONG_VALUES

from .graph import Graph, Vertex
from .ranges import Range, range_of
from .rewrites import fold_pad_into, padded_descriptor

FUSES_ACROSS_BACKENDS = Rule(
    "optimize.fusion.across-backends",
    must="A layer that a backend fuses into one of its own must be on that backend too, or Optimize() aborts.",
    got="The {kind} beside this layer is on {other}.",
    advice="Change the {kind} or this layer so that one backend takes both, or list {other} alone.",
    source="OptimizationViews.cpp",
    effect=CRASHES,
    subject="layer",
    endings=releases.FUSION,
)
REDUCE_CHANGES_TENSOR = Rule(
    "optimize.reduce.chain-changes-tensor",
    must="A Reduce over several axes becomes a chain, which must end in just the layer's output, or Optimize() aborts.",
    got="The chain gives {chain}; the output is {output}.",
    advice="Reduce one axis at a time, or give the output the input's quantisation.",
    source="ArmComputeSubgraphUtils.hpp",
    effect=CRASHES,
    subject="output",
)
STEPS_SATURATE = Rule(
    "optimize.reduce.chain-saturates",
    must="A quantised sum or product over several axes becomes a chain, each step of which clips its result.",
    got="With this input, a step can leave the output's range though the whole result does not.",
    advice="Reshape the axes into one first.",
    source="ArmComputeSubgraphUtils.hpp",
    effect=WRONG_VALUES,
    subject="input",
)


def _steps_can_saturate(operation: str, values: Range) -> bool:
    if operation == "Sum":
        return values.low < 0 < values.high
    return operation == "Prod" and not values.within(-1, 1)


class Fuser:
    """One backend's turn. It decides which reshapes to drop on the graph as it finds it, and drops them last."""

    def __init__(self, graph: Graph, backend: Backend, target: Target) -> None:
        self.graph = graph
        self.backend = backend
        self.target = target
        self.needless: list[Vertex] = []

    def run(self) -> None:
        steps = [_STEPS[substitution] for substitution in self.backend.substitutions if substitution in _STEPS]
        for vertex in self.graph:
            if vertex.backend == self.backend.name:
                for step in steps:
                    step(self, vertex)
        for reshape in self.needless:
            for inlet in reversed(list(reshape.outlet.readers)):
                inlet.connect(reshape.source)
                inlet.view = reshape.outlet.info
            self.graph.erase(reshape)

    def _shares_backend(self, vertex: Vertex, other: Vertex) -> bool:
        if other.backend not in (None, vertex.backend):
            finding = FUSES_ACROSS_BACKENDS(kind=other.layer.kind, other=other.backend)
            self.graph.log.fail(vertex, finding, vertex.backend)
        return other.backend == vertex.backend

    def fuse_activation(self, vertex: Vertex) -> None:
        follower = vertex.outlet.only_reader if len(vertex.outlets) == 1 else None
        if not follower or follower.kind is not Activation:
            return
        source, result = follower.inlets[0].info, follower.outlet.info
        requantises = source.dtype.is_quantised and (source.scale, source.offset) != (result.scale, result.offset)
        if source.dtype is not result.dtype or requantises:
            return
        if not self.backend.fuses_activation(vertex.current(), cast(Activation, follower.current()), self.target):
            return
        if self._passes_without_views(vertex) and self._shares_backend(vertex, follower):
            vertex.activation = follower.descriptor
            vertex.absorb(follower, f"fused-{follower.name}-into-{vertex.name}")
            self.graph.bypass(follower, vertex.outlet)

    def _passes_without_views(self, vertex: Vertex) -> bool:
        """The backend checks the fused layer on its operands as they are made, before any Reshape that was dropped."""
        if not any(inlet.view for inlet in vertex.inlets):
            return True
        return not self.backend.check(vertex.reading([inlet.source.info for inlet in vertex.inlets]), self.target)

    def chain_reduce(self, vertex: Vertex) -> None:
        """Compute Library reduces one axis at a time."""
        if vertex.kind is not Reduce or len(vertex.descriptor.axis) < 2:
            return
        d, inlet = vertex.descriptor, vertex.inlets[0]
        whole = inlet.info

        def reduced(axes: tuple[int, ...]) -> tuple[int, ...]:
            sizes = enumerate(whole.shape)
            return tuple(1 if axis in axes else n for axis, n in sizes if d.keep_dims or axis not in axes) or (1,)

        if (last := whole.replace(shape=reduced(d.axis))) != vertex.outlet.info:
            self.graph.log.fail(vertex, REDUCE_CHANGES_TENSOR(chain=last, output=vertex.outlet.info), vertex.backend)
            return
        if whole.dtype.is_quantised and _steps_can_saturate(d.reduce_operation, range_of(vertex.source)):
            self.graph.log.warn(vertex, STEPS_SATURATE(), vertex.backend)
        for done, axis in enumerate(d.axis):
            step = d.replace(axis=(axis if d.keep_dims else (axis - done) % 2**32,))
            if done == len(d.axis) - 1:
                vertex.layer, vertex.name = vertex.layer.replace(descriptor=step), f"reduce_layer_{done}"
            else:
                tensors = {"input": inlet.info, "output": whole.replace(shape=reduced(d.axis[: done + 1]))}
                link = self.graph.insert(Reduce.exactly(tensors, step), inlet, f"reduce_layer_{done}", vertex)
                link.backend, link.inlets[0].view, inlet.view = vertex.backend, inlet.view, None

    def fold_pad_into_pooling(self, vertex: Vertex) -> None:
        if vertex.kind is Pooling2d and (pad := vertex.source.owner).kind is Pad and pad.outlet.only_reader:
            folded = padded_descriptor(pad, vertex)
            if folded and self._shares_backend(vertex, pad):
                fold_pad_into(self.graph, pad, vertex, folded, "folded-pad-into-pool2d")
                self.graph.erase(pad)

    def drop_reshape(self, vertex: Vertex) -> None:
        """Its readers can see the same memory in the new shape, unless that memory enters or leaves Arm NN."""
        if vertex.kind is Reshape:
            maker = vertex.source.owner
            leaves = any(inlet.owner.kind is Output or inlet.owner.hosted for inlet in vertex.outlet.readers)
            if leaves or maker.hosted or maker.kind in (Input, Constant):
                return
            neighbours = [maker, *(inlet.owner for inlet in vertex.outlet.readers)]
            if not any(self.backend.keeps_reshape_beside(other.layer) for other in neighbours):
                self.needless.append(vertex)


_STEPS: dict[Substitution, Callable[[Fuser, Vertex], None]] = {
    Substitution.FUSE_ACTIVATION: Fuser.fuse_activation,
    Substitution.CHAIN_REDUCE: Fuser.chain_reduce,
    Substitution.FOLD_PAD_INTO_POOLING: Fuser.fold_pad_into_pooling,
    Substitution.DROP_RESHAPE: Fuser.drop_reshape,
}
