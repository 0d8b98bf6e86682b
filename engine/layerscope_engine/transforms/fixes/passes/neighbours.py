"""Layers that are right alone, and go wrong when Arm NN merges them with a neighbour. These passes keep them apart."""

from collections.abc import Callable, Sequence

import numpy as np

from layerscope_engine import layers
from layerscope_engine.armnn.backends.compute_library.subtensors import READS_FROM_SPLIT, WRITES_INTO_CONCAT
from layerscope_engine.armnn.backends.opencl.depthwise import FUSED_DOES_NOT_COMPILE
from layerscope_engine.armnn.backends.opencl.subtensors import ABORTS_ON_CONCAT, ABORTS_ON_SPLIT, WRITES_ACROSS_GAPS
from layerscope_engine.armnn.backends.opencl.wrong_values import POOL_PADS_STORED_ZERO
from layerscope_engine.armnn.optimiser.rewrites import MIRROR_FOLDED
from layerscope_engine.armnn.optimiser.subtensors import CONCAT_SKIPPED, UNREAD_VIEW
from layerscope_engine.armnn.routes.tflite.rules import DELEGATE_CONNECTED_TWICE
from layerscope_engine.graph import Model, Node
from layerscope_engine.graph.derived import Derived
from layerscope_engine.graph.ops import Value
from layerscope_engine.support import Rule

from ..wiring import Change
from .rewriter import Edited, Faults, Rewriter, is_static


def _breaks(faults: Faults, node: Node, *rules: Rule) -> bool:
    return any(rule.id in faults.get(name, ()) for name in node.outputs for rule in rules)


def _edited(g: Rewriter, changed: Model, change: Change) -> Edited | None:
    return None if changed.nodes == g.original.nodes else Edited(changed, [change])


def _concat_inputs_through(
    model: Model, faults: Faults, rules: Sequence[Rule], copy: Callable[[Rewriter, Value], Value], description: str
) -> Edited | None:
    """Puts a copy between a concatenation and each layer that cannot write its part in place."""
    g = Rewriter(model)

    def is_miswritten(name: str) -> bool:
        return any(rule.id in faults.get(name, ()) for rule in rules)

    def replacement(node: Node) -> Sequence[Value] | None:
        if not isinstance(node.layer, layers.Concat) or not any(map(is_miswritten, node.inputs)):
            return None
        parts = [copy(g, g.of(name)) if is_miswritten(name) else g.of(name) for name in node.inputs]
        return g.placed(node.layer, parts)

    return _edited(g, g.rewritten(replacement), Change(description, rules[0].advice))


def concat_inputs_apart(model: Model, faults: Faults) -> Edited | None:
    """Copies with a Reshape. CpuAcc drops that and then copies all the parts, or keeps it and writes rightly."""
    description = "Reshape the parts to their own shapes, which has the concatenation copy them"
    return _concat_inputs_through(model, faults, [WRITES_INTO_CONCAT], Rewriter.copy, description)


def concat_inputs_sliced(model: Model, faults: Faults) -> Edited | None:
    """Copies with a Slice, since GpuAcc's Reshape cannot write a part that has gaps either."""

    def whole_slice(g: Rewriter, part: Value) -> Value:
        return g.layer(layers.Slice, part, output=part.info, begin=(0,) * len(part.shape), size=part.shape)

    description = "Copy each part into the concatenation with a Slice"
    return _concat_inputs_through(model, faults, [WRITES_ACROSS_GAPS, ABORTS_ON_CONCAT], whole_slice, description)


def splits_as_slices(model: Model, faults: Faults) -> Edited | None:
    """Cuts with slices, which copy, wherever a part of a split is misread in place or is not read at all."""
    g = Rewriter(model)

    def is_misread(name: str) -> bool:
        """The backend may drop a Reshape, whose readers then read the part itself."""
        readers = list(g.index.readers(name))
        for reader in readers:
            if isinstance(reader.layer, layers.Reshape):
                readers += g.index.readers(reader.outputs[0])
        return any(_breaks(faults, reader, READS_FROM_SPLIT, ABORTS_ON_SPLIT, CONCAT_SKIPPED) for reader in readers)

    def replacement(node: Node) -> Sequence[Value] | None:
        if not isinstance(node.layer, layers.Splitter) or not is_static(node):
            return None
        if not _breaks(faults, node, UNREAD_VIEW) and not any(map(is_misread, node.outputs)):
            return None
        d, whole = node.layer.descriptor, g.of(node.inputs[0])
        views = zip(d.view_origins, d.view_sizes, node.layer.results, strict=True)
        return [g.layer(layers.Slice, whole, output=part, begin=origin, size=size) for origin, size, part in views]

    return _edited(g, g.rewritten(replacement), Change("Cut each part with a Slice", READS_FROM_SPLIT.advice))


def mirror_pads_apart(model: Model, faults: Faults) -> Edited | None:
    """Puts a Reshape after each mirrored Pad that Optimize() would fold. The backend drops it once that is over."""
    g = Rewriter(model)

    def replacement(node: Node) -> Sequence[Value] | None:
        if not isinstance(node.layer, layers.Pad) or not _breaks(faults, node, MIRROR_FOLDED):
            return None
        return [g.copy(g.placed(node.layer, [g.of(node.inputs[0])])[0])]

    description = "Reshape the padded tensor to its own shape, which keeps the Pad from being folded"
    return _edited(g, g.rewritten(replacement), Change(description, MIRROR_FOLDED.advice))


def gpu_fusions_apart(model: Model, faults: Faults) -> Edited | None:
    """Puts a Reshape after each layer that GpuAcc would merge with its reader, to its harm."""
    g = Rewriter(model)

    def is_merged(node: Node) -> bool:
        if isinstance(node.layer, layers.Pad):
            return any(_breaks(faults, reader, POOL_PADS_STORED_ZERO) for reader in g.index.readers(node.outputs[0]))
        return isinstance(node.layer, layers.DepthwiseConvolution2d) and _breaks(faults, node, FUSED_DOES_NOT_COMPILE)

    def replacement(node: Node) -> Sequence[Value] | None:
        return [g.copy(g.placed(node.layer, [g.of(name) for name in node.inputs])[0])] if is_merged(node) else None

    description = "Reshape a tensor to its own shape, which keeps GpuAcc from merging the layers around it"
    return _edited(g, g.rewritten(replacement), Change(description, "Put a Reshape between the two layers."))


def constants_apart(model: Model, faults: Faults) -> Edited | None:
    """Gives an operator constants of its own, where the delegate would connect a shared one twice."""
    g = Rewriter(model)

    def own(name: str) -> Value:
        if name not in model.constants or len(g.index.readers(name)) == 1:
            return g.of(name)
        info = model.tensors[name]
        return g.weights(name, info, Derived(np.asarray, (model.constants[name],), info))

    def replacement(node: Node) -> Sequence[Value] | None:
        if not _breaks(faults, node, DELEGATE_CONNECTED_TWICE) or isinstance(node.layer, layers.StandIn):
            return None
        return g.placed(node.layer, [own(name) for name in node.inputs])

    change = Change("Give it its own copy of each constant", DELEGATE_CONNECTED_TWICE.advice)
    return _edited(g, g.rewritten(replacement), change)
