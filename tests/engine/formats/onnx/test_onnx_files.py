"""Shapes, resizing, pickling, external weights, and files that are wrong."""

import pickle
import random

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper

import layerscope as ls
from layerscope.cli import main
from layerscope_engine.armnn.routes.onnx.parser_operators import READERS
from layerscope_engine.formats.onnx.operators import HANDLERS
from layerscope_engine.formats.open_inputs import MissingShapes
from tests.helpers.onnx.graphs import Net, assert_matches, stand_ins


def classifier(declared=None):
    n = Net()
    y = n.Relu(n.Conv(n.given(n.random(1, 3, 8, 8), declared, "image"), n.w(4, 3, 3, 3), n.w(4)))
    return n, n.Gemm(n.Reshape(n.GlobalAveragePool(y), [1, -1]), n.w(4, 5))


def refusal(path, shapes=None):
    with pytest.raises(ls.LayerscopeError) as caught:
        ls.load(path, shapes)
    return str(caught.value)


def test_a_missing_shape_names_the_input_and_the_flag(tmp_path, capsys):
    net, y = classifier(("batch", 3, None, -1))
    path = net.save(y, tmp_path)
    with pytest.raises(MissingShapes, match=r"'image' \(batch×3×\?×\?\).*shapes=.*--shape image=\?,3,\?,\?") as caught:
        ls.load(path)
    assert pickle.loads(pickle.dumps(caught.value)).inputs == {"image": ("batch", 3, "?", "?")}
    assert "--shape image=1,3,8,?" in refusal(path, {"image": "1, ?, 8, ?"})
    assert main(["check", str(path)]) == 2
    assert main(["check", str(path), "--shape", "image=1,3,8,8", "--route", "backends"]) == 0
    assert "wholly on CpuAcc" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("shapes", "words"),
    [
        ({"imgae": (1, 3, 8, 8)}, "Did you mean 'image'"),
        ({"image": (3, 8, 8)}, "Expected 4 sizes"),
        ({"image": (0, 3, 8, 8)}, "impossible"),
        ({"image": (1, 3, 10**6, 10**6)}, "impossible"),
        ({"image": (1, 5, 8, 8)}, r"operator 0 \(Conv\).*do not fit an input of 1×5×8×8"),
        ({"image": (1, 3, 2, 2)}, "does not fit a padded side of 2"),
    ],
)
def test_bad_shapes(shapes, words, tmp_path):
    net, y = classifier()
    with pytest.raises(ls.LayerscopeError, match=words):
        ls.load(net.save(y, tmp_path), shapes)


def test_a_named_dimension_carries_over_to_other_inputs(tmp_path):
    n = Net()
    y = n.Add(n.given(n.random(2, 3), ("n", 3), "a"), n.given(n.random(2, 1), ("n", 1), "b"))
    assert ls.load(n.save(y, tmp_path), {"a": (7, 3)}).tensors["b"].shape == (7, 1)


def test_resizing_needs_no_file_and_follows_a_fixed_batch(tmp_path):
    net, y = classifier()
    path = net.save(y, tmp_path)
    small = ls.load(path)
    path.unlink()
    large, images = ls.load(small, {"image": (3, 3, 8, 8)}), net.random(3, 3, 8, 8)
    singly = np.concatenate([ls.run(small, [image[None]])[0] for image in images])
    np.testing.assert_allclose(ls.run(large, [images])[0], singly, atol=1e-5)
    assert small.tensors["image"].shape == (1, 3, 8, 8)


def test_a_model_pickles_with_its_routes_and_stand_ins(tmp_path):
    net, y = classifier()
    path = net.save(net.Hardmax(net.Erf(y)), tmp_path)
    model = ls.load(path)
    again = assert_matches(path, net.feed, pickle.loads(pickle.dumps(model)))
    assert str(ls.plan(again)) == str(ls.plan(model))
    assert ls.load(again, {"image": (1, 3, 9, 9)}).tensors["image"].shape == (1, 3, 9, 9)


def test_outputs_keep_their_names(tmp_path):
    n = Net()
    x = n.x(3)
    y = n.Relu(x)
    names = [n.Identity(x), y, n.Identity(y), n.Shape(x), n.Identity(n.w(2))]
    assert assert_matches(n.save(names, tmp_path), n.feed).outputs == tuple(names)


def test_an_unknown_operator_is_a_stand_in_and_the_rest_is_judged(tmp_path):
    n = Net()
    mystery = n.Mystery(n.given(n.random(2, 4), ("n", 4), "x"), domain="acme")
    proto = n.model([n.Relu(mystery), n.Tanh(n.Riddle("x", domain="acme"))])
    proto.graph.value_info.append(helper.make_tensor_value_info(mystery, TensorProto.FLOAT, ("n", 9)))
    onnx.save(proto, tmp_path / "net.onnx")
    model = ls.load(tmp_path / "net.onnx", {"x": (2, 4)})
    assert stand_ins(model) == {"Mystery", "Riddle", "Tanh"}
    assert model.tensors[model.outputs[0]].shape == (2, 9)
    report = " ".join(str(ls.plan(model, route="backends")).split())
    assert "It has none for Mystery" in report
    assert "only known when the model runs" in report
    with pytest.raises(ls.LayerscopeError, match="no kernel for Mystery"):
        ls.run(model)


def test_operators_may_come_in_any_order(tmp_path):
    net, y = classifier()
    net.nodes.reverse()
    model = assert_matches(net.save(y, tmp_path), net.feed)
    assert [node.operator for node in model.nodes] == [4, 3, 2, 1, 0]
    assert "onnx.order" in str(ls.plan(model))


@pytest.mark.parametrize(
    ("nodes", "words"),
    [
        ([("Add", "x b", "a"), ("Relu", "a", "b"), ("Relu", "b", "y")], r"cycle: operator [01] "),
        ([("Add", "x y", "y")], "cycle: operator 0"),
        ([("Add", "x lost", "y")], r"'lost' is dangling: operator 0 \(Add\)"),
        ([("Relu", "x", "a")], "Output 'y' is dangling"),
        ([("Relu", "x", "y"), ("Tanh", "x", "y")], "'y' is written twice"),
        ([("Add", "x", "y")], r"operator 0 \(Add\): It is not valid ONNX"),
        ([("Expand", "x huge", "y")], "impossibly large"),
        ([("ConstantOfShape", "huge", "y")], "impossibly large"),
        ([("Reshape", "x huge", "y")], "cannot be reshaped"),
    ],
)
def test_broken_graphs(nodes, words, tmp_path):
    n = Net()
    n.given(n.random(1), name="x"), n.constant([10**9] * 3, "huge")
    n.nodes = [helper.make_node(kind, inputs.split(), [output]) for kind, inputs, output in nodes]
    with pytest.raises(ls.LayerscopeError, match=words):
        ls.load(n.save("y", tmp_path))


@pytest.mark.parametrize(
    ("sizes", "words"), [([5], "does not fit its shape"), ([-4], "impossible"), ([1 << 40], "impossible")]
)
def test_weights_that_contradict_their_shape(sizes, words, tmp_path):
    net, y = classifier()
    net.initialisers[1].dims[:] = sizes
    assert words in refusal(net.save(y, tmp_path))


def test_a_function_that_calls_itself(tmp_path):
    n, call = Net(), helper.make_node("Again", ["a"], ["b"], domain="mine")
    function = helper.make_function("mine", "Again", ["a"], ["b"], [call], [helper.make_opsetid("mine", 1)])
    assert "call themselves" in refusal(n.save(n.Again(n.x(2), domain="mine"), tmp_path, functions=[function]))


def test_damaged_files_are_refused_or_read(tmp_path):
    net, y = classifier()
    path, rng, refused = tmp_path / "net.onnx", random.Random(0), 0
    whole = net.model(net.Softmax(net.Erf(y), axis=1)).SerializeToString()
    for _ in range(200):
        data = bytearray(whole)
        data[rng.randrange(len(data))] = rng.randrange(256)
        path.write_bytes(data[: rng.randrange(1, len(data))] if rng.random() < 0.1 else data)
        try:
            assert ls.plan(ls.load(path)).headline
        except ls.LayerscopeError:
            refused += 1
    assert 20 < refused < 200


@pytest.fixture
def external(tmp_path):
    """A model in a folder of its own with its weights beside it, and a way to say that they are elsewhere."""
    (folder := tmp_path / "model").mkdir()
    net, y = classifier()
    path = folder / "net.onnx"
    onnx.save(net.model(y), path, save_as_external_data=True, location="weights.bin", size_threshold=64)

    def pointed(key, value, *, nested=False):
        proto = onnx.load(path, load_external_data=False)
        for entry in (entry for tensor in proto.graph.initializer for entry in tensor.external_data):
            entry.value = str(value) if entry.key == key else entry.value
        if nested:
            for tensor in proto.graph.initializer:
                proto.graph.node.insert(0, helper.make_node("Constant", [], [tensor.name], value=tensor))
            proto.graph.ClearField("initializer")
        path.write_bytes(proto.SerializeToString())
        return path

    return path, net.feed, pointed


def test_external_weights_are_read_on_demand(external):
    path, feed, _ = external
    model = pickle.loads(pickle.dumps(assert_matches(path, feed)))
    assert "onnx.external-data" in str(ls.plan(model))
    path.with_name("weights.bin").write_bytes(b"exported again")
    assert ls.plan(model, route="backends").runs
    with pytest.raises(ls.LayerscopeError, match="has changed since it was loaded"):
        ls.run(model, feed)


@pytest.mark.parametrize("nested", [False, True])
@pytest.mark.parametrize("way", ["parent", "absolute", "link", "linked folder", "sibling"])
def test_external_weights_stay_in_the_folder(external, way, nested, tmp_path):
    path, _, pointed = external
    (tmp_path / "model2").mkdir()
    outside = path.with_name("weights.bin").rename(tmp_path / "model2" / "weights.bin")
    path.with_name("link").symlink_to(outside)
    path.with_name("up").symlink_to(outside.parent)
    location = {
        "parent": "../model/../model2/weights.bin", "absolute": outside, "link": "link",
        "linked folder": "up/weights.bin", "sibling": "../model2/weights.bin",
    }[way]  # fmt: skip
    assert "outside the model's folder" in refusal(pointed("location", location, nested=nested))


def test_external_weights_in_a_subfolder_and_in_a_constant(external):
    path, feed, pointed = external
    (expected,) = ls.run(path, feed)
    (path.parent / "data").mkdir()
    path.with_name("weights.bin").rename(path.parent / "data" / "w")
    np.testing.assert_array_equal(ls.run(pointed("location", "data/w", nested=True), feed)[0], expected)


@pytest.mark.parametrize(
    ("key", "value", "words"),
    [
        ("location", "gone.bin", "which is missing"),
        ("location", "", "not a regular file"),
        ("offset", 10**6, "from offset 1,000,000"),
        ("offset", -1, "from offset -1"),
        ("length", "many", "without a valid"),
    ],
)
def test_external_weights_that_are_not_there(external, key, value, words):
    assert words in refusal(external[2](key, value))


@pytest.mark.parametrize("bug", [AttributeError, TypeError, NameError])
def test_a_bug_in_a_handler_is_not_blamed_on_the_file(bug, tmp_path, monkeypatch):
    def broken(x):
        raise bug("our own")

    net, y = classifier()
    path = net.save(y, tmp_path)
    model = ls.load(path)
    monkeypatch.setitem(READERS, "Relu", broken)
    with pytest.raises(bug, match="our own"):
        ls.plan(model, route="parser")
    monkeypatch.setattr(HANDLERS["", "Relu"], "function", broken)
    with pytest.raises(bug, match="our own"):
        ls.load(path)


@pytest.mark.parametrize(
    "change",
    [
        lambda conv: conv.attribute.append(helper.make_attribute("strides", 1.5)),
        lambda conv: conv.input.extend(["image", "image"]),
        lambda conv: conv.input.__setitem__(1, ""),
    ],
    ids=["attribute of another type", "too many inputs", "required input left out"],
)
def test_an_invalid_operator_gets_a_clear_error(change, tmp_path):
    net, y = classifier()
    proto = net.model(y)
    change(next(node for node in proto.graph.node if node.op_type == "Conv"))
    onnx.save(proto, path := tmp_path / "net.onnx")
    assert "It is not valid ONNX" in refusal(path)
