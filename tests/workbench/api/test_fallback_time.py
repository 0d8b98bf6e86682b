"""The estimate of a fallback's share of a device's time."""

import pytest

import layerscope as ls

FALLBACK = ls.sample_path("fallback")


def test_the_range_holds_the_share_in_the_real_log():
    table, time = ls.read_armnn_profile(ls.sample_path("fallback.log")).table, ls.plan(FALLBACK).fallback_time
    assert time.low < table.share[table.engine == "CpuRef"].sum() < time.high


def test_the_plan_and_the_profile_state_it():
    plan = ls.plan(FALLBACK)
    profile = ls.profile(plan, "CpuAcc", budget=0, errors=False, progress=False)
    for face in (str(plan), plan._repr_html_(), str(profile), profile._repr_html_()):
        assert "likely takes 89% to 98% of the time" in " ".join(face.split())
    assert plan.to_dict()["fallback_time"]["high"] == plan.fallback_time.high


@pytest.mark.parametrize(
    ("sample", "backends"), [("classifier_int8", "CpuAcc,CpuRef"), ("fallback", "CpuRef"), ("fallback", "CpuAcc")]
)
def test_there_is_none_without_a_run_that_falls_back(sample, backends):
    assert ls.plan(ls.sample_path(sample), backends).fallback_time is None


def test_a_fallback_of_few_macs_matters_where_it_takes_much_time():
    builder = ls.ModelBuilder()
    weights = builder.input("w", ls.TensorInfo((256, 256)))
    x = builder.add(ls.BatchMatMul, builder.input("x", ls.TensorInfo((8, 256))), weights)
    plan = ls.plan(builder.finish([builder.add(ls.ElementwiseUnary, x, operation="Ceil")]))
    assert 0 < plan.fallback.macs < 0.01 and plan.fallback.bytes < 0.1
    assert plan.fallback_time.high > 0.25 and plan.fallback_matters
