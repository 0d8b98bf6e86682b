import numpy as np
import pytest

import layerscope as ls
from layerscope_engine.formats.tflite import lower
from layerscope_engine.graph.ops import ArrayBuilder, Value, elementwise
from layerscope_engine.tensors import BOOL
from tests.helpers.fixes.choices import IDIOMS, MASKS
from tests.helpers.fixes.graphs import model
from tests.helpers.fixes.neighbours import NEIGHBOURS
from tests.helpers.fixes.values import distance, drawn_inputs, in_litert
from tests.helpers.tflite import delegate_cases
from tests.oracle.subjects.fixes import trial

ALL = IDIOMS | MASKS | NEIGHBOURS


@pytest.mark.parametrize("route", ["parser", "delegate"])
@pytest.mark.parametrize("name", ALL)
def test_the_repaired_file_is_accelerated_with_the_same_ends_and_values(name, route):
    original = model(ALL[name])
    assert route == "delegate" or ls.plan(original).problems
    after, _ = ls.repair(original, route=route)
    fixed = after.model
    assert after.accelerated
    assert (fixed.inputs, fixed.outputs) == (original.inputs, original.outputs)
    runs = [drawn_inputs(original, seed) for seed in range(3)]
    for got, expected in zip(in_litert(fixed, runs), in_litert(original, runs), strict=True):
        np.testing.assert_allclose(got[0], expected[0], rtol=1e-6 if got[0].dtype.kind == "f" else 0, equal_nan=False)


def test_a_constant_that_the_delegate_would_connect_twice_is_copied(tmp_path):
    original = lower(delegate_cases.CASES["constant/added-then-bias"]())
    made = ls.export(original, tmp_path / "new.tflite", route="delegate")
    assert not made.before.loads and made and made.verification.rows[0]["difference"] == 0


@pytest.mark.oracle
@pytest.mark.parametrize("name", ALL)
def test_the_real_arm_nn_runs_the_repaired_file(name):
    found = trial(model(ALL[name]))
    assert found.as_planned and found.armnn < 1e-4


@pytest.mark.parametrize(
    ("name", "kinds"),
    [("prelu", ["PRELU"]), ("leaky", ["LEAKY_RELU"]), ("clamp", ["MINIMUM", "MAXIMUM"])],
)
def test_an_idiom_becomes_its_function_and_has_no_caveat(name, kinds):
    original = model(IDIOMS[name])
    (fix,) = ls.fixes(original)
    assert str(fix.error) == "Values stay the same."
    assert [node.operator_type for node in ls.apply_fixes(original, fix).nodes] == kinds


def test_a_mask_tells_the_least_difference_from_none():
    def build(g):
        x = g.input("x", (5,))
        return g.add("SELECT_V2", [g.add("GREATER", [x, g.constant(0.0)]), g.constant(np.inf), g.constant(-2.0)])

    (fix,) = ls.fixes(original := model(build))
    (got,) = ls.run(ls.apply_fixes(original, fix), [np.float32([-np.inf, -2e-38, 0, 2e-38, np.inf])])
    assert got.tolist() == [-2, -2, -2, np.inf, np.inf]
    assert "NaN" in str(fix.error)


def test_a_boolean_input_becomes_bytes():
    def build(g):
        return g.add("SELECT", [g.input("keep", (4,), "BOOL"), g.input("a", (4,)), g.input("b", (4,))])

    after, (fix,) = ls.repair(model(build))
    assert after.accelerated and after.model.inputs == ("keep", "a", "b") and "same bytes" in str(fix.error)
    ((got,),) = in_litert(after.model, [[np.uint8([1, 0, 0, 1]), np.float32([1, 2, 3, 4]), np.zeros(4, "f4")]])
    assert got.tolist() == [1, 0, 0, 4]


def test_a_where_of_another_format_is_fixed_as_layers():
    g = ArrayBuilder()
    keep, x = Value(g, g.input("keep", ls.TensorInfo((2, 3), BOOL))), Value(g, g.input("x", ls.TensorInfo((2, 3))))
    original = g.finish([elementwise.where(keep, x, x.like(-5)).name])
    after, _ = ls.repair(original)
    inputs = [np.eye(2, 3, dtype=bool), np.ones((2, 3), "f4")]
    assert after.accelerated
    assert distance(ls.run(after.model, inputs), ls.run(original, inputs)) == 0
