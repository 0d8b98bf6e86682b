"""Runs and profiles follow the user's plan: its model, its backends, its route and its options."""

import json

import numpy as np
import pytest

import layerscope as ls
from layerscope.cli import main
from layerscope_engine.formats.tflite import lower
from layerscope_engine.profiles.records import ProfileRecord
from layerscope_engine.runtime.timing import profiler
from tests.helpers.tflite.cases import CASES
from tests.workbench.widgets.user import turn_to

QUICK = {"budget": 0, "errors": False, "progress": False}


@pytest.fixture(autouse=True)
def no_peaks(monkeypatch):
    monkeypatch.setattr(profiler, "measured_peaks", lambda *_: None)


@pytest.fixture(scope="module")
def square():
    """The parser takes SQUARE, and the delegate leaves it to LiteRT."""
    return lower(CASES["reads/SQUARE"]())


def engines(profile):
    return {layer.engine for layer in profile.record.backends[0].layers}


def verdicts(profile):
    return [note for note in profile.record.backends[0].notes if "what the model means" in note]


def test_fallbacks_follow_the_route(square):
    parsed, delegated = (ls.profile(ls.plan(square, route=route), **QUICK) for route in ("parser", "delegate"))
    assert (engines(parsed), engines(delegated)) == ({"CpuAcc"}, {"CpuRef"})
    assert "left to LiteRT" in delegated.record.backends[0].layers[0].note
    assert (parsed.record.route, delegated.record.route) == ("parser", "delegate")
    assert engines(ls.profile(square, "CpuAcc", route="delegate", **QUICK)) == {"CpuRef"}


def test_the_verdict_follows_the_route():
    model = lower(CASES["drifts/concatenation-of-SQUARE"]())
    parsed = ls.plan(model)
    (note,) = verdicts(ls.profile(parsed, **QUICK))
    assert note.startswith(parsed.headline)
    assert not verdicts(ls.profile(ls.plan(model, route="delegate"), **QUICK))
    allowed = [reason.finding.id for problem in parsed.wrong_values for reason in problem.reasons]
    assert not verdicts(ls.profile(ls.plan(model, allow=allowed), **QUICK))


def test_the_verdict_is_that_of_the_plans_own_backends():
    alone = ls.plan(ls.sample_path("fallback"), "CpuAcc")
    assert not alone.loads
    (note,) = verdicts(ls.profile(alone, **QUICK))
    assert note.startswith(alone.headline)


def test_a_plan_gives_the_defaults_and_arguments_replace_them(square):
    plan = ls.plan(square, route="delegate", target="armv8.0", infer_shapes=True)
    record = ls.profile(plan, **QUICK).record
    assert tuple(result.backend for result in record.backends) == plan.backends
    assert (record.target, record.route, record.flags) == ("armv8.0", "delegate", ("infer_shapes",))
    assert ProfileRecord.from_dict(record.to_dict()) == record
    record = ls.profile(plan, "CpuAcc", route="parser", infer_shapes=False, **QUICK).record
    assert (len(record.backends), record.target, record.route, record.flags) == (1, "armv8.0", "parser", ())


def test_a_route_that_the_format_lacks_is_an_error():
    with pytest.raises(ls.LayerscopeError, match="no delegate route"):
        ls.profile(ls.Softmax.sample(), route="delegate", **QUICK)


@pytest.mark.parametrize(("route", "engine"), [("parser", "CpuAcc"), ("delegate", "CpuRef")])
def test_run_and_prepare_take_a_plan(square, route, engine):
    plan = ls.plan(square, route=route)
    program = ls.prepare(plan).program
    assert (program.backend, [step.engine for step in program.steps]) == ("CpuAcc", [engine])
    assert ls.prepare(plan, "CpuRef").program.backend == "CpuRef"
    x = np.full(square.tensors[square.inputs[0]].shape, 3, np.float32)
    np.testing.assert_array_equal(ls.run(plan, [x])[0], x * x)


def test_the_commands_take_the_plans_options(square, tmp_path, capsys):
    ls.save_tflite(square, file := tmp_path / "square.tflite")
    main(["profile", str(file), "--backend", "CpuAcc", "--route", "delegate", "--budget", "0", "--json"])
    saved = json.loads(capsys.readouterr().out)
    assert (saved["route"], saved["backends"][0]["layers"][0]["engine"]) == ("delegate", "CpuRef")
    main(["report", str(file), "--route", "delegate", "--times", "-o", str(page := tmp_path / "report.html")])
    assert "ran on the CpuRef engine" in page.read_text()


def test_the_profile_view_follows_the_model_views_plan(square):
    bench = ls.workbench(square)
    view = bench.profile_view
    view.read(ls.profile(square, "CpuAcc", **QUICK))
    turn_to(bench, "delegate")
    assert view.profile is None
    task, _ = view._prepare()
    assert task(None, None).route == "delegate"
    bench.close()
