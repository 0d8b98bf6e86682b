"""Errors, missing backends and other releases, in the forms in which people paste them."""

from collections import Counter

import pytest

import layerscope as ls
from tests.data import FAULTS
from tests.oracle import recordings
from tests.oracle.subjects import logs

SAMPLE = ls.sample_path("fallback.log")
SHAPES = "PadLayer: TensorShape set on OutputSlot[0] does not match the inferred shape. : [1,9] != [1,6]"
LEFT = "ERROR: Operator {} [1] is not supported by armnn_delegate.\n"
PASTED = {
    "core.load.output-shape": f"terminate called after throwing an instance of 'X'\n  what():  {SHAPES}\nAborted",
    "core.load.unequal-ranks": "Error: An error occurred when preparing the network workloads:  "
    "ComparisonQueueDescriptor: Tensors input_0 & input_1 must have the same number of dimensions in order to be "
    "broadcasted",
    "core.load.dynamic-shape": "`Fatal: Armnn Error: Unspecified dimension while using ShapeInferenceMethod::Validate`",
    "onnx.operator": 'Traceback (most recent call last):\n  File "/app/armnn/run.py", line 4, in load\n'
    "    raise ValueError(\"Failed to open\")\nRuntimeError: Unsupported operation Transpose for node '/T'",
    "acl.tensor.expected-shape": "WARNING: VisitUnpackOperator: not supported by armnn: in validate_arguments \n"
    "src/core/NEON/kernels/NEStridedSliceKernel.cpp:67: Tensors have different shapes\n"
    "ERROR: VisitUnpackOperator: not supported by any specified backend",
    "acl.convolution.grouped": "I ArmnnDriver: operator(): not supported by armnn: in validate "
    "src/cpu/operators/CpuGemmConv2d.cpp:717: weights->dimension(idx_channel) != src->dimension(idx_channel)",
    "reference.tensor.data-type": "Reference Pad: input is not a supported type.\nReference Pad: output is not either.",
    "neon.layer.not-implemented": "WARNING: SHAPE: not supported by armnn: IsShapeSupported is not implemented",
    "log.backend.missing": "None of the preferred backends [GpuAcc ] are supported. Current platform provides [CpuAcc]",
    "log.opencl.no-library": "Couldn't find any of the following OpenCL library: libOpenCL.so libmali.so",
    "log.opencl.no-device": "Armnn Error: Could not initialize the CL runtime. Error description: clGetPlatformIDs.",
    "log.opencl.out-of-memory": "Error: CL error: clEnqueueMapBuffer. Error code: -4 at function Execute",
    "log.opencl.gpu-fault": " 0:06:58:\t[  230.785483] mali 70000000.gpu: Unhandled Page fault in AS1",
    "log.program.library": "OSError: libarmnn.so.33: cannot open shared object file: No such file or directory",
    "log.litert.operator": "ERROR: Encountered unresolved custom op: X.\nERROR: Node number 0 (X) failed to prepare.",
    "log.delegate.not-applied": "EXTERNAL delegate created.\nFailed to apply EXTERNAL delegate.",
    "log.load.workload": "Error: An error occurred when preparing the network workloads:  in configure "
    "src/cpu/kernels/CpuFillKernel.cpp:18: Unsupported data type.",
    "log.crash.signal": "Info: Initialization time: 0.19 ms.\nSegmentation fault (core dumped)",
    "log.nnapi.operands": "D ArmnnDriver: ConvertAdd: Operation has invalid inputs",
}
UNKNOWN = [
    "terminating with uncaught exception of type armnn::Exception: the moon",
    "terminate called after throwing an instance of 'X'\n  what():  the moon\nAborted (core dumped)",
    "RuntimeError: the moon",
    "12-29 10:00:00.000  812  812 E ArmnnDriver: the moon",
    "W/tflite  ( 812): the moon",
    "[ERROR] [1700000000.1]: the moon",
    '"message": "Error: the moon",',
    '"Error: the moon"',
    "Arm NN could not reach the moon",
]


def rules_of(log, *model, **options):
    return [group.rule for group in ls.explain(log, *model, **options).groups]


@pytest.mark.parametrize("prefix", ["", "Dec 29 04:44:27 raspberrypi app[812]: ", "> "])
@pytest.mark.parametrize("rule", PASTED)
def test_a_pasted_error_has_one_cause_and_a_fix(rule, prefix):
    log = f"Info: ArmNN v33.0.0\nInfo: Initialization time: 1 ms.\n{PASTED[rule]}\n"
    (group,) = ls.explain("".join(prefix + line for line in log.splitlines(keepends=True))).groups
    assert group.rule == rule and group.causes[0].must.endswith(".") and group.fix


@pytest.mark.parametrize("line", UNKNOWN)
def test_an_error_that_is_not_known_is_still_an_error(line):
    (group,) = ls.explain(f"{line}\n").groups
    assert not group.known and "the moon" in group.messages[0].text


def test_other_programs_ordinary_lines_are_no_errors():
    log = "ParcelFileDescriptor: 3\nSurfaceLayer: shown\nassertions: 15 passed | 0 failed\nInputLayer, [1,3], Float32\n"
    assert "no warning or error" in ls.explain(log).headline


def test_the_delegates_exception_is_read_whatever_stands_before_it():
    (group,) = ls.explain(FAULTS / "delegate_exception.log").groups
    assert (group.rule, group.layer) == ("core.load.output-shape", "FullyConnected")
    assert "[10,16]" in group.causes[0].must and "allow-expanded-dims" in group.fix
    assert "allow-expanded-dims" not in ls.explain(SHAPES).groups[0].fix


def test_each_message_of_a_mixed_log_has_its_cause():
    explained = ls.explain(FAULTS / "unknown_messages.log")
    assert [group.rule for group in explained.groups] == [
        "tflite.gather-rank", "core.load.output-shape", "core.load.dynamic-shape", "log.opencl.profiling",
        "tflite.run.output-size", "tflite.delegate.declined", "log.tensor.dimension", "tflite.quantisation-mismatch",
    ]  # fmt: skip
    saved = explained.to_dict()["groups"][-1]["later"]
    for face in (str(explained), explained._repr_html_(), explained.to_csv(), saved):
        assert "Arm NN 23.11 lets the tensors of PRELU" in face


def test_the_drivers_lambda_is_put_down_to_the_layer_that_its_reason_names():
    explained = ls.explain(FAULTS / "nnapi_refusal.log")
    assert explained.no_backend == ("Convolution2d",) and explained.groups[0].rule == "reference.tensor.data-type"


def test_the_notices_that_our_own_command_causes_are_no_problem():
    explained = ls.explain(FAULTS / "clean_run.log")
    assert explained.headline.startswith("Nothing is wrong") and not explained.groups
    assert "another release" not in str(explained)


def test_a_missing_backend_and_another_release_are_noticed(tmp_path):
    explained = ls.explain(FAULTS / "unknown_backend.log", ls.sample_path("fallback"))
    assert "GpuAcc is missing on the device, so Arm NN runs only on CpuRef" in explained.headline
    assert "another release (33.1.0)" in explained.headline and "is later" in next(explained.notes)
    assert (explained.plan.route, list(explained.plan.backends)) == ("delegate", ["CpuRef"])
    assert explained.to_dict()["missing_backends"] == ["GpuAcc"]
    assert "earlier" in next(ls.explain("ArmNN v20191100\n").notes)

    (log := tmp_path / "run.log").write_text((FAULTS / "unknown_backend.log").read_text() + SAMPLE.read_text())
    notes = " ".join(ls.read_armnn_profile(log).notes)
    assert "GpuAcc is missing" in notes and "another release" in notes


def test_a_log_that_stops_before_its_profile_points_to_explain():
    with pytest.raises(ls.LayerscopeError, match="stopped with an error"):
        ls.read_armnn_profile(FAULTS / "delegate_exception.log")


def test_the_delegates_last_list_repeats_no_refusal_and_hides_no_operator():
    refusal = (FAULTS / "garbled_transpose.log").read_text().splitlines()[0]
    explained = ls.explain(f"{refusal}\n{LEFT.format('TRANSPOSE')}{LEFT.format('GELU')}")
    assert [group.rule for group in explained.groups] == ["acl.tensor.expected-shape", "tflite.delegate.operator"]
    assert "left TRANSPOSE and GELU to LiteRT" in explained.headline and "23.11" in explained.groups[1].later
    assert rules_of(LEFT.format("TRANSPOSE")) == ["tflite.delegate.form"]


def test_an_abort_after_mere_warnings_is_kept():
    assert rules_of(LEFT.format("GELU") + "Aborted\n") == ["tflite.delegate.operator", "log.crash.signal"]


def test_a_crash_is_put_down_to_what_the_plan_says_fails():
    (group,) = ls.explain("Segmentation fault\n", ls.sample_path("fallback_and_refusal")).groups
    assert group.rule == "tflite.operator" and group.operators
    assert "No layer of" in str(ls.explain("Segmentation fault\n", ls.sample_path("classifier_float")))


def test_all_that_the_real_delegate_and_parser_print_is_known_and_nearly_all_is_tied_to_the_model():
    outcomes = Counter(map(logs.outcome, recordings.read(logs.RECORDING)))
    assert outcomes.total() > 300 and not outcomes["unknown"]
    assert outcomes["all tied"] >= 0.93 * outcomes.total()


def test_a_plan_for_the_other_route_is_said_to_be():
    assert "the plan is for the parser" in str(ls.explain(LEFT.format("GELU"), ls.plan(ls.sample_path("fallback"))))
