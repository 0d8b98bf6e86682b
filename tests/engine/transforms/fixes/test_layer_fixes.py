"""Each kind of fix gives layers that the backend runs, and that compute the original's values within its error."""

import json

import numpy as np
import pytest

import layerscope as ls
from layerscope import TensorInfo as T
from layerscope_engine.transforms.fixes import error_function, expansions, recurrent, wiring
from tests.helpers.fixes.exports import EXPORTS
from tests.helpers.fixes.graphs import LOCAL
from tests.helpers.fixes.values import layer_excess
from tests.oracle import recordings


def convolution(weights, biases=None, source=None, **fields):
    return ls.Convolution2d(
        input=source or T((1, 6, 6, 4)), weights=weights, biases=biases, data_layout="NHWC", **fields
    )


GROUPED = convolution(T((6, 3, 3, 2), constant=True), T((6,), constant=True), stride_x=2)
BYTES = T((1, 6, 6, 4), "QAsymmS8", 0.05)
# The file holds the smallest drawn layer that each rewrite mends. Drawn layers do not reach the others.
DRAWN = recordings.read(recordings.FOLDER / "refused_layers.jsonl")
REFUSED = {case["rewrite"]: (ls.Layer.from_dict(case), case["backend"]) for case in DRAWN} | {
    "groups_split": (GROUPED, "CpuAcc"),
    "groups_as_depthwise": (convolution(T((8, 3, 3, 1), constant=True), stride_x=2), "GpuAcc"),
    "search_in_three_dimensions": (ls.ArgMinMax(input=T((2, 3, 2, 3, 4)), axis=0), "CpuAcc"),
    "power_by_logarithm": (ls.ElementwiseBinary(BYTES, BYTES.replace(scale=1), operation="Power"), "CpuAcc"),
    "rounded_down": (
        ls.Pooling2d(
            T((1, 6, 5, 4)),
            pool_width=2,
            pool_height=2,
            stride_x=3,
            stride_y=3,
            output_shape_rounding="Ceiling",
            data_layout="NHWC",
        ),
        "GpuAcc",
    ),
    "static_shapes": (ls.Softmax(input=T((None, 10))), "CpuAcc"),
    "inferred_output": (ls.Softmax(input=T((2, 10)), output=T((10, 2))), "CpuAcc"),
    "biases_like_products": (
        convolution(T((2, 3, 3, 4), "QAsymmS8", 0.001, constant=True), T((2,), constant=True), BYTES),
        "CpuAcc",
    ),
    "convolution_after_pad": (
        convolution(
            T((3, 1, 1, 4), "Float16", constant=True), None, T((1, 6, 6, 4), "Float16"), pad_right=3, pad_top=2
        ),
        "CpuAcc",
    ),
}


@pytest.mark.parametrize("name", REFUSED)
def test_a_rewrite_mends_its_layer_within_the_stated_error(name, monkeypatch):
    layer, backend = REFUSED[name]
    proposed = []

    def watched(function):
        def rewrite(w, subject):
            step = function(w, subject)
            proposed.extend([step.change.description.lower()] if step and function.__name__ == name else [])
            return step

        return rewrite

    monkeypatch.setattr(wiring, "REWRITES", [(subjects, watched(f)) for subjects, f in wiring.REWRITES])
    found = ls.fixes(layer, backend, target="armv8.0")
    assert any(words in fix.description.lower() for words in proposed for fix in found)
    for fix in found:
        verdicts = [ls.support(made, backend, "armv8.0") for made in fix.layers]
        assert verdicts and all(verdict.runs and not verdict.warnings for verdict in verdicts)
        assert fix.at_export.endswith(".") and json.dumps(fix.to_dict())
        if fix.error.is_bounded and name != "static_shapes":
            assert layer_excess(layer, fix) <= 0, fix
        assert fix.error.is_bounded or (fix.values_change and fix.error.caveats)


def test_every_rewrite_has_a_case():
    tested_apart = {module.__name__ for module in (error_function, expansions, recurrent)}
    names = {function.__name__ for _, function in wiring.REWRITES if function.__module__ not in tested_apart}
    assert names <= REFUSED.keys() | LOCAL.keys() | EXPORTS.keys()


def test_fixes_that_keep_the_values_come_first():
    found = ls.fixes(ls.Softmax(input=BYTES, output=BYTES.replace(dtype="QAsymmS8", scale=0.1)), "GpuAcc")
    changes = [(not fix.error.is_bounded, fix.values_change) for fix in found]
    assert len(found) > 1 and changes == sorted(changes)


def test_no_fixes_say_why():
    assert "needs no fix" in repr(ls.fixes(ls.Softmax.sample(), backend=" cpuacc "))
    assert "No fix is known" in repr(ls.fixes(ls.DetectionPostProcess.sample()))


def test_a_fix_that_cuts_weights_asks_for_them():
    with pytest.raises(ls.LayerscopeError, match="needs their values"):
        model = ls.fixes(GROUPED)[0].model()
        ls.run(model, [np.zeros(model.tensors[name].shape, "f4") for name in model.inputs])


WITHOUT_FIX = {
    "Constant", "ConvertFp16ToFp32", "ConvertFp32ToFp16", "Debug", "DetectionPostProcess", "FakeQuantization",
    "LogicalBinary", "Merge", "PreCompiled", "QLstm", "QuantizedLstm", "ReverseV2", "Shape", "StandIn", "Switch",
}  # fmt: skip
"""The types that GpuAcc lacks, or whose tensors' data types are part of their meaning."""


@pytest.mark.parametrize("dtype", ["Float16", "QSymmS16", "Signed64"])
def test_a_layer_that_is_refused_for_its_data_type_gets_fixes_that_run(dtype):
    samples = {name: kind.sample(dtype) for name, kind in ls.LAYER_TYPES.items()}
    found = {name: ls.fixes(layer, "GpuAcc") for name, layer in samples.items() if not ls.support(layer, "GpuAcc").runs}
    unfixed = {name for name, fixes in found.items() if not fixes}
    assert unfixed < found.keys()
    assert unfixed - WITHOUT_FIX == ({"Dequantize"} if dtype == "Signed64" else set())
    for fixes in found.values():
        for fix in fixes:
            assert fix.layers and all(ls.support(layer, "GpuAcc").runs for layer in fix.layers)
