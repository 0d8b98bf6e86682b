"""The rewrites that Optimize() makes before it asks any backend."""

import math

from layerscope_engine.layers import (
    NHWC,
    Activation,
    Addition,
    BatchNormalization,
    BatchToSpaceNd,
    Constant,
    Convolution2d,
    DepthToSpace,
    DepthwiseConvolution2d,
    Dequantize,
    Descriptor,
    ElementwiseBinary,
    FakeQuantization,
    Floor,
    Layer,
    MemCopy,
    Multiplication,
    Pad,
    Permute,
    Pooling2d,
    Reshape,
    Transpose,
)
from layerscope_engine.support import Rule, Tag
from layerscope_engine.support.rules import CRASHES, WRONG_VALUES
from layerscope_engine.tensors import F16, F32, FLOATS, QS8, QSYMM8, Shape, TensorInfo

from ..backends.core.rewrites import LEVELLED
from .graph import Graph, Inlet, Vertex, readers_of

FOLDED_TO_ZEROS = Rule(
    "optimize.dequantize.constant-becomes-zeros",
    must="Optimize() dequantises a constant ahead of time only from Float16 or int8 to Float32; others become 0.",
    got="The constant is {dtype} and the output {output}.",
    advice="Store the constant as Float32, Float16 or int8, with one Dequantize reading it.",
    source="ConvertConstDequantisationLayersToConstLayers.hpp",
    effect=WRONG_VALUES,
    subject="input",
)
FOLD_NEEDS_ONE_SCALE = Rule(
    "optimize.dequantize.per-axis-constant",
    must="Optimize() dequantises a constant ahead of time, and aborts unless it has one scale.",
    got="The constant has {count} scales.",
    advice="Store the constant as Float32 or Float16, or give it one scale.",
    source="ConvertConstDequantisationLayersToConstLayers.hpp",
    effect=CRASHES,
    subject="input",
)
MIRROR_FOLDED = Rule(
    "optimize.pad.mirror-becomes-zeros",
    must="Optimize() folds a Pad into the layer that reads it whatever its mode, so the border is no longer mirrored.",
    got="The mode is {mode} and a {kind} reads it.",
    advice="Train with zero padding, or build the border from slices and a concatenation.",
    source="FoldPadIntoLayer2d.hpp",
    effect=WRONG_VALUES,
    subject="descriptor.padding_mode",
    tags=Tag.PADDING,
)
FOLD_NEEDS_CONSTANTS = Rule(
    "optimize.batch-norm.needs-constant-weights",
    must="A float convolution that feeds a batch normalisation must have constant weights and biases.",
    got="They come from another layer, and Optimize() folds the two regardless.",
    advice="Fold the batch normalisation at export.",
    source="FuseBatchNorm.hpp",
    effect=CRASHES,
    subject="weights",
)

_POSITIONLESS = {Activation, Addition, Multiplication, FakeQuantization, Floor, MemCopy}
_REORDERING: tuple[type[Layer], ...] = (Permute, Transpose)


def rewrite(graph: Graph) -> None:
    graph.sweep(fold_constant_permute, _fold_constant_dequantize)
    graph.sweep(
        _squash_siblings, _cancel_inverses, _move_reordering_up, _reordering_as_reshape, _merge_reshapes, _fold_pad,
        _as_depth_to_space, _fold_batch_norms,
    )  # fmt: skip


def _reshape(source: TensorInfo, result: TensorInfo) -> Reshape:
    return Reshape.exactly({"input": source, "output": result}, {"target_shape": [abs(n) for n in result.shape]})


def level_ranks(graph: Graph, vertex: Vertex) -> None:
    """Gives both operands of a broadcasting layer one rank. To Arm NN, a scalar has one dimension."""
    if vertex.kind not in LEVELLED:
        return
    short, long = sorted(vertex.inlets, key=lambda inlet: inlet.info.rank)
    shape = short.info.shape or (1,)
    if long.info.rank <= len(shape) or short.info.unranked:
        return
    levelled = short.info.replace(shape=(1,) * (long.info.rank - len(shape)) + shape)
    if short.source.owner.kind is Constant and short.source.only_reader:
        short.source.info = levelled
    else:
        name = f"Reshape_for:{vertex.name}-{vertex.inlets.index(short)}"
        graph.insert(_reshape(short.info, levelled), short, name, vertex)


def fold_constant_permute(graph: Graph, vertex: Vertex) -> None:
    if vertex.kind is Constant:
        for permute in readers_of(vertex, Permute):
            graph.bypass(permute, vertex.outlet)
            vertex.outlet.info = vertex.outlet.info.replace(constant=True)


def folds_cleanly(stored: TensorInfo, real: TensorInfo) -> bool:
    return len(stored.scales) <= 1 and stored.dtype in (F16, QS8, QSYMM8) and real.dtype is F32


def _fold_constant_dequantize(graph: Graph, vertex: Vertex) -> None:
    if vertex.kind is not Constant:
        return
    for dequantize in readers_of(vertex, Dequantize):
        stored, real = vertex.outlet.info, dequantize.outlet.info
        if len(stored.scales) > 1:
            graph.log.fail(dequantize, FOLD_NEEDS_ONE_SCALE(count=len(stored.scales)))
        elif not folds_cleanly(stored, real):
            graph.log.warn(dequantize, FOLDED_TO_ZEROS(dtype=stored.dtype, output=real.dtype))
        # Arm NN means to mark the new constant, and marks the first operand of each of its readers as well.
        marked = [inlet.owner for inlet in dequantize.outlet.readers if not inlet.owner.hosted]
        graph.bypass(dequantize, vertex.outlet)
        if stored.dtype.is_quantised:
            vertex.weights = None
        for outlet in (vertex.outlet, *(reader.source for reader in marked)):
            outlet.info = outlet.info.replace(constant=True)


def _squash_siblings(graph: Graph, vertex: Vertex) -> None:
    """Of equal reshapes or reorderings of one tensor, the shallowest stays."""
    for outlet in vertex.outlets:
        if len(outlet.readers) < 2:
            continue
        kept: dict[object, Vertex] = {}
        for sibling in [inlet.owner for inlet in outlet.readers if inlet.owner.kind in (Reshape, Permute, Transpose)]:
            first = kept.setdefault(sibling.descriptor, sibling)
            if first is not sibling:
                stays, goes = (sibling, first) if sibling.depth < first.depth else (first, sibling)
                kept[sibling.descriptor] = stays
                stays.absorb(goes, stays.name)
                graph.bypass(goes, stays.outlet)


def _source_axes(vertex: Vertex) -> Shape:
    """For each axis of a Permute's or Transpose's output, the input's axis."""
    mappings: Shape = vertex.descriptor.dim_mappings
    return mappings if vertex.kind is Transpose else tuple(sorted(range(len(mappings)), key=mappings.__getitem__))


def _reorders(vertex: Vertex, info: TensorInfo) -> bool:
    return vertex.kind in _REORDERING and sorted(vertex.descriptor.dim_mappings) == list(range(info.rank))


def _cancel_inverses(graph: Graph, vertex: Vertex) -> None:
    if vertex.kind in _REORDERING and _reorders(vertex, vertex.source.info):
        axes = _source_axes(vertex)
        for second in readers_of(vertex, vertex.kind):
            if _reorders(second, vertex.source.info) and [axes[n] for n in _source_axes(second)] == sorted(axes):
                graph.bypass(second, vertex.source)


def _move_reordering_up(graph: Graph, vertex: Vertex) -> None:
    """Moves a reordering ahead of a layer that treats all positions alike, where it may meet its inverse."""
    adds_or_multiplies = vertex.kind is ElementwiseBinary and vertex.descriptor.operation in ("Add", "Mul")
    if not (adds_or_multiplies or vertex.kind in _POSITIONLESS) or not vertex.outlets:
        return
    for kind in _REORDERING:
        moved = vertex.outlet.only_reader
        if moved and moved.kind is kind and all(_reorders(moved, inlet.info) for inlet in vertex.inlets):
            name = moved.name if moved.name.startswith("moved_up-") else f"moved_up-{moved.name}"
            for inlet in vertex.inlets:
                result = inlet.info.replace(shape=[inlet.info.shape[axis] for axis in _source_axes(moved)])
                graph.insert(moved.layer.replace(input=inlet.info, output=result), inlet, name, moved)
            graph.bypass(moved, vertex.outlet)


def _replace(graph: Graph, layer: Layer, name: str, first: Vertex, last: Vertex) -> None:
    """One new layer takes the place of `first`, or of `first` and its reader `last`."""
    made = graph.add(layer, first.source, name, last)
    made.absorb(first, name)
    last.outlet.hand_over(made.outlet)
    if last is not first:
        made.absorb(last, name)
        graph.erase(last)


def _reordering_as_reshape(graph: Graph, vertex: Vertex) -> None:
    if vertex.kind in _REORDERING and _reorders(vertex, result := vertex.outlet.info):
        moving = [axis for axis, size in zip(_source_axes(vertex), result.shape, strict=True) if size != 1]
        if moving == sorted(moving):
            _replace(graph, _reshape(vertex.source.info, result), f"as_reshape-{vertex.name}", vertex, vertex)


def _merge_reshapes(graph: Graph, vertex: Vertex) -> None:
    if vertex.kind is Reshape and (second := vertex.outlet.only_reader) and second.kind is Reshape:
        source, result = vertex.source.info, second.outlet.info
        if source.shape == result.shape:
            graph.bypass(second, vertex.source)
        else:
            _replace(graph, _reshape(source, result), f"merged-{vertex.name}-with-{second.name}", vertex, second)


def padded_descriptor(pad: Vertex, window: Vertex) -> Descriptor | None:
    """The descriptor with which a convolution or pooling does the work of the Pad before it, if there is one."""
    d, pads, info = window.descriptor, pad.descriptor.pad_list, pad.outlet.info
    if len(pads) != 4 or window.source is not pad.outlet:
        return None
    batch, rows, columns, channels = pads if d.data_layout is NHWC else (pads[0], *pads[2:], pads[1])
    pools, quantised = window.kind is Pooling2d, info.dtype.is_quantised
    if pools and d.pool_type == "Max":
        neutral = pad.descriptor.pad_value <= (info.dtype.limits[0] if quantised else -math.inf)
    else:
        excludes_own = pools and d.padding_method == "Exclude" and d.pads != ((0, 0), (0, 0))
        neutral = pad.descriptor.pad_value == (info.offset if quantised else 0) and not excludes_own
    if not neutral or any(batch + channels):
        return None
    more = zip(("pad_top", "pad_bottom", "pad_left", "pad_right"), rows + columns, strict=True)
    sides = {name: min(getattr(d, name) + extra, 2**32 - 1) for name, extra in more}
    folded: Descriptor = d.replace(**sides, **({"padding_method": "IgnoreValue"} if pools else {}))
    return folded


def fold_pad_into(graph: Graph, pad: Vertex, window: Vertex, descriptor: Descriptor, name: str) -> None:
    if (mode := pad.descriptor.padding_mode) != "Constant":
        graph.log.warn(pad, MIRROR_FOLDED(mode=mode, kind=window.layer.kind))
    window.layer = window.layer.replace(descriptor=descriptor)
    window.inlets[0].connect(pad.source)
    window.inlets[0].view = pad.inlets[0].view
    window.absorb(pad, name)


def _fold_pad(graph: Graph, vertex: Vertex) -> None:
    window = vertex.outlet.only_reader if vertex.kind is Pad else None
    if not window or window.kind not in (Convolution2d, DepthwiseConvolution2d, Pooling2d):
        return
    d = window.descriptor
    averages = window.kind is Pooling2d and d.pool_type == "Average" and d.data_layout is NHWC
    left_to_backend = averages and vertex.outlet.info.dtype.is_quantised
    if not left_to_backend and (folded := padded_descriptor(vertex, window)):
        fold_pad_into(graph, vertex, window, folded, f"folded-{vertex.name}-into-{window.name}")
        window.backend = None  # To Arm NN it is a new layer, so a driver's choice of backend is lost.


def _as_depth_to_space(graph: Graph, vertex: Vertex) -> None:
    """Swapping batch and channels and then spreading the batch is a DepthToSpace, for one image of one channel."""
    if vertex.kind not in _REORDERING or vertex.descriptor.dim_mappings != (3, 1, 2, 0):
        return
    for spread in readers_of(vertex, BatchToSpaceNd):
        d, source, between, result = spread.descriptor, vertex.source.info, vertex.outlet.info, spread.outlet.info
        plain = d.data_layout is NHWC and d.crops == ((0, 0), (0, 0)) and result.shape[::3] == (1, 1)
        square = len(d.block_shape) == 2 and d.block_shape[0] == d.block_shape[1]
        if plain and square and any((between.scale, between.offset) == (t.scale, t.offset) for t in (source, result)):
            layer = DepthToSpace.exactly({"input": source, "output": result}, {"block_size": d.block_shape[0]})
            _replace(graph, layer, f"merged-{vertex.name}-with-{spread.name}", vertex, spread)


def _fold_batch_norms(graph: Graph, vertex: Vertex) -> None:
    """The fused layer is a new one, which the same pass then visits too."""
    while _fold_batch_norm(graph, vertex):
        pass


def _fold_batch_norm(graph: Graph, vertex: Vertex) -> bool:
    norm = vertex.outlet.only_reader if vertex.kind in (Convolution2d, DepthwiseConvolution2d) else None
    dtype = vertex.source.info.dtype if norm else None
    if not norm or norm.kind is not BatchNormalization or dtype not in FLOATS or vertex.outlet.info.dtype is not dtype:
        return False
    if any(inlet.source.owner.kind is not Constant for inlet in vertex.inlets[1:]):
        graph.log.fail(vertex, FOLD_NEEDS_CONSTANTS())
        return False
    if len(vertex.inlets) == 2:
        biases = graph.add_constant(norm.layer.tensors["mean"].replace(dtype=dtype, constant=True), "Bias")
        vertex.inlets.append(Inlet(vertex, biases))
        vertex.layer = vertex.layer.replace(biases=biases.info, bias_enabled=True)
    vertex.absorb(norm, f"fused-{norm.name}-into-{vertex.name}")
    graph.bypass(norm, vertex.outlet)
    return True
