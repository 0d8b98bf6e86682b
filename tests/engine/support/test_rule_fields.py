from dataclasses import replace

import pytest

import layerscope as ls
from layerscope_engine.armnn.logs.causes import without_finding
from layerscope_engine.armnn.logs.error_patterns import ERROR_PATTERNS
from layerscope_engine.armnn.logs.message_patterns import MESSAGE_PATTERNS
from layerscope_engine.support import RULES, Rule, Tag


def test_an_id_of_ours_cannot_be_declared_again():
    before = RULES["acl.convolution.grouped"]
    with pytest.raises(ls.LayerscopeError, match="already"):
        replace(before, must="Something else.")
    assert RULES[before.id] is before


def test_a_user_can_declare_a_rule_anew():
    try:
        Rule("npu.rank", "At first.", "", "")
        again = Rule("npu.rank", "Edited.", "", "")
        assert RULES["npu.rank"] is again
    finally:
        del RULES["npu.rank"]


def test_the_rules_that_are_named_for_the_first_run_are_tagged_so():
    assert {r.id for r in RULES.values() if Tag.FIRST_RUN in r.tags} >= {name for name in RULES if ".run." in name}


@pytest.mark.parametrize("other", [{"release": "Arm NN 24.11"}, {"gpu": "Mali-G715"}])
def test_a_target_cannot_name_what_the_rules_do_not_model(other):
    with pytest.raises(ls.LayerscopeError, match="no rules for"):
        replace(ls.TARGETS["armv8.2"], **other)


def test_every_rule_that_a_log_can_name_has_a_sentence_without_values():
    for pattern in (*MESSAGE_PATTERNS["CpuRef"], *MESSAGE_PATTERNS["CpuAcc"]):
        for name in pattern.rules.split():
            ids = RULES.keys() & {prefix + name for prefix in ("", "acl", "neon", "opencl", "reference")}
            assert ids, name
            for each in ids:
                assert without_finding(RULES[each], pattern.values).must.endswith("."), each


def test_every_rule_that_an_error_can_name_has_a_sentence():
    for pattern in ERROR_PATTERNS:
        values = {"kind": "Pad", **dict.fromkeys(pattern.says.groupindex, "1"), **pattern.values}
        for name in pattern.rules:
            assert without_finding(RULES[name], values).must.endswith("."), name


def test_a_log_without_the_shape_gets_a_whole_sentence():
    log = (
        "WARNING: TRANSPOSE: not supported by armnn: in validate_arguments "
        "src/cpu/kernels/CpuPermuteKernel.cpp:113: Objects have different dimensions\n"
    )
    (group,) = ls.explain(log).groups
    assert group.causes[0].must == (
        "The tensor must have the shape that follows from the other tensors and the descriptor."
    )
