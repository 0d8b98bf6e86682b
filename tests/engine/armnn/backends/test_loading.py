"""The causes that Arm NN's core gives for not loading a layer, and the warnings about layers that it lets through."""

import pytest

import layerscope as ls
from layerscope_engine.armnn.backends.core import as_asked
from layerscope_engine.support import BUILT_IN

T = ls.TensorInfo


def ids(findings):
    return [finding.id for finding in findings]


def int8_convolution(**changes):
    return ls.Convolution2d.sample("QAsymmS8").replace(**changes)


@pytest.mark.parametrize("dtype", ["Float32", "QAsymmU8", "QAsymmS8"])
def test_no_sample_contradicts_itself(dtype):
    for kind in ls.LAYER_TYPES.values():
        warnings = ls.support(kind.sample(dtype), "CpuRef").warnings
        assert not [warning for warning in warnings if warning.id.startswith("core.")], kind


def test_a_wrong_output_shape_is_accepted_and_then_fails():
    verdict = ls.support(int8_convolution(output=T((1, 26, 26, 64), "QAsymmS8", 0.5)), "CpuRef")
    assert verdict.supported and not verdict.runs
    assert ids(verdict.reasons) == ["core.load.output-shape"]
    assert "1×28×28×64" in verdict.reasons[0].must and "1×26×26×64" in verdict.reasons[0].got
    assert ids(verdict.warnings) == ["core.warning.output-shape"]


def test_a_grouped_convolution_is_named_as_one():
    verdict = ls.support(int8_convolution(weights=T((64, 3, 3, 8), "QSymmS8", 1 / 1024, constant=True)), "CpuRef")
    assert verdict.status == "wrong_values"
    (warning,) = verdict.warnings
    assert "grouped convolution (4 groups)" in warning.got and "Split" in warning.advice


@pytest.mark.parametrize(
    ("biases", "rule"),
    [
        (T((63,), "Signed32", 2**-15, constant=True), "bias-length"),
        (T((64,), "Signed32", 2**-14, constant=True), "bias-scale"),
        (T((64,), "Float32", constant=True), "bias-data-type"),
        (None, "bias-enabled"),
    ],
)
def test_biases_that_do_not_fit_get_one_warning(biases, rule):
    assert ids(ls.support(int8_convolution(biases=biases), "CpuRef").warnings) == [f"core.warning.{rule}"]


@pytest.mark.parametrize("backend", BUILT_IN)
@pytest.mark.parametrize("shape", [(None, 8), None])
def test_an_open_shape_never_runs_and_says_to_fix_it_at_export(backend, shape):
    for kind in (ls.Softmax, ls.Floor, ls.Reshape):
        verdict = ls.support(kind.exactly({"input": T(shape), "output": T(shape)}), backend)
        assert not verdict.runs
        assert verdict.reasons[0].subject == "input" and "export" in verdict.reasons[0].advice


def test_an_open_batch_passes_only_the_check_that_reads_no_size():
    layer = ls.Softmax(T((None, 8)))
    assert [ls.support(layer, backend).status for backend in BUILT_IN] == ["fails_at_load", "crashes", "crashes"]


def test_a_missing_layer_type_outranks_an_open_shape():
    assert ls.support(ls.Debug(T((None, 8))), "CpuAcc").status == "unsupported"


@pytest.mark.parametrize("backend", BUILT_IN)
def test_six_dimensions_throw_on_every_backend(backend):
    verdict = ls.support(ls.Floor(T((1, 2, 3, 4, 5, 6))), backend)
    assert verdict.status == "crashes"
    assert [reason.subject for reason in verdict.reasons] == ["input", "output"]


def test_a_transpose_that_moves_nothing_loads_only_if_a_reshape_would():
    still = ls.Transpose(T((1, 8), "QSymmS8"), dim_mappings=(1, 0))
    moving = ls.Transpose(T((2, 8), "QSymmS8"), dim_mappings=(1, 0))
    assert ids(ls.support(still, "CpuAcc").reasons) == ["core.load.added-reshape"]
    assert ls.support(moving, "CpuAcc").status == "native"


def test_optimize_asks_about_32_bit_indices_whatever_the_output():
    layer = ls.ArgMinMax(T((2, 8)), output_type="Signed64")
    assert (layer.output.dtype, as_asked(layer).output.dtype) == ("Signed64", "Signed32")


def test_groups_of_one_channel_point_to_the_depthwise_layer():
    layer = int8_convolution(weights=T((64, 3, 3, 1), "QAsymmS8", 1 / 1024, constant=True))
    assert "DepthwiseConvolution2d" in ls.support(layer, "GpuAcc").reasons[0].advice


def test_a_comparison_of_unequal_ranks_says_which_shape_to_use():
    (reason,) = ls.support(ls.Comparison(T((1, 4, 6, 3)), T((3,))), "GpuAcc").reasons
    assert reason.advice == "Reshape input1 to 1×1×1×3."
