"""Where Arm NN accepts an operator and then computes something else than LiteRT."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from layerscope_engine import layers
from layerscope_engine.formats.tflite import values_of
from layerscope_engine.formats.tflite.recurrent import FIRST_NORM
from layerscope_engine.graph import Node
from layerscope_engine.layers.shapes import cropped
from layerscope_engine.tensors import QS8, TensorInfo

from ...backends.core.quantisation import within_a_step
from . import rules
from .front_end import FrontEnd

_CLAMPS = {"RELU": (0, np.inf), "RELU6": (0, 6), "RELU_N1_TO_1": (-1, 1)}
_ON_STORED_VALUES = {"MAXIMUM", "MINIMUM", "RESIZE_BILINEAR", "RESIZE_NEAREST_NEIGHBOR"}
"""LiteRT's kernels for these neither read nor compare the scales."""
_SYMMETRIC = {"DEPTHWISE_CONV_2D", "TRANSPOSE_CONV"}
"""Its int8 kernels for these ignore the weights' zero point."""


def note_mismatches(op: FrontEnd, nodes: Sequence[Node]) -> None:
    """Compares what the file asks of an operator with the layers that a route made of it."""
    fused = op.options.get("fused_activation_function", "NONE")
    if fused != "NONE" and not op.operator.type.endswith("LSTM"):
        is_read = isinstance(nodes[-1].layer, layers.Activation)
        if is_read and fused == "TANH":
            op.note(rules.FUSED_TANH)
        elif not is_read and not _clamped_anyway(op.result(), fused):
            op.note(rules.ACTIVATION_DROPPED, activation=fused)
    for tensor in op.touched():
        if tensor.quantization and len(tensor.quantization.scale) > 1 and any(tensor.quantization.zero_point):
            op.note(rules.ZERO_POINTS_DROPPED, tensor.name)
    if op.operator.type in _SYMMETRIC and op.result().dtype is QS8 and (offset := op.info(1).offset):
        op.note(rules.WEIGHTS_ZERO_POINT, offset=offset)
    if op.operator.type in _ON_STORED_VALUES and op.info(0).dtype.is_quantised:
        _rescaled(op)
    for node in nodes:
        match node.layer:
            case layers.Resize() as layer:
                _resize(op, layer)
            case layers.Pad() as layer if op.has(2):
                _pad(op, layer)
            case layers.FullyConnected():
                _fully_connected(op, nodes[-1].layer.results[0].shape)
            case layers.StridedSlice():
                _strided_slice(op)
            case layers.Mean() | layers.Reduce() if not op.tensor(1).size:
                op.note(rules.NO_AXES)
            case layers.ElementwiseBinary() if op.operator.type == "FLOOR_DIV" and len(nodes) == 1:
                op.note(rules.ROUNDS_TO_ZERO)
            case layers.UnidirectionalSequenceLstm() as layer:
                _lstm(op, layer)
            case layers.TransposeConvolution2d() as layer if min(map(cropped, layer.descriptor.pads)) < 0:
                op.note(rules.NEGATIVE_PADDING, kernel=layer.weights.shape[1:3], strides=layer.descriptor.strides)


def _rescaled(op: FrontEnd) -> None:
    first = op.info(0)
    for index in op.operator.inputs[1:] + op.operator.outputs:
        if (other := op.describe(index)).dtype is first.dtype and not within_a_step(first, other):
            op.note(rules.RESCALED, op.tensor_name(index))


def _clamped_anyway(output: TensorInfo, activation: str) -> bool:
    """Whether a quantised tensor holds nothing that the activation would change, as a converter usually sees to."""
    if not output.dtype.is_quantised or activation not in _CLAMPS:
        return False
    low, high = ((stored - output.offset) * output.scale for stored in output.dtype.limits)
    return low > _CLAMPS[activation][0] - output.scale and high < _CLAMPS[activation][1] + output.scale


def _sampled(side: int, target: int, *, bilinear: bool, corners: bool, centres: bool) -> NDArray[np.float64]:
    """Where along one side the first output pixels are taken from."""
    scale = (side - 1) / (target - 1) if corners and target > 1 else side / max(target, 1)
    at = (np.arange(min(target, 4096)) + 0.5 * centres) * scale
    return np.clip(at - 0.5 * centres if bilinear else np.floor(at + 0.5 * corners), 0, side - 1)


def _resize(op: FrontEnd, layer: layers.Resize) -> None:
    """A dropped option matters only if other pixels are sampled: doubling by nearest neighbour is the same."""
    d, o = layer.descriptor, op.options
    dropped = [name for name in ("half_pixel_centers", "align_corners") if o[name] and not getattr(d, name)]
    bilinear = op.operator.type == "RESIZE_BILINEAR"
    for sides in zip(layer.input.shape[1:3], (d.target_height, d.target_width), strict=False) if dropped else ():
        used = _sampled(*sides, bilinear=bilinear, corners=d.align_corners, centres=d.half_pixel_centers)
        meant = _sampled(*sides, bilinear=bilinear, corners=o["align_corners"], centres=o["half_pixel_centers"])
        if not np.allclose(used, meant):
            op.note(rules.RESIZE_OPTION, option=dropped[0])


def _pad(op: FrontEnd, layer: layers.Pad) -> None:
    used = layer.descriptor.pad_value
    if not op.tensor(2).buffer:
        if not op.has_host:  # The delegate has a rule of its own for this.
            op.note(rules.PAD_VALUE, used=used, wanted="the value that the model computes")
    elif (wanted := values_of(op.tensor(2)).item()) != (int(used) if layer.input.dtype.is_quantised else used):
        op.note(rules.PAD_VALUE, used=used, wanted=wanted)


def _fully_connected(op: FrontEnd, made: tuple[int, ...]) -> None:
    if op.options["weights_format"] != "DEFAULT":
        op.note(rules.SHUFFLED_WEIGHTS, format=op.options["weights_format"])
    if op.options["keep_num_dims"] and len(made) < op.result().rank:
        op.note(rules.DIMENSIONS_LOST, made=made, wanted=op.result().shape)


def _strided_slice(op: FrontEnd) -> None:
    for option in ("ellipsis_mask", "new_axis_mask", "offset"):
        if op.options[option]:
            op.note(rules.SLICE_OPTION, option=option)


def _lstm(op: FrontEnd, layer: layers.UnidirectionalSequenceLstm) -> None:
    if op.has(FIRST_NORM + 1) and not layer.descriptor.layer_norm_enabled:
        op.note(rules.LSTM_OPTION, option="the layer normalisation")
    if op.options["diagonal_recurrent_tensors"]:
        op.note(rules.LSTM_OPTION, option="diagonal_recurrent_tensors")
    if layer.input.shape[0 if layer.descriptor.time_major else 1 :][:1] == (1,):
        op.note(rules.LSTM_STATE)
