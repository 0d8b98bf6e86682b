"""Replays the real Arm NN's recorded answers."""

import functools

import pytest

import layerscope as ls
from layerscope_engine.backends import RULES

from .agreement import difference, recorded, verdicts

BACKEND_PREFIXES = ("reference.", "neon.", "opencl.", "acl.", "core.")


@functools.cache
def judged():
    return [(case, verdicts(case)) for case in recorded()]


@pytest.mark.parametrize("kind", sorted(ls.LAYER_TYPES))
def test_verdicts_equal_the_recorded_ones(kind):
    cases = [(case, ours) for case, ours in judged() if case["layer"] == kind]
    assert cases
    assert not [note for case, ours in cases for c in case["armnn"] if (note := difference(case, c, ours[c]))]


def test_every_backend_rule_fires_and_reads_as_sentences():
    fired = set()
    for _, ours in judged():
        for verdict in ours.values():
            assert verdict.status == "native" or verdict.reasons
            for finding in verdict.reasons + verdict.warnings:
                fired.add(finding.id)
                assert finding.subject and finding.source, finding.id
                assert finding.must.endswith(".") and finding.got.endswith(".") and "{" not in str(finding), finding
    assert not {rule for rule in RULES if rule.startswith(BACKEND_PREFIXES)} - fired
