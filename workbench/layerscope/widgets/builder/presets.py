"""Layers to start from: a typical one of each type, and some with the sizes that they have in well-known networks."""

import functools
from typing import Any

from layerscope_engine import layers
from layerscope_engine.layers import Layer
from layerscope_engine.support import BUILT_IN, support
from layerscope_engine.tensors import QS8, QSYMM8, S32, DataType, Shape, TensorInfo

_SCALE, _WEIGHT_SCALE = 0.02, 0.005


def _tensor(shape: Shape, *, int8: bool = False, constant: bool = False) -> TensorInfo:
    return TensorInfo(shape, QS8, _SCALE, -128) if int8 else TensorInfo(shape, constant=constant)


def _weighted(
    kind: type[Layer], shape: Shape, weights: Shape, *, axis: int = 0, int8: bool = False, **fields: Any
) -> Layer:
    """With `int8`, quantised as LiteRT's converter does it: a scale for each filter."""
    source, filters = _tensor(shape, int8=int8), weights[axis]
    kernel, biases = _tensor(weights, constant=True), _tensor((filters,), constant=True)
    if int8:
        kernel = kernel.replace(dtype=QSYMM8, scales=[_WEIGHT_SCALE] * filters, quantization_dim=axis)
        biases = biases.replace(dtype=S32, scales=[source.scale * kernel.scale] * filters, quantization_dim=0)
    return kind(input=source, weights=kernel, biases=biases, **fields)


def _window(stride: int = 1, before: int = 0, after: int = 0) -> dict[str, Any]:
    pads = {"pad_left": before, "pad_top": before, "pad_right": after, "pad_bottom": after}
    return {"data_layout": "NHWC", "stride_x": stride, "stride_y": stride, **pads}


def _pool(shape: Shape, kind: str, size: int, **window: Any) -> Layer:
    return layers.Pooling2d.exactly(
        {"input": _tensor(shape)}, {"pool_type": kind, "pool_width": size, "pool_height": size, **window}
    )


def _unary(kind: type[Layer], shape: Shape, *, int8: bool = False, **fields: Any) -> Layer:
    return kind(input=_tensor(shape, int8=int8), **fields)


def _binary(kind: type[Layer], first: Shape, second: Shape, **fields: Any) -> Layer:
    return kind(input0=_tensor(first), input1=_tensor(second), **fields)


def _joined(*shapes: Shape) -> Layer:
    return layers.Concat(inputs=tuple(map(_tensor, shapes)), descriptor=layers.ConcatDescriptor(concat_axis=3))


@functools.cache
def typical_layer(name: str) -> Layer:
    """The first of the type's samples that the most backends run: a QLstm, say, takes no Float32."""
    samples = (sample for dtype in DataType for sample in layers.LAYER_TYPES[name].samples(dtype))
    return max(samples, key=lambda layer: sum(support(layer, backend).runs for backend in BUILT_IN))


@functools.cache
def presets() -> dict[str, Layer]:
    """By a name of the form "Network: layer"."""
    conv = functools.partial(_weighted, layers.Convolution2d)
    depthwise = functools.partial(_weighted, layers.DepthwiseConvolution2d, axis=3)
    dense = functools.partial(_weighted, layers.FullyConnected, transpose_weight_matrix=True)
    words = {"input0": _tensor((30522, 768), constant=True), "input1": TensorInfo((1, 128), S32)}
    return {
        "AlexNet: response normalisation": layers.Normalization.sample().replace(
            input=_tensor((1, 55, 55, 96)), output=None
        ),
        "BERT: attention scores": _binary(layers.BatchMatMul, (1, 12, 128, 64), (1, 12, 128, 64), transpose_y=True),
        "BERT: attention softmax": _unary(layers.Softmax, (1, 12, 128, 128)),
        "BERT: feed-forward": dense((128, 768), (3072, 768)),
        "BERT: split into heads": _unary(layers.Transpose, (1, 128, 12, 64), dim_mappings=(0, 2, 1, 3)),
        "BERT: word embedding": layers.Gather.exactly(words),
        "DeepLabV3: atrous convolution": conv(
            (1, 33, 33, 320), (256, 3, 3, 320), dilation_x=6, dilation_y=6, **_window(1, 6, 6)
        ),
        "DeepLabV3: upsampling": _unary(
            layers.Resize, (1, 33, 33, 21),
            target_width=513, target_height=513, method="Bilinear", align_corners=True, data_layout="NHWC",
        ),
        "ESPCN: pixel shuffle": _unary(layers.DepthToSpace, (1, 180, 320, 9), block_size=3),
        "GoogLeNet: join of four branches": _joined(*[(1, 28, 28, channels) for channels in (64, 128, 32, 32)]),
        "MobileNetV2: stem, int8": conv((1, 224, 224, 3), (32, 3, 3, 3), int8=True, **_window(2, 0, 1)),
        "MobileNetV2: depthwise, int8": depthwise((1, 112, 112, 32), (1, 3, 3, 32), int8=True, **_window(1, 1, 1)),
        "MobileNetV2: expansion, int8": conv((1, 112, 112, 16), (96, 1, 1, 16), int8=True, **_window()),
        "MobileNetV2: ReLU6": _unary(layers.Activation, (1, 112, 112, 32), function="BoundedReLu", a=6),
        "MobileNetV2: softmax, int8": _unary(layers.Softmax, (1, 1001), int8=True),
        "MobileNetV3: hard swish": _unary(layers.Activation, (1, 112, 112, 16), function="HardSwish"),
        "MobileNetV3: squeeze": _unary(layers.Mean, (1, 28, 28, 72), axis=(1, 2), keep_dims=True),
        "MobileNetV3: excitation": _binary(layers.ElementwiseBinary, (1, 28, 28, 72), (1, 1, 1, 72), operation="Mul"),
        "ResNet-50: stem": conv((1, 224, 224, 3), (64, 7, 7, 3), **_window(2, 3, 3)),
        "ResNet-50: max pooling": _pool((1, 112, 112, 64), "Max", 3, **_window(2, 1, 1)),
        "ResNet-50: shortcut": _binary(layers.ElementwiseBinary, (1, 56, 56, 256), (1, 56, 56, 256)),
        "ResNet-50: average pooling": _pool((1, 7, 7, 2048), "Average", 7, **_window()),
        "ResNet-50: classifier": dense((1, 2048), (1000, 2048)),
        "ResNeXt-50: grouped convolution": conv((1, 56, 56, 128), (128, 3, 3, 4), **_window(1, 1, 1)),
        "ShuffleNetV2: channel shuffle": _unary(layers.ChannelShuffle, (1, 28, 28, 116), num_groups=2, axis=3),
        "U-Net: up-convolution": _weighted(
            layers.TransposeConvolution2d, (1, 28, 28, 1024), (512, 2, 2, 1024), **_window(2)
        ),
        "YOLOv3: leaky ReLU": _unary(layers.Activation, (1, 416, 416, 32), function="LeakyReLu", a=0.1),
    }  # fmt: skip
