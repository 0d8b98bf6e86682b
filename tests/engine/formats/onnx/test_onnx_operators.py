"""Operators against ONNX Runtime. Each case is a graph with many outputs, and names the StandIns that it expects."""

import itertools

import numpy as np
import pytest
from onnx import TensorProto as T
from onnx import helper, numpy_helper

import layerscope as ls
from tests.helpers.onnx.graphs import Net, assert_matches, stand_ins

CASES = []
MS = {"domain": "com.microsoft"}


def case(*opsets, standing=""):
    return lambda build: CASES.extend(
        pytest.param(build, opset, set(standing.split()), id=f"{build.__name__}-{opset}") for opset in opsets
    )


@case(7, 13, 21)
def arithmetic(n):
    x, y = n.x(2, 3, 4), n.x(3, 1)
    positive = n.Add(n.Abs(x), 0.5)
    yield from (n.op(kind, x, y) for kind in ("Add", "Sub", "Mul", "Div", "Greater", "Less"))
    yield from (n.op(kind, x, positive, n.Neg(x)) for kind in ("Sum", "Mean", "Max", "Min"))
    yield from (n.op(kind, positive) for kind in ("Exp", "Log", "Sqrt", "Reciprocal", "Floor", "Ceil", "Sin"))
    yield from (n.op(kind, n.Greater(x, 0.0), n.Not(n.Less(y, 0.0))) for kind in ("And", "Or", "Xor"))
    whole = n.Cast(n.Mul(x, 20.0), to=T.INT64)
    yield from (n.Pow(x, 2.0), n.Pow(x, 3.0))
    yield from (n.Pow(positive, y), n.Div(whole, 3), n.Equal(whole, 2), n.Cast(whole, to=T.BOOL), n.Identity(x))


@case(9, 14, 22)
def activations(n):
    x = n.Mul(n.x(2, 3, 4), 5.0)
    kinds = "Relu Sigmoid Tanh Softplus Softsign Elu Selu LeakyRelu HardSigmoid Dropout Softmax LogSoftmax"
    yield from (n.op(kind, x) for kind in kinds.split())
    yield from (n.LeakyRelu(x, alpha=0.3), n.HardSigmoid(x, alpha=0.1, beta=0.7), n.PRelu(x, n.w(3, 1)))
    yield from (n.Softmax(x, axis=1), n.Clip(x, min=-1.0) if n.opset < 11 else n.Clip(x, None, 2.0))
    if n.opset > 18:
        yield from (n.HardSwish(x), n.Mish(x), n.Clip(x, n.given(np.float32(-1)), 2.0), n.IsInf(n.Div(x, 0.0)))


@case(20, standing="Erf Gelu Cos Tan Atan Round Sign Mod Where IsNaN CumSum TopK Trilu OneHot FastGelu BiasGelu")
def without_layers(n):
    x, whole = n.x(2, 3, 4), n.given(np.array([[-3, 2], [1, 0]]))
    yield from (n.op(kind, x) for kind in ("Erf", "Gelu", "Cos", "Tan", "Atan", "Round", "Sign", "IsNaN"))
    yield from (n.Gelu(x, approximate="tanh"), n.Mod(whole, 2), n.Mod(x, 0.3, fmod=1), n.Where(n.Less(x, 0.0), x, 1.0))
    yield from (n.CumSum(x, 1, reverse=1), *n.TopK(x, [2], axis=1, largest=0, outputs=2), n.Trilu(x, 1, upper=0))
    yield from (n.OneHot(whole, 4, [0.5, 2.0], axis=1), n.FastGelu(x, n.w(4), **MS), n.BiasGelu(x, n.w(4), **MS))


@case(9)
def movement_by_attributes(n):
    x = n.x(2, 1, 6, 4)
    yield from (n.Squeeze(x, axes=[1]), n.Squeeze(x), n.Unsqueeze(x, axes=[0, 3]), n.Transpose(x))
    yield from (n.Slice(x, starts=[1, -3], ends=[100, -1], axes=[2, 3]), *n.Split(x, axis=2, split=[1, 5], outputs=2))
    yield from (
        n.Pad(x, pads=[0, 0, 1, 2, 0, 0, 3, 0], mode=mode, value=2.0) for mode in ("constant", "reflect", "edge")
    )
    yield from (n.Upsample(x, [1.0, 1, 2, 2.5], mode=mode) for mode in ("nearest", "linear"))
    yield from (n.ReduceSum(x, axes=[0, -1], keepdims=0), n.ReduceMean(x), n.Flatten(x, axis=4))


@case(13, 19)
def movement(n):
    x, deep = n.x(2, 8, 4, 6), n.x(2, 3, 1, 2, 4, 2)
    yield from (n.Reshape(x, [0, -1, 3]), n.Unsqueeze(x, [-1]), n.Concat(x, n.w(2, 8, 1, 6), axis=-2))
    yield from (n.Slice(x, [-1, 5], [-(2**63), 0], [1, 3], [-2, -3]), n.Slice(x, [-50], [-60], [1], [-1]))
    yield from (*n.Split(x, axis=1, outputs=2, **({"num_outputs": 2} if n.opset > 17 else {})), n.Tile(x, [1, 2, 1, 3]))
    yield from (n.Gather(x, -1, axis=2), n.Gather(x, [[0, -2]], axis=1), n.Gather(x, n.given(np.array([-1, 0]))))
    yield from (n.GatherND(x, [[1, -2], [0, 3]]), n.GatherND(x, n.given(np.array([[3], [5]])), batch_dims=1))
    yield from (n.DepthToSpace(x, blocksize=2, mode=mode) for mode in ("DCR", "CRD"))
    yield from (
        n.SpaceToDepth(x, blocksize=2),
        n.Expand(n.x(3, 1), [2, 1, 4]),
        n.Pad(x, [0, 0, -1, 2, 0, 1, 0, -2], 1.5),
    )
    yield from (n.Transpose(deep, perm=order) for order in ([3, 4, 5, 0, 2, 1], [0, 2, 1, 3, 4, 5], [5, 4, 3, 2, 1, 0]))
    yield n.Slice(deep, [1, 3], [3, 0], [1, 4], [1, -2])
    if n.opset > 18:
        yield from (n.Pad(x, [1, 2], None, [-1], mode="wrap"), n.CenterCropPad(x, [5, 3], axes=[2, 3]))


@case(18, standing="ScatterND ScatterElements GatherElements GridSample MaxPool MaxUnpool")
def scattering(n):
    x, at = n.x(3, 4), n.given(np.array([[2, -1, 0, 1]]))
    yield from (n.ScatterND(x, [[2], [0]], n.x(2, 4), reduction=how) for how in ("none", "add", "max"))
    yield from (n.ScatterElements(x, at, n.x(1, 4)), n.GatherElements(x, at))
    yield n.GridSample(n.x(1, 2, 4, 5), n.x(1, 3, 3, 2), padding_mode="border")
    image, halving = n.x(2, 3, 5, 6), {"kernel_shape": [2, 2], "strides": [2, 2]}
    yield n.MaxUnpool(*n.MaxPool(image, outputs=2, **halving), [2, 3, 5, 6], **halving)
    yield from n.MaxPool(image, outputs=2, pads=[1, 0, 0, 1], ceil_mode=1, **halving)


@case(11, 17)
def shape_arithmetic(n):
    x = n.x(2, 6, 4)
    shape = n.Shape(x)
    half = n.Cast(n.Floor(n.Div(n.Cast(n.Gather(shape, [1]), to=T.FLOAT), 2.0)), to=T.INT64)
    ones = n.ConstantOfShape(n.Shape(shape), value=numpy_helper.from_array(np.array([1])))
    yield n.Reshape(x, n.Concat(n.Slice(shape, [0], [1]), half, [-1], axis=0))
    yield n.Expand(n.x(1, 6, 1), n.Where(n.Equal(shape, 6), ones, shape))
    yield n.Add(x, n.Cast(n.Range(0, n.Gather(shape, -1), 1), to=T.FLOAT))
    yield from (n.Size(x), n.ReduceProd(shape), n.NonZero(n.Greater(shape, 2)), n.EyeLike(n.w(2, 3)))
    yield n.Pad(x, n.ScatterND(n.Concat(ones, ones, axis=0), [[1]], [3]))


@case(11, 19)
def convolutions(n):
    x = n.x(2, 4, 7, 6)
    yield n.Conv(x, n.w(3, 4, 3, 2), n.w(3), strides=[2, 1], pads=[1, 0, 2, 1], dilations=[1, 2])
    yield from (
        n.Conv(x, n.w(2, 4, 2, 3), auto_pad=pad, strides=[2, 2]) for pad in ("SAME_UPPER", "SAME_LOWER", "VALID")
    )
    yield from (n.Conv(x, n.w(8, 1, 3, 3), group=4), n.Conv(x, n.w(6, 2, 1, 3), n.w(6), group=2))
    yield from (
        n.Conv(n.x(1, 2, 9), n.w(3, 2, 3), pads=[2, 0]),
        n.Conv(n.x(1, 4, 3, 4, 3), n.w(2, 2, 2, 2, 2), group=2),
    )
    yield n.Conv(x, n.x(2, 4, 1, 1))
    yield n.ConvTranspose(x, n.w(4, 3, 3, 3), n.w(3), strides=[2, 2], pads=[1, 1, 1, 0], output_padding=[1, 1])
    yield from (n.ConvTranspose(x, n.w(4, 1, 3, 3), strides=[2, 2], auto_pad=p) for p in ("SAME_UPPER", "SAME_LOWER"))
    yield n.ConvTranspose(x, n.w(4, 1, 3, 2), strides=[2, 2], output_shape=[14, 12])
    yield from (
        n.ConvTranspose(x, n.w(4, 1, 2, 2), group=2, dilations=[2, 1]),
        n.ConvTranspose(n.x(1, 2, 5), n.w(2, 3, 4)),
    )
    yield n.FusedConv(x, n.w(2, 4, 1, 1), activation="Clip", activation_params=[0.0, 0.5], **MS)


@case(10, 19)
def pools(n):
    x = n.x(2, 3, 7, 6)
    for kind, ceil in itertools.product(("MaxPool", "AveragePool"), (0, 1)):
        yield n.op(kind, x, kernel_shape=[3, 2], strides=[2, 3], pads=[1, 0, 0, 1], ceil_mode=ceil)
        yield n.op(kind, x, kernel_shape=[2, 2], auto_pad="SAME_LOWER")
        yield n.op(kind, n.x(1, 2, 9), kernel_shape=[2], strides=[2], ceil_mode=ceil)
        yield n.op(kind, n.x(1, 2, 3, 4, 4), kernel_shape=[2, 2, 3])
    yield n.AveragePool(x, kernel_shape=[3, 3], pads=[1, 1, 1, 1], count_include_pad=1)
    yield from (
        n.MaxPool(x, kernel_shape=[2, 2], dilations=[2, 3]),
        n.LpPool(x, kernel_shape=[2, 3], pads=[1, 0, 0, 0]),
    )
    yield from (n.GlobalAveragePool(x), n.GlobalMaxPool(n.x(1, 2, 5)), n.GlobalLpPool(x))
    yield n.MaxPool(x, kernel_shape=[2, 2], outputs=2)[0]
    yield n.MaxPool(n.x(1, 1, 2, 5), kernel_shape=[3, 3], strides=[2, 2], ceil_mode=1)


@case(13, 19)
def resizes(n):
    x = n.x(1, 2, 5, 6)
    ways = ("half_pixel", "asymmetric", "align_corners", "pytorch_half_pixel")
    for way, mode in itertools.product(ways, ("nearest", "linear", "cubic")):
        yield n.Resize(x, None, [1, 1, 2.0, 1.5], mode=mode, coordinate_transformation_mode=way)
        yield n.Resize(x, None, None, [1, 2, 3, 11], mode=mode, coordinate_transformation_mode=way)
    yield from (n.Resize(x, None, [1, 1, 3, 0.5], nearest_mode=way) for way in ("floor", "ceil", "round_prefer_ceil"))
    yield from (n.Resize(n.x(1, 2, 5), None, [1, 1, 2.0], mode="linear"), n.Resize(x, None, [1, 2, 2, 1.0]))
    if n.opset > 17:
        yield n.Resize(x, None, None, [8, 8], axes=[2, 3], keep_aspect_ratio_policy="not_larger", mode="linear")


@case(10)
def older_resizes(n):
    x = n.x(1, 2, 5, 6)
    yield from (n.Resize(x, [1, 1, 2, 0.6], mode=mode) for mode in ("nearest", "linear"))


@case(12, 21)
def products(n):
    x = n.x(2, 3, 4)
    yield from (n.MatMul(x, y) for y in (n.w(4, 5), n.x(4, 5), n.w(4), n.x(3, 1, 4, 2)))
    yield from (n.MatMul(n.w(5, 3), x), n.MatMul(n.x(3), x), n.Gemm(n.x(2, 3), n.w(4, 3), n.w(4), transB=1))
    yield n.Gemm(n.x(3, 2), n.w(3, 4), n.w(2, 1), transA=1, alpha=0.5, beta=2.0)
    yield from (n.Einsum(x, n.x(2, 5, 4), equation=eq) for eq in ("bid,bjd->bij", "...id,...jd->...ji", "aib,ajb"))
    yield from (n.Einsum(x, equation="abc->ca"), n.FusedMatMul(x, x, transB=1, alpha=0.5, **MS))


@case(18, 21)
def statistics(n):
    x = n.x(2, 4, 3, 5)
    for kind in ("Sum", "Mean", "Max", "Min", "Prod", "L1", "L2", "SumSquare", "LogSumExp"):
        yield from (n.op(f"Reduce{kind}", x, [1, -1], keepdims=0), n.op(f"Reduce{kind}", x))
    yield from (n.ReduceLogSum(n.Abs(x), [0]), n.ReduceSum(x, noop_with_empty_axes=1), n.ArgMin(x, axis=-1, keepdims=0))
    yield n.ArgMax(n.Ceil(x), axis=1, select_last_index=1)
    for y in (x, n.x(3, 4), n.x(2, 4, 5)):
        yield n.BatchNormalization(y, n.w(4), n.w(4), n.w(4), n.Abs(n.w(4)), epsilon=0.1)
    yield from (n.InstanceNormalization(x, n.w(4), n.w(4)), n.LRN(x, size=3, alpha=0.5), n.LpNormalization(x, axis=1))
    yield from n.LayerNormalization(x, n.w(3, 5), n.w(3, 5), axis=2, outputs=3)
    yield from (n.MeanVarianceNormalization(x), n.SkipLayerNormalization(n.x(1, 2, 4), n.x(1, 2, 4), n.w(4), **MS))
    if n.opset > 20:
        yield n.GroupNormalization(x, n.w(4), n.w(4), num_groups=2)


@case(7, 14, standing="GRU RNN")
def recurrences(n):
    x = n.x(5, 2, 3)
    for (kind, gates), (direction, count) in itertools.product(
        (("LSTM", 4), ("GRU", 3), ("RNN", 1)), (("forward", 1), ("reverse", 1), ("bidirectional", 2))
    ):
        cell, states = [n.w(count, gates * 4, 3), n.w(count, gates * 4, 4)], 1 + (kind == "LSTM")
        options = {"hidden_size": 4, "direction": direction}
        yield n.op(kind, x, *cell, **options)
        first = [n.x(count, 2, 4) for _ in range(states)] + [n.w(count, 12)] * (kind == "LSTM")
        options |= {"GRU": {"linear_before_reset": 1}, "RNN": {"activations": ["Relu"] * count}}.get(kind, {})
        yield from n.op(kind, x, *cell, n.w(count, gates * 8), np.int32([5, 5]), *first, outputs=1 + states, **options)


@case(17)
def spectra(n):
    x = n.x(2, 40, 1)
    yield from (n.STFT(x, 6, n.HannWindow(16)), n.STFT(x, 8, None, 10, onesided=0), n.DFT(x, 64, onesided=1))
    yield from (
        n.DFT(n.x(1, 3, 6, 2), axis=2, inverse=1),
        n.MatMul(n.x(2, 9), n.MelWeightMatrix(4, 16, 8000, 0.0, 4e3)),
    )


@case(23, standing="Attention")
def attention(n):
    q, k, v = n.x(1, 4, 3, 8), n.x(1, 2, 3, 8), n.x(1, 2, 3, 8)
    yield from (n.Attention(q, k, v, is_causal=1), n.Attention(q, k, v, n.x(3, 3)), n.RMSNormalization(q, n.w(8)))
    yield n.RotaryEmbedding(q, n.w(5, 4), n.w(5, 4), n.given(np.array([[0, 3, 1]])))


@case(18, standing="NonMaxSuppression NonZero Gather Shape Cast RoiAlign Hardmax Col2Im")
def computed_by_reference(n):
    x = n.x(1, 2, 4, 4)
    boxes = n.Add(n.x(1, 6, 4), [0.0, 0, 2, 2])
    kept = n.NonMaxSuppression(boxes, n.x(1, 1, 6), [4], [0.3])
    yield from (n.Gather(kept, 2, axis=1), n.Cast(n.NonZero(n.Greater(x, 0.0)), to=T.FLOAT), n.Shape(kept))
    yield from (n.Hardmax(x), n.RoiAlign(x, [[0.0, 0, 3, 3]], [0], output_height=2, output_width=2))
    yield n.Col2Im(n.x(1, 4, 4), [3, 3], [2, 2])


def branch(name, build):
    inner = Net(prefix=name)
    return inner.graph(build(inner))


@case(16, standing="If")
def branches(n):
    x = n.x(2, 3)
    for at, condition in enumerate((n.Equal(n.Size(x), 6), n.given(np.array(True)), n.given(np.array(False)))):
        chosen, other = branch(f"a{at}_", lambda b: b.Relu(x)), branch(f"b{at}_", lambda b: b.Mul(x, b.w(3)))
        yield n.If(condition, then_branch=chosen, else_branch=other)


@case(16)
def loops(n):
    x = n.x(4, 3)

    def turn(b):
        count, _, state = b.given(np.int64(0)), b.given(np.array(True)), b.x(3)
        total = b.Add(state, b.Gather(x, count))
        return [b.Less(count, 2), total, b.Neg(total)]

    def step(b):
        total = b.Mul(b.x(3), b.x(3))
        return [total, b.Abs(total)]

    yield from n.Loop(10, True, n.x(3), body=branch("turn", turn), outputs=2)
    options = {"num_scan_inputs": 1, "scan_input_directions": [1], "scan_output_axes": [1]}
    yield from n.Scan(n.x(3), x, body=branch("step", step), outputs=2, **options)
    parts = n.SequenceInsert(n.SequenceErase(n.SplitToSequence(x, keepdims=0), 1), n.x(3), 0)
    yield from (n.ConcatFromSequence(parts, axis=1, new_axis=1), n.SequenceAt(parts, -1), n.SequenceLength(parts))


@pytest.mark.parametrize(("build", "opset", "standing"), CASES)
def test_operators_match_onnx_runtime(build, opset, standing, tmp_path):
    net = Net(opset)
    model = assert_matches(net.save(list(build(net)), tmp_path), net.feed)
    assert stand_ins(model) == standing
    assert [ls.plan(model, route=route).route for route in ("parser", "backends")] == ["parser", "backends"]


def test_a_local_function_is_credited_to_its_call(tmp_path):
    body = helper.make_node("LeakyRelu", ["a"], ["b"])
    body.attribute.append(helper.make_attribute_ref("alpha", 1, ref_attr_name="slope"))
    function = helper.make_function("mine", "Leak", ["a"], ["b"], [body], [helper.make_opsetid("", 17)], ["slope"])
    net = Net()
    y = net.Leak(net.Leak(net.x(8), slope=0.5, domain="mine"), domain="mine")
    model = assert_matches(net.save(y, tmp_path, functions=[function]), net.feed)
    assert [(node.operator, node.operator_type) for node in model.nodes] == [(0, "Leak"), (1, "Leak")]


def test_the_choice_of_layers_adds_no_problems_of_its_own(tmp_path):
    n = Net()
    x = n.x(2, 4, 6, 8)
    outputs = [
        n.ConvTranspose(x, n.w(4, 3, 2, 2), n.w(3), strides=[3, 3], output_padding=[2, 2]),
        n.Sqrt(n.Add(n.ReduceMean(n.Pow(x, 2.0), keepdims=0), 3.0)),
        n.Gather(x, n.given(np.array(1))),
        n.Slice(n.Transpose(n.Reshape(x, [2, 4, 3, 2, 8]), perm=[2, 3, 0, 1, 4]), [1], [2]),
    ]
    assert not ls.plan(assert_matches(n.save(outputs, tmp_path), n.feed), route="backends").problems
