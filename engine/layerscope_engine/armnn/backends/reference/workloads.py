"""What makes CpuRef's own kernels throw or abort on the first run."""

from layerscope_engine import layers
from layerscope_engine.layers import NCDHW, NDHWC, Layer, PaddingMethod, PaddingMode, PoolingAlgorithm
from layerscope_engine.layers.common import Unary
from layerscope_engine.layers.recurrent import GATES
from layerscope_engine.layers.shapes import split_image
from layerscope_engine.layers.structure import Terminal
from layerscope_engine.support import Tag, Target
from layerscope_engine.support.rules import FAILS_AT_LOAD, Family, Findings
from layerscope_engine.tensors import BF16, QSYMM8, S64

from ..core.quantisation import COPYING
from .registry import load_checks

_rule = Family("reference.run", "RefWorkloadFactory.cpp", FAILS_AT_LOAD, tags=Tag.FIRST_RUN)

UNREADABLE = _rule(
    "data-type",
    "CpuRef cannot compute with Signed64 or BFloat16 values; it aborts on the first run.",
    "The {subject} is {dtype}.",
    source="Decoders.hpp",
    advice="Export the tensor as Signed32 or Float32.",
)
ZERO_SCALE = _rule(
    "zero-scale",
    "A quantised tensor needs a scale; CpuRef aborts on the first run without one.",
    "The {subject} has scale 0.",
    source="TypesUtils.cpp",
)
ZERO_FIELD = _rule(
    "zero-scale-field",
    "CpuRef divides by {subject}, and aborts on the first run unless it is set.",
    "It is 0.",
)
PER_AXIS = _rule(
    "per-axis",
    "CpuRef reads per-axis scales only on QSymmS8 and Signed32 tensors; it aborts on others.",
    "The {subject} is {dtype} with {count} scales.",
    source="Decoders.hpp",
    advice="Declare it QSymmS8, or quantise it per tensor.",
)
OPERAND_RANK = _rule(
    "batch-matmul-rank",
    "An operand of a BatchMatMul may have at most one dimension fewer than the output; CpuRef throws on the first run.",
    "The {subject} has {rank}, and the output {wanted}.",
    source="BatchMatMulImpl.cpp",
    advice="Reshape it to the output's rank, with leading sizes of 1.",
)
NO_SUCH_AXIS = _rule(
    "axis",
    "The axis must be one of the input's {rank} dimensions; CpuRef fails on any other.",
    "It is {axis}.",
    source="Softmax.cpp",
    subject="descriptor.axis",
)
NOT_AN_IMAGE = _rule(
    "needs-image",
    "CpuRef runs {kind} only on an input of 4 dimensions, in NHWC or NCHW.",
    "It is {shape} in {layout}.",
    advice="Reshape it, adding dimensions of 1.",
    subject="input",
)
MIRROR_TOO_WIDE = _rule(
    "mirror-padding",
    "{mode} padding can add at most {most} to each end of axis {axis}, whose size is {size}.",
    "It adds {pads}.",
    source="MirrorPad.cpp",
    advice="Pad in several steps.",
    subject="descriptor.pad_list",
)
EMPTY_WINDOW = _rule(
    "pooling-empty-window",
    "With Exclude padding, each window must hold an input value; a quantised mean of none aborts CpuRef.",
    "A window lies wholly in the padding after the input.",
    source="Pooling2d.cpp",
    advice="Keep the padding smaller than the window.",
    subject="descriptor.padding_method",
)
PER_AXIS_CAST = _rule(
    "per-axis-cast",
    "CpuRef casts a QSymmS8 tensor only if it has one scale; it aborts on the first run with more.",
    "The {subject} has {count} scales.",
    source="RefCastWorkload.cpp",
    advice="Quantise it per tensor: Cast ignores the scales.",
)
LSTM_ACTIVATION = _rule(
    "lstm-activation",
    "The activation must be 0 (none), 1 (ReLU), 3 (ReLU6), 4 (tanh) or 6 (sigmoid).",
    "It is {code}.",
    source="LstmUtils.cpp",
    subject="descriptor.activation_func",
)

_NOT_DECODING = (*COPYING, layers.Cast, layers.Debug, layers.Rank, layers.Shape, Terminal)


@load_checks(*(kind for kind in layers.LAYER_TYPES.values() if not issubclass(kind, _NOT_DECODING)))
def decoded(layer: Layer, target: Target) -> Findings:
    for name, tensor in layer.tensors.items():
        if tensor.dtype.is_quantised:
            if len(tensor.scales) > 1 and tensor.dtype is not QSYMM8:
                yield PER_AXIS(name, dtype=tensor.dtype, count=len(tensor.scales))
            elif not tensor.scale and tensor.size and (name, layer.kind) != ("output", "Normalization"):
                yield ZERO_SCALE(name)
        elif name in ("input", "input0") and tensor.dtype in (S64, BF16):
            yield UNREADABLE(name, dtype=tensor.dtype)


@load_checks(layers.Cast)
def cast(layer: layers.Cast, target: Target) -> Findings:
    for name, tensor in layer.tensors.items():
        if tensor.dtype is QSYMM8 and len(tensor.scales) > 1:
            yield PER_AXIS_CAST(name, count=len(tensor.scales))


@load_checks(layers.ChannelShuffle, layers.LogSoftmax, layers.Mean, layers.Reduce, layers.Softmax)
def axes(layer: Unary, target: Target) -> Findings:
    rank, given = layer.input.rank or 1, vars(layer.descriptor)["axis"]
    for axis in given if isinstance(given, tuple) else (given,):
        if not -rank <= axis < rank:
            yield NO_SUCH_AXIS(rank=rank, axis=axis)


@load_checks(layers.BatchNormalization, layers.InstanceNormalization, layers.Normalization)
def image(layer: Unary, target: Target) -> Findings:
    fields = vars(layer.descriptor)
    if fields.get("norm_method_type") == "LocalContrast":
        return
    volume = fields["data_layout"] in (NDHWC, NCDHW) and fields.get("norm_channel_type") != "Within"
    if layer.input.rank < 4 + volume:
        yield NOT_AN_IMAGE(kind=layer.kind, shape=layer.input.shape, layout=fields["data_layout"])


@load_checks(layers.DetectionPostProcess, layers.QLstm)
def scale_fields(layer: layers.DetectionPostProcess | layers.QLstm, target: Target) -> Findings:
    names = ["scale_x", "scale_y", "scale_w", "scale_h"]
    if isinstance(layer, layers.QLstm):
        names = [
            *(f"{gate}_intermediate_scale" for gate in GATES[layer.descriptor.cifg_enabled :]),
            "hidden_state_scale",
        ]
    for name in names:
        if not getattr(layer.descriptor, name):
            yield ZERO_FIELD(f"descriptor.{name}")


@load_checks(layers.Pad)
def mirror(layer: layers.Pad, target: Target) -> Findings:
    mode = layer.descriptor.padding_mode
    if mode is PaddingMode.Constant:
        return
    for axis, (size, pads) in enumerate(zip(layer.input.shape or (1,), layer.descriptor.pad_list, strict=False)):
        most = size - (mode is PaddingMode.Reflect)
        if max(pads) > most >= 0:
            yield MIRROR_TOO_WIDE(mode=mode, most=most, axis=axis, size=size, pads=list(pads))


def divides_by_zero(layer: layers.Pooling2d | layers.Pooling3d) -> bool:
    """Whether a mean is taken of no values."""
    d = layer.descriptor
    return (
        d.pool_type is not PoolingAlgorithm.Max and d.padding_method is PaddingMethod.Exclude and pools_nothing(layer)
    )


def pools_nothing(layer: layers.Pooling2d | layers.Pooling3d) -> bool:
    """Whether CpuRef overlooks that a window is empty. Along the width, it does so only just past the end."""
    d = layer.descriptor
    if not layer.input.rank == layer.output.rank == len(d.strides) + 2:
        return False
    sides, counts = (split_image(tensor.shape, d.data_layout)[1] for tensor in (layer.input, layer.output))
    *outer, width = (
        (side + pads[0], count, stride)
        for side, count, stride, pads in zip(sides, counts, d.strides, d.pads, strict=True)
    )
    end, count, stride = width
    at_end = stride > 0 and end % stride == 0 and end // stride < count
    return at_end or any((count - 1) * stride >= end for end, count, stride in outer)


@load_checks(layers.Pooling2d, layers.Pooling3d)
def pooling(layer: layers.Pooling2d | layers.Pooling3d, target: Target) -> Findings:
    if layer.output.dtype.is_quantised and divides_by_zero(layer):
        yield EMPTY_WINDOW()


@load_checks(layers.Lstm, layers.UnidirectionalSequenceLstm)
def lstm(layer: layers.Lstm | layers.UnidirectionalSequenceLstm, target: Target) -> Findings:
    if layer.descriptor.activation_func not in (0, 1, 3, 4, 6):
        yield LSTM_ACTIVATION(code=layer.descriptor.activation_func)


@load_checks(layers.BatchMatMul)
def batch_matmul(layer: layers.BatchMatMul, target: Target) -> Findings:
    """So short a second operand fails to load in any case."""
    if layer.input0.rank < layer.output.rank - 1:
        yield OPERAND_RANK("input0", rank=layer.input0.rank, wanted=layer.output.rank)
