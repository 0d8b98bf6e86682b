"""Convolutions and matrix products."""

import math
from collections.abc import Iterator
from typing import Any, Self

from layerscope_engine.base.errors import ShapeError
from layerscope_engine.tensors import QSYMM8, QSYMM16, S32, DataType, Shape, TensorInfo, shape_text

from .common import FEATURES, Binary, Window2d, Window3d, typical
from .descriptor import Counts, Descriptor
from .enums import NCHW, NDHWC, NHWC, DataLayout
from .layer import Layer, member, operand, result
from .shapes import broadcast, channels_last, cropped, join_image, one_for_each_axis, ranked, split_image, window_span

_PAD_ONE: dict[str, Any] = {"pad_left": 1, "pad_right": 1, "pad_top": 1, "pad_bottom": 1}


class Weighted(Layer, family="weighted", abstract=True):
    input: TensorInfo = operand()
    output: TensorInfo = result()
    weights: TensorInfo = operand()
    biases: TensorInfo | None = operand(optional=True)

    def _completed_descriptor(self) -> Descriptor:
        return self.descriptor.replace(bias_enabled=True) if self.biases else self.descriptor

    @classmethod
    def _weighted_sample(cls, dtype: DataType, shape: Shape, weights: Shape, filters: int, **fields: Any) -> Self:
        source = typical(shape, dtype)
        kernel = TensorInfo(weights, dtype, constant=True)
        biases = TensorInfo((filters,), dtype, constant=True)
        if dtype.is_quantised:
            kernel = kernel.replace(dtype=QSYMM8 if dtype is QSYMM16 else dtype, scale=1 / 1024, offset=source.offset)
            biases = biases.replace(dtype=S32, scale=source.scale * kernel.scale)
        return cls(input=source, weights=kernel, biases=biases, **fields)

    def _other_forms(self) -> Iterator[Self]:
        yield self.replace(weights=self.weights.replace(dtype=self.input.dtype))


def _convolved(sides: Shape, kernel: Shape, window: Window2d, dilations: Shape) -> list[int]:
    return [
        window_span(side, (size - 1) * dilation + 1, stride, pads) // stride + 1
        for side, size, stride, dilation, pads in zip(
            sides, kernel, window.strides, dilations, window.pads, strict=True
        )
    ]


class Dilated2d(Window2d):
    stride_x: int = 1
    stride_y: int = 1
    dilation_x: int = 1
    dilation_y: int = 1
    bias_enabled: bool = False

    @property
    def dilations(self) -> tuple[int, ...]:
        return self.dilation_y, self.dilation_x


class Convolution2dDescriptor(Dilated2d):
    pass


class Convolution2d(Weighted):
    """Weights are [filters, height, width, channels] for NHWC, and [filters, channels, height, width] for NCHW."""

    descriptor: Convolution2dDescriptor = Convolution2dDescriptor()

    def infer_shapes(self) -> tuple[Shape, ...]:
        d = self.descriptor
        batch, sides, _ = split_image(ranked(self.input, "input", 4), d.data_layout)
        filters, kernel, _ = split_image(ranked(self.weights, "weights", 4), d.data_layout)
        return (join_image(batch, _convolved(sides, kernel, d, d.dilations), filters, d.data_layout),)

    @property
    def groups(self) -> int:
        """Above 1 where the input's channels are a multiple of the weights'. Arm NN has no field for this."""
        if self.input.rank != 4 or self.weights.rank != 4:
            return 1
        axis = 3 if channels_last(self.descriptor.data_layout) else 1
        channels, seen = self.input.shape[axis], self.weights.shape[axis]
        if 0 < seen < channels and channels % seen == 0 and self.weights.shape[0] % (channels // seen) == 0:
            return channels // seen
        return 1

    @property
    def macs(self) -> int:
        return self.output.size * abs(math.prod(self.weights.shape[1:]))

    @classmethod
    def _sample(cls, dtype: DataType) -> Self:
        return cls._weighted_sample(dtype, FEATURES, (64, 3, 3, 32), 64, data_layout=NHWC, **_PAD_ONE)


class DepthwiseConvolution2dDescriptor(Dilated2d):
    pass


class DepthwiseConvolution2d(Weighted):
    """Weights are [1, height, width, channels × multiplier] in either layout."""

    descriptor: DepthwiseConvolution2dDescriptor = DepthwiseConvolution2dDescriptor()

    def infer_shapes(self) -> tuple[Shape, ...]:
        d = self.descriptor
        batch, sides, _ = split_image(ranked(self.input, "input", 4), d.data_layout)
        weights = ranked(self.weights, "weights", 4)
        return (join_image(batch, _convolved(sides, weights[1:3], d, d.dilations), weights[3], d.data_layout),)

    @property
    def macs(self) -> int:
        return self.output.size * abs(math.prod(self.weights.shape[1:3]))

    @classmethod
    def _sample(cls, dtype: DataType) -> Self:
        return cls._weighted_sample(dtype, FEATURES, (1, 3, 3, 32), 32, data_layout=NHWC, **_PAD_ONE)


class Convolution3dDescriptor(Window3d):
    data_layout: DataLayout = NDHWC
    stride_x: int = 1
    stride_y: int = 1
    stride_z: int = 1
    dilation_x: int = 1
    dilation_y: int = 1
    dilation_z: int = 1
    bias_enabled: bool = False

    @property
    def dilations(self) -> tuple[int, ...]:
        return self.dilation_z, self.dilation_y, self.dilation_x


class Convolution3d(Weighted):
    """Weights are [depth, height, width, channels, filters] in either layout."""

    descriptor: Convolution3dDescriptor = Convolution3dDescriptor()

    def infer_shapes(self) -> tuple[Shape, ...]:
        d = self.descriptor
        batch, sides, _ = split_image(ranked(self.input, "input", 5), d.data_layout)
        weights = ranked(self.weights, "weights", 5)
        return (join_image(batch, _convolved(sides, weights[:3], d, d.dilations), weights[4], d.data_layout),)

    @property
    def macs(self) -> int:
        return self.output.size * abs(math.prod(self.weights.shape[:4]))

    @classmethod
    def _sample(cls, dtype: DataType) -> Self:
        return cls._weighted_sample(dtype, (1, 8, 14, 14, 8), (3, 3, 3, 8, 16), 16)


class TransposeConvolution2dDescriptor(Window2d):
    bias_enabled: bool = False
    output_shape_enabled: bool = False
    output_shape: Counts = ()


class TransposeConvolution2d(Weighted):
    """Upsamples. Weights are laid out as Convolution2d's, and the layer holds them itself."""

    weights: TensorInfo = member()
    biases: TensorInfo | None = member(optional=True)
    descriptor: TransposeConvolution2dDescriptor = TransposeConvolution2dDescriptor()

    def infer_shapes(self) -> tuple[Shape, ...]:
        d = self.descriptor
        if d.output_shape_enabled:
            one_for_each_axis(d.output_shape, 4, "output_shape")
            return (d.output_shape,)
        batch, sides, _ = split_image(ranked(self.input, "input", 4), d.data_layout)
        filters, kernel, _ = split_image(ranked(self.weights, "weights", 4), d.data_layout)
        if 0 in d.strides:
            raise ShapeError("Every stride must be at least 1.", "descriptor.stride_x")
        grown = [(n - 1) * s + k - cropped(p) for n, s, k, p in zip(sides, d.strides, kernel, d.pads, strict=True)]
        if min(grown) < 1:
            raise ShapeError("The padding crops away the whole output.", "descriptor.pad_left")
        return (join_image(batch, grown, filters, d.data_layout),)

    @property
    def macs(self) -> int:
        channels = (
            self.weights.shape[-1 if channels_last(self.descriptor.data_layout) else 1] if self.weights.rank > 1 else 1
        )
        return self.input.size * self.weights.size // max(channels, 1)

    @classmethod
    def _sample(cls, dtype: DataType) -> Self:
        return cls._weighted_sample(dtype, FEATURES, (16, 2, 2, 32), 16, data_layout=NHWC, stride_x=2, stride_y=2)


class FullyConnectedDescriptor(Descriptor):
    bias_enabled: bool = False
    transpose_weight_matrix: bool = False
    constant_weights: bool = True


class FullyConnected(Weighted):
    """Weights are [features, units], or [units, features] with `transpose_weight_matrix`."""

    descriptor: FullyConnectedDescriptor = FullyConnectedDescriptor()

    def infer_shapes(self) -> tuple[Shape, ...]:
        weights = ranked(self.weights, "weights", 2)
        features, units = weights[::-1] if self.descriptor.transpose_weight_matrix else weights
        if not features or self.input.size % features:
            raise ShapeError(
                f"They take rows of {features} values, which the input's {self.input.size} do not divide into.",
                "weights",
            )
        return ((self.input.size // features, units),)

    @property
    def macs(self) -> int:
        features = self.weights.shape[-1 if self.descriptor.transpose_weight_matrix else 0] if self.weights.rank else 1
        return self.output.size * abs(features)

    @classmethod
    def _sample(cls, dtype: DataType) -> Self:
        return cls._weighted_sample(dtype, (1, 256), (100, 256), 100, transpose_weight_matrix=True)


class BatchMatMulDescriptor(Descriptor):
    """An NHWC or NDHWC operand holds its matrices in the two dimensions before the last."""

    transpose_x: bool = False
    transpose_y: bool = False
    adjoint_x: bool = False
    adjoint_y: bool = False
    data_layout_x: DataLayout = NCHW
    data_layout_y: DataLayout = NCHW


def _matrices(tensor: TensorInfo, name: str, layout: DataLayout, *, swapped: bool) -> tuple[Shape, int, int]:
    """The other dimensions, the rows and the columns."""
    shape, at = tensor.shape, tensor.rank - (3 if channels_last(layout) else 2)
    if at < 0:
        raise ShapeError(f"Its shape {shape_text(shape)} has too few dimensions to hold a matrix.", name)
    return shape[:at] + shape[at + 2 :], shape[at + swapped], shape[at + 1 - swapped]


class BatchMatMul(Binary, family="weighted"):
    """Multiplies matrices, broadcasting over the other dimensions."""

    descriptor: BatchMatMulDescriptor = BatchMatMulDescriptor()

    def infer_shapes(self) -> tuple[Shape, ...]:
        d = self.descriptor
        left, rows, inner = _matrices(self.input0, "input0", d.data_layout_x, swapped=d.transpose_x or d.adjoint_x)
        right, given, columns = _matrices(self.input1, "input1", d.data_layout_y, swapped=d.transpose_y or d.adjoint_y)
        if inner != given:
            raise ShapeError(f"Its matrices have {given} rows, but those of input0 have {inner} columns.", "input1")
        rest = broadcast(left, right)
        return ((*rest[:-1], rows, columns, rest[-1]) if channels_last(d.data_layout_x) else (*rest, rows, columns),)

    @property
    def macs(self) -> int:
        d = self.descriptor
        back = 1 + (d.transpose_x or d.adjoint_x) + channels_last(d.data_layout_x)
        return self.output.size * abs(self.input0.shape[-back]) if back <= self.input0.rank else 0

    @classmethod
    def _sample(cls, dtype: DataType) -> Self:
        return cls(input0=typical((4, 64, 32), dtype), input1=typical((4, 32, 64), dtype))
