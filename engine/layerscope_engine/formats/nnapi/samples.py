"""A typical model of each operation, in each operand type that NNAPI defines it for."""

from typing import Any

import numpy as np

from layerscope_engine.base.errors import LayerscopeError
from layerscope_engine.graph import Model
from layerscope_engine.layers.common import FEATURES
from layerscope_engine.tensors import Shape

from .building import TENSOR_TYPES, Builder, Ref
from .document import KINDS
from .records import FLOAT32, INT32, PER_CHANNEL, SIGNED, STORAGE, SYMM16, UNSIGNED
from .signatures import SIGNATURES, Parameter

_CHANNELS, _UNITS = FEATURES[-1], 16
_BORDER = [[0, 0], [1, 1], [1, 1], [0, 0]]

_SETTINGS: dict[str, Any] = {
    "alpha": 1.0, "axes": [1, 2], "begin": [0, 0, 0, 0], "block_shape": [2, 2], "block_size": 2, "end": FEATURES,
    "epsilon": 1e-5, "filter_height": 2, "filter_width": 2, "gamma": 1.0, "groups": 2, "height": 56, "indices": [3, 1],
    "multiples": [1, 2, 2, 1], "offset": 0.0, "padding": "SAME", "paddings": _BORDER, "permutation": [0, 3, 1, 2],
    "radius": 2, "strides": [1, 2, 2, 1], "value": 1, "width": 56, "hidden_state_scale": 1 / 128,
    "hidden_state_zero_point": 0,
}  # fmt: skip
"""By the name of a parameter. A tuple under the name of a tensor is its shape."""

_POOL = {"stride_x": 2, "stride_y": 2}
_OWN_SETTINGS: dict[str, dict[str, Any]] = {
    "AVERAGE_POOL_2D": _POOL,
    "BATCH_MATMUL": {"input0": (4, 64, 32), "input1": (4, 32, 64)},
    "BATCH_TO_SPACE_ND": {"input": (4, 14, 14, _CHANNELS)},
    "CONV_2D": {"filter": (_UNITS, 3, 3, _CHANNELS)},
    "DEPTHWISE_CONV_2D": {"filter": (1, 3, 3, _CHANNELS), "bias": (_CHANNELS,)},
    "FILL": {"shape": FEATURES},
    "FULLY_CONNECTED": {"input": (1, 256), "weights": (_UNITS, 256)},
    "GATHER": {"input": (1000, 64), "axis": 0},
    "GROUPED_CONV_2D": {"filter": (_UNITS, 3, 3, _CHANNELS // 2)},
    "L2_POOL_2D": _POOL,
    "LOCAL_RESPONSE_NORMALIZATION": {"bias": 2.0, "alpha": 1e-4, "beta": 0.75},
    "MAX_POOL_2D": _POOL,
    "PRELU": {"alpha": (_CHANNELS,)},
    "RESHAPE": {"shape": [1, -1, _CHANNELS]},
    "REVERSE": {"axes": [1]},
    "SPACE_TO_BATCH_ND": {"paddings": _BORDER[1:3]},
    "SQUEEZE": {"axes": [0]},
    "TRANSPOSE_CONV_2D": {"filter": (_UNITS, 2, 2, _CHANNELS), **_POOL},
    **{kind: {"input": (1, _CHANNELS)} for kind in ("LSTM", "QUANTIZED_LSTM", "QUANTIZED_16BIT_LSTM")},
    **{kind: {"input": (1, 1000)} for kind in ("SOFTMAX", "LOG_SOFTMAX")},
    **{kind: {"axes": [3]} for kind in ("REDUCE_MAX", "REDUCE_MIN", "REDUCE_PROD", "REDUCE_SUM")},
    "UNIDIRECTIONAL_SEQUENCE_LSTM": {"input": (1, 10, _CHANNELS)},
}


def sample_types(kind: str) -> tuple[str, ...]:
    """An operation's own types. For a convolution, per-channel stands for a signed one with such a filter."""
    signature = SIGNATURES[kind]
    filtered = any(parameter.role == "filter" for parameter in signature.forms[0].parameters)
    return signature.types + (PER_CHANNEL,) * filtered


def _shape(name: str) -> Shape:
    if name.endswith("bias"):
        return (_UNITS,)
    if name.endswith("_weights"):
        return _UNITS, _CHANNELS if name.startswith("input") else _UNITS
    return (1, _UNITS) if name.endswith("_state_in") else FEATURES


def _quantisation(type: str, scale: float, channels: int = 1, axis: int = 0) -> dict[str, Any]:
    if type == PER_CHANNEL:
        return {"scales": np.linspace(scale, 2 * scale, channels), "channel_dim": axis}
    return {"scale": scale, "zero_point": 128 * (type == UNSIGNED)} if "QUANT" in type else {}


def _tensor(net: Builder, kind: str, parameter: Parameter, type: str, shape: Shape, rng: np.random.Generator) -> Any:
    name, recurrent, axis = parameter.name, kind.endswith("LSTM"), 3 * (kind == "DEPTHWISE_CONV_2D")
    if not name.endswith(("filter", "weights", "bias", "alpha")):
        scale = 2**-11 if type == SYMM16 else 1 / 128 if recurrent else 1 / 32
        return net.input(shape, type, **_quantisation(type, scale, shape[0]))
    stored = (
        rng.uniform(-0.1, 0.1, shape) if "FLOAT" in type else rng.integers(-100, 100, shape) + 128 * (type == UNSIGNED)
    )
    if parameter.role == "bias":
        return stored
    fields = {"scale": 2**-17} if type == INT32 else _quantisation(type, 2**-10, shape[axis], axis)
    return net.constant(stored.astype(STORAGE[type]), type, **fields)


def sample(kind: str, type: str = FLOAT32) -> Model:
    """Returns a model of one typical operation, with seeded weights.

    Args:
        kind: NNAPI's name for the operation, such as CONV_2D.
        type: The tensor type of its data, such as TENSOR_QUANT8_ASYMM or "uint8".
    """
    kind, type = KINDS[kind], TENSOR_TYPES[type]
    if type not in sample_types(kind):
        raise LayerscopeError(f"NNAPI defines {kind} only for {', '.join(sample_types(kind))}.")
    signature, net, rng = SIGNATURES[kind], Builder(kind), np.random.default_rng(0)
    own, form = type if type in signature.types else SIGNED, signature.forms[0]
    settings, given = _SETTINGS | _OWN_SETTINGS.get(kind, {}), dict[str, Ref | object]()
    for parameter in form.parameters[: form.counts[0]]:
        name = parameter.name
        if name.endswith("_intermediate_scale"):
            given[name] = 2**-12
        elif parameter.is_scalar or (parameter.role == "ints" and name in settings):
            given |= {name: settings[name]} if name in settings else {}
        elif not name.startswith(("cell_to", "projection")) and "norm" not in name:
            stored = type if parameter.role == "filter" else parameter.types(own)[0]
            given[name] = _tensor(net, kind, parameter, stored, settings.get(name) or _shape(name), rng)
    output: list[dict[str, Any]] = []
    if signature.typed_by_output:
        output = [{"type": own, **_quantisation(own, 1 / 32)}]
    elif kind == "CAST":
        castable = signature.outputs.parameters[0].types(own)
        output = [{"type": next((other for other in castable if other != own), own)}]
    inputs = [given.pop(name) for name in ("input0", "input1") if name in given]
    net.operation(kind, *inputs, output=output, **given)
    return net.finish()
