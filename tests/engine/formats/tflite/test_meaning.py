"""A Model keeps what the file means: the engine computes what LiteRT does."""

import pickle

import numpy as np
import pytest

import layerscope as ls
from layerscope_engine.formats.tflite import GraphBuilder, lower, write_file
from tests.helpers.tflite.cases import CASES
from tests.helpers.tflite.litert import agree, inputs_for, run_litert, tolerance_for
from tests.helpers.tflite.making import edit

INVALID = {"refuses/SUM-int64-axes", "refuses/two-zero-points", "refuses/placeholder-size", "refuses/PRELU-float16"}
NO_KERNEL = {"refuses/custom": "Mystery", "refuses/float64": "CAST", "drifts/PADV2-computed": "PADV2"}


def saved(file, folder):
    write_file(file, path := folder / "model.tflite")
    return path


@pytest.mark.parametrize("name", sorted(CASES.keys() - INVALID - NO_KERNEL.keys()))
def test_the_engine_computes_what_litert_does(name, tmp_path):
    file = CASES[name]()
    inputs = inputs_for(file)
    got, expected = ls.run(ls.load(saved(file, tmp_path)), inputs, backend="CpuRef"), run_litert(file, inputs)
    assert [(ours.shape, ours.dtype) for ours in got] == [(right.shape, right.dtype) for right in expected]
    assert agree(got, expected, tolerance_for(name))


@pytest.mark.parametrize("name", NO_KERNEL)
def test_an_operator_without_a_kernel_opens_and_is_named_by_run(name):
    model = lower(CASES[name]())
    assert model.nodes[-1].layer.kind == "StandIn"
    with pytest.raises(ls.LayerscopeError, match=f"no kernel for {NO_KERNEL[name]}"):
        ls.run(model, inputs_for(CASES[name]()), backend="CpuRef")


def test_an_operator_from_a_newer_schema_is_a_stand_in(tmp_path):
    g = GraphBuilder()
    output = g.add("RELU", [g.input("x", (1, 4))])
    edit(g.operators, 0, type="NEWER_900")
    plan = ls.plan(saved(g.finish(output), tmp_path))
    assert not plan.loads
    assert "NEWER_900" in str(plan.problems[0])


def test_nodes_remember_their_operators_and_the_option_that_the_parser_drops():
    model = lower(CASES["drifts/RESIZE_BILINEAR-half-pixel"]())
    (node,) = model.nodes
    assert (node.operator, node.operator_type, node.name) == (0, "RESIZE_BILINEAR", "t2")
    assert node.layer.descriptor.half_pixel_centers
    assert [layer.layer.descriptor.half_pixel_centers for layer in ls.plan(model).layers if layer.operator == 0] == [0]


@pytest.mark.parametrize("name", ["reads/flatten-open-batch", "reads/TRANSPOSE_CONV", "reads/LSTM-coupled"])
def test_another_batch_runs_each_item_as_before(name):
    model = lower(CASES[name]())
    (x,) = inputs_for(CASES[name]())
    larger = ls.load(model, shapes={model.inputs[0]: (2 * len(x), *x.shape[1:])})
    (got,), (one,) = ls.run(larger, [np.concatenate([x, x])], backend="CpuRef"), ls.run(model, [x], backend="CpuRef")
    np.testing.assert_allclose(got, np.concatenate([one, one]), atol=1e-5)
    assert ls.plan(larger).accelerated


@pytest.mark.parametrize(
    ("name", "shapes", "message"),
    [
        ("reads/RELU", {"T1": (1, 2)}, "Unknown input 'T1'"),
        ("reads/RELU", {"t0": (1, 2)}, "Expected 4 sizes"),
        ("reads/RELU", {"t0": (1, 10**6, 10**6, 10**6)}, "too large"),
        ("reads/FULLY_CONNECTED-flattening", {"t0": (1, 7, 7, 4)}, r"Operator 0 \(FULLY_CONNECTED\) cannot take"),
    ],
)
def test_shapes_that_do_not_fit_are_refused(name, shapes, message):
    with pytest.raises(ls.LayerscopeError, match=message):
        ls.load(lower(CASES[name]()), shapes=shapes)


def test_a_loaded_model_pickles_without_its_weights(tmp_path):
    file = CASES["reads/FULLY_CONNECTED-flattening"]()
    data = pickle.dumps(ls.load(saved(file, tmp_path)))
    assert file.subgraphs[0].tensors[1].buffer.read() not in data
    assert agree(ls.run(pickle.loads(data), inputs_for(file), backend="CpuRef"), run_litert(file, inputs_for(file)))
