"""Layers that compute each output value from the values at the same position."""

from collections.abc import Iterator
from typing import Self

from layerscope_engine.tensors import BOOL, F16, F32, QS8, QU8, DataType, Shape, TensorInfo

from .common import FEATURES, Binary, Unary, spanning, typical
from .descriptor import Descriptor
from .enums import ActivationFunction, BinaryOperation, ComparisonOperation, LogicalBinaryOperation, UnaryOperation
from .layer import Layer, operand, result
from .shapes import broadcast


class UnaryArithmetic(Unary, family="elementwise", abstract=True):
    is_pointwise = True

    @property
    def macs(self) -> int:
        return self.output.size


class BinaryArithmetic(Binary, family="elementwise", abstract=True):
    is_pointwise = True
    broadcasts = True

    @property
    def macs(self) -> int:
        return self.output.size


class ActivationDescriptor(Descriptor):
    """`a` and `b` are BoundedReLu's upper and lower bound, and the factors of Linear, TanH, LeakyReLu and Elu."""

    function: ActivationFunction = ActivationFunction.Sigmoid
    a: float = 0.0
    b: float = 0.0


class Activation(UnaryArithmetic):
    """Applies an activation function."""

    descriptor: ActivationDescriptor = ActivationDescriptor()
    sample_fields = {"function": "ReLu"}

    def _result_like(self, position: int) -> TensorInfo:
        if self.descriptor.function is ActivationFunction.Sigmoid:
            return spanning(self.input, 0, 1)
        return spanning(self.input, -1, 1) if self.descriptor.function is ActivationFunction.TanH else self.input


class ElementwiseUnaryDescriptor(Descriptor):
    operation: UnaryOperation = UnaryOperation.Abs


class ElementwiseUnary(UnaryArithmetic):
    """Applies a mathematical function."""

    descriptor: ElementwiseUnaryDescriptor = ElementwiseUnaryDescriptor()


class Floor(UnaryArithmetic):
    """Rounds down."""


class Cast(UnaryArithmetic):
    """Converts stored values to the output's type, ignoring quantisation."""

    converts = True

    def _result_like(self, position: int) -> TensorInfo:
        return TensorInfo((), F16 if self.input.dtype is F32 else F32)

    def _other_forms(self) -> Iterator[Self]:
        others = (dtype for dtype in DataType if dtype is not self.input.dtype)
        return (self.replace(output=typical(self.input.shape, dtype)) for dtype in others)


class Quantize(UnaryArithmetic):
    """Stores real values in the output's quantisation."""

    converts = True

    def _result_like(self, position: int) -> TensorInfo:
        return typical((), QU8 if self.input.dtype is QS8 else QS8)


class Dequantize(UnaryArithmetic):
    """Turns quantised values into floats."""

    converts = True

    def _result_like(self, position: int) -> TensorInfo:
        return TensorInfo((), F32)


class ConvertFp16ToFp32(UnaryArithmetic):
    """Widens Float16. Optimize() inserts it."""

    converts = True

    def _result_like(self, position: int) -> TensorInfo:
        return TensorInfo((), F32)


class ConvertFp32ToFp16(UnaryArithmetic):
    """Narrows Float32. Optimize() inserts it."""

    converts = True

    def _result_like(self, position: int) -> TensorInfo:
        return TensorInfo((), F16)


class ElementwiseBinaryDescriptor(Descriptor):
    operation: BinaryOperation = BinaryOperation.Add


class ElementwiseBinary(BinaryArithmetic):
    """Combines two tensors, with broadcasting."""

    descriptor: ElementwiseBinaryDescriptor = ElementwiseBinaryDescriptor()


class Addition(BinaryArithmetic):
    """The older form of ElementwiseBinary's Add."""


class Subtraction(BinaryArithmetic):
    """The older form of ElementwiseBinary's Sub."""


class Multiplication(BinaryArithmetic):
    """The older form of ElementwiseBinary's Mul."""


class Division(BinaryArithmetic):
    """The older form of ElementwiseBinary's Div."""


class Maximum(BinaryArithmetic):
    """The older form of ElementwiseBinary's Maximum."""


class Minimum(BinaryArithmetic):
    """The older form of ElementwiseBinary's Minimum."""


OLDER_BINARY: dict[type[Layer], BinaryOperation] = {
    Addition: BinaryOperation.Add,
    Subtraction: BinaryOperation.Sub,
    Multiplication: BinaryOperation.Mul,
    Division: BinaryOperation.Div,
    Maximum: BinaryOperation.Maximum,
    Minimum: BinaryOperation.Minimum,
}
"""The operation of each layer type that ElementwiseBinary replaces."""


def function_of(layer: Layer) -> str:
    """Returns the operation or the function in a layer's descriptor, such as "Add" or "ReLu", or else its type."""
    named = getattr(layer.descriptor, "operation", None) or getattr(layer.descriptor, "function", None)
    return str(OLDER_BINARY.get(type(layer)) or named or layer.kind)


class ComparisonDescriptor(Descriptor):
    operation: ComparisonOperation = ComparisonOperation.Equal


class Comparison(BinaryArithmetic):
    """Compares two tensors and gives Booleans."""

    descriptor: ComparisonDescriptor = ComparisonDescriptor()

    def _result_like(self, position: int) -> TensorInfo:
        return TensorInfo((), BOOL)


class LogicalBinaryDescriptor(Descriptor):
    operation: LogicalBinaryOperation = LogicalBinaryOperation.LogicalAnd


class LogicalBinary(BinaryArithmetic):
    """Combines two Boolean tensors."""

    descriptor: LogicalBinaryDescriptor = LogicalBinaryDescriptor()


class Prelu(Layer, family="elementwise"):
    """Scales negative values by `alpha`."""

    is_pointwise = True
    broadcasts = True

    input: TensorInfo = operand()
    alpha: TensorInfo = operand()
    output: TensorInfo = result()

    def infer_shapes(self) -> tuple[Shape, ...]:
        return (broadcast(self.input.shape, self.alpha.shape, "alpha"),)

    @property
    def macs(self) -> int:
        return self.output.size

    @classmethod
    def _sample(cls, dtype: DataType) -> Self:
        return cls(input=typical(FEATURES, dtype), alpha=typical((1, 1, 1, FEATURES[-1]), dtype, constant=True))
