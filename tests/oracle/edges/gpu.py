"""Layers written for the branches of Compute Library's OpenCL kernels, on both sides of each rule on their values."""

import math

import layerscope as ls

T = ls.TensorInfo
FINE = {"QAsymmS8": (0.05, -20), "QAsymmU8": (0.05, 100), "QSymmS16": (0.001, 0), "QSymmS8": (0.05, 0)}
COARSE = {"QAsymmS8": (0.1, 10), "QAsymmU8": (0.1, 140), "QSymmS16": (0.002, 0), "QSymmS8": (0.1, 0)}


def fine(shape, dtype="QAsymmS8"):
    return T(shape, dtype, *FINE[dtype])


def rescaled(layer):
    """The layer with another quantisation for its output."""
    scale, offset = COARSE[layer.output.dtype.name]
    return layer.replace(output=layer.output.replace(scale=scale, offset=offset))


def copies():
    image = fine((1, 4, 4, 4))
    yield rescaled(ls.SpaceToDepth(image, block_size=2, data_layout="NHWC"))
    yield rescaled(ls.SpaceToBatchNd(image, block_shape=[2, 2], pad_list=[(0, 0)] * 2, data_layout="NHWC"))
    yield rescaled(ls.BatchToSpaceNd(fine((4, 2, 2, 3)), block_shape=[2, 2], crops=[(0, 0)] * 2, data_layout="NHWC"))
    yield rescaled(ls.Tile(image, multiples=[1, 2, 1, 1]))
    yield rescaled(ls.Pad(image, pad_list=[(0, 0), (1, 1), (1, 1), (0, 0)]))
    yield rescaled(ls.Pad(fine((4, 4)), pad_list=[(1, 1)] * 2, padding_mode="Reflect"))
    yield rescaled(ls.Pooling2d(image, pool_width=2, pool_height=2, stride_x=2, stride_y=2, data_layout="NHWC"))
    yield ls.Stack([image.replace(scale=0.1), image], axis=0, output=fine((2, *image.shape)))
    split = ls.Splitter(image, view_sizes=[(1, 4, 4, 2)] * 2)
    yield split.replace(outputs=[split.outputs[0], split.outputs[1].replace(scale=0.1)])


def gatherings():
    for shape, indices in (((4, 3), (2, 1)), ((4, 3, 2), (2, 1)), ((4, 3), (2, 2, 1)), ((1, 4, 3), (2, 2))):
        for constant in (False, True):
            case = ls.GatherNd(T(shape, constant=constant), T(indices, "Signed32", constant=constant)).to_dict()
            rows = [3, 1, 2, 1] if indices[-1] == 1 else [0, 3, 0, 1]
            case["tensors"]["input1"]["data"] = rows[: math.prod(indices)]
            yield case


def concatenations():
    for axis in range(1, 4):
        for dtype in ("QAsymmS8", "QAsymmU8", "QSymmS16"):
            yield rescaled(ls.Concat([fine((2, 2, 2, 4), dtype)] * 2, concat_axis=axis))
    yield rescaled(ls.Concat([fine((2, 4))] * 3, concat_axis=1))
    yield ls.Concat([fine((2, 4))] * 2, concat_axis=0)
    for axis in (1, 2):
        yield ls.Concat([T((2, 2, 2, 2, 4))] * 2, concat_axis=axis)


def five_dimensions():
    x = T((2, 2, 3, 2, 4))
    inner = [(1, 0), (0, 1), (1, 1), (0, 0)]
    yield ls.Pad(x, pad_list=[(0, 0), *inner])
    for first in ((0, 0), (0, 1), (1, 0)):
        yield ls.Pad(T((1, 2, 3, 2, 4)), pad_list=[first, *inner])
    yield ls.Activation(x, function="TanH", a=1, b=1)
    yield ls.ElementwiseBinary(x, T((2, 1, 3, 1, 4)), operation="Add")
    yield ls.ElementwiseBinary(x, T((1, 2, 1, 2, 4)), operation="Mul")
    yield ls.Comparison(x, T((1, 2, 1, 2, 4)), operation="Less")
    yield ls.Quantize(x, output=fine(x.shape))
    yield ls.Dequantize(fine(x.shape))
    yield ls.Reshape(x, target_shape=(4, 24))
    yield ls.Reshape(T((4, 24)), target_shape=x.shape)
    yield ls.Mean(x, axis=[2], keep_dims=True)
    yield ls.Reduce(x, axis=[4], keep_dims=True)
    yield ls.Reduce(x, axis=[1], keep_dims=True)
    yield ls.ArgMinMax(x, axis=2)
    yield ls.ArgMinMax(x, axis=4)
    yield ls.BatchMatMul(x, T((2, 2, 3, 4, 2)))
    yield ls.Transpose(x, dim_mappings=[1, 0, 4, 2, 3])
    yield ls.Cast(x, output=T(x.shape, "Float16"))
    yield ls.Prelu(x, T((4,)))
    yield ls.Softmax(x)
    yield ls.Floor(x)
    yield ls.ElementwiseUnary(x, operation="Neg")
    yield ls.Stack([T(x.shape[1:])] * 2, axis=2)
    yield ls.Splitter(x, view_sizes=[(2, 1, 3, 2, 4)] * 2)


def poolings():
    for layout in ("NHWC", "NCHW"):
        window = {"pool_width": 3, "pool_height": 3, "stride_x": 1, "stride_y": 1, "data_layout": layout}
        counting = window | {"pool_type": "Average", "padding_method": "IgnoreValue"}
        for x in (T((1, 4, 4, 4)), *(fine((1, 4, 4, 4)).replace(offset=offset) for offset in (0, -100))):
            yield ls.Pooling2d(x, **window, pool_type="Max", pad_left=3)
            yield ls.Pooling2d(x, **counting, pad_left=1, pad_right=1)
            yield ls.Pooling2d(x, **counting, pad_left=1)
            yield ls.Pooling2d(x, **counting, pad_bottom=1)
        rounded = {"stride_x": 2, "stride_y": 2, "output_shape_rounding": "Ceiling"}
        for pool_type in ("Average", "L2"):
            for padding in ({}, {"pad_left": 2}, {"pad_left": 1, "pad_right": 1}):
                yield ls.Pooling2d(T((1, 4, 4, 4)), **counting | rounded | {"pool_type": pool_type}, **padding)
        for pool_type in ("Max", "Average"):
            for width, padding in ((7, 3), (9, 4), (9, 1), (13, 6), (20, 9)):
                wide = window | {"pool_width": width, "pad_left": padding, "pad_right": padding}
                yield ls.Pooling2d(T((1, 4, 13, 13)), **wide, pool_type=pool_type)
    cube = {"pool_width": 3, "pool_height": 3, "pool_depth": 3, "stride_x": 1, "stride_y": 1, "stride_z": 1}
    cube |= {"data_layout": "NDHWC"}
    for x in (T((1, 4, 4, 4, 2)), fine((1, 4, 4, 4, 2))):
        yield ls.Pooling3d(x, **cube, pool_type="L2")
        for padding in ({"pad_left": 1, "pad_right": 1}, {"pad_left": 1}, {"pad_back": 1}):
            yield ls.Pooling3d(x, **cube, **padding, pool_type="Average", padding_method="IgnoreValue")


def reductions():
    for dtype in ("QAsymmS8", "QAsymmU8"):
        x = fine((4, 5, 6), dtype)
        yield ls.Mean(x, axis=[0, 1], output=T([6], dtype, 0.01, x.offset))
        yield ls.Reduce(x, axis=[0, 1], keep_dims=True)
        for axis in (0, 2):
            for operation in ("Sum", "Mean", "Prod"):
                yield ls.Reduce(fine((2, 5, 2), dtype), axis=[axis], reduce_operation=operation, keep_dims=True)
    for axis in (0, 1):
        yield ls.Reduce(T((5, 5), "Signed32"), axis=[axis], reduce_operation="Mean")
    for kind in (ls.Softmax, ls.LogSoftmax):
        yield kind(T((2, 20), "QAsymmS8", 0.01, 0))


def deconvolutions():
    """NCHW takes the way through an upsampled input."""
    for layout, weights in (("NHWC", (2, 3, 3, 6)), ("NCHW", (2, 6, 3, 3))):
        for stride in (1, 2):
            for padding in ({"pad_left": 4}, {"pad_bottom": 3}, {"pad_top": 3, "pad_bottom": 3}, {"pad_left": 2}):
                fields = {"stride_x": stride, "stride_y": stride, "data_layout": layout, **padding}
                yield ls.TransposeConvolution2d(T((1, 6, 6, 6)), T(weights, constant=True), **fields)


def int8_lstm(cell_scale=2**-15, offset=0, state_offset=0, **fields):
    """By default, the one kind of QLstm that is right: with layer normalisation, and a cell state within ±1."""
    state, cell = T((2, 8), "QAsymmS8", 2**-7, state_offset), T((2, 8), "QSymmS16", cell_scale)
    weights, biases = T((8, 8), "QSymmS8", 2**-8, constant=True), T((8,), "Signed32", 2**-15, constant=True)
    fields = {"layer_norm_enabled": True, "cifg_enabled": False, "hidden_state_scale": 2**-7} | fields
    fields["hidden_state_zero_point"] = state_offset
    for gate in ("input", "forget", "cell", "output"):
        fields[f"input_to_{gate}_weights"] = fields[f"recurrent_to_{gate}_weights"] = weights
        fields["cell_bias" if gate == "cell" else f"{gate}_gate_bias"] = biases
        fields[f"{gate}_intermediate_scale"] = 2**-12
        if fields["layer_norm_enabled"]:
            fields[f"{gate}_layer_norm_weights"] = T((8,), "QSymmS16", 2**-15, constant=True)
    if fields.get("projection_enabled"):
        fields["projection_weights"] = weights
    return ls.QLstm(input=state.replace(offset=offset), previous_output_in=state, previous_cell_state_in=cell, **fields)


def recurrences():
    yield int8_lstm()
    yield int8_lstm(cell_scale=2**-11)
    yield int8_lstm(offset=40)
    yield int8_lstm(state_offset=40)
    yield int8_lstm(cell_clip=0.9)
    yield int8_lstm(projection_enabled=True)
    without_norm = int8_lstm(layer_norm_enabled=False).to_dict()
    without_norm["tensors"]["cell_bias"]["data"] = [30_000] * 8
    yield without_norm
    for kind in (ls.Lstm, ls.UnidirectionalSequenceLstm):
        yield kind.sample().replace(activation_func=0)


FAMILIES = (copies, gatherings, concatenations, five_dimensions, poolings, reductions, deconvolutions, recurrences)


def cases(seed, count):
    for family in FAMILIES:
        yield from (layer if isinstance(layer, dict) else layer.to_dict() for layer in family())
