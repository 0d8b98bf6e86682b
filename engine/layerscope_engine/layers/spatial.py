"""Pooling, resizing and the layers that trade an image's space for depth or batch."""

import math

from layerscope_engine.base.errors import ShapeError
from layerscope_engine.tensors import Shape

from .common import Unary, Window2d, Window3d
from .descriptor import Counts, Descriptor, Pairs
from .enums import NCDHW, NCHW, NHWC, DataLayout, OutputShapeRounding, PaddingMethod, PoolingAlgorithm, ResizeMethod
from .shapes import join_image, one_for_each_axis, ranked, split_image, window_span


class Pool(Descriptor):
    pool_type: PoolingAlgorithm = PoolingAlgorithm.Max
    pool_width: int = 0
    pool_height: int = 0
    output_shape_rounding: OutputShapeRounding = OutputShapeRounding.Floor
    padding_method: PaddingMethod = PaddingMethod.Exclude


class Pooling2dDescriptor(Pool, Window2d):
    """Strides of 0 pool over the whole image."""

    @property
    def kernel(self) -> Shape:
        return self.pool_height, self.pool_width


class Pooling3dDescriptor(Pool, Window3d):
    """Strides of 0 pool over the whole volume."""

    data_layout: DataLayout = NCDHW
    pool_depth: int = 0

    @property
    def kernel(self) -> Shape:
        return self.pool_depth, self.pool_height, self.pool_width


def _pooled(shape: Shape, d: Pooling2dDescriptor | Pooling3dDescriptor) -> Shape:
    batch, sides, channels = split_image(shape, d.data_layout)
    if not any(d.strides):
        return join_image(batch, [1] * len(sides), channels, d.data_layout)
    counts = []
    for side, size, stride, pads in zip(sides, d.kernel, d.strides, d.pads, strict=True):
        span = window_span(side, size, stride, pads)
        steps = -(-span // stride) if d.output_shape_rounding == "Ceiling" else span // stride
        counts.append(steps if steps and steps * stride >= side + pads[0] else steps + 1)  # None starts in the padding.
    return join_image(batch, counts, channels, d.data_layout)


class Pooling2d(Unary, family="spatial"):
    """The maximum, average or L2 norm of each window."""

    descriptor: Pooling2dDescriptor = Pooling2dDescriptor()
    sample_fields = {"pool_width": 2, "pool_height": 2, "stride_x": 2, "stride_y": 2, "data_layout": NHWC}

    def infer_shapes(self) -> tuple[Shape, ...]:
        return (_pooled(ranked(self.input, "input", 4), self.descriptor),)

    @property
    def macs(self) -> int:
        return self.output.size * math.prod(self.descriptor.kernel) or self.input.size


class Pooling3d(Unary, family="spatial"):
    """Pooling over depth, height and width."""

    descriptor: Pooling3dDescriptor = Pooling3dDescriptor()
    sample_shape = (1, 8, 14, 14, 16)
    sample_fields = Pooling2d.sample_fields | {"pool_depth": 2, "stride_z": 2, "data_layout": "NDHWC"}

    def infer_shapes(self) -> tuple[Shape, ...]:
        return (_pooled(ranked(self.input, "input", 5), self.descriptor),)

    @property
    def macs(self) -> int:
        return self.output.size * math.prod(self.descriptor.kernel) or self.input.size


class ResizeDescriptor(Descriptor):
    target_width: int = 0
    target_height: int = 0
    method: ResizeMethod = ResizeMethod.NearestNeighbor
    data_layout: DataLayout = NCHW
    align_corners: bool = False
    half_pixel_centers: bool = False


class Resize(Unary, family="spatial"):
    """Scales an image to a new height and width."""

    descriptor: ResizeDescriptor = ResizeDescriptor()
    sample_fields = {"target_width": 56, "target_height": 56, "method": "Bilinear", "data_layout": NHWC}

    def infer_shapes(self) -> tuple[Shape, ...]:
        d = self.descriptor
        batch, _, channels = split_image(ranked(self.input, "input", 4), d.data_layout)
        return (join_image(batch, (d.target_height, d.target_width), channels, d.data_layout),)

    @property
    def macs(self) -> int:
        return 4 * self.output.size if self.descriptor.method is ResizeMethod.Bilinear else 0


def _divided(size: int, block: int, what: str, field: str) -> int:
    if not block or size % block:
        raise ShapeError(f"The {what} of {size} does not divide into blocks of {block}.", f"descriptor.{field}")
    return size // block


class SpaceToDepthDescriptor(Descriptor):
    block_size: int = 1
    data_layout: DataLayout = NHWC


DepthToSpaceDescriptor = SpaceToDepthDescriptor


class SpaceToDepth(Unary, family="spatial"):
    """Moves each square block of pixels into the channels."""

    moves_values = True
    descriptor: SpaceToDepthDescriptor = SpaceToDepthDescriptor()
    sample_fields = {"block_size": 2}

    def infer_shapes(self) -> tuple[Shape, ...]:
        block, layout = self.descriptor.block_size, self.descriptor.data_layout
        batch, sides, channels = split_image(ranked(self.input, "input", 4), layout)
        return (
            join_image(batch, [_divided(n, block, "side", "block_size") for n in sides], channels * block**2, layout),
        )


class DepthToSpace(Unary, family="spatial"):
    """Spreads channels over square blocks of pixels."""

    copies_stored_values = True
    descriptor: SpaceToDepthDescriptor = SpaceToDepthDescriptor()
    sample_fields = {"block_size": 2}

    def infer_shapes(self) -> tuple[Shape, ...]:
        block, layout = self.descriptor.block_size, self.descriptor.data_layout
        batch, sides, channels = split_image(ranked(self.input, "input", 4), layout)
        depth = _divided(channels, block**2, "channel count", "block_size")
        return (join_image(batch, [side * block for side in sides], depth, layout),)


class SpaceToBatchNdDescriptor(Descriptor):
    block_shape: Counts = (1, 1)
    pad_list: Pairs = ((0, 0), (0, 0))
    data_layout: DataLayout = NCHW


class SpaceToBatchNd(Unary, family="spatial"):
    """Pads an image and moves each block of pixels into the batch."""

    moves_values = True
    descriptor: SpaceToBatchNdDescriptor = SpaceToBatchNdDescriptor()
    sample_fields = {"block_shape": (2, 2), "data_layout": NHWC}

    def infer_shapes(self) -> tuple[Shape, ...]:
        d = self.descriptor
        batch, sides, channels = split_image(ranked(self.input, "input", 3, 4), d.data_layout)
        one_for_each_axis(d.block_shape, len(sides), "block_shape")
        one_for_each_axis(d.pad_list, len(sides), "pad_list")
        blocks = zip(sides, d.block_shape, d.pad_list, strict=True)
        smaller = [_divided(side + sum(pads), block, "padded side", "block_shape") for side, block, pads in blocks]
        return (join_image(batch * math.prod(d.block_shape), smaller, channels, d.data_layout),)


class BatchToSpaceNdDescriptor(Descriptor):
    block_shape: Counts = (1, 1)
    crops: Pairs = ((0, 0), (0, 0))
    data_layout: DataLayout = NCHW


class BatchToSpaceNd(Unary, family="spatial"):
    """Spreads the batch over blocks of pixels and crops the image."""

    moves_values = True
    descriptor: BatchToSpaceNdDescriptor = BatchToSpaceNdDescriptor()
    sample_shape = (4, 14, 14, 32)
    sample_fields = {"block_shape": (2, 2), "data_layout": NHWC}

    def infer_shapes(self) -> tuple[Shape, ...]:
        d = self.descriptor
        batch, sides, channels = split_image(ranked(self.input, "input", 3, 4), d.data_layout)
        one_for_each_axis(d.block_shape, len(sides), "block_shape")
        one_for_each_axis(d.crops, len(sides), "crops")
        batch = _divided(batch, math.prod(d.block_shape), "batch", "block_shape")
        larger = [side * block - sum(crops) for side, block, crops in zip(sides, d.block_shape, d.crops, strict=True)]
        if min(larger) < 0:
            raise ShapeError("The crops are larger than the image.", "descriptor.crops")
        return (join_image(batch, larger, channels, d.data_layout),)
