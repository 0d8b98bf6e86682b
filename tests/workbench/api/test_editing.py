import pickle
from dataclasses import replace

import numpy as np
import pytest

import layerscope as ls
from layerscope_engine.formats.tflite import read_file
from tests.data import FAULTS
from tests.helpers.fixes import graphs
from tests.helpers.fixes.graphs import floats
from tests.helpers.fixes.values import drawn_inputs
from tests.helpers.tflite.cases import CASES
from tests.helpers.tflite.litert import run_litert


def network(g):
    x = g.input("x", (1, 6, 6, 3))
    weights, biases = g.constant(floats(4, 3, 3, 3), name="w"), g.constant(floats(4), name="b")
    y = g.add("CONV_2D", [x, weights, biases], name="conv", padding="SAME", fused_activation_function="RELU6")
    return g.add("TANH", [g.add("GELU", [y], name="gelu")], name="y")


MODEL = graphs.model(network)


def doubled(model):
    b = ls.ModelBuilder()
    x = b.input("x", model.tensors["conv"])
    two = b.constant("two", ls.TensorInfo((1, 1, 1, 1)), np.full((1, 1, 1, 1), 2, np.float32))
    return ls.replace_layer(model, 1, b.finish([b.add(ls.ElementwiseBinary, x, two, operation="Mul")]))


EDITS = {
    "head": (lambda m: ls.cut(m, outputs="conv"), ["CONV_2D"]),
    "tail": (lambda m: ls.cut(m, inputs="gelu"), ["TANH"]),
    "inside an operator": (lambda m: ls.cut(m, outputs=m.nodes[0].outputs), ["CONV_2D"]),
    "by hand": (lambda m: replace(m, nodes=m.nodes[:2], outputs=("conv",)), ["CONV_2D"]),
    "removed": (lambda m: ls.remove_layer(m, "gelu"), ["CONV_2D", "TANH"]),
    "replaced": (
        lambda m: ls.replace_layer(m, 1, ls.Activation(m.tensors["conv"], function="Sigmoid")),
        ["CONV_2D", "LOGISTIC", "TANH"],
    ),
    "chain": (doubled, ["CONV_2D", "MUL", "TANH"]),
    "weights": (lambda m: ls.set_weights(ls.remove_layer(m, 1), "b", [9, -9, 1, 0]), ["CONV_2D", "TANH"]),
}


@pytest.mark.parametrize("name", EDITS)
def test_the_plan_the_run_and_the_saved_file_follow_an_edit(name, tmp_path):
    edit, operators = EDITS[name]
    edited = pickle.loads(pickle.dumps(edit(MODEL)))
    assert not ls.plan(MODEL).loads
    path = ls.save_tflite(edited, tmp_path / "edited.tflite")
    file, saved = read_file(path), ls.load(path)
    assert [operator.type for operator in file.subgraphs[0].operators] == operators
    assert (saved.inputs, saved.outputs) == (edited.inputs, edited.outputs)
    for route in ("parser", "delegate"):
        plan = ls.plan(edited, route=route)
        assert plan.accelerated and "changed copy" in plan.headline
        assert [layer.layer for layer in plan.layers] == [layer.layer for layer in ls.plan(saved, route=route).layers]
    inputs = drawn_inputs(edited)
    np.testing.assert_allclose(ls.run(edited, inputs)[0], run_litert(file, inputs)[0], atol=1e-5)


def test_new_weights_change_the_values():
    edited = ls.set_weights(
        ls.set_weights(ls.cut(MODEL, outputs="conv"), "w", np.zeros((4, 3, 3, 3))), "b", [9, -9, 1, 0]
    )
    assert ls.run(edited, drawn_inputs(edited))[0][0, 0, 0].tolist() == [6, 0, 1, 0]


def test_an_untouched_operator_keeps_its_record_and_its_number():
    edited = ls.cut(MODEL, inputs="conv")
    (problem,) = ls.plan(edited).problems
    assert problem.operators == (1,) and problem.places[0].operator_type == "GELU"
    (fix,) = ls.fixes(edited)
    assert fix.operators == (1,) and ls.plan(ls.apply_fixes(edited, fix)).accelerated
    assert ls.load(ls.reproducer(edited).layer).layers == edited.layers[:1]


@pytest.mark.parametrize("name", [name for name in CASES if name.startswith(("reads/", "drifts/"))][::3])
def test_an_edit_that_changes_nothing_copies_every_record(name):
    model = graphs.lower(CASES[name]())
    same = replace(model, nodes=tuple(replace(node) for node in model.nodes))
    assert same.is_edited and model.source.exported(same)[0] == model.source.file


def test_an_edited_model_is_resized_with_its_edit():
    resized = ls.load(ls.cut(MODEL, outputs="conv"), {"x": (2, 9, 9, 3)})
    assert [resized.tensors[name].shape for name in resized.outputs] == [(2, 9, 9, 4)]


def test_a_layer_that_no_file_can_hold_is_not_green(tmp_path):
    edited = ls.replace_layer(MODEL, 1, ls.Activation(MODEL.tensors["conv"], function="SoftReLu"))
    assert not ls.plan(edited).loads and "SoftReLu" in str(ls.plan(edited).problems[0])
    with pytest.raises(ls.LayerscopeError, match="SoftReLu"):
        ls.save_tflite(edited, tmp_path / "edited.tflite")


def test_an_edited_model_of_another_format_is_judged_as_its_layers():
    model = ls.load(FAULTS / "tanh.onnx")
    edited = ls.replace_layer(model, 0, ls.Floor(model.layers[0].input))
    plan = ls.plan(edited)
    assert plan.route == "backends" and "front end is not judged" in plan.notes[0]
    assert [layer.kind for layer in plan.layers] == ["Input", "Floor", "Output"]
    with pytest.raises(ls.LayerscopeError, match="cannot be resized"):
        ls.load(edited, {model.inputs[0]: (3, 3)})


def test_the_driver_is_not_asked_about_the_model_before_an_edit():
    model = ls.nnapi.sample("RELU")
    with pytest.raises(ls.LayerscopeError, match="changed"):
        ls.nnapi.answers(ls.replace_layer(model, 0, ls.Floor(model.layers[0].input)))


@pytest.mark.parametrize(
    ("edit", "words"),
    [
        (lambda: ls.cut(MODEL), "where to cut"),
        (lambda: ls.cut(MODEL, outputs="gleu"), "Did you mean 'gelu'"),
        (lambda: ls.cut(MODEL, inputs="w"), "constant"),
        (lambda: ls.cut(MODEL, inputs="y", outputs="conv"), "leads to no output"),
        (lambda: ls.remove_layer(MODEL, 0), "cannot be left out"),
        (lambda: ls.remove_layer(MODEL, 7), "no layer 7"),
        (lambda: ls.replace_layer(MODEL, 1, ls.Floor.sample()), "inputs must be"),
        (lambda: ls.replace_layer(MODEL, 1, "Floor"), "a layer or a Model"),
        (lambda: ls.set_weights(MODEL, "b", [1, 2]), "Expected 4 numbers"),
        (lambda: ls.plan(replace(MODEL, nodes=MODEL.nodes[:1])), "computes its output"),
        (lambda: ls.run(replace(MODEL, nodes=MODEL.nodes[2:])), "no input, constant or earlier result"),
    ],
)
def test_an_edit_that_cannot_be_made_says_why(edit, words):
    with pytest.raises(ls.LayerscopeError, match=words):
        edit()
