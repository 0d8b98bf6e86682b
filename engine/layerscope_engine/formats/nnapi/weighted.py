"""What both readings do for convolutions and fully connected layers."""

from typing import Any

from layerscope_engine import layers
from layerscope_engine.base.errors import ShapeError
from layerscope_engine.layers import NCHW
from layerscope_engine.layers.shapes import split_image
from layerscope_engine.tensors import Shape, float32, shape_text

from ..positional.operators import padded_window, window
from .lowering import Lowering, shared
from .signatures import PADDING_CODES

_TO_OIHW = (0, 3, 1, 2)
_BIAS_TOLERANCE = 0.01


def strides_of(op: Lowering) -> tuple[int, int]:
    strides = op.options["stride_y"], op.options["stride_x"]
    if min(strides) < 1:
        raise ShapeError("Every stride must be at least 1.")
    return strides


def is_same(op: Lowering) -> bool:
    """Whether the padding is implicit and SAME."""
    return bool(op.options["padding"] == PADDING_CODES["SAME"])


def window_fields(op: Lowering, kernel: Shape, sides: Shape | None = None) -> dict[str, Any]:
    """Strides, layout and explicit or implicit padding, for a window that slides over `sides` or else the input."""
    o, strides = op.options, strides_of(op)
    if is_same(op):
        sides = sides or split_image(op.shape(0, 4), op.layout)[1]
        fields = padded_window("SAME", sides, kernel, strides, (o["dilation_y"], o["dilation_x"]))
    else:
        fields = window(strides, [(o["pad_top"], o["pad_bottom"]), (o["pad_left"], o["pad_right"])])
    return fields | {"data_layout": op.layout}


def settle_bias(op: Lowering) -> None:
    """Gives a quantised bias the scales of the input times the weights, where it has none or nearly those."""
    given, weights, bias = op.info(0), op.info(1), op.info(2)
    if weights.scales:
        op.retype(2, bias.replace(scales=[scale * given.scale for scale in weights.scales], quantization_dim=0))
    elif given.dtype.is_quantised:
        wanted = float32(given.scale * weights.scale)
        if bias.scale != wanted and abs(bias.scale - wanted) <= _BIAS_TOLERANCE * bias.scale:
            op.retype(2, bias.replace(scale=wanted))


def take_filter(op: Lowering, *, reorder: bool = True) -> Shape:
    """Makes the filter and bias what Arm NN's layers take, and returns the filter's height and width.

    NNAPI's filter is [filters, height, width, channels] in either layout.
    """
    shape = op.shape(1, 4)
    settle_bias(op)
    if reorder and op.layout is NCHW:
        moved, values = op.info(1).replace(shape=[shape[axis] for axis in _TO_OIHW]), op.operand(1).values
        if values is None:
            op.given[1] = op.add(layers.Transpose, op.value(1), shape=moved.shape, output=moved, dim_mappings=_TO_OIHW)
        else:
            op.put_constant(1, moved, values.transpose(_TO_OIHW))
    return shape[1:3]


@shared("CONV_2D", "DEPTHWISE_CONV_2D")
def convolution(op: Lowering) -> str:
    depthwise = op.operator.kind == "DEPTHWISE_CONV_2D"
    if depthwise and op.shape(1, 4)[0] != 1:
        raise ShapeError(f"A depthwise filter's first dimension must be 1, but it is {shape_text(op.shape(1))}.")
    fields = window_fields(op, take_filter(op, reorder=not depthwise))
    fields |= {name: op.options[name] for name in ("dilation_x", "dilation_y")}
    kind = layers.DepthwiseConvolution2d if depthwise else layers.Convolution2d
    return op.activated(op.add(kind, op.value(0), op.value(1), op.value(2), **fields))


def group_count(op: Lowering) -> int:
    groups: int = op.options["groups"]
    channels, (filters, *_, seen) = split_image(op.shape(0, 4), op.layout)[2], op.shape(1, 4)
    if groups < 1 or filters % groups or channels != seen * groups:
        raise ShapeError(f"{channels} channels and {filters} filters of {seen} each do not make {groups} groups.")
    return groups


def transposed_output(op: Lowering) -> Shape:
    """The output's shape in the form with implicit padding, which is worked out from it."""
    unread = op.operand(3).values is None and op.declared().is_static
    shape = op.declared().dimensions if unread else tuple(op.ints(3))
    if len(shape) != 4:
        raise ShapeError(f"The output shape must have 4 sizes, not {len(shape)}.")
    return shape


def transposed_convolution(op: Lowering, output: Shape | None, *, stated: bool) -> str:
    """`output` is for implicit padding. If it is `stated`, the descriptor holds it too."""
    fields = window_fields(op, take_filter(op), output and split_image(output, op.layout)[1])
    if stated:
        fields |= {"output_shape_enabled": True, "output_shape": output}
    return op.activated(op.add(layers.TransposeConvolution2d, op.value(0), op.value(1), op.value(2), **fields))
