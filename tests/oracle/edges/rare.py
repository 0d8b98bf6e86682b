"""Layers written to reach the branches that drawing hardly ever meets. They are the same for every seed."""

import layerscope as ls

T = ls.TensorInfo
X = T((2, 3, 4))
EMPTY = T((2, 0, 4))
INT8 = T((4, 5), "QAsymmS8", 0.5, -128)
PER_AXIS = T((2, 3, 4), "QSymmS8", scales=(0.5, 0.25), quantization_dim=0)


def tensors():
    yield ls.Floor(T((1024, 1024, 1024)))
    yield ls.Addition(EMPTY, EMPTY)
    yield ls.Quantize(EMPTY)
    yield ls.ArgMinMax(EMPTY, axis=0)
    yield ls.Mean(EMPTY, axis=[0])
    yield ls.Quantize(X, output=PER_AXIS)
    yield ls.Cast(PER_AXIS, output=T(X.shape, "QAsymmU8", 0.5))
    yield ls.Cast(X, output=PER_AXIS)
    yield ls.Cast(X, output="Boolean")
    yield ls.Cast(PER_AXIS.replace(scales=[0.5], shape=(1, 3, 4)), output="Float32")
    yield ls.Softmax(INT8.replace(scale=-0.5))


def fields():
    yield ls.Activation(X, function="BoundedReLu", a=0, b=6)
    yield ls.Pad(X.with_dtype(ls.DataType.Float16), pad_list=[(0, 1)] * 3, pad_value=1e9)
    yield ls.SpaceToBatchNd.sample().replace(block_shape=[])
    for dtype in ls.DataType:
        yield ls.Pad(T((2, 2, 2, 2), dtype), pad_list=[(1, 0), (0, 0), (0, 0), (0, 0)], padding_mode="Symmetric")
    yield ls.Reduce(X, axis=[2, 0])
    yield ls.Reduce(T((3, 3, 3)), axis=[2, 1])
    yield ls.Reduce(T((1, 8, 3)), axis=[1, 0])
    yield ls.Reduce(INT8, axis=[0])
    yield ls.Reduce(T((2, 256), "Signed32"), axis=[0], reduce_operation="Mean")
    yield ls.Reduce(T((2, 5), "Signed32"), axis=[1], reduce_operation="Mean")
    yield ls.Reduce(T((1, 5, 4), "QAsymmU8", 0.5, 140), axis=[1, 2])
    yield ls.Mean(INT8, axis=[0, 1], output=T([1], "QAsymmS8", 0.1, -128))
    for kind in (ls.Mean, ls.Reduce):
        yield kind(X, axis=[0, 1, 2]).replace(axis=[0, 1, 2, 3])


def views():
    yield ls.Concat([X], concat_axis=2)
    yield ls.Concat([T((1, 2, 2, 4), "QSymmS16", 0.5)] * 2, concat_axis=0)
    yield ls.Splitter(X, view_sizes=[(2, 3, 2)] * 2).replace(view_origins=[(0, 0, 0)], view_sizes=[(2, 3, 2)])
    whole = {"begin": [0, 0, 0], "end": [2, 3, 4], "stride": [1, 1, 1]}
    yield ls.StridedSlice(X, output=T([1]), **whole, shrink_axis_mask=7)
    for mask in (1, 2, 4):
        yield ls.StridedSlice(X, **whole, new_axis_mask=mask)
        yield ls.StridedSlice(X, **whole, ellipsis_mask=mask)


def products():
    square = T((2, 3, 3))
    yield ls.BatchMatMul(square, square, transpose_x=True, adjoint_x=True)
    yield ls.BatchMatMul(square, T((3, 3)), adjoint_y=True)
    yield ls.BatchMatMul(T((2, 2)), T((2, 2, 2, 2)))
    depthwise = ls.DepthwiseConvolution2d.sample("QAsymmS8")
    yield depthwise.replace(weights=PER_AXIS.replace(shape=depthwise.weights.shape, constant=True))
    yield ls.QLstm.sample("QAsymmS8").replace(hidden_state_scale=0.5, hidden_state_zero_point=3)
    lstm = ls.QLstm.sample("QAsymmS8")
    yield lstm.replace(input=lstm.input.replace(offset=5))
    sequence, state = ls.UnidirectionalSequenceLstm.sample(), T((2, 64))
    outputs = dict.fromkeys(slot.name for slot in sequence.result_slots)
    yield sequence.replace(input=T((2, 1, 32)), output_state_in=state, cell_state_in=state, **outputs)
    for kind in (ls.Lstm, ls.UnidirectionalSequenceLstm):
        for name in ("input_to_output_weights", "recurrent_to_output_weights"):
            layer = kind.sample()
            weights = getattr(layer, name)
            yield layer.replace(**{name: weights.replace(shape=(*weights.shape, 1))})


def cases(seed, count):
    for family in (tensors, fields, views, products):
        yield from (layer.to_dict() for layer in family())
