"""Every rule on whole models fires, and its example ends as it does in the real Arm NN."""

import subprocess
import sys

import pytest

from . import recordings
from .agreement import backend_rules
from .model_rules import EXAMPLES, model_rules, objections
from .subjects import model_rules as subject

RECORDED = {row["rule"]: row for row in recordings.read(subject.RECORDING)}


@pytest.mark.parametrize("rule", sorted(model_rules()))
def test_the_rule_fires_and_reads_as_sentences(rule):
    assert rule in EXAMPLES, "add a model to the format's rule_cases.py, in tests/helpers"
    assert objections(rule)
    for _, finding in objections(rule):
        assert finding.source
        assert finding.must.endswith(".") and finding.got.endswith(".") and "{" not in str(finding), finding


def test_no_rule_of_armnn_escapes_both_lists():
    """A new process has none of the rules that other tests declare."""
    script = "import layerscope_engine.armnn.optimiser; from layerscope_engine.support import RULES; print(*RULES)"
    declared = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout.split()
    assert set(declared) == backend_rules() | model_rules()


@pytest.mark.parametrize("rule", subject.JUDGED)
def test_the_example_ends_as_in_the_real_armnn(rule):
    assert rule in RECORDED, f"run `python -m tests.oracle model_rules --record --only {rule}`"
    assert subject.is_as_planned(RECORDED[rule]), RECORDED[rule]
