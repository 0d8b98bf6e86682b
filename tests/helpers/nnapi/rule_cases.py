"""A small NNAPI model for each rule of the driver."""

import numpy as np

import layerscope as ls

from .nets import IMAGE, drawn, fed, lstm_tensors, single

W, B = drawn(4, 1, 1, 4), drawn(4)
SIGNED = {"type": "int8", "quantisation": {"scale": 0.5}}


def dequantised(*shape):
    return lambda net: net.operation("DEQUANTIZE", net.constant(np.ones(shape), "QUANT8_SYMM", scale=0.5))


REFUSED = {
    "operation": lambda: single("TOPK_V2", (5,), 2, output=[{"dimensions": [2]}, {"type": "INT32", "dimensions": [2]}]),
    "data-type": lambda: single("CAST", (2,), type="QUANT16_ASYMM", quantisation={"scale": 1}),
    "too-many-dimensions": lambda: single("RELU", (1,) * 6),
    "not-constant": lambda: single("MEAN", IMAGE, fed((1,), "INT32"), output={"dimensions": [1, 6, 6]}),
    "nchw-filter": lambda: single("CONV_2D", (1, 4, 6, 6), fed(W.shape), B, nchw=True),
    "unknown-input-shape": lambda: single("RELU", (0, 4)),
    "unknown-output-shape": lambda: single("LESS", (4,), B, declare_shapes=False),
    "zero-sized": lambda: single("RESIZE_BILINEAR", IMAGE, 0.1, 0.1),
    "misfit": lambda: single("EXPAND_DIMS", (4,), 0, output={"dimensions": [4, 1]}),
    "rank": lambda: single("L2_NORMALIZATION", (2, 4)),
    "axis-given": lambda: single("L2_NORMALIZATION", IMAGE, -1),
    "float16-parameter": lambda: ls.nnapi.sample("LSTM", "FLOAT16"),
    "activation": lambda: single("ADD", (4,), B, 5),
    "block-size": lambda: single("SPACE_TO_DEPTH", IMAGE, 1),
    "dequantize-channel-dim": lambda: single(
        "DEQUANTIZE", (3, 2), type="QUANT8_SYMM_PER_CHANNEL", quantisation={"scales": [1, 2], "channel_dim": 1}
    ),
    "negative-padding": lambda: single("TRANSPOSE_CONV_2D", IMAGE, W, B, [1, 12, 12, 4], "same", 2, 2),
    "shrink-axis": lambda: single("STRIDED_SLICE", (3, 2), [0, 0], [3, 2], [1, 1], shrink_axis_mask=1),
    "squeeze-axes": lambda: single("SQUEEZE", IMAGE),
    "lstm-group": lambda: single("LSTM", (2, 3), **lstm_tensors(), cell_to_forget_weights=B),
}
"""What the converter refuses, by the end of the rule's id."""

ACCEPTED = {
    "prepare.grouped-output": lambda: single("GROUPED_CONV_2D", IMAGE, W[..., :2], B, groups=2, declare_shapes=False),
    "prepare.dequantised-weights": lambda: single("FULLY_CONNECTED", (1, 4), dequantised(4, 4), B),
    "prepare.sequence-states": lambda: single(
        "UNIDIRECTIONAL_SEQUENCE_LSTM", (2, 5, 3), **lstm_tensors(), output=[{}] * 3
    ),
    "prepare.scalar-input": lambda: single("RESIZE_BILINEAR", IMAGE, 3, 3, nchw=fed((), "BOOL")),
    "prepare.half-scale": lambda: single("RESIZE_BILINEAR", (1, 10, 10, 1), 0.2, 0.5, type="FLOAT16"),
    "values.half-scale": lambda: single(
        "RESIZE_BILINEAR", (1, 10, 10, 1), 0.2, 0.5, type="FLOAT16", declare_shapes=False
    ),
    "values.ignored": lambda: single("LSTM", (2, 3), **lstm_tensors(), projection_weights=fed((4, 4))),
    "values.dequantised-lstm-weights": lambda: single(
        "LSTM", (2, 3), **lstm_tensors() | {"input_to_cell_weights": dequantised(4, 3)}
    ),
    "values.concatenation-transposed": lambda: single("CONCATENATION", W.shape, W, 2, declare_shapes=False),
}
"""What a HAL driver on CpuRef accepts, and then cannot prepare or gets wrong."""


def without_shapes(first, second, *parameters, type="FLOAT32", scale=0.0):
    """Two operations in a row. Only ERF, whose shape the builder cannot work out, declares its output's."""
    net = ls.nnapi.Builder(declare_shapes=False)
    declared = {"output": {"dimensions": IMAGE}} if first == "ERF" else {}
    net.operation(second, net.operation(first, net.input(IMAGE, type, scale=scale), **declared), *parameters)
    return net.finish()


def clipped_lstm():
    document = ls.nnapi.to_dict(ls.nnapi.sample("QUANTIZED_LSTM", "int8"))
    cell_clip = document["operations"][0]["inputs"][24]
    document["operands"][cell_clip]["data"] = [2.0]
    return ls.load(document)


def unasked_convolution():
    return single("CONV_2D", IMAGE, dequantised(*W.shape), fed(B.shape), dilation_x=2, dilation_y=2)


OTHERS = {
    "hal-version": (lambda: ls.nnapi.sample("ADD", "INT32"), {"route": "hal-1.2"}),
    "no-backend": (lambda: ls.nnapi.sample("QUANTIZED_LSTM", "int8"), {"backends": "CpuAcc"}),
    "unconnected": (lambda: without_shapes("ERF", "FLOOR"), {}),
    "undeclared-input-shape": (lambda: without_shapes("RELU", "RESHAPE", [-1]), {}),
    "whole-model": (lambda: without_shapes("RELU", "L2_NORMALIZATION", type="int8", scale=0.5), {"backends": "CpuAcc"}),
    "prepare.not-asked": (unasked_convolution, {"backends": "CpuAcc"}),
    "values.clip-not-read": (clipped_lstm, {"backends": "CpuRef"}),
}
"""The rest, each with how to plan it."""
