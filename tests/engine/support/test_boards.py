"""Boards and builds as targets."""

import pickle

import pytest

import layerscope as ls
from layerscope_engine.support import target_of
from tests.oracle import recordings
from tests.oracle.subjects import boards

RECORDED = recordings.read(boards.RECORDING)
INT8, FLOAT = ls.sample_path("classifier_int8"), ls.sample_path("classifier_float")


@pytest.mark.parametrize("key", ["supported", "plans"])
def test_verdicts_and_plans_are_the_recorded_ones(key):
    rows = [row for row in RECORDED if key in row]
    assert rows and not [note for row in rows for note in boards.differences(row)]


def test_the_recording_tells_the_malis_apart():
    assert any(len(set(row["supported"].values())) == 2 for row in RECORDED if "supported" in row)


@pytest.mark.parametrize(
    ("given", "name"),
    [
        ("pi5", "raspberry-pi-5:debian"),
        ("Raspberry Pi 5 : ARMv8.2", "raspberry-pi-5:armv8.2"),
        ("i.MX 8M Plus", "imx8m-plus:debian"),
        ("arm64-v8a", "armv8.0"),
        ("armv8.2-a", "armv8.2"),
        ("Pixel 7", "pixel-7:armv8.2"),
    ],
)
def test_a_target_is_named_with_its_build(given, name):
    assert target_of(given).name == name and target_of(name) == target_of(given)


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ("rk3858", "Did you mean 'rk3588'"),
        ("pi4:armv8.2", "cannot run a build for Armv8.2"),
        ("pi5:debain", "Did you mean 'debian'"),
        ("pi5:", "Unknown build"),
        ("armv8.0:debian", "is a build already"),
        (5, "Unknown target 5"),
    ],
)
def test_a_bad_target_is_refused(given, message):
    with pytest.raises(ls.LayerscopeError, match=message):
        target_of(given)


def test_the_build_decides_the_kernels_and_the_cpu_whether_float16_is_tried():
    def converted(target):
        plan = ls.plan(FLOAT, target=target, reduce_fp32_to_fp16=True)
        return "has no effect" not in str(plan.notes), any(problem.severity == "converts" for problem in plan.problems)

    assert [*map(converted, ("pi4", "pi5", "pi5:armv8.2"))] == [(False, False), (True, True), (True, False)]


@pytest.mark.parametrize("route", ["parser", "delegate"])
@pytest.mark.parametrize(
    ("backends", "result"),
    [("GpuAcc,CpuAcc,CpuRef", "accelerated"), ("GpuAcc,CpuRef", "falls back"), ("GpuAcc", "fails")],
)
def test_a_board_without_a_mali_passes_over_gpuacc(backends, result, route):
    plan = ls.plan(INT8, backends, target="pi5", route=route)
    assert plan.result == result and len(plan.problems) == (result != "accelerated")
    assert "raspberry-pi-5 has no Mali" in " ".join(str(plan).split())
    assert ls.plan(INT8, **plan.settings | {"target": "rk3588"}).shares[0].backend == "GpuAcc"


def test_an_absent_backend_takes_no_layer_and_is_not_timed():
    assert [why.id for why in ls.support(ls.Softmax.sample(), "GpuAcc", "graviton").reasons] == [
        "optimize.backend.no-mali"
    ]
    profile = ls.profile(INT8, "GpuAcc", target="graviton", progress=False)
    assert profile.table.empty and profile.notes == ["GpuAcc is absent: graviton has no Mali."]


def test_a_user_s_board_is_a_target_that_travels():
    ls.register_board(ls.Board("my-box", fp16=True, gpu="ARM Mali G31 MP2", build="ARMv8.2"))
    try:
        target = ls.plan(INT8, "GpuAcc", target="My Box").target
    finally:
        ls.unregister_board("my-box")
    assert (target.name, target.gpu, target.fp16) == ("my-box:armv8.2", "Mali-G31", True)
    assert "my-box" not in ls.BOARDS and ls.plan(INT8, target=pickle.loads(pickle.dumps(target))).accelerated


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"name": "pi5"}, "built-in target"),
        ({"name": "a:b"}, "name has letters"),
        ({"fp16": "no"}, "true or false"),
        ({"gpu": "Adreno 750"}, "no rules for"),
        ({"fp16": False, "build": "armv8.2"}, "cannot run"),
    ],
)
def test_a_bad_board_is_refused(fields, message):
    with pytest.raises(ls.LayerscopeError, match=message):
        ls.register_board(ls.Board(**{"name": "box", "fp16": True} | fields))
