"""What both backends ask of FullyConnected and BatchMatMul."""

from layerscope_engine.layers import NCHW, BatchMatMul, FullyConnected
from layerscope_engine.support import Finding, Rule, Tag
from layerscope_engine.support.rules import CRASHES, Findings, Found
from layerscope_engine.tensors import Shape, TensorInfo

from . import weighted
from .tensors import dims, padded, rank_of, user_shape

FEATURES = Rule(
    "acl.fully-connected.features",
    must="The input must hold rows of the {features} features that the weights take.",
    got="It is {shape}, and the weights are {weights} with transpose_weight_matrix {transposed}.",
    advice="Weights are [features, units], or [units, features] with transpose_weight_matrix.",
    source="CpuFullyConnected.cpp",
    subject="input",
    summary="The input must hold rows of the features that the weights take.",
)
UNFLATTENED = Rule(
    "acl.fully-connected.input-not-flat",
    must="The input must be [rows, features] already, or four-dimensional with the features in its last three "
    "dimensions: other dimensions are not folded into rows or features.",
    got="It is {shape}, for {rows} rows of {features} features.",
    advice="Reshape the input to [{rows}, {features}], and make the output [{rows}, {units}].",
    source="CpuFullyConnected.cpp",
    subject="input",
    general_advice="Reshape the input to [rows, features], and make the output [rows, units].",
)
OUTPUT_SHAPE = Rule(
    "acl.product.output-shape",
    must="The output must have the shape of the product, {wanted}.",
    got="It is {shape}.",
    source="CpuGemm.cpp",
    subject="output",
    tags=Tag.SHAPE,
    summary="The output must have the shape of the product.",
)
ADJOINT = Rule(
    "acl.batch-matmul.adjoint",
    must="An operand cannot be adjoint; Arm NN throws instead of refusing.",
    got="{subject} is set.",
    advice="TensorFlow's adj_x and adj_y mean a transpose: set transpose_x or transpose_y, or transpose the operand.",
    source="NeonBatchMatMulWorkload.cpp",
    effect=CRASHES,
)
MATRIX_AXES = Rule(
    "acl.batch-matmul.layout",
    must="The matrices must lie in the last two dimensions (NCHW); Arm NN throws instead of refusing.",
    got="{subject} is {layout}.",
    advice="Transpose the operand so that its matrices come last.",
    source="NeonBatchMatMulWorkload.cpp",
    effect=CRASHES,
)
INNER_SIZE = Rule(
    "acl.batch-matmul.inner-size",
    must="After any transposing, input1 must have as many rows as input0 has columns, {columns}.",
    got="It has {rows}.",
    source="CpuMatMul.cpp",
    subject="input1",
    summary="After any transposing, input1 must have as many rows as input0 has columns.",
)
BROADCAST = Rule(
    "acl.batch-matmul.broadcast",
    must="Both operands must have the same batch dimensions: they are not broadcast.",
    got="input0 is {first} and input1 is {second}.",
    advice="Tile the smaller operand, or fold the batch into the rows of input0 where input1 is a single matrix.",
    source="CpuMatMul.cpp",
    subject="input1",
    tags=Tag.BROADCAST,
)


class Dense:
    """A FullyConnected as a matrix product. `rows` is the `dims` of the input once it is flattened."""

    __slots__ = ("biases", "features", "layer", "result", "rows", "units")

    def __init__(self, layer: FullyConnected) -> None:
        self.layer = layer
        self.biases: TensorInfo | None = layer.biases if layer.descriptor.bias_enabled else None
        weights, source = dims(layer.weights), dims(layer.input)
        self.features, self.units = weights[:2] if layer.descriptor.transpose_weight_matrix else weights[1::-1]
        self.result = result = dims(layer.output)
        follows_convolution = source[3:] == result[1:4] if result[1] > 1 else rank_of(layer.input) > 1
        self.rows: Shape = padded((source[0] * source[1] * source[2], *source[3:])) if follows_convolution else source

    def operands(self) -> Findings:
        """All that is asked before the product is."""
        layer = self.layer
        source = layer.input
        yield from weighted.input_type(layer, source)
        yield from weighted.weights_type(layer, source, layer.weights)
        yield from weighted.output_type(source, layer.output)
        yield from weighted.weights_rank(layer.weights, 2)
        yield from weighted.biases_rank(self.biases) + weighted.biases_type(source, self.biases)
        if self.rows[0] != self.features:
            yield self._unflattened() or FEATURES(
                features=self.features,
                shape=source.shape,
                weights=layer.weights.shape,
                transposed="on" if layer.descriptor.transpose_weight_matrix else "off",
            )

    def _unflattened(self) -> Finding | None:
        """Where the tensors agree on the number of rows, only their arrangement is at fault."""
        source, features, units = self.layer.input, self.features, self.units
        rows = source.size // features if features > 0 else 0
        if source.shape == (rows, features) or (source.size, self.layer.output.size) != (rows * features, rows * units):
            return None
        return UNFLATTENED(shape=source.shape, rows=rows, features=features, units=units)

    def has_output(self, checked: int) -> Found:
        """Compares the innermost `checked` sizes. Silent where the features are wrong already."""
        wanted = (self.units, *self.rows[1:])
        if self.result[:checked] == wanted[:checked] or self.rows[0] != self.features:
            return ()
        return (self._unflattened() or OUTPUT_SHAPE(wanted=user_shape(wanted, 2), shape=self.layer.output.shape),)


def matmul_options(layer: BatchMatMul) -> Findings:
    d = layer.descriptor
    for side, adjoint in (("x", d.adjoint_x), ("y", d.adjoint_y)):
        if adjoint:
            yield ADJOINT(f"descriptor.adjoint_{side}")
    for side, layout in (("x", d.data_layout_x), ("y", d.data_layout_y)):
        if layout is not NCHW:
            yield MATRIX_AXES(f"descriptor.data_layout_{side}", layout=layout)


def matmul_shapes(layer: BatchMatMul) -> tuple[Found, Shape]:
    """What is wrong with the operands' shapes, and the `dims` of their product."""
    d, first, second = layer.descriptor, dims(layer.input0), dims(layer.input1)
    if d.data_layout_x is not NCHW or d.data_layout_y is not NCHW:
        return (), dims(layer.output)
    inner, rows = first[1::-1] if d.transpose_x or d.adjoint_x else first[:2]
    columns, given = second[1::-1] if d.transpose_y or d.adjoint_y else second[:2]
    found: Found = () if inner == given else (INNER_SIZE(columns=inner, rows=given),)
    if first[2:] != second[2:]:
        found += (BROADCAST(first=layer.input0.shape, second=layer.input1.shape),)
    return found, (columns, rows, *first[2:])
