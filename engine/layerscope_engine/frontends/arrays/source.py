"""The route on which only the backends are judged."""

from dataclasses import replace

from ...layers import ArgMinMax, Layer, Model
from ...tensors import S32, S64, TensorInfo
from ..source import Network, with_terminals


def _narrow(info: TensorInfo) -> TensorInfo:
    return info.replace(dtype=S32) if info.dtype is S64 else info


def _narrowed(layer: Layer) -> Layer:
    narrow = layer.map_tensors(_narrow)
    return narrow.replace(output_type=S32) if isinstance(layer, ArgMinMax) else narrow


def backends_network(model: Model) -> Network:
    """The model's own layers. 64-bit integers are 32-bit, as Arm NN's ONNX parser makes them: no backend has more."""
    nodes = tuple(replace(node, layer=_narrowed(node.layer)) for node in model.nodes)
    tensors = {name: _narrow(info) for name, info in model.tensors.items()}
    return Network(with_terminals(replace(model, nodes=nodes, tensors=tensors)), "backends")
