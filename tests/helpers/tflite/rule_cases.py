"""A small .tflite file for each rule of the parser, the delegate and Optimize(). Most are taken from `cases.py`."""

import numpy as np
from ai_edge_litert import schema_py_generated as schema
from flatbuffers import Builder, flexbuffers

from layerscope_engine.formats.tflite import GraphBuilder, Quantization, to_bytes

from . import cases, delegate_cases
from .litert import inputs_for
from .making import I8, U8, edit, fed, floats, integers, leave_open, operands

CASES = {}
"""By rule id: a function that saves the file in a folder, and returns its path and its inputs."""
SETTINGS = {}
"""By rule id: how to plan the case."""


def _register(rule, make_file, settings, encode=to_bytes):
    def save(folder):
        file = make_file()
        (folder / "net.tflite").write_bytes(encode(file))
        return folder / "net.tflite", inputs_for(file)

    CASES[rule], SETTINGS[rule] = save, settings


def shown_by(rule, name, **settings):
    _register(rule, delegate_cases.CASES[name], settings)


def case(rule, encode=to_bytes, **settings):
    """Registers `build(g)`, which returns a list of outputs."""

    def register(build):
        def make_file():
            g = GraphBuilder()
            return g.finish(*build(g))

        _register(rule, make_file, settings, encode)
        return build

    return register


def add(g, kind, *given, **options):
    return g.add(kind, operands(g, given), **options)


def detector(g, **options):
    """Three detections of two classes among six boxes, which do not overlap."""
    anchors = np.array([[10 * n, 10 * n, 1, 1] for n in range(6)], np.float32)
    inputs = operands(g, [fed((1, 6, 4)), fed((1, 6, 3), "positive"), anchors])
    outputs = [g.tensor(name, ()) for name in ("boxes", "classes", "scores", "count")]
    options |= {"max_detections": 3, "max_classes_per_detection": 1, "num_classes": 2}
    options |= {"nms_score_threshold": 0.1, "nms_iou_threshold": 0.5}
    options |= {"x_scale": 10.0, "y_scale": 10.0, "h_scale": 5.0, "w_scale": 5.0}
    g.operator("TFLite_Detection_PostProcess", inputs, outputs, custom_options=bytes(flexbuffers.Dumps(options)))
    return outputs


@case("tflite.run.detection-outputs")
def detections_in_another_order(g):
    return detector(g)[::-1]


@case("tflite.values.detections-per-class")
def regular_suppression(g):
    return detector(g, use_regular_nms=True)


@case("tflite.open-shape")
def placeholder_that_does_not_fit(g):
    output = add(g, "SPACE_TO_DEPTH", fed((1, 1, 1, 4)), block_size=2, shape=(1, 1, 1, 16))
    leave_open(g, 1, 2)
    return [output]


@case("tflite.values.shuffled-weights")
def shuffled_weights(g):
    """LiteRT refuses this, for want of a second output as a workspace. With that output, the parser refuses it."""
    given = fed((1, 16)), floats(4, 16), floats(4)
    return [add(g, "FULLY_CONNECTED", *given, shape=(1, 4), weights_format="SHUFFLED4x16INT8")]


@case("tflite.values.zero-points")
def per_axis_zero_points(g):
    x = fed((2, 3), **I8)(g)
    edit(g.tensors, x, quantization=Quantization((0.5, 0.25), (10, -20), 0))
    return [g.add("DEQUANTIZE", [x], version=5)]


def with_weights_outside(file):
    """The file's bytes, with the values of its one constant after the flatbuffer."""
    model, start = schema.ModelT.InitFromPackedBuf(to_bytes(file)), 4096
    (buffer,) = (buffer for buffer in model.buffers if buffer.data is not None and len(buffer.data))
    values = bytes(buffer.data)
    buffer.data, buffer.offset, buffer.size = None, start, len(values)
    builder = Builder()
    builder.Finish(model.Pack(builder), b"TFL3")
    return bytes(builder.Output()).ljust(start, b"\0") + values


@case("tflite.weights-outside", with_weights_outside)
def weights_after_the_flatbuffer(g):
    return [add(g, "FULLY_CONNECTED", fed((2, 8)), floats(5, 8), None)]


@case("optimize.softmax.requantised")
def coarse_softmax(g):
    return [g.add("DEQUANTIZE", [add(g, "SOFTMAX", fed((1, 4), **U8), scale=1 / 64)])]


@case("optimize.fusion.across-backends")
def padding_for_a_pool_that_falls_back(g):
    padded = add(g, "PAD", fed(type="INT16", scale=2**-12), cases.PADS)
    return [g.add("AVERAGE_POOL_2D", [padded], filter_height=3, filter_width=3, padding="VALID")]


@case("optimize.run.signed64-taken-for-float", backends="CpuRef", reduce_fp32_to_fp16=True)
def wide_integers_to_float16(g):
    return [add(g, "CAST", fed((4,), type="INT64"), type="FLOAT32")]


@case("values.cast.to-boolean")
def fractions_to_booleans(g):
    return [add(g, "CAST", fed((4, 8)), type="BOOL")]


@case("values.float16.integers", backends="CpuRef", reduce_fp32_to_fp16=True)
def integers_through_floats(g):
    ids = add(g, "ADD", fed((4,), type="INT32"), [4097, 4099, 8193, 8197])
    return [g.add("SUB", [g.add("CAST", [g.add("CAST", [ids], type="FLOAT32")], type="INT32"), ids])]


shown_by("optimize.dequantize.constant-becomes-zeros", "drifts/uint8-weights")
shown_by("optimize.dequantize.per-axis-constant", "refuses/per-axis-weights")
shown_by("optimize.pad.mirror-becomes-zeros", "drifts/mirrored-convolution")
shown_by("optimize.reduce.chain-changes-tensor", "refuses/SUM-int8")
shown_by("optimize.reduce.chain-saturates", "int8/SUM-two-axes")
shown_by("optimize.run.unread-input", "refuses/unread-input")
shown_by("optimize.shape.expanded-dims", "option/RESHAPE-expanded", route="delegate")
shown_by("optimize.splitter.unread-output", "refuses/unread-view")
shown_by("tflite.data-type", "refuses/float64")
shown_by("tflite.delegate.constant-operand", "constant/PAD", route="delegate")
shown_by("tflite.delegate.constant-type", "constant/bool", route="delegate")
shown_by("tflite.delegate.dynamic", "parameter/PADV2-computed-inside", route="delegate")
shown_by("tflite.delegate.empty-result", "refuses/placeholder-size", route="delegate", backends="CpuRef")
shown_by("tflite.delegate.int64-parameter", "reads/PAD-int64", route="delegate")
shown_by("tflite.delegate.output-shape", "refuses/SQUEEZE-negative", route="delegate")
shown_by("tflite.delegate.run.unread-input", "parameter/RESHAPE-like", route="delegate")
shown_by("tflite.delegate.scalar-result", "scalar/FLOOR", route="delegate")
shown_by("tflite.delegate.shared-constant", "constant/added-then-bias", route="delegate")
shown_by("tflite.delegate.data-type", "refuses/float64", route="delegate")
shown_by("tflite.delegate.declined", "reads/flatten-open-batch", route="delegate")
shown_by("tflite.delegate.form", "reads/TRANSPOSE_CONV-bias", route="delegate")
shown_by("tflite.delegate.operator", "refuses/GELU", route="delegate")
shown_by("tflite.delegate.shape", "reads/ADD-scalar", route="delegate")
shown_by("tflite.fused-activation", "refuses/fused-clamp")
shown_by("tflite.gather-rank", "refuses/GATHER-scalar")
shown_by("tflite.int64-parameter", "refuses/MIRROR_PAD-int64")
shown_by("tflite.int8-without-quantisation", "refuses/no-quantisation")
shown_by("tflite.malformed", "refuses/LSTM-half-read-norm")
shown_by("tflite.negative-axis", "refuses/SQUEEZE-negative")
shown_by("tflite.negative-pack-axis", "refuses/PACK-negative")
shown_by("tflite.no-values", "refuses/TRANSPOSE_CONV-fed-weights")
shown_by("tflite.operator", "refuses/COS")
shown_by("tflite.options-missing", "refuses/no-options")
shown_by("tflite.parameter-not-constant", "refuses/TRANSPOSE-computed")
shown_by("tflite.quantisation-mismatch", "refuses/rescaled-output")
shown_by("tflite.rank", "refuses/rank-6")
shown_by("tflite.reshape-differs", "refuses/RESHAPE-two-targets")
shown_by("tflite.reshape-target", "refuses/RESHAPE-unknown")
shown_by("tflite.run.output-size", "refuses/PAD-computed-open")
shown_by("tflite.run.window-exceeds-placeholder", "refuses/placeholder-size")
shown_by("tflite.scalar-result", "refuses/RESHAPE-to-scalar")
shown_by("tflite.slice-not-constant", "refuses/STRIDED_SLICE-computed")
shown_by("tflite.subgraphs", "refuses/subgraphs")
shown_by("tflite.unknown-dimension", "refuses/SPLIT-open")
shown_by("tflite.values.activation-dropped", "drifts/TRANSPOSE_CONV-fused")
shown_by("tflite.output-twice", "partition/output-twice")
shown_by("tflite.run.shared-name", "unscaled/MUL-int32")
shown_by("tflite.values.dimensions-lost", "refuses/FULLY_CONNECTED-open-batch")
shown_by("tflite.values.floor-div", "drifts/FLOOR_DIV-int32")
shown_by("tflite.values.fused-tanh", "drifts/CONV_2D-tanh")
shown_by("tflite.values.lstm-freed-memory", "drifts/LSTM-small-state")
shown_by("tflite.values.lstm-option", "drifts/LSTM-norm")
shown_by("tflite.values.lstm-state", "drifts/LSTM-int8")
shown_by("tflite.values.negative-padding", "falls-back/TRANSPOSE_CONV-small-kernel")
shown_by("tflite.values.no-axes", "refuses/SUM-no-axes")
shown_by("tflite.values.pad-value", "drifts/PADV2-int8")
shown_by("tflite.values.parameter-guessed", "refuses/PAD-computed-open")
shown_by("tflite.values.rescaled", "int8/MAXIMUM-rescaled", route="delegate")
shown_by("tflite.values.resize-option", "drifts/RESIZE_BILINEAR-half-pixel")
shown_by("tflite.values.slice-option", "refuses/STRIDED_SLICE-offset")
shown_by("tflite.values.weights-zero-point", "int8/DEPTHWISE_CONV_2D-zero-point")
shown_by("tflite.weights-type", "refuses/PRELU-float16")
shown_by("tflite.zero-points", "refuses/two-zero-points")
shown_by("values.depthwise.fused-activation", "int8/DEPTHWISE_CONV_2D-then-HARD_SWISH")
shown_by("values.comparison.true-is-255", "true/CAST-INT64", route="delegate")
shown_by("values.sub-tensor.concat-skipped", "drifts/split-and-swapped")
shown_by("values.sub-tensor.read", "drifts/split-for-RELU")
shown_by("values.sub-tensor.written", "drifts/nested-concatenation")


ON_GPU = {"backends": "GpuAcc,CpuRef"}


@case("optimize.sub-tensor.read-aborts", **ON_GPU)
def _split_for_exp(g):
    parts = [g.tensor("", (1, 3, 4)) for _ in range(2)]
    g.operator("SPLIT", [g.constant(0), g.input("", (2, 3, 4))], parts, num_splits=2)
    return [g.add("EXP", [part]) for part in parts]


@case("optimize.sub-tensor.write-aborts", **ON_GPU)
def _joined_exps(g):
    return [g.add("CONCATENATION", [add(g, "EXP", fed((1, 3, 4))) for _ in range(2)], axis=0)]


@case("values.sub-tensor.written-with-gaps", **ON_GPU)
def _joined_batches(g):
    return [g.add("CONCATENATION", [add(g, "RELU", fed((2, 4, 4, 4))) for _ in range(2)], axis=1)]


@case("optimize.fusion.quantised-depthwise", **ON_GPU)
def _depthwise_hard_swish(g):
    given = [fed((1, 4, 4, 4), **I8), integers(1, 3, 3, 4), integers(4, scale=2**-13, dtype=np.int32)]
    return [g.add("HARD_SWISH", [add(g, "DEPTHWISE_CONV_2D", *given, depth_multiplier=1)])]
