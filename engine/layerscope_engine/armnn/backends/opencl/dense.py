"""FullyConnected and BatchMatMul."""

from layerscope_engine.layers import BatchMatMul, FullyConnected
from layerscope_engine.support import Target
from layerscope_engine.support.rules import Findings

from ..compute_library import weighted
from ..compute_library.dense import OUTPUT_SHAPE, Dense, matmul_options, matmul_shapes
from ..compute_library.matching import not_empty, rank_at_most, require
from ..compute_library.tensors import MAX_DIMENSIONS, dims, is_empty, user_shape
from .gemm import Product, fits_image
from .registry import checks


@checks(FullyConnected)
def fully_connected(layer: FullyConnected, target: Target) -> Findings:
    source, weights, dense = layer.input, layer.weights, Dense(layer)
    yield from weighted.biases_given(layer, layer.descriptor.bias_enabled, constant=False)
    yield from dense.operands()
    if weights.constant or dense.result[1] > 1:  # Otherwise a kernel for a single row of variable weights is used.
        yield from weighted.requantisation(source, weights, layer.output)
    if weights.constant:
        yield from fits_image(Product(dense.rows[1], dense.units, dense.features, dense.rows[2]), source.dtype)
    if source.rank > 4 and dense.rows == dims(source) and dense.result[1] > 1:
        yield from rank_at_most(source, "input", 4)
    yield from weighted.biases_length(dense.biases, dense.units)
    if not is_empty(layer.output):
        yield from dense.has_output(MAX_DIMENSIONS)


@checks(BatchMatMul)
def batch_matmul(layer: BatchMatMul, target: Target) -> Findings:
    first, output = layer.input0, layer.output
    yield from matmul_options(layer)
    yield from weighted.input_type(layer, first, "input0")
    yield from require.same_dtype(layer.input1, "input1", first, "input0")
    mismatches, wanted = matmul_shapes(layer)
    yield from mismatches
    yield from not_empty(first, "input0") + not_empty(layer.input1, "input1")
    if not is_empty(output):
        if not mismatches and dims(output) != wanted:
            yield OUTPUT_SHAPE(wanted=user_shape(wanted, first.rank), shape=output.shape)
        yield from require.same_dtype(output, "output", first, "input0")
