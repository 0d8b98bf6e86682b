"""Android's reading of a model: what it computes. Like Android, it works out each shape from the inputs."""

import math
from collections.abc import Sequence
from dataclasses import replace

from layerscope_engine import layers
from layerscope_engine.base.errors import LayerscopeError, ShapeError
from layerscope_engine.graph import Model
from layerscope_engine.layers import NCHW
from layerscope_engine.layers.shapes import axis_index, join_image, split_image
from layerscope_engine.tensors import Shape, shape_text

from ..positional.lowering import Handlers
from ..positional.operators import as_rows, multiply_rows, squeezed
from . import operations, recurrent, weighted
from .lowering import Lowering, shared
from .records import STORAGE, NnapiModel
from .signatures import SIGNATURES

own = Handlers()
"""Handlers where the driver takes less than NNAPI allows, or goes another way about it."""


class AndroidImporter(Lowering):
    def __init__(self, graph: NnapiModel) -> None:
        super().__init__(graph)
        self.failures: dict[int, LayerscopeError] = {}
        """Why an operation became a StandIn, by its index."""

    def lowered(self) -> Sequence[str]:
        try:
            return self.handled(AndroidImporter._handle)
        except LayerscopeError as error:
            self.failures[self.index] = error
            return self.stand_in()

    def _handle(self) -> str | Sequence[str]:
        operation = self.operator
        touched = [self.graph.operands[index] for index in operation.inputs + operation.outputs]
        if operation.kind not in SIGNATURES or any(operand.is_foreign for operand in touched):
            raise LayerscopeError("The shapes of its outputs cannot be worked out.")
        if not all(self._is_static(index) for index in operation.inputs):
            raise LayerscopeError("The shape of one of its inputs is not known.")
        self.read_parameters()
        self.read_options()
        return (own.get(operation.type) or shared[operation.type])(self)

    def _is_static(self, index: int) -> bool:
        if index in self.values:
            return self.builder.tensors[self.values[index]].is_static
        return self.graph.operands[index].is_static or self.graph.operands[index].omitted

    def operand_shape(self, index: int) -> Shape:
        """The shape that was worked out for an operand."""
        return self.builder.tensors[self.values[index]].shape

    def model(self) -> Model:
        model, operands = super().model(), self.graph.operands
        foreign = {value: STORAGE[operands[i].type] for i, value in self.values.items() if operands[i].is_foreign}
        return replace(model, foreign_types=foreign)


@own("GROUPED_CONV_2D")
def grouped_convolution(op: AndroidImporter) -> str:
    weighted.group_count(op)
    return weighted.convolution(op)


@own("TRANSPOSE_CONV_2D")
def transposed_convolution(op: AndroidImporter) -> str:
    if not op.takes("padding"):
        return weighted.transposed_convolution(op, None, stated=False)
    output, (filters, *kernel, _) = weighted.transposed_output(op), op.shape(1, 4)
    batch, sides, channels = split_image(output, op.layout)
    reaches = (1, 1) if weighted.is_same(op) else kernel
    steps = [
        (n - reach) // stride + 1 for n, reach, stride in zip(sides, reaches, weighted.strides_of(op), strict=True)
    ]
    if channels != filters or op.shape(0) != join_image(batch, steps, op.shape(1)[3], op.layout):
        raise ShapeError(
            f"An output of {shape_text(output)} does not follow from an input of {shape_text(op.shape(0))}."
        )
    return weighted.transposed_convolution(op, output, stated=True)


@own("FULLY_CONNECTED")
def fully_connected(op: AndroidImporter) -> str:
    weighted.settle_bias(op)
    given, (units, features) = op.info(0), op.shape(1, 2)
    rows = as_rows(given.shape, given.size, features)
    return multiply_rows(op, (rows[0], units), flatten=given.shape != rows)


@own("L2_NORMALIZATION", "LOCAL_RESPONSE_NORMALIZATION")
def normalisation(op: AndroidImporter) -> str:
    shape = op.shape(0)
    axis = axis_index(op.options["axis"], len(shape))
    if (len(shape), axis) == (4, 3):
        return operations.normalised(op, op.value(0))
    image = op.reshape(op.value(0), (math.prod(shape[:axis]), shape[axis], math.prod(shape[axis + 1 :]), 1))
    return op.reshape(operations.normalised(op, image, NCHW), shape)


@own("CONCATENATION")
def concatenation(op: AndroidImporter) -> str:
    values, axis = operations.joined(op)
    return op.add(layers.Concat, values, concat_axis=axis)


@own("SQUEEZE")
def squeeze(op: AndroidImporter) -> str:
    return operations.reshaped_to(op, squeezed(op.shape(0), op.ints(1) if op.has(1) else ()) or (1,))


@own(*recurrent.LSTMS)
def lstm(op: AndroidImporter) -> Sequence[str]:
    results = {name: info.replace(shape=None) for name, info in recurrent.declared_results(op).items()}
    made = recurrent.add_lstm(op, recurrent.given_tensors(op), results)
    for position, value in enumerate(made):  # Later operations read the stored values by the declared quantisation.
        info = op.builder.tensors[value]
        if (declared := op.result(position, info.shape)) != info:
            made[position] = op.add(layers.Reshape, value, shape=info.shape, output=declared, target_shape=info.shape)
    return made
