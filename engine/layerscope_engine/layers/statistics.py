"""Layers that reduce or normalise along some axes."""

from typing import Self

from layerscope_engine.tensors import S32, DataType, Shape, TensorInfo

from .common import FEATURES, Unary, spanning, typical
from .descriptor import Counts, Descriptor, Signed
from .enums import (
    NCHW,
    NHWC,
    ArgMinMaxFunction,
    DataLayout,
    NormalizationAlgorithmChannel,
    NormalizationAlgorithmMethod,
    ReduceOperation,
)
from .layer import member
from .shapes import axis_index, reduced


class Statistic(Unary, family="statistics", abstract=True):
    @property
    def macs(self) -> int:
        return self.input.size


def _reduced(shape: Shape, axes: tuple[int, ...], *, keep: bool) -> Shape:
    gone = {axis_index(axis, len(shape)) for axis in axes} or range(len(shape))
    return reduced(shape, gone, keep=keep) or (1,)


class MeanDescriptor(Descriptor):
    """No axis means every axis."""

    axis: Counts = ()
    keep_dims: bool = False


class Mean(Statistic):
    """Averages over some axes."""

    descriptor: MeanDescriptor = MeanDescriptor()
    sample_fields = {"axis": (1, 2)}

    def infer_shapes(self) -> tuple[Shape, ...]:
        return (_reduced(self.input.shape, self.descriptor.axis, keep=self.descriptor.keep_dims),)


class ReduceDescriptor(Descriptor):
    """No axis means every axis."""

    reduce_operation: ReduceOperation = ReduceOperation.Sum
    axis: Counts = ()
    keep_dims: bool = False


class Reduce(Statistic):
    """The sum, product, mean, minimum or maximum over some axes."""

    descriptor: ReduceDescriptor = ReduceDescriptor()
    sample_fields = {"axis": (3,), "keep_dims": True}

    def infer_shapes(self) -> tuple[Shape, ...]:
        return (_reduced(self.input.shape, self.descriptor.axis, keep=self.descriptor.keep_dims),)


class ArgMinMaxDescriptor(Descriptor):
    function: ArgMinMaxFunction = ArgMinMaxFunction.Min
    axis: Signed = -1
    output_type: DataType = S32


class ArgMinMax(Statistic):
    """The index of the smallest or largest value along an axis."""

    descriptor: ArgMinMaxDescriptor = ArgMinMaxDescriptor()
    sample_fields = {"function": "Max"}

    def infer_shapes(self) -> tuple[Shape, ...]:
        return (_reduced(self.input.shape, (self.descriptor.axis,), keep=False),)

    def _result_like(self, position: int) -> TensorInfo:
        return TensorInfo((), self.descriptor.output_type)


class SoftmaxDescriptor(Descriptor):
    beta: float = 1.0
    axis: Signed = -1


LogSoftmaxDescriptor = SoftmaxDescriptor


class Softmax(Statistic):
    """Turns scores into probabilities."""

    descriptor: SoftmaxDescriptor = SoftmaxDescriptor()
    sample_shape = (1, 1000)

    def _result_like(self, position: int) -> TensorInfo:
        return spanning(self.input, 0, 1)


class LogSoftmax(Statistic):
    """Turns scores into log-probabilities."""

    descriptor: SoftmaxDescriptor = SoftmaxDescriptor()
    sample_shape = (1, 1000)

    def _result_like(self, position: int) -> TensorInfo:
        return spanning(self.input, -16, 0)


class BatchNormalizationDescriptor(Descriptor):
    eps: float = 0.0001
    data_layout: DataLayout = NCHW


class BatchNormalization(Statistic):
    """Normalises each channel by stored statistics."""

    mean: TensorInfo = member()
    var: TensorInfo = member()
    beta: TensorInfo = member()
    gamma: TensorInfo = member()
    descriptor: BatchNormalizationDescriptor = BatchNormalizationDescriptor()

    @classmethod
    def _sample(cls, dtype: DataType) -> Self:
        vector = typical(FEATURES[-1:], dtype, constant=True)
        descriptor = BatchNormalizationDescriptor(data_layout=NHWC)
        return cls(
            input=typical(FEATURES, dtype), mean=vector, var=vector, beta=vector, gamma=vector, descriptor=descriptor
        )


class InstanceNormalizationDescriptor(Descriptor):
    gamma: float = 1.0
    beta: float = 0.0
    eps: float = 1e-12
    data_layout: DataLayout = NCHW


class InstanceNormalization(Statistic):
    """Normalises each channel of each image by its own statistics."""

    descriptor: InstanceNormalizationDescriptor = InstanceNormalizationDescriptor()
    sample_fields = {"data_layout": NHWC, "eps": 1e-5}


class L2NormalizationDescriptor(Descriptor):
    eps: float = 1e-12
    data_layout: DataLayout = NCHW


class L2Normalization(Statistic):
    """Scales the channels of each pixel to unit length."""

    descriptor: L2NormalizationDescriptor = L2NormalizationDescriptor()
    sample_fields = {"data_layout": NHWC}


class NormalizationDescriptor(Descriptor):
    norm_channel_type: NormalizationAlgorithmChannel = NormalizationAlgorithmChannel.Across
    norm_method_type: NormalizationAlgorithmMethod = NormalizationAlgorithmMethod.LocalBrightness
    norm_size: int = 0
    alpha: float = 0.0
    beta: float = 0.0
    k: float = 0.0
    data_layout: DataLayout = NCHW


class Normalization(Statistic):
    """Local response normalisation."""

    descriptor: NormalizationDescriptor = NormalizationDescriptor()
    sample_fields = {"norm_size": 5, "alpha": 1e-4, "beta": 0.75, "k": 2, "data_layout": NHWC}
