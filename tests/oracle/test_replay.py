"""Replays the real Arm NN's recorded answers."""

import functools

import pytest

import layerscope as ls

from .agreement import backend_rules, differences, recorded, recorded_verdicts


@functools.cache
def findings():
    return [finding for verdict in recorded_verdicts() for finding in verdict.reasons + verdict.cautions]


@pytest.mark.parametrize("kind", sorted(ls.LAYER_TYPES))
def test_verdicts_equal_the_recorded_ones(kind):
    cases = [case for case in recorded() if case["layer"] == kind]
    assert cases
    assert not [note for case in cases for note in differences(case).values()]


@pytest.mark.parametrize("rule", sorted(backend_rules()))
def test_the_rule_fires_and_reads_as_sentences(rule):
    fired = [finding for finding in findings() if finding.id == rule]
    assert fired, "add a case to edges/rare.py, and run `python -m tests.oracle layers --record`"
    for finding in fired:
        assert finding.subject and finding.source
        assert finding.must.endswith(".") and finding.got.endswith(".") and "{" not in str(finding), finding
