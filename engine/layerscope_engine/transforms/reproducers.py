"""One layer or operator as a .tflite file that holds none of the user's weights or names."""

import contextlib
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from layerscope_engine import layers
from layerscope_engine.base.errors import LayerscopeError
from layerscope_engine.formats.tflite import ABSENT, Buffer, File, Operator, Subgraph, Tensor, lower, schema
from layerscope_engine.formats.tflite.editing import calls_subgraph, import_alone, renumbered, touched
from layerscope_engine.formats.tflite.emitting import file_of
from layerscope_engine.formats.tflite.importer import LiteRtImporter
from layerscope_engine.formats.tflite.records import STORAGE
from layerscope_engine.layers import Layer
from layerscope_engine.support import PLUMBING, TARGETS, PlanOptions, backends_of, route_of, support

from .fixes.tflite.editor import UNPACKING

MAX_BYTES = 256 << 20
"""Of the made-up constants in a file."""
_MOST_PARAMETERS = 32
_READ_OPTIONS = ("TFLite_Detection_PostProcess", "MaxPool3D", "AveragePool3D", "Convolution2DTransposeBias")
"""The custom operators whose options are known to hold only numbers."""


class _MadeUp:
    """Seeded values. Wide integers may be indices or axes, so they are 0."""

    def __init__(self) -> None:
        self._random, self._left = np.random.default_rng(0), MAX_BYTES

    def __call__(self, size: int, storage: str) -> bytes:
        dtype = np.dtype(storage)
        self._left -= size * dtype.itemsize
        if self._left < 0:
            raise LayerscopeError(f"Its constants take more than {MAX_BYTES >> 20} MiB.")
        if dtype.kind == "f":
            return (self._random.random(size, np.float32) - 0.5).astype(dtype).tobytes()
        is_quantised = dtype.kind in "iu" and dtype.itemsize <= 2
        return self._random.bytes(size * dtype.itemsize) if is_quantised else bytes(size * dtype.itemsize)


def verdicts_of(layer: Layer) -> dict[str, tuple[str, ...]]:
    """Each backend's status on each target, followed by the ids of its reasons and warnings."""
    verdicts = (support(layer, backend, target) for backend in backends_of(None) for target in TARGETS)
    return {f"{v.backend}/{v.target.name}": (v.status.value, *(f.id for f in v.reasons + v.cautions)) for v in verdicts}


def file_with(layer: Layer) -> File:
    """A file that Arm NN's parser reads as this layer, or as one that every backend judges alike."""
    made_up = _MadeUp()
    file = file_of(layer, lambda info: made_up(info.size, info.dtype.storage))
    model = lower(file)
    network = route_of(model, "parser").network(model, PlanOptions.of())
    for objection in (objection for objection in network.objections if objection.fatal):
        raise LayerscopeError(f"Arm NN's parser would stop before any backend is asked. {objection.finding}")
    wanted = verdicts_of(layer)
    parsed = [node.layer for node in network.graph.nodes if node.layer.kind not in PLUMBING]
    if not any(verdicts_of(other) == wanted for other in parsed if other.kind == layer.kind):
        raise LayerscopeError(f"Arm NN's parser would make another {layer.kind} of a file, with another verdict.")
    return file


def stand_in(file: File, number: int) -> Layer:
    """For an operator that leaves no layer, such as DENSIFY."""
    graph = file.subgraphs[0]
    operator, meaning = graph.operators[number], LiteRtImporter(graph)
    inputs, outputs = (
        [meaning.describe(i) for i in side if i != ABSENT] for side in (operator.inputs, operator.outputs)
    )
    return layers.StandIn(inputs=tuple(inputs), outputs=tuple(outputs))


def _needed(graph: Subgraph, number: int) -> list[Operator]:
    """An operator, after those that only decompress its constants."""
    makers = {index: operator for operator in graph.operators[:number] for index in operator.outputs}

    def unpacking(index: int) -> list[Operator] | None:
        maker = makers.get(index)
        if not maker or maker.type not in UNPACKING or not maker.inputs:
            return [] if index != ABSENT and graph.tensors[index].buffer else None
        earlier = unpacking(maker.inputs[0])
        return None if earlier is None else [*earlier, maker]

    operator = graph.operators[number]
    return [*(o for index in dict.fromkeys(operator.inputs) for o in unpacking(index) or ()), operator]


def _parameters(operator: Operator, graph: Subgraph) -> Iterator[int]:
    """The small constants that say how the operator works, such as its axes, and are no data."""
    model, meaning, indices = import_alone(operator, graph.tensors)
    is_opaque = any(isinstance(node.layer, layers.StandIn | layers.ReverseV2) for node in model.nodes)
    data = {value for node in model.nodes for value in node.inputs} | {*model.outputs}
    for position, value in meaning.values.items():
        tensor = graph.tensors[indices[position]]
        is_whole = tensor.type in ("INT32", "INT64") and not (tensor.quantization and tensor.quantization.scale)
        is_exponent = operator.type == "POW" and tensor.size == 1
        is_parameter = value not in data or is_exponent or (is_opaque and is_whole)
        if is_parameter and tensor.size <= _MOST_PARAMETERS and operator.type not in UNPACKING:
            yield indices[position]


def _anonymous(tensor: Tensor, name: str, made_up: _MadeUp | None) -> Tensor:
    """A sparse tensor stays one in form, but stores every value: where the zeros were is the user's too."""
    scales = tensor.quantization and replace(tensor.quantization, min=(), max=(), details_type="NONE", details=None)
    tensor = replace(tensor, name=name, quantization=scales)
    if not tensor.buffer:
        return tensor
    if not made_up:
        return replace(tensor, buffer=Buffer.of(bytes(tensor.buffer.read()[: tensor.nbytes])))
    levels = tuple({"format": "DENSE", "dense_size": size} for size in tensor.shape)
    sparsity = tensor.sparsity and {"traversal_order": range(len(levels)), "block_map": (), "dim_metadata": levels}
    values = made_up(tensor.size, STORAGE[tensor.type]) if tensor.type in STORAGE else made_up(tensor.buffer.size, "?")
    return replace(tensor, buffer=Buffer.of(values), sparsity=sparsity)


def excerpt(file: File, number: int) -> File:
    """One of a file's operators, with the options, shapes and quantisation that it has there."""
    graph = file.subgraphs[0]
    *earlier, operator = _needed(graph, number)
    if calls_subgraph(operator) or not operator.outputs:
        raise LayerscopeError(f"{operator.kind} has no meaning without other parts of the model.")
    indices = {i: n for n, i in enumerate(dict.fromkeys(i for o in (*earlier, operator) for i in touched(o)))}
    kept, made_up = set[int](), _MadeUp()
    with contextlib.suppress(LayerscopeError):
        kept.update(_parameters(operator, graph))
    tensors = [_anonymous(graph.tensors[i], f"tensor_{n}", None if i in kept else made_up) for i, n in indices.items()]
    table = operator.options_table or schema.options_table(operator.type)
    texts = [field.name for field in (schema.layout(table) if table else ()) if field.kind == "string"]
    operator = replace(
        operator,
        options=operator.options and {**operator.options, **dict.fromkeys(texts, "")},
        custom_options=operator.custom_options if operator.kind in _READ_OPTIONS else b"",
    )
    operators = [replace(renumbered(o, indices), debug_metadata_index=-1) for o in (*earlier, operator)]
    made = {index for o in operators for index in o.outputs + o.intermediates}
    fed = [n for n, t in enumerate(tensors) if n not in made and t.size and not t.buffer and not t.is_variable]
    return File((Subgraph(tuple(tensors), tuple(operators), tuple(fed), operators[-1].outputs),))
