"""The parser route against the real Arm NN's answers for the small files."""

import pytest

import layerscope as ls
from layerscope_engine.armnn.routes.tflite.operators import OPERATORS
from layerscope_engine.formats.tflite import lower
from tests.helpers.tflite.cases import CASES
from tests.oracle import recordings
from tests.oracle.subjects import tflite_parser

RECORDED = {row["name"]: row for row in recordings.read(tflite_parser.RECORDING)}


@pytest.mark.parametrize("name", CASES)
def test_layers_plans_and_values_are_the_real_ones(name):
    assert not tflite_parser.differences(RECORDED[name])


@pytest.mark.oracle
def test_the_real_armnn_answers_so_today():
    assert not tflite_parser.fresh_differences()


@pytest.mark.parametrize("name", CASES)
def test_each_case_shows_what_its_name_says(name):
    plan = ls.plan(lower(CASES[name]()), target="armv8.0")
    shown = {"fails": "refuses", "wrong values": "drifts", "falls back": "falls-back", "accelerated": "reads"}
    assert name.startswith("falls-back" if plan.runs and plan.fallback.layers else shown[plan.result])
    assert "{" not in repr(plan)
    assert plan.accelerated or all(problem.reasons for problem in plan.problems)


def test_every_operator_that_the_parser_takes_runs_in_some_case():
    running = [CASES[name]() for name, row in RECORDED.items() if row["runs"]["CpuAcc,CpuRef"] == "right"]
    taken = {kind for kind, reading in OPERATORS.items() if reading.parser}
    assert {operator.kind for file in running for operator in file.subgraphs[0].operators} == taken
