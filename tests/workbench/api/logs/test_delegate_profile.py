"""The profile readers on what the real delegate printed: a document for each partition, after each inference."""

import gzip
import json
import re

import pytest

import layerscope as ls
from layerscope_engine.formats.tflite import lower
from tests.oracle.subjects import delegate

TEXT = gzip.decompress(delegate.PROFILE.read_bytes()).decode()


@pytest.fixture
def log(tmp_path):
    (tmp_path / "delegate.log").write_text(TEXT)
    return tmp_path / "delegate.log"


def test_the_partitions_are_one_network_and_each_inference_counts_once(log):
    assert TEXT.count('"ArmNN": {') == 9
    table = ls.read_armnn_profile(log).table
    assert set(table.backend) == {"CpuAcc"} and (table.layer == "Reduce").sum() == 2
    printed = re.findall(r'Ceil:3_Ref.*?"Wall clock time_.*?(\[.*?\])', TEXT, re.DOTALL)[-1]
    first, *rest = json.loads(printed)
    (ceil,) = table[table.engine == "CpuRef"].itertuples()
    assert len(rest) == 2 and (ceil.first_ms, ceil.median_ms) == pytest.approx((first / 1e3, sum(rest) / 2e3))


def test_the_join_finds_the_route_and_every_operator_that_arm_nn_ran(log):
    joined = ls.compare_with_device(lower(delegate.file_of(delegate.PROFILED)), log)
    assert joined.plan.route == "delegate" and not joined.moved
    timed = joined.table[joined.table.device_ms > 0].dropna(subset="operator")
    assert dict(zip(timed.operator, timed.ran_on, strict=True)) == dict.fromkeys([1, 4, 5, 6, 8], "CpuAcc") | {
        3: "CpuRef"
    }


def test_a_profile_from_the_parser_in_the_same_log_stays_apart(log):
    log.write_text(TEXT + ls.sample_path("fallback.log").read_text())
    assert ls.read_armnn_profile(log).table.backend.nunique() == 2
