import inspect

import pytest

import layerscope as ls
from layerscope import armnn
from layerscope.armnn.questions import CURRENT

X = ls.TensorInfo((1, 8, 8, 4))
FLAGS = ls.TensorInfo(X.shape, "Boolean")


@pytest.mark.parametrize(
    ("name", "parameters"),
    [
        ("IsConvolution2dSupported", "input output descriptor weights biases"),
        ("IsDilatedDepthwiseConvolutionSupported", "input output descriptor weights biases"),
        ("IsFullyConnectedSupported", "input output weights biases descriptor"),
        ("IsBatchNormalizationSupported", "input output mean var beta gamma descriptor"),
        ("IsSplitterSupported", "input outputs descriptor"),
        ("IsPreluSupported", "input alpha output"),
        ("IsQuantizedLstmSupported", "input previousCellStateIn previousOutputIn cellStateOut output paramsInfo"),
        ("IsQLstmSupported", "input previousOutputIn previousCellStateIn outputStateOut cellStateOut output "
                             "descriptor paramsInfo"),
    ],
)  # fmt: skip
def test_parameters_are_in_arm_nns_order(name, parameters):
    handle = armnn.GetILayerSupportByBackendId("CpuRef")
    assert list(inspect.signature(getattr(handle, name)).parameters) == parameters.split()


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
@pytest.mark.parametrize("kind", ls.LAYER_TYPES.values())
def test_the_handle_asks_about_the_same_layer_as_support(kind):
    question, layer = CURRENT[kind], kind.sample("QAsymmS8")
    result = getattr(armnn.GetILayerSupportByBackendId("GpuAcc"), question.name)(*question.arguments(layer))
    assert result.verdict.layer == layer
    assert bool(result) is ls.support(layer, "GpuAcc").supported
    assert result or result.reason


def test_an_unknown_backend_answers_false_and_says_so():
    assert not armnn.GetILayerSupportByBackendId("Npu").IsBackendRegistered()
    assert armnn.GetILayerSupportByBackendId("cpuacc").IsBackendRegistered()
    result = armnn.IsFloorSupported("Npu", X, X)
    assert not result
    assert "not registered" in result.reason


def test_a_free_function_cuts_its_reason():
    whole = armnn.IsFloorSupported("CpuRef", FLAGS, FLAGS)
    assert not whole
    assert armnn.IsFloorSupported("CpuRef", FLAGS, FLAGS, 12).reason == whole.reason[:12] != whole.reason
    assert inspect.signature(armnn.IsFloorSupported).parameters["reasonIfUnsupportedMaxLength"].default == 1024


def test_the_shorter_forms_of_20_02():
    splitter, detection, gather = ls.Splitter.sample(), ls.DetectionPostProcess.sample(), ls.Gather.sample()
    assert armnn.IsSplitterSupported("CpuAcc", splitter.input, splitter.descriptor).verdict.layer == splitter
    assert armnn.IsSplitterSupported("CpuAcc", splitter.input, splitter.outputs, splitter.descriptor)
    assert armnn.IsGatherSupported("CpuAcc", gather.input0, gather.input1, gather.output)
    asked = armnn.IsDetectionPostProcessSupported(
        "CpuRef", detection.box_encodings, detection.scores, detection.descriptor
    )
    assert asked.verdict.layer == detection


@pytest.mark.parametrize(
    ("name", "arguments", "replacement"),
    [
        ("Abs", (X, X), "ElementwiseUnary"),
        ("Rsqrt", (X, X), "ElementwiseUnary"),
        ("Equal", (X, X, FLAGS), "Comparison"),
        ("Greater", (X, X, FLAGS), "Comparison"),
        ("ResizeBilinear", (X, X.replace(shape=(1, 8, 16, 8))), "Resize"),
        ("Merger", ([X], X, ls.OriginsDescriptor(view_origins=[[0, 0, 0, 0]])), "Concat"),
        *((name, (X, X, X), "ElementwiseBinary") for name in ("Addition", "Division", "Maximum", "Subtraction")),
    ],
)
def test_deprecated_names_work_and_warn(name, arguments, replacement):
    with pytest.warns(DeprecationWarning, match=f"use Is{replacement}Supported") as caught:
        assert getattr(armnn.GetILayerSupportByBackendId("CpuRef"), f"Is{name}Supported")(*arguments)
    assert caught[0].filename == __file__


def test_capabilities():
    assert armnn.HasCapability("AsyncExecution", "CpuAcc")
    assert armnn.GetCapability("AsyncExecution", "CpuAcc").GetValue() is False
    assert armnn.HasMatchingCapability(armnn.BackendOption("HasFp16", True), "CpuAcc")
    assert armnn.HasMatchingCapability(("HasFp16", False), "CpuAcc", target="armv8.0")
    assert not armnn.HasMatchingCapability(("HasFp16", 1), armnn.GetCapabilities("GpuAcc"))
    assert armnn.GetCapability("HasFp16", "Npu") is None
    assert [armnn.GetNumberOfCacheFiles(name) for name in ("CpuRef", "CpuAcc", "GpuAcc", "Npu")] == [0, 0, 1, 0]


@pytest.mark.oracle
@pytest.mark.parametrize("backend", ["CpuRef", "CpuAcc", "GpuAcc"])
def test_capabilities_are_the_real_ones(backend):
    from tests.oracle import oracle

    (real,) = oracle.ask("capabilities", backend, [{}])
    assert armnn.GetCapabilities(backend, target="armv8.0") == real["capabilities"]
    assert armnn.GetNumberOfCacheFiles(backend) == real["cache_files"]
