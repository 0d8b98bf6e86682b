"""The OpenCL workloads that abort on a sub-tensor, and the kernels that get one wrong.

GpuAcc never cuts a sub-tensor along the last two dimensions. So one has gaps only from four dimensions on, and in an
image only with a batch. A kernel goes wrong where it steps through the outer dimensions as if they were one.
"""

from dataclasses import replace

from layerscope_engine import layers
from layerscope_engine.layers import NCHW, Layer, ReduceOperation
from layerscope_engine.layers.elementwise import OLDER_BINARY
from layerscope_engine.support import Rule
from layerscope_engine.support.backend import SubTensor, SubTensors
from layerscope_engine.support.rules import FAILS_AT_LOAD, Findings
from layerscope_engine.tensors import same_encoding

from ..compute_library.convolution import Convolution
from ..compute_library.deconvolution import Deconvolution
from ..compute_library.subtensors import READS_FROM_SPLIT, WRITES_INTO_CONCAT
from ..compute_library.tensors import dims
from .convolution import is_direct, is_winograd
from .deconvolution import is_upsampled

WRITES_ACROSS_GAPS = replace(
    WRITES_INTO_CONCAT,
    id="values.sub-tensor.written-with-gaps",
    must="The layer writes straight into its part of a concatenation, but its kernel on GpuAcc cannot skip the other "
    "parts that lie between the slices of its own.",
    advice="Concatenate along one of the last two axes, or make one of the parts a model output as well, "
    "which has them copied.",
)
ABORTS_ON_SPLIT = Rule(
    "optimize.sub-tensor.read-aborts",
    must="To load, {kind} needs tensors of its own on GpuAcc, and it is given its part of a split tensor in place.",
    got="The split tensor is {whole}.",
    advice=READS_FROM_SPLIT.advice,
    source="ClBatchMatMulWorkload.cpp, ClCastWorkload.cpp, ClExpWorkload.cpp",
    effect=FAILS_AT_LOAD,
    subject="input",
)
ABORTS_ON_CONCAT = replace(
    ABORTS_ON_SPLIT,
    id="optimize.sub-tensor.write-aborts",
    must="To load, {kind} needs tensors of its own on GpuAcc, and it is given its part of a concatenation in place.",
    got="The concatenation is {whole}.",
    advice=WRITES_ACROSS_GAPS.advice,
    subject="output",
)

_TAKE_WHOLE_TENSORS = (
    layers.BatchMatMul, layers.Cast, layers.ChannelShuffle, layers.ElementwiseUnary, layers.LogicalBinary,
)  # fmt: skip
"""Their workloads cast every tensor's handle to that of a whole tensor."""
_MERGE_OUTER_AXES = (layers.Activation, layers.Floor, layers.FullyConnected, layers.Reshape)
_BROADCASTING = (layers.Comparison, layers.ElementwiseBinary, layers.Prelu, *OLDER_BINARY)


def _merges_while_broadcasting(layer: Layer) -> bool:
    """They merge the outer dimensions unless the operands differ in those. A single value does not count."""
    first, second = layer.sources
    return min(first.size, second.size) == 1 or dims(first)[2:] == dims(second)[2:]


def _convolution_merges(conv: Convolution, writes: bool) -> bool:
    if is_winograd(conv):
        return not writes
    if conv.layer.input.dtype.is_quantised and conv.layout is not NCHW:
        return writes or conv.is_pointwise
    return is_direct(conv)


def _deconvolution_merges(layer: layers.TransposeConvolution2d, writes: bool) -> bool:
    conv = Deconvolution(layer)
    if is_upsampled(layer):
        return writes and _convolution_merges(conv.upsampled(), writes)
    return writes or conv.kernel != conv.strides


def _reduction_merges(layer: layers.Mean | layers.Reduce, writes: bool) -> bool:
    """The first of its axes decides how it reads, and the last how it writes."""
    source, d = layer.input, layer.descriptor
    if isinstance(layer, layers.Mean) and not same_encoding(source, layer.output):  # It works on a Float32 copy.
        return False
    axes = d.axis or range(source.rank)
    inner = source.rank - 1 - axes[-1 if writes else 0]
    selects = isinstance(layer, layers.Reduce) and layer.descriptor.reduce_operation in (
        ReduceOperation.Min,
        ReduceOperation.Max,
    )
    goes_row_by_row = source.dtype.is_quantised and not selects
    return inner == 1 or (inner == 0 and not goes_row_by_row) or (writes and not d.keep_dims)


def _merges(layer: Layer, writes: bool) -> bool:
    """Whether its kernel takes the third dimension from the end and those before it for one."""
    match layer:
        case layers.Convolution2d():
            return _convolution_merges(Convolution(layer), writes)
        case layers.TransposeConvolution2d():
            return _deconvolution_merges(layer, writes)
        case layers.Mean() | layers.Reduce():
            return _reduction_merges(layer, writes)
        case layers.Pooling2d():
            return layer.descriptor.data_layout is NCHW
        case layers.L2Normalization():
            return not writes and layer.descriptor.data_layout is not NCHW
        case layers.Resize():
            return writes and layer.descriptor.data_layout is not NCHW
        case layers.Stack():
            return writes
    if isinstance(layer, _BROADCASTING):
        return _merges_while_broadcasting(layer)
    return isinstance(layer, _MERGE_OUTER_AXES)


def _mishandles(layer: Layer, tensor: SubTensor, *, writes: bool) -> bool:
    if isinstance(layer, layers.Quantize | layers.Dequantize):
        return tensor.has_gaps(ignored=3)
    return tensor.has_gaps() and _merges(layer, writes)


def faults(layer: Layer, read: SubTensors, written: SubTensors) -> Findings:
    if isinstance(layer, _TAKE_WHOLE_TENSORS):
        yield from (ABORTS_ON_SPLIT(kind=layer.kind, whole=tensor.whole) for tensor in read)
        yield from (ABORTS_ON_CONCAT(kind=layer.kind, whole=tensor.whole) for tensor in written)
    for tensor in read:
        if _mishandles(layer, tensor, writes=False):
            yield READS_FROM_SPLIT(whole=tensor.whole)
    for tensor in written:
        if _mishandles(layer, tensor, writes=True):
            yield WRITES_ACROSS_GAPS(whole=tensor.whole)
