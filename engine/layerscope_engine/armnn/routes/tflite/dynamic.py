"""Dynamic tensors: those whose shapes LiteRT learns only in a run. One is enough for it to decline Arm NN's delegate.

The tables hold for TensorFlow Lite 2.14, the release that Debian builds the delegate with.
"""

from collections.abc import Iterator, Mapping

from layerscope_engine.formats.tflite import ABSENT, File, Operator, Subgraph, Tensor

_SHAPED_BY_INPUTS = {
    **dict.fromkeys(
        [
            "RESHAPE", "TILE", "PAD", "PADV2", "MIRROR_PAD", "TRANSPOSE", "MEAN", "SUM", "REDUCE_MAX", "REDUCE_MIN",
            "REDUCE_PROD", "REDUCE_ANY", "REDUCE_ALL", "ARG_MAX", "ARG_MIN", "EXPAND_DIMS", "RESIZE_BILINEAR",
            "RESIZE_NEAREST_NEIGHBOR", "BROADCAST_TO", "TOPK_V2", "SEGMENT_SUM", "RFFT2D", "SPARSE_TO_DENSE",
            "ONE_HOT",
        ],
        (1,),
    ),
    **dict.fromkeys(["SLICE", "SPLIT_V", "SPACE_TO_BATCH_ND", "BATCH_TO_SPACE_ND"], (1, 2)),
    **dict.fromkeys(["SCATTER_ND", "NON_MAX_SUPPRESSION_V4", "NON_MAX_SUPPRESSION_V5"], (2,)),
    "STRIDED_SLICE": (1, 2, 3),
    **dict.fromkeys([f"UNSORTED_SEGMENT_{how}" for how in ("SUM", "PROD", "MAX", "MIN")], (1, 2)),
    **dict.fromkeys(["FILL", "SPLIT", "RANDOM_UNIFORM", "RANDOM_STANDARD_NORMAL", "CONV_3D_TRANSPOSE"], (0,)),
    "MULTINOMIAL": (0, 1),
    "RANGE": (0, 1, 2),
}  # fmt: skip
"""The inputs whose values decide an output's shape, and have to be known when the operator is prepared."""
_SHAPED_BY_CONSTANTS = {"WHERE": (0,), "TRANSPOSE_CONV": (0,)}
"""These kernels accept only true constants there."""
_COMPUTED_EARLY = {
    "MUL", "GATHER", "RESHAPE", "REDUCE_PROD", "TILE", "BROADCAST_ARGS", "RANGE", "CONCATENATION", "STRIDED_SLICE",
}  # fmt: skip
"""Given known values, these compute their results while they are prepared. SHAPE and RANK always do."""


def dynamic_operators(file: File, number: int = 0, callers: tuple[int, ...] = ()) -> Iterator[int]:
    """The indices of a subgraph's operators that have a dynamic output."""
    graph = file.subgraphs[number]
    constant, known = _constants(graph), known_early(graph)
    for index, operator in enumerate(graph.operators):
        inputs, outputs = ([graph.tensors[n] for n in side] for side in (operator.inputs, operator.outputs))
        if operator.type == "SLICE" and all(tensor.shape and not _is_open(tensor) for tensor in outputs):
            continue  # It keeps the shape that the file gives.
        if (
            operator.type == "UNIQUE"
            or (operator.type in ("SLICE", "TOPK_V2") and any(map(_is_open, inputs[:1])))
            or (operator.type == "READ_VARIABLE" and not all(tensor.shape for tensor in outputs))
            or not known.issuperset(_inputs_at(operator, _SHAPED_BY_INPUTS))
            or not constant.issuperset(_inputs_at(operator, _SHAPED_BY_CONSTANTS))
            or _calls_dynamic_subgraph(file, graph, operator, (*callers, number))
        ):
            yield index


def _is_open(tensor: Tensor) -> bool:
    return -1 in tensor.shape_signature


def _constants(graph: Subgraph) -> set[int]:
    return {index for index, tensor in enumerate(graph.tensors) if tensor.buffer or not tensor.size} | {ABSENT}


def known_early(graph: Subgraph) -> set[int]:
    """The tensors whose values LiteRT has before the first run."""
    known = _constants(graph)
    for operator in graph.operators:
        if operator.type in ("SHAPE", "RANK") or (operator.type in _COMPUTED_EARLY and known >= {*operator.inputs}):
            known.update(operator.outputs)
    return known


def called_with_other_shapes(file: File) -> set[int]:
    """The subgraphs of loops and branches whose inputs LiteRT resizes to what the caller passes."""
    found = set()
    for graph in file.subgraphs:
        for operator in (operator for operator in graph.operators if operator.type in ("WHILE", "IF")):
            passed = operator.inputs[1:] if operator.type == "IF" else operator.inputs
            shapes = [graph.tensors[index].shape for index in passed if index != ABSENT]
            for name, number in operator.settings.items():
                if name.endswith("subgraph_index") and 0 < number < len(file.subgraphs):
                    called = file.subgraphs[number]
                    if shapes != [called.tensors[index].shape for index in called.inputs]:
                        found.add(number)
    return found


def _inputs_at(operator: Operator, positions: Mapping[str, tuple[int, ...]]) -> list[int]:
    return [operator.inputs[at] for at in positions.get(operator.type, ()) if at < len(operator.inputs)]


def _calls_dynamic_subgraph(file: File, graph: Subgraph, operator: Operator, callers: tuple[int, ...]) -> bool:
    """A loop's body or a branch is dynamic if a tensor in it is, or if it gives other shapes than were passed on."""
    if operator.type not in ("WHILE", "IF"):
        return False
    names = ["body_subgraph_index"] if operator.type == "WHILE" else ["then_subgraph_index", "else_subgraph_index"]
    called = [operator.settings[name] for name in names]
    if not all(0 <= number < len(file.subgraphs) and number not in callers for number in called):
        return False
    shapes = {tuple(file.subgraphs[n].tensors[index].shape for index in file.subgraphs[n].outputs) for n in called}
    if operator.type == "WHILE":
        shapes.add(tuple(graph.tensors[index].shape for index in operator.inputs if index != ABSENT))
    return len(shapes) > 1 or any(next(dynamic_operators(file, n, callers), None) is not None for n in called)
