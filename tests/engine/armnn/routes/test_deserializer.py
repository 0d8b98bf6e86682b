"""The route of .armnn files, against what the real deserializer, Optimize() and a first run made of them."""

import pytest

import layerscope as ls
from layerscope_engine.formats.armnn.schema import SCHEMA
from tests.helpers.armnn import cases
from tests.helpers.armnn.making import info
from tests.oracle.subjects import deserializer

RECORDED = {row["name"]: row for row in deserializer.recorded()}
DRAWN = [row for row in RECORDED.values() if "case" in row]


def broken_rules(plan):
    return {why.finding.id for problem in plan.problems for why in problem.reasons}


@pytest.mark.parametrize("name", cases.CASES)
def test_a_written_case_ends_as_in_the_real_armnn(name, tmp_path):
    assert name in RECORDED, "run `python -m tests.oracle deserializer --record`"
    assert not deserializer.differences(RECORDED[name], tmp_path)


@pytest.mark.parametrize("kind", sorted({row["case"]["layer"] for row in DRAWN}))
def test_what_the_real_serializer_wrote_ends_as_in_the_real_armnn(kind, tmp_path):
    rows = [row for row in DRAWN if row["case"]["layer"] == kind]
    assert not [note for row in rows for note in deserializer.differences(row, tmp_path)]


def test_the_recording_has_every_type_of_layer_in_the_schema(tmp_path):
    read = [row for row in RECORDED.values() if "parsed" in row or "case" not in row]
    paths = (deserializer.save_file(row, tmp_path / "model.armnn") for row in read)
    kinds = {f"{record.kind}Layer" for path in paths for record in ls.load(path).source.file.layers}
    assert set(SCHEMA.facts["enumerations"]["Layer"]) - kinds == {"NONE"}


@pytest.mark.parametrize("name", [name for name in cases.CASES if not name.startswith("reads/")])
def test_a_case_breaks_the_rule_that_it_is_named_after(name, tmp_path):
    plan = ls.plan(cases.CASES[name]().save(tmp_path), target="armv8.0")
    assert name.partition("/")[0] in broken_rules(plan)


def test_the_backends_alone_take_a_layer_that_the_deserializer_does_not(tmp_path):
    model = ls.load(cases.CASES["deserializer.weights-place"]().save(tmp_path))
    assert (ls.plan(model).route, ls.plan(model).loads) == ("deserializer", False)
    assert ls.plan(model, route="backends").accelerated
    with pytest.raises(ls.LayerscopeError, match="no delegate route"):
        ls.plan(model, route="delegate")


def test_the_shape_options_are_said_to_have_no_effect(tmp_path):
    plan = ls.plan(cases.CASES["optimize.shape.expanded-dims"]().save(tmp_path), allow_expanded_dims=True)
    assert not plan.loads
    assert any("no effect" in note for note in plan.notes)


def test_depthwise_weights_are_reordered_twice_where_both_accelerators_have_a_layer(tmp_path):
    net, whole = cases.channels_first_depthwise(), info((4,), "Signed32")
    assert ls.plan(net.save(tmp_path), "GpuAcc,CpuAcc").accelerated
    net.output(net.add("ElementwiseUnary", [net.input(whole)], whole, descriptor={"operation": "Abs"}))
    plan = ls.plan(net.save(tmp_path), "GpuAcc,CpuAcc")
    assert not plan.loads
    assert "optimize.depthwise.unusable-weights" in broken_rules(plan)


@pytest.mark.oracle
@pytest.mark.skipif(not deserializer.PROBE.exists(), reason="run tests/oracle/setup-serializer")
def test_the_real_deserializer(tmp_path):
    rows = deserializer.ask([{"name": name} for name in cases.CASES], tmp_path)
    assert not [note for row in rows for note in deserializer.differences(row, tmp_path)]
