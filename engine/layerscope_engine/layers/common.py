"""The slot patterns that many layer types share, and the tensors of their samples."""

from typing import Any, ClassVar, Self

from layerscope_engine.tensors import QS8, QSYMM8, QSYMM16, QU8, DataType, Shape, TensorInfo

from .descriptor import Descriptor
from .enums import NCHW, DataLayout
from .layer import Layer, operand, result
from .shapes import broadcast

FEATURES = (1, 28, 28, 32)


def typical(shape: Shape, dtype: DataType, *, constant: bool = False) -> TensorInfo:
    """A tensor whose quantisation, if it has any, covers about -4 to 4."""
    scale = 1 / 8192 if dtype is QSYMM16 else 1 / 32 if dtype.is_quantised else 1
    return TensorInfo(shape, dtype, scale, 128 if dtype is QU8 else 0, constant=constant)


def spanning(like: TensorInfo, low: int, high: int) -> TensorInfo:
    """A tensor of the same type whose quantisation covers the fixed range of a saturating function."""
    if like.dtype in (QU8, QS8):
        steps = 256 // (high - low)
        return TensorInfo(like.shape, like.dtype, 1 / steps, like.dtype.limits[0] + min(-low * steps, 255))
    if like.dtype in (QSYMM8, QSYMM16):
        return TensorInfo(like.shape, like.dtype, max(-low, high) / (like.dtype.limits[1] + 1))
    return like


class Unary(Layer, abstract=True):
    """One input and one output, of the same shape unless the type says otherwise."""

    input: TensorInfo = operand()
    output: TensorInfo = result()

    sample_shape: ClassVar[Shape] = FEATURES
    sample_fields: ClassVar[dict[str, Any]] = {}

    def infer_shapes(self) -> tuple[Shape, ...]:
        return (self.input.shape,)

    @classmethod
    def _sample(cls, dtype: DataType) -> Self:
        return cls(input=typical(cls.sample_shape, dtype), **cls.sample_fields)


class Binary(Layer, abstract=True):
    """Two inputs and one output, of their broadcast shape unless the type says otherwise."""

    input0: TensorInfo = operand()
    input1: TensorInfo = operand()
    output: TensorInfo = result()

    def infer_shapes(self) -> tuple[Shape, ...]:
        return (broadcast(self.input0.shape, self.input1.shape),)

    @classmethod
    def _sample(cls, dtype: DataType) -> Self:
        return cls(input0=typical(FEATURES, dtype), input1=typical(FEATURES, dtype))


class Window2d(Descriptor):
    """The fields of a window that slides over height and width. Tuples run from the outer axis inwards."""

    data_layout: DataLayout = NCHW
    stride_x: int = 0
    stride_y: int = 0
    pad_left: int = 0
    pad_right: int = 0
    pad_top: int = 0
    pad_bottom: int = 0

    @property
    def strides(self) -> tuple[int, ...]:
        return self.stride_y, self.stride_x

    @property
    def pads(self) -> tuple[tuple[int, int], ...]:
        return (self.pad_top, self.pad_bottom), (self.pad_left, self.pad_right)


class Window3d(Window2d):
    stride_z: int = 0
    pad_front: int = 0
    pad_back: int = 0

    @property
    def strides(self) -> tuple[int, ...]:
        return self.stride_z, self.stride_y, self.stride_x

    @property
    def pads(self) -> tuple[tuple[int, int], ...]:
        return (self.pad_front, self.pad_back), (self.pad_top, self.pad_bottom), (self.pad_left, self.pad_right)
