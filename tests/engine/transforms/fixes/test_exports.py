"""The fixes for what today's exporters leave in a .tflite file."""

import numpy as np
import pytest

import layerscope as ls
from tests.helpers.fixes import exports, graphs
from tests.helpers.fixes.choices import branches
from tests.helpers.fixes.exports import EXPORTS, SEQUENCES, STREAMING
from tests.helpers.fixes.graphs import model, one
from tests.helpers.fixes.values import distance, drawn_inputs, excess, in_litert, real
from tests.oracle.subjects.fixes import trial


def repaired(original, *backends, **options):
    after, applied = ls.repair(original, *backends, **options)
    assert after.accelerated
    return after.model, applied


@pytest.mark.parametrize("route", ["parser", "delegate"])
@pytest.mark.parametrize("name", EXPORTS)
def test_the_repaired_file_keeps_its_ends_and_values(name, route):
    original = model(EXPORTS[name])
    fixed, applied = repaired(original, route=route)
    assert applied or route == "delegate" or name in ("scalars", "upsampling")
    assert (fixed.inputs, fixed.outputs[:1]) == (original.inputs, original.outputs)
    assert all(fixed.tensors[end] == original.tensors[end] for end in original.inputs + original.outputs)
    runs = [drawn_inputs(original, seed) for seed in range(3)]
    assert max(map(distance, in_litert(fixed, runs), in_litert(original, runs))) < 1e-6
    assert ls.verify(original, fixed, tolerance=1e-6)


@pytest.mark.oracle
@pytest.mark.parametrize("route", ["parser", "delegate"])
@pytest.mark.parametrize("build", [*EXPORTS.values(), *STREAMING.values(), *SEQUENCES.values()])
def test_the_real_arm_nn_runs_the_repaired_file(build, route):
    if found := trial(model(build), route=route):
        assert found.as_planned and found.plan.accelerated
        assert found.armnn < 0.02


@pytest.mark.parametrize("name", STREAMING)
def test_an_lstm_of_one_step_passes_its_state_in_and_out(name):
    original = model(STREAMING[name])
    fixed, (fix,) = repaired(original)
    (output,), info = original.outputs, original.tensors[original.outputs[0]]
    assert fixed.inputs[1:] == (f"{output}/hidden:in", f"{output}/cell:in")
    assert fixed.outputs == (output, f"{output}/hidden:out", f"{output}/cell:out")
    runs = [drawn_inputs(original)] * 40  # Long enough for a cell to reach its clip.
    expected = in_litert(original, runs)
    assert distance(expected[0], expected[-1]) > 0.05
    for (got,), (right,) in zip(in_litert(fixed, runs), expected, strict=True):
        assert excess(real(got, info), real(right, info), fix.error) <= 0


@pytest.mark.parametrize("name", SEQUENCES)
def test_an_lstm_of_several_steps_is_unrolled_from_zero(name):
    original = model(SEQUENCES[name])
    fixed, (fix,) = repaired(original)
    assert (fixed.inputs, fixed.outputs) == (original.inputs, original.outputs)
    runs, info = [drawn_inputs(original)], original.tensors[original.outputs[0]]
    ((got,),), ((right,),) = in_litert(fixed, runs), in_litert(original, runs)
    assert excess(real(got, info), real(right, info), fix.error) <= 0


def test_64_bit_arithmetic_needs_no_floats_on_gpu_acc():
    fixed, _ = repaired(model(exports.position_ids), "GpuAcc")
    assert all(info.dtype != "Signed64" for info in fixed.tensors.values())


def test_an_input_changes_its_type_only_where_no_cast_serves():
    def build(g):
        return g.add(
            "GATHER", [g.constant(graphs.floats(5000, 1)), g.add("CAST", [g.input("ids", (4,), "INT64")], type="INT32")]
        )

    assert repaired(model(build))[0].tensors["ids"].dtype.storage == "int64"
    fixed, (fix,) = repaired(model(build), reduce_fp32_to_fp16=True)
    assert fixed.tensors["ids"].dtype.storage == "int32" and "must use int32 for 'ids'" in str(fix.error)


def test_a_hash_that_needs_64_bits_is_not_narrowed():
    def build(g):
        wide = g.add("CAST", [g.input("ids", (4,), "INT32")], type="INT64")
        return g.add("MUL", [wide, g.constant(np.int64([2**40 + 1]))])

    assert not [fix for fix in ls.fixes(model(build)) if "MUL" in fix.operator_types]


def test_a_half_rounds_to_the_even_number():
    x = np.float32([-2.5, -1.5, -0.5, -0.49999997, 0.49999997, 0.5, 0.50000006, 1.5, 2.5, 2.6, 2**23 + 1, 1e30])
    fixed, _ = repaired(model(one("ROUND", fed=x.shape)))
    assert ls.run(fixed, [x])[0].tolist() == np.round(x).tolist()


@pytest.mark.parametrize("build", [branches, graphs.loop])
@pytest.mark.parametrize("sign", [1, -1])
def test_the_engine_runs_branches_and_loops(build, sign):
    original, inputs = model(build), [sign * np.abs(graphs.floats(2, 4))]
    assert distance(ls.run(original, inputs), in_litert(original, [inputs])[0]) < 1e-6


def test_the_engine_follows_a_loop_whose_end_is_an_input_but_not_for_ever(monkeypatch):
    original, x = model(lambda g: graphs.loop(g, None)), graphs.floats(2, 4)
    inputs = [np.array(5, np.int32), x]
    assert distance(ls.run(original, inputs), in_litert(original, [inputs])[0]) < 1e-6
    monkeypatch.setattr("layerscope_engine.runtime.kernels.control_flow.MAX_STEPS", 50)
    with pytest.raises(ls.LayerscopeError, match="more than 50 operators"):
        ls.run(original, [np.array(2**31 - 1, np.int32), x])


def test_contradictory_weights_and_axes_break_no_fix():
    too_few_biases = one("CONV_2D", graphs.floats(6, 3, 3, 2), graphs.floats(4))
    too_few_channels = one("CONV_3D", graphs.floats(3, 3, 2, 1, 3), graphs.floats(3), fed=(2, 5, 4, 4, 2))
    for build in (too_few_biases, too_few_channels, one("REVERSE_V2", [2.0])):
        for fix in ls.fixes(original := model(build)):
            assert all(weights.read().size for weights in ls.apply_fixes(original, fix).constants.values())
