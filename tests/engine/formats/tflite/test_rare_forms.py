"""Forms that LiteRT's kernels do not run or our writer does not write, so that no recording compares their values."""

from dataclasses import replace

import pytest
from flatbuffers import flexbuffers

import layerscope as ls
from layerscope_engine.formats.tflite import Quantization, lower
from tests.helpers.tflite.cases import CASES


def changed(name, part, index, change):
    file = CASES[name]()
    items = list(getattr(file.subgraphs[0], part))
    items[index] = replace(items[index], **change(items[index]))
    return replace(file, subgraphs=(replace(file.subgraphs[0], **{part: tuple(items)}),))


def regular_nms(operator):
    options = flexbuffers.Loads(operator.custom_options) | {"use_regular_nms": True}
    return {"custom_options": bytes(flexbuffers.Dumps(options))}


def shuffled(operator):
    return {"options": operator.options | {"weights_format": "SHUFFLED4x16INT8"}}


def with_zero_points(tensor):
    return {"quantization": Quantization(tensor.quantization.scale, (1, 2, 3))}


FORMS = {
    "tflite.values.detections-per-class": ("falls-back/TFLite_Detection_PostProcess", "operators", 0, regular_nms),
    "tflite.values.shuffled-weights": ("reads/FULLY_CONNECTED", "operators", 0, shuffled),
    "tflite.values.zero-points": ("reads/CONV_2D-int8", "tensors", 1, with_zero_points),
    "tflite.weights-outside": ("reads/CONV_2D", "tensors", 1, lambda t: {"buffer": replace(t.buffer, outside=True)}),
    "tflite.open-shape": ("reads/MUL-open-sides", "tensors", 0, lambda t: {"shape": (1, 6, 5, 3)}),
}


@pytest.mark.parametrize("rule", FORMS)
def test_the_plan_names_the_rule(rule):
    assert not ls.plan(lower(CASES[FORMS[rule][0]]()), "CpuRef").problems
    plan = ls.plan(lower(changed(*FORMS[rule])), "CpuRef")
    assert [reason.finding.id for problem in plan.problems for reason in problem.reasons] == [rule]
    assert plan.loads == (".values." in rule)
    assert f"[{rule}]" in repr(plan)
