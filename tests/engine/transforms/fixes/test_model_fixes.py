import pickle
from dataclasses import replace

import numpy as np
import pytest

import layerscope as ls
from layerscope_engine.formats.tflite import lower
from layerscope_engine.graph import ModelBuilder
from tests.helpers.fixes import graphs
from tests.helpers.fixes.graphs import LOCAL, SPANNING, floats, model, one
from tests.helpers.fixes.values import distance, drawn_inputs, excess, in_litert, real
from tests.oracle.subjects.fixes import trial

ALL = LOCAL | SPANNING


@pytest.mark.parametrize("name", ALL)
def test_the_fixed_file_is_accelerated_and_litert_computes_the_same(name):
    original = model(ALL[name])
    assert ls.plan(original).problems
    (fix,) = ls.fixes(original)
    fixed = ls.apply_fixes(original, fix)
    assert fix.applies and fix.writable and not ls.plan(fixed).problems
    runs, info = [drawn_inputs(original, seed) for seed in range(3)], original.tensors[original.outputs[0]]
    for (got,), (expected,) in zip(in_litert(fixed, runs), in_litert(original, runs), strict=True):
        assert got.shape == expected.shape
        assert excess(real(got, info), real(expected, info), fix.error) <= 0
        assert fix.error.is_bounded or distance([got], [expected]) < 1e-3


@pytest.mark.parametrize("name", [*LOCAL, "composite", "weight_only", "weight_only_zero_points"])
def test_the_engine_computes_the_same(name):
    original = model(ALL[name])
    (fix,) = ls.fixes(original)
    inputs, info = drawn_inputs(original), original.tensors[original.outputs[0]]
    (got,), (expected,) = ls.run(ls.apply_fixes(original, [fix]), inputs), ls.run(original, inputs)
    assert excess(real(got, info), real(expected, info), fix.error) <= 0


@pytest.mark.oracle
@pytest.mark.parametrize("name", ALL)
def test_the_real_arm_nn_runs_the_fixed_file(name):
    found = trial(model(ALL[name]))
    assert found.as_planned and found.plan.accelerated
    assert found.armnn < (0.02 if name == "grouped_per_channel" else 1e-3)


def test_state_becomes_a_named_input_and_output():
    fixed = ls.repair(model(graphs.running_sum))[0].model
    assert (fixed.inputs, fixed.outputs) == (("x", "sum:in"), ("y", "sum:out"))
    (signature,) = fixed.source.file.signature_defs
    tensors = fixed.source.file.subgraphs[0].tensors
    ends = signature["inputs"] + signature["outputs"]
    assert [tensors[end["tensor_index"]].name for end in ends] == [end["name"] for end in ends]


@pytest.mark.parametrize("bound", [None, 2**31 - 1])
def test_a_loop_whose_end_is_unknown_or_far_has_no_fix(bound, monkeypatch):
    monkeypatch.setattr("layerscope_engine.transforms.fixes.tflite.loops.MAX_UNROLLED", 100)
    assert not ls.fixes(model(lambda g: graphs.loop(g, bound)))


def test_an_open_size_is_never_baked_in():
    def build(g):
        x = g.input("x", (1, 1, 1, 4), shape_signature=(1, -1, -1, 4))
        return g.add("GELU", [x])

    found = ls.fixes(model(build))
    assert not found and "needs a size" in found.headline and "--shape x=1,?,?,4" in found.headline
    assert ls.repair(model(build), shapes={"x": (1, 8, 8, 4)})[0].accelerated


def test_an_int16_output_is_looked_up_and_saturates():
    original = model(lambda g: g.add("QUANTIZE", [g.input("x", (2, 3))], type="INT16", scale=0.01))
    after, _ = ls.repair(original)
    ((got,),) = in_litert(after.model, [[np.float32([[-999, -0.016, 0], [0.004, 1.236, 999]])]])
    assert after.accelerated and got.tolist() == [[-32768, -2, 0], [0, 124, 32767]]


def test_int16x8_in_float_saturates_as_before():
    original = model(lambda g: graphs.int16x8(g, scale=5e-5))
    fed = [[np.where(floats(*graphs.IMAGE) > 0, 32767, -32768).astype(np.int16)]]
    ((got,),), ((expected,),) = in_litert(ls.repair(original)[0].model, fed), in_litert(original, fed)
    assert expected.max() == pytest.approx(32767 * 5e-5) and distance([got], [expected]) < 1e-4


def test_a_composite_that_holds_itself_stays_opaque():
    def build(g):
        file = g.finish(g.add("STABLEHLO_COMPOSITE", [g.input("x", (4,))], decomposition_subgraph_index=1))
        return graphs.with_subgraphs(file, file)

    endless = model(build)
    assert [layer.kind for layer in endless.layers] == ["StandIn"] and not ls.fixes(endless)


def test_a_chain_of_operators_with_one_problem_is_one_fix():
    def build(g):
        return g.add("GELU", [g.add("TANH", [one("GELU")(g)])])

    (fix,) = ls.fixes(model(build))
    assert (fix.operators, fix.operator_types, fix.values_change) == ((0, 2), ("GELU",), False)


def test_the_route_decides_what_needs_a_fix():
    resized = model(LOCAL["half_pixels"])
    assert ls.fixes(resized) and not ls.fixes(resized, route="delegate")
    assert ls.repair(model(LOCAL["gelu"]), route="delegate")[0].accelerated


def test_what_only_an_exporter_can_do_is_said_and_not_applied():
    fed = model(
        lambda g: g.add("CONV_2D", [g.input("x", graphs.IMAGE), g.input("w", (3, 3, 3, 4)), g.constant(floats(3))])
    )
    (fix,) = ls.fixes(fed)
    assert not fix.applies and not fix.writable
    with pytest.raises(ls.LayerscopeError, match="Freeze"):
        ls.apply_fixes(fed, [fix])


def test_a_file_of_a_newer_schema_can_be_fixed_but_not_written():
    newer = lower(replace(model(LOCAL["gelu"]).source.file, newer=("Tensor",)))
    (fix,) = ls.fixes(newer)
    assert fix.applies and not fix.writable


def test_a_model_of_another_format_is_fixed_as_layers(tmp_path):
    b = ModelBuilder()
    weights = b.constant("w", ls.TensorInfo((6, 2, 3, 3)), floats(6, 2, 3, 3))
    made = b.add(ls.Convolution2d, b.input("x", ls.TensorInfo((1, 4, 7, 7))), weights, stride_x=2, named="y")
    original = b.finish([b.add(ls.Activation, made, function="ReLu", named="z")])
    (fix,) = ls.fixes(original)
    fixed = pickle.loads(pickle.dumps(ls.apply_fixes(original, [fix])))
    assert fix.writable and not ls.plan(fixed).problems and fixed.outputs == ("z",)
    inputs = drawn_inputs(original)
    assert distance(ls.run(fixed, inputs), ls.run(original, inputs)) < 1e-5
    assert ls.plan(ls.save_tflite(fixed, tmp_path / "fixed.tflite")).accelerated
    assert ls.verify(original, ls.save_tflite(fixed, tmp_path / "fixed.tflite"))


@pytest.mark.parametrize("name", SPANNING)
def test_an_operator_that_lacks_a_tensor_breaks_no_pass(name):
    file = model(SPANNING[name]).source.file
    graph = file.subgraphs[0]
    for number, operator in enumerate(graph.operators):
        for side in ("inputs", "outputs"):
            operators = list(graph.operators)
            operators[number] = replace(operator, **{side: getattr(operator, side)[1:]})
            damaged = lower(replace(file, subgraphs=(replace(graph, operators=tuple(operators)), *file.subgraphs[1:])))
            assert all(fix.description for fix in ls.fixes(damaged))
