"""The route on which only the backends are judged."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

from ...backends.rules import Rule
from ...layers import ArgMinMax, Layer, Model, StandIn
from ...tensors import S32, S64, TensorInfo
from ..source import Network, Objection, RouteOptions, Source, with_terminals

NO_LAYERS = Rule(
    "arrays.no-layers",
    must="An operator must come down to Arm NN's layers, with shapes that are fixed before the model runs.",
    got="{obstacle}",
    advice="Change it at export, or run that part outside Arm NN.",
    source="INetwork.hpp",
)


def narrow(info: TensorInfo) -> TensorInfo:
    """64-bit integers are 32-bit, as Arm NN's ONNX parser makes them: the backends compute with no more."""
    return info.replace(dtype=S32) if info.dtype is S64 else info


def _narrowed(layer: Layer) -> Layer:
    narrowed = layer.map_tensors(narrow)
    return narrowed.replace(output_type=S32) if isinstance(layer, ArgMinMax) else narrowed


@dataclass(frozen=True, eq=False, repr=False)
class ArraySource(Source):
    obstacles: Mapping[int | None, str]
    """Why an operator has no layers, by its index, where its kind is not the reason."""
    notes: tuple[str, ...]

    def network(self, model: Model, options: RouteOptions) -> Network:
        nodes = tuple(replace(node, layer=_narrowed(node.layer)) for node in model.nodes)
        tensors = {name: narrow(info) for name, info in model.tensors.items()}
        standing = {node.operator: node.operator_type for node in nodes if isinstance(node.layer, StandIn)}
        objections = tuple(
            Objection(NO_LAYERS(obstacle=self.obstacles[index]), index, kind)
            for index, kind in standing.items()
            if index in self.obstacles
        )
        return Network(with_terminals(replace(model, nodes=nodes, tensors=tensors)), "backends", objections, self.notes)
