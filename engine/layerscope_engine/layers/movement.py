"""Layers that rearrange, select or join values without arithmetic."""

import itertools
from typing import Self

from layerscope_engine.base.errors import ShapeError
from layerscope_engine.tensors import S32, DataType, Shape, TensorInfo, shape_text

from .common import FEATURES, Binary, Unary, typical
from .descriptor import Counts, Descriptor, Offsets, OptionalAxis, Pairs, Rows, Signed
from .enums import NCHW, DataLayout, PaddingMode
from .layer import Layer, operand, result
from .shapes import axis_index, one_for_each_axis


class ReshapeDescriptor(Descriptor):
    target_shape: Counts = ()


class Reshape(Unary, family="movement"):
    """Gives the same values another shape."""

    copies_stored_values = True
    descriptor: ReshapeDescriptor = ReshapeDescriptor()
    sample_fields = {"target_shape": (1, 784, 32)}

    def infer_shapes(self) -> tuple[Shape, ...]:
        return (self.descriptor.target_shape,)

    def _completed_descriptor(self) -> Descriptor:
        if self.descriptor.target_shape or not (self.output and self.output.is_static):
            return self.descriptor
        return ReshapeDescriptor(target_shape=self.output.shape)


def _permutation(mappings: tuple[int, ...], rank: int) -> tuple[int, ...]:
    if sorted(mappings) != list(range(rank)):
        raise ShapeError(f"It must hold each of the {rank} axes once, not {list(mappings)}.", "descriptor.dim_mappings")
    return mappings


class PermuteDescriptor(Descriptor):
    dim_mappings: Counts = ()


class Permute(Unary, family="movement"):
    """Reorders axes: input axis `i` becomes output axis `dim_mappings[i]`."""

    copies_stored_values = True
    descriptor: PermuteDescriptor = PermuteDescriptor()
    sample_fields = {"dim_mappings": (0, 2, 3, 1)}

    def infer_shapes(self) -> tuple[Shape, ...]:
        mappings = _permutation(self.descriptor.dim_mappings, self.input.rank)
        return (tuple([self.input.shape[mappings.index(axis)] for axis in range(len(mappings))]),)


class TransposeDescriptor(Descriptor):
    dim_mappings: Counts = ()


class Transpose(Unary, family="movement"):
    """Reorders axes as numpy does: output axis `i` is input axis `dim_mappings[i]`."""

    copies_stored_values = True
    descriptor: TransposeDescriptor = TransposeDescriptor()
    sample_fields = {"dim_mappings": (0, 3, 1, 2)}

    def infer_shapes(self) -> tuple[Shape, ...]:
        return (
            tuple([self.input.shape[axis] for axis in _permutation(self.descriptor.dim_mappings, self.input.rank)]),
        )


class ChannelShuffleDescriptor(Descriptor):
    num_groups: int = 0
    axis: int = 0


class ChannelShuffle(Unary, family="movement"):
    """Interleaves groups of channels."""

    moves_values = True
    descriptor: ChannelShuffleDescriptor = ChannelShuffleDescriptor()
    sample_fields = {"num_groups": 4, "axis": 3}


class PadDescriptor(Descriptor):
    pad_list: Pairs = ()
    pad_value: float = 0.0
    padding_mode: PaddingMode = PaddingMode.Constant


class Pad(Unary, family="movement"):
    """Adds a border. For an 8-bit tensor, `pad_value` is a stored value."""

    moves_values = True
    descriptor: PadDescriptor = PadDescriptor()
    sample_fields = {"pad_list": ((0, 0), (1, 1), (1, 1), (0, 0))}

    def infer_shapes(self) -> tuple[Shape, ...]:
        one_for_each_axis(self.descriptor.pad_list, self.input.rank, "pad_list")
        return (tuple([n + a + b for n, (a, b) in zip(self.input.shape, self.descriptor.pad_list, strict=True)]),)


class SliceDescriptor(Descriptor):
    begin: Counts = ()
    size: Counts = ()


class Slice(Unary, family="movement"):
    """Cuts out a box."""

    copies_stored_values = True
    descriptor: SliceDescriptor = SliceDescriptor()
    sample_fields = {"begin": (0, 0, 0, 0), "size": (1, 28, 28, 16)}

    def infer_shapes(self) -> tuple[Shape, ...]:
        one_for_each_axis(self.descriptor.size, self.input.rank, "size")
        return (self.descriptor.size,)


class StridedSliceDescriptor(Descriptor):
    """Bit `i` of a mask applies to entry `i` of `begin`, `end` and `stride`, as in TensorFlow."""

    begin: Offsets = ()
    end: Offsets = ()
    stride: Offsets = ()
    begin_mask: Signed = 0
    end_mask: Signed = 0
    shrink_axis_mask: Signed = 0
    ellipsis_mask: Signed = 0
    new_axis_mask: Signed = 0
    data_layout: DataLayout = NCHW

    def index(self, rank: int) -> tuple[int | slice | None, ...]:
        """The numpy index that this stands for on a tensor of `rank`, with an entry for every axis."""
        one_for_each_axis(self.end, len(self.begin), "end")
        one_for_each_axis(self.stride, len(self.begin), "stride")
        entries: list[int | slice | None] = []
        ellipsis_at = None
        for bit, (begin, end, stride) in enumerate(zip(self.begin, self.end, self.stride, strict=True)):
            if self.ellipsis_mask >> bit & 1 and ellipsis_at is None:
                ellipsis_at = bit
            elif self.new_axis_mask >> bit & 1:
                entries.append(None)
            elif self.shrink_axis_mask >> bit & 1:
                entries.append(0 if self.begin_mask >> bit & 1 else begin)
            elif stride == 0:
                raise ShapeError("A stride cannot be 0.", "descriptor.stride")
            else:
                entries.append(
                    slice(
                        None if self.begin_mask >> bit & 1 else begin, None if self.end_mask >> bit & 1 else end, stride
                    )
                )
        spare = rank - sum(entry is not None for entry in entries)
        if spare < 0:
            raise ShapeError(f"It has more entries than the input's {rank} dimensions.", "descriptor.begin")
        at = len(entries) if ellipsis_at is None else ellipsis_at
        return (*entries[:at], *[slice(None)] * spare, *entries[at:])


class StridedSlice(Unary, family="movement"):
    """Slices as Python does, with steps."""

    copies_stored_values = True
    descriptor: StridedSliceDescriptor = StridedSliceDescriptor()
    sample_fields = {"begin": (0, 0, 0, 0), "end": FEATURES, "stride": (1, 2, 2, 1)}

    def infer_shapes(self) -> tuple[Shape, ...]:
        sizes, shape = iter(self.input.shape), []
        for entry in self.descriptor.index(self.input.rank):
            size = 1 if entry is None else next(sizes)
            if isinstance(entry, slice):
                shape.append(len(range(size)[entry]))
            elif entry is None:
                shape.append(1)
            elif not -size <= entry < size:
                raise ShapeError(f"Index {entry} is outside a dimension of {size}.", "descriptor.begin")
        return (tuple(shape) or (1,),)


class TileDescriptor(Descriptor):
    multiples: Counts = ()


class Tile(Unary, family="movement"):
    """Repeats the input along each axis."""

    moves_values = True
    descriptor: TileDescriptor = TileDescriptor()
    sample_fields = {"multiples": (1, 2, 2, 1)}

    def infer_shapes(self) -> tuple[Shape, ...]:
        one_for_each_axis(self.descriptor.multiples, self.input.rank, "multiples")
        return (tuple([n * times for n, times in zip(self.input.shape, self.descriptor.multiples, strict=True)]),)


class GatherDescriptor(Descriptor):
    axis: Signed = 0


class Gather(Binary, family="movement"):
    """Picks slices of `input0` along an axis, at the indices in `input1`."""

    moves_values = True
    takes_indices = True
    descriptor: GatherDescriptor = GatherDescriptor()

    def infer_shapes(self) -> tuple[Shape, ...]:
        shape, axis = self.input0.shape, axis_index(self.descriptor.axis, self.input0.rank)
        return (shape[:axis] + self.input1.shape + shape[axis + 1 :],)

    @classmethod
    def _sample(cls, dtype: DataType) -> Self:
        return cls(input0=typical((1000, 64), dtype), input1=TensorInfo((16,), S32))


class GatherNd(Binary, family="movement"):
    """Picks slices of `input0` at the coordinates in the last axis of `input1`."""

    moves_values = True
    takes_indices = True

    def infer_shapes(self) -> tuple[Shape, ...]:
        indices = self.input1.shape
        if not indices or indices[-1] > self.input0.rank:
            raise ShapeError(f"Its last dimension must count at most the {self.input0.rank} axes of input0.", "input1")
        return (indices[:-1] + self.input0.shape[indices[-1] :] or (1,),)

    @classmethod
    def _sample(cls, dtype: DataType) -> Self:
        return cls(input0=typical((28, 28, 32), dtype), input1=TensorInfo((16, 2), S32))


class ReverseV2(Binary, family="movement"):
    """Reverses `input0` along the axes listed in `input1`."""

    moves_values = True
    takes_indices = True

    def infer_shapes(self) -> tuple[Shape, ...]:
        return (self.input0.shape,)

    @classmethod
    def _sample(cls, dtype: DataType) -> Self:
        return cls(input0=typical(FEATURES, dtype), input1=TensorInfo((1,), S32))


def _origins(shapes: tuple[Shape, ...], axis: int) -> tuple[Shape, ...]:
    """Where each of these shapes starts when they are laid end to end along an axis."""
    starts = itertools.accumulate((shape[axis] for shape in shapes[:-1]), initial=0)
    return tuple(tuple([start if i == axis else 0 for i in range(len(shapes[0]))]) for start in starts)


class OriginsDescriptor(Descriptor):
    concat_axis: int = 1
    view_origins: Rows = ()


ConcatDescriptor = OriginsDescriptor


class Joining(Layer, family="movement", abstract=True):
    moves_values = True

    inputs: tuple[TensorInfo, ...] = operand(many=True)
    output: TensorInfo = result()

    def _first_shape(self) -> Shape:
        if not self.inputs:
            raise ShapeError(f"{self.kind} needs at least one input.", "inputs")
        return self.inputs[0].shape


class Concat(Joining):
    """Joins tensors along an axis. `view_origins` says where each starts in the output."""

    descriptor: OriginsDescriptor = OriginsDescriptor()

    def infer_shapes(self) -> tuple[Shape, ...]:
        first = self._first_shape()
        axis = axis_index(self.descriptor.concat_axis, len(first), "concat_axis")
        before, after, total = first[:axis], first[axis + 1 :], 0
        for tensor in self.inputs:
            shape = tensor.shape
            if len(shape) != len(first) or shape[:axis] != before or shape[axis + 1 :] != after:
                raise ShapeError(f"{shape_text(first)} and {shape_text(shape)} differ outside axis {axis}.", "inputs")
            total += shape[axis]
        return ((*before, total, *after),)

    def _completed_descriptor(self) -> Descriptor:
        d = self.descriptor
        if d.view_origins or not self.inputs or any(tensor.rank <= d.concat_axis for tensor in self.inputs):
            return d
        shapes = tuple(tuple(map(abs, tensor.shape)) for tensor in self.inputs)
        return d.replace(view_origins=_origins(shapes, d.concat_axis))

    @classmethod
    def _sample(cls, dtype: DataType) -> Self:
        return cls(inputs=(typical(FEATURES, dtype),) * 2, descriptor=OriginsDescriptor(concat_axis=3))


class StackDescriptor(Descriptor):
    axis: int = 0
    num_inputs: int = 0
    input_shape: Counts = ()


class Stack(Joining):
    """Joins tensors of one shape along a new axis."""

    descriptor: StackDescriptor = StackDescriptor()

    def infer_shapes(self) -> tuple[Shape, ...]:
        shape = self._first_shape()
        axis = axis_index(self.descriptor.axis, len(shape) + 1)
        return ((*shape[:axis], len(self.inputs), *shape[axis:]),)

    def _completed_descriptor(self) -> Descriptor:
        d = self.descriptor
        if d.num_inputs or not self.inputs:
            return d
        return d.replace(
            num_inputs=len(self.inputs), input_shape=d.input_shape or tuple(map(abs, self.inputs[0].shape))
        )

    @classmethod
    def _sample(cls, dtype: DataType) -> Self:
        return cls(inputs=(typical(FEATURES[1:], dtype),) * 2)


class ViewsDescriptor(Descriptor):
    view_origins: Rows = ()
    view_sizes: Rows = ()
    axis: OptionalAxis = None


SplitterDescriptor = ViewsDescriptor


class Splitter(Layer, family="movement"):
    """Cuts the input into views. Without `view_origins`, the views lie end to end along the axis that they divide."""

    moves_values = True

    input: TensorInfo = operand()
    outputs: tuple[TensorInfo, ...] = result(many=True)
    descriptor: ViewsDescriptor = ViewsDescriptor()

    def infer_shapes(self) -> tuple[Shape, ...]:
        if not self.descriptor.view_sizes:
            raise ShapeError("Give the size of each view.", "descriptor.view_sizes")
        return self.descriptor.view_sizes

    def _completed_descriptor(self) -> Descriptor:
        d, whole = self.descriptor, self.input.shape
        sizes = d.view_sizes or tuple(tensor.shape for tensor in self.outputs or () if tensor.is_static)
        if d.view_origins or not sizes or not whole or any(len(size) != len(whole) for size in sizes):
            return d
        divided = next((axis for axis, size in enumerate(whole) if sizes[0][axis] != size), 0)
        return d.replace(view_sizes=sizes, view_origins=_origins(sizes, divided))

    @classmethod
    def _sample(cls, dtype: DataType) -> Self:
        return cls(input=typical(FEATURES, dtype), descriptor=ViewsDescriptor(view_sizes=((1, 28, 28, 16),) * 2))
