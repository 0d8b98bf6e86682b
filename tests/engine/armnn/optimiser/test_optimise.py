"""What Optimize() does to layers that no .tflite file holds, and how a plan sums its work up."""

import numpy as np
import pytest

import layerscope as ls
from layerscope_engine.base.wording import alternatives, listed, percent, size_text
from layerscope_engine.formats.tflite import GraphBuilder, lower
from layerscope_engine.graph import ModelBuilder
from tests.helpers.tflite.cases import CASES

IMAGE = ls.TensorInfo((1, 4, 4, 2))


def kinds(plan):
    return [layer.kind for layer in plan.layers if layer.kind not in ("Input", "Output", "Constant")]


def constant(b, *shape):
    return b.constant("c", ls.TensorInfo(shape), np.ones(shape, np.float32))


def normalised_convolution(*, fed_weights):
    b = ModelBuilder()
    x = b.input("x", IMAGE)
    weights = b.input("w", ls.TensorInfo((3, 1, 1, 2))) if fed_weights else constant(b, 3, 1, 1, 2)
    convolved = b.add(ls.Convolution2d, x, weights, data_layout="NHWC")
    statistics = [constant(b, 3) for _ in range(4)]
    return b.finish([b.add(ls.BatchNormalization, convolved, *statistics, data_layout="NHWC")])


def test_a_batch_norm_folds_into_its_convolution_which_gains_biases():
    plan = ls.plan(normalised_convolution(fed_weights=False))
    assert kinds(plan) == ["Convolution2d"]
    assert plan.layers[-2].layer.biases.shape == (3,)
    assert plan.accelerated and "the backends alone" in plan.headline


def test_that_fold_aborts_on_weights_that_are_not_constant():
    plan = ls.plan(normalised_convolution(fed_weights=True))
    assert not plan.loads
    assert "optimize.batch-norm.needs-constant-weights" in [why.finding.id for p in plan.problems for why in p.reasons]


def test_inverse_permutes_cancel_across_an_activation():
    b = ModelBuilder()
    moved = b.add(ls.Permute, b.input("x", IMAGE), dim_mappings=(0, 2, 3, 1))
    back = b.add(ls.Permute, b.add(ls.Activation, moved, function="ReLu"), dim_mappings=(0, 3, 1, 2))
    assert kinds(ls.plan(b.finish([back]))) == ["Activation"]


def test_float16_is_computed_in_float32_on_armv8_0_only():
    model = ls.load(ls.Activation(input=IMAGE.replace(dtype="Float16"), function="ReLu"))
    old, new = (ls.plan(model, target=target) for target in ("armv8.0", "armv8.2"))
    assert kinds(old) == ["ConvertFp16ToFp32", "Activation", "ConvertFp32ToFp16"]
    assert [problem.severity for problem in old.problems] == ["converts"]
    assert kinds(new) == ["Activation"] and not new.problems


def test_reducing_to_float16_says_where_it_has_no_effect():
    plan = ls.plan(lower(CASES["reads/RELU"]()), target="armv8.0", reduce_fp32_to_fp16=True)
    assert kinds(plan) == ["Activation"]
    assert "has no effect" in plan.notes[0]


def test_shares_partitions_and_copies_of_a_fallback():
    plan = ls.plan(lower(CASES["falls-back/between-two-parts"]()))
    convolution, elementwise = 6 * 5 * 3 * 36, 6 * 5 * 3
    assert [(share.backend, share.layers) for share in plan.shares] == [("CpuAcc", 2), ("CpuRef", 1)]
    assert plan.fallback.macs == pytest.approx(elementwise / (convolution + 2 * elementwise))
    assert [part.backend for part in plan.partitions] == ["CpuAcc", "CpuRef", "CpuAcc"]
    assert [(c.from_backend, c.to_backend, c.nbytes) for c in plan.copies] == [
        ("CpuAcc", "CpuRef", 4 * elementwise),
        ("CpuRef", "CpuAcc", 4 * elementwise),
    ]
    assert plan.fallback_matters


def test_all_problems_show_at_once_by_gate_and_each_cause_once():
    g = GraphBuilder()
    x = g.input("x", (1, 6, 5, 4))
    for _ in range(94):
        x = g.add("CEIL", [x])
    x = g.add("RESIZE_BILINEAR", [g.add("GELU", [x]), g.constant([9, 7])], half_pixel_centers=True)
    plan = ls.plan(lower(g.finish(g.add("COS", [x]))))
    assert [(problem.gate, problem.operators) for problem in plan.problems] == [
        ("front end", (94,)),
        ("front end", (96,)),
        ("backend", tuple(range(94))),
        ("values", (95,)),
    ]
    assert "CEIL × 94" in plan.problems[2].title
    assert plan.headline.endswith("does not load: 2 problems at the front end gate, starting at operator 94 (GELU).")


def test_a_long_chain_plans_without_recursion():
    g = GraphBuilder()
    x = g.input("x", (2, 6))
    for number in range(1500):
        x = g.add("RESHAPE", [x], new_shape=[3, 4] if number % 2 else [4, 3], shape=(3, 4) if number % 2 else (4, 3))
    plan = ls.plan(lower(g.finish(x)))
    assert kinds(plan) == ["Reshape"]
    assert plan.layers[1].layer.output.shape == (3, 4)


def test_wording():
    assert listed(range(12), most=3) == "0, 1, 2 and 9 more"
    assert alternatives(["It is 3.", "It is 5.", "It is 8."]) == "It is 3, 5 or 8."
    assert alternatives(["It is 3.", "There are none."]) == "It is 3. Others are alike."
    assert [percent(share) for share in (0, 1e-9, 0.255, 1 - 1e-9, 1)] == ["0%", "<0.1%", "25.5%", ">99.9%", "100%"]
    assert [size_text(size) for size in (12, 1536, 3 << 30)] == ["12 B", "1.5 KiB", "3.0 GiB"]


def test_a_uint8_softmax_is_given_its_one_quantisation_with_a_warning():
    info = ls.TensorInfo((1, 8), "QAsymmU8", 0.5)
    plan = ls.plan(ls.load(ls.Softmax(input=info, output=info)))
    assert plan.layers[1].layer.output.scale == 1 / 256
    assert [problem.reasons[0].finding.id for problem in plan.warnings] == ["optimize.softmax.requantised"]
