import pickle
from dataclasses import FrozenInstanceError

import pytest

import layerscope as ls
from tests.oracle import draw

X = ls.TensorInfo((1, 8, 8, 3))
GIVEN_OUTPUTS = ("Input", "Constant", "Fill", "StandIn")


def test_the_catalogue_has_the_oracles_types():
    assert set(ls.LAYER_TYPES) == set(draw.MAKERS)
    assert len(ls.LAYER_TYPES) == 73


@pytest.mark.parametrize("kind", ls.LAYER_TYPES.values())
def test_samples_survive_every_round_trip(kind):
    for dtype in ("Float32", "QAsymmU8", "QSymmS16"):
        layer = kind.sample(dtype)
        assert ls.Layer.from_dict(layer.to_dict()) == layer
        assert pickle.loads(pickle.dumps(layer)) == layer
        assert eval(layer.to_python()) == layer
        assert layer.macs >= 0


@pytest.mark.parametrize("name", sorted(set(draw.MAKERS) - set(GIVEN_OUTPUTS)))
def test_inferred_shapes_are_the_drawn_ones(name):
    for case in draw.cases("shapes", 15, layers=[name]):
        if not case.get("spoiled"):
            layer = ls.Layer.from_dict(case)
            assert layer.infer_shapes() == tuple(tensor.shape for tensor in layer.results), case


def test_one_short_call_infers_the_rest():
    weights, biases = ls.TensorInfo((4, 3, 3, 3), constant=True), ls.TensorInfo((4,), constant=True)
    layer = ls.Convolution2d(X, weights, biases, stride_x=2, stride_y=2, data_layout="nhwc")
    assert layer.output == ls.TensorInfo((1, 3, 3, 4))
    assert layer.descriptor.bias_enabled
    assert layer.macs == 36 * 27
    assert "output      1×3×3×4 Float32" in str(layer)


def test_an_output_may_give_only_its_type():
    assert ls.Cast(X, output="int32").output == ls.TensorInfo(X.shape, "Signed32")
    assert ls.Quantize(X, output=ls.TensorInfo(None, "uint8", 0.5)).output == ls.TensorInfo(X.shape, "uint8", 0.5)


def test_unknown_dimensions_carry_through():
    layer = ls.SpaceToDepth(ls.TensorInfo("?,8,?,3"), block_size=2)
    assert layer.output == ls.TensorInfo("?,4,?,12")


def test_views_follow_from_the_tensors():
    assert ls.Concat([X, X], concat_axis=3).descriptor.view_origins == ((0, 0, 0, 0), (0, 0, 0, 3))
    assert ls.Splitter(X, view_sizes="1,2,8,3; 1,6,8,3").descriptor.view_origins == ((0, 0, 0, 0), (0, 2, 0, 0))


def test_strided_slice_masks_are_tensorflows():
    layer = ls.StridedSlice(
        X, begin=[0, 0, 1], end=[0, 0, 2], stride=[1] * 3, new_axis_mask=1, ellipsis_mask=2, shrink_axis_mask=4
    )
    assert layer.output.shape == (1, 1, 8, 8)


def test_contradictions_are_kept_as_given():
    case = ls.Convolution2d.sample().to_dict()
    case["descriptor"]["bias_enabled"] = False
    case["tensors"]["output"]["shape"] = [7]
    layer = ls.Layer.from_dict(case)
    assert layer.to_dict() == case
    assert eval(layer.to_python()) == layer


def test_layers_do_not_change():
    with pytest.raises(FrozenInstanceError, match="replace"):
        ls.Softmax(X).descriptor.beta = 2


@pytest.mark.parametrize(
    ("build", "words"),
    [
        (lambda: ls.layer_type("Convolution2"), "Did you mean 'Convolution2d'"),
        (lambda: ls.Softmax(X, betta=1), "Did you mean 'beta'"),
        (lambda: ls.Activation(X, function="Rellu"), "Did you mean 'ReLu'"),
        (lambda: ls.Softmax(X, descriptor=ls.PadDescriptor()), "takes a SoftmaxDescriptor"),
        (lambda: ls.Convolution2d(X), "weights: Convolution2d needs"),
        (lambda: ls.Addition(X, ls.TensorInfo([5])), "do not broadcast"),
        (lambda: ls.Pooling2d(X, stride_x=-1), "stride_x: Expected a number from 0"),
        (lambda: ls.Layer.from_dict({"layer": "floor", "tensors": {"inptu": {}}}), "Did you mean 'input'"),
        (lambda: ls.Layer.from_dict([]), "Expected a layer"),
    ],
)
def test_mistakes_are_named(build, words):
    with pytest.raises(ls.LayerscopeError, match=words):
        build()
