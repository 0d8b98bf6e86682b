"""The route on which only the backends are judged."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

from ...backends.rules import Rule
from ...layers import ArgMinMax, Layer, Model, Reshape, StandIn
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


def _usable(info: TensorInfo) -> TensorInfo:
    """A scalar is a vector of one, since many layers do not load with one."""
    return narrow(info if info.rank or info.unranked else info.replace(shape=(1,)))


def _with_usable_tensors(layer: Layer) -> Layer:
    changed = layer.map_tensors(_usable)
    if isinstance(changed, Reshape):
        return changed.replace(target_shape=changed.output.shape) if not layer.results[0].rank else changed
    return changed.replace(output_type=S32) if isinstance(layer, ArgMinMax) else changed


@dataclass(frozen=True, eq=False, repr=False)
class ArraySource(Source):
    obstacles: Mapping[int | None, str]
    """Why an operator has no layers, by its index, where its kind is not the reason."""
    notes: tuple[str, ...]

    def network(self, model: Model, options: RouteOptions) -> Network:
        nodes = tuple(replace(node, layer=_with_usable_tensors(node.layer)) for node in model.nodes)
        tensors = {name: _usable(info) for name, info in model.tensors.items()}
        standing = {node.operator: node.operator_type for node in nodes if isinstance(node.layer, StandIn)}
        objections = tuple(
            Objection(NO_LAYERS(obstacle=self.obstacles[index]), index, kind)
            for index, kind in standing.items()
            if index in self.obstacles
        )
        return Network(with_terminals(replace(model, nodes=nodes, tensors=tensors)), "backends", objections, self.notes)
