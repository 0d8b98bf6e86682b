"""The layer types that take most of a model's time, each beside the bare torch call that computes it."""

import functools
from collections.abc import Callable, Iterator

import torch
import torch.nn.functional as F
from torch import Tensor

import layerscope as ls
from layerscope_engine.layers import Layer
from layerscope_engine.layers.recurrent import GATES, gate_bias
from layerscope_engine.runtime.execution import weights_of
from layerscope_engine.runtime.inputs import read_inputs

Call = Callable[[], object]
Bare = Callable[..., Call]
"""Takes the layer's sources by name, lays them out as torch likes them best, and gives the call to time."""

_NHWC = {"data_layout": "NHWC"}
_SAME = {"pad_left": 1, "pad_right": 1, "pad_top": 1, "pad_bottom": 1}
_HALVING = {"stride_x": 2, "stride_y": 2}
_POOL = {"pool_width": 3, "pool_height": 3, **_HALVING, **_SAME, **_NHWC}


def _weighted(kind: type[Layer], image: tuple[int, ...], weights: tuple[int, ...], **fields: object) -> Layer:
    return kind(ls.TensorInfo(image), ls.TensorInfo(weights, constant=True), **fields)


def _on_image(function: Callable[..., object], **options: object) -> Bare:
    return lambda input: functools.partial(function, input.movedim(-1, 1), **options)


def _filtering(function: Callable[..., object], order: tuple[int, ...], **options: object) -> Bare:
    def bare(input: Tensor, weights: Tensor) -> Call:
        filters = weights.permute(order).movedim(1, -1).contiguous().movedim(-1, 1)
        return functools.partial(function, input.movedim(-1, 1), filters, **options)

    return bare


def _sequence(batch: int, steps: int = 50, width: int = 256) -> Layer:
    matrix, vector = (ls.TensorInfo(shape, constant=True) for shape in ((width, width), (width,)))
    weights = {f"{source}_to_{gate}_weights": matrix for source in ("input", "recurrent") for gate in GATES}
    state = ls.TensorInfo((batch, width))
    return ls.UnidirectionalSequenceLstm(
        ls.TensorInfo((batch, steps, width)), output_state_in=state, cell_state_in=state, activation_func=4,
        **weights, **{gate_bias(gate): vector for gate in GATES},
    )  # fmt: skip


def _bare_sequence(input: Tensor, **rest: Tensor) -> Call:
    width = input.shape[-1]
    return functools.partial(torch.nn.LSTM(width, width, batch_first=True, device=input.device).eval(), input)


def _cases(batch: int) -> dict[str, tuple[Layer, Bare]]:
    image, large = (batch, 56, 56, 128), (batch, 160, 160, 128)
    matrices = ls.TensorInfo((8 * batch, 256, 256))
    return {
        "Convolution2d 3×3": (
            _weighted(ls.Convolution2d, image, (128, 3, 3, 128), **_SAME, **_NHWC),
            _filtering(F.conv2d, (0, 3, 1, 2), padding=1),
        ),
        "Convolution2d 1×1": (
            _weighted(ls.Convolution2d, image, (384, 1, 1, 128), **_NHWC),
            _filtering(F.conv2d, (0, 3, 1, 2)),
        ),
        "DepthwiseConvolution2d": (
            _weighted(ls.DepthwiseConvolution2d, large, (1, 3, 3, 128), **_SAME, **_NHWC),
            _filtering(F.conv2d, (3, 0, 1, 2), padding=1, groups=128),
        ),
        "TransposeConvolution2d": (
            _weighted(ls.TransposeConvolution2d, image, (32, 4, 4, 128), **_HALVING, **_SAME, **_NHWC),
            _filtering(F.conv_transpose2d, (3, 0, 1, 2), stride=2, padding=1),
        ),
        "Convolution3d": (
            _weighted(ls.Convolution3d, (batch, 16, 28, 28, 32), (3, 3, 3, 32, 32), pad_front=1, pad_back=1, **_SAME),
            _filtering(F.conv3d, (4, 3, 0, 1, 2), padding=1),
        ),
        "FullyConnected": (
            _weighted(ls.FullyConnected, (128 * batch, 1024), (1024, 1024), transpose_weight_matrix=True),
            lambda input, weights: functools.partial(F.linear, input, weights),
        ),
        "BatchMatMul": (
            ls.BatchMatMul(matrices, matrices),
            lambda input0, input1: functools.partial(torch.matmul, input0, input1),
        ),
        "UnidirectionalSequenceLstm": (_sequence(4 * batch), _bare_sequence),
        "Pooling2d Max": (
            ls.Pooling2d(ls.TensorInfo(large), pool_type="Max", **_POOL),
            _on_image(F.max_pool2d, kernel_size=3, stride=2, padding=1),
        ),
        "Pooling2d Average": (
            ls.Pooling2d(ls.TensorInfo(large), pool_type="Average", padding_method="Exclude", **_POOL),
            _on_image(F.avg_pool2d, kernel_size=3, stride=2, padding=1, count_include_pad=False),
        ),
        "Resize": (
            ls.Resize(
                ls.TensorInfo(image), target_width=160, target_height=160, method="Bilinear", half_pixel_centers=True,
                **_NHWC,
            ),
            _on_image(F.interpolate, size=(160, 160), mode="bilinear"),
        ),
        "Softmax": (
            ls.Softmax(ls.TensorInfo((2048 * batch, 1024))),
            lambda input: functools.partial(torch.softmax, input, -1),
        ),
    }  # fmt: skip


def heavy_layers(backend: str, batch: int = 1) -> Iterator[tuple[str, Call, Call]]:
    """Each name with the engine's call and torch's, on tensors that are already on the backend's device."""
    for name, (layer, bare) in _cases(batch).items():
        if not ls.support(layer, backend).runs:
            print(f"{name}: {backend} refuses this layer")
            continue
        arrays = read_inputs(ls.Model.of(layer), None, fill_seed=0)
        prepared = ls.prepare(layer, backend, constants={slot: arrays[slot] for slot in weights_of(layer)})
        tensors = {slot: torch.from_numpy(values).to(prepared.program.device) for slot, values in arrays.items()}
        inputs = [tensors[slot] for slot in prepared.program.inputs]
        yield name, functools.partial(prepared.execute, inputs), torch.inference_mode()(bare(**tensors))
