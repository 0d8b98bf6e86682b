"""The route on which only the backends are judged."""

from dataclasses import replace

from layerscope_engine.formats.array_source import ArraySource
from layerscope_engine.graph import Model
from layerscope_engine.layers import ArgMinMax, Layer, Reshape, StandIn
from layerscope_engine.support import Network, Objection, PlanOptions, Rule
from layerscope_engine.support.routes import BACKENDS_ALONE, ROUTES
from layerscope_engine.tensors import S32, S64, TensorInfo

from .terminals import with_terminals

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


def _notes(model: Model) -> tuple[str, ...]:
    has_front_end = any(route.format == model.source.format and route.name != BACKENDS_ALONE for route in ROUTES)
    if not (has_front_end and model.is_edited):
        return ()
    return (
        f"This copy has changes that no {model.source.format} file holds yet, so the front end is not judged. "
        "Make them at export, and plan the new file.",
    )


def of_layers(model: Model, options: PlanOptions) -> Network:
    """Takes a model's layers just as they are."""
    return Network(with_terminals(model), notes=_notes(model))


def of_arrays(model: Model, options: PlanOptions) -> Network:
    """Takes the layers that ONNX's or torch's operators came down to, with tensors that Arm NN can hold."""
    source = model.source
    assert isinstance(source, ArraySource)
    nodes = tuple(replace(node, layer=_with_usable_tensors(node.layer)) for node in model.nodes)
    tensors = {name: _usable(info) for name, info in model.tensors.items()}
    standing = {node.operator: node.operator_type for node in nodes if isinstance(node.layer, StandIn)}
    objections = tuple(
        Objection(NO_LAYERS(obstacle=source.obstacles[index]), index, kind)
        for index, kind in standing.items()
        if index in source.obstacles
    )
    graph = with_terminals(replace(model, nodes=nodes, tensors=tensors))
    return Network(graph, objections, (*source.notes, *_notes(model)))
