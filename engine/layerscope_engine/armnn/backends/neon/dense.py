"""FullyConnected and BatchMatMul."""

from layerscope_engine.layers import BatchMatMul, FullyConnected
from layerscope_engine.support import Target
from layerscope_engine.support.rules import Findings
from layerscope_engine.tensors import F16, F32

from ..compute_library import weighted
from ..compute_library.dense import Dense, matmul_options, matmul_shapes
from ..compute_library.matching import require
from ..compute_library.tensors import is_empty
from .half import needs_fp16_kernels
from .registry import checks


@checks(FullyConnected)
def fully_connected(layer: FullyConnected, target: Target) -> Findings:
    """Neither the length of the biases nor the output's outer dimensions are checked."""
    source, dense = layer.input, Dense(layer)
    if source.dtype is not F32:  # Absent biases are passed on as an empty Float32 tensor.
        yield from weighted.biases_given(layer, layer.descriptor.bias_enabled, constant=False)
    yield from dense.operands()
    yield from needs_fp16_kernels(source, "input", target)
    yield from weighted.requantisation(source, layer.weights, layer.output)
    if not (is_empty(layer.output) and source.dtype in (F32, F16)):
        yield from dense.has_output(2)


@checks(BatchMatMul)
def batch_matmul(layer: BatchMatMul, target: Target) -> Findings:
    """The output's shape is not checked."""
    first, second = layer.input0, layer.input1
    yield from matmul_options(layer)
    yield from require.same_dtype(second, "input1", first, "input0")
    yield from require.same_dtype(layer.output, "output", first, "input0")
    yield from weighted.input_type(layer, first, "input0")
    yield from needs_fp16_kernels(first, "input0", target)
    yield from matmul_shapes(layer)[0]
    yield from weighted.requantisation(first, second, layer.output)
