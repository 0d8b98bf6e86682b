"""What LiteRT demands of the operators that leave no layer to check: loops, branches, variables and the like."""

from layerscope_engine.base.errors import LayerscopeError

from .records import ABSENT, File, Operator, Subgraph

_COUNTS = {
    "VAR_HANDLE": (0, 1), "READ_VARIABLE": (1, 1), "ASSIGN_VARIABLE": (2, 0), "CALL_ONCE": (0, 0), "RFFT2D": (2, 1),
    "FILL": (2, 1), "BROADCAST_TO": (2, 1), "RANGE": (3, 1), "EMBEDDING_LOOKUP": (2, 1),
    **dict.fromkeys(["COMPLEX_ABS", "QUANTIZE", "DEQUANTIZE", "DENSIFY", "ZEROS_LIKE", "SQUEEZE"], (1, 1)),
}  # fmt: skip
"""How many inputs and outputs each has."""


def check_operators(file: File) -> None:
    """Raises a LayerscopeError for such an operator that does not fit its tensors, or the subgraphs that it calls."""
    for graph in file.subgraphs:
        for number, operator in enumerate(graph.operators):
            if not _has_its_tensors(operator, graph) or not _fits_its_subgraphs(operator, file):
                raise LayerscopeError(f"Operator {number} ({operator.kind}) has other tensors than it needs.")


def _has_its_tensors(operator: Operator, graph: Subgraph) -> bool:
    if operator.type not in _COUNTS:
        return True
    if (len(operator.inputs), len(operator.outputs)) != _COUNTS[operator.type] or ABSENT in operator.inputs:
        return False
    shapes = [graph.tensors[index].shape for index in operator.inputs]
    if operator.type == "RFFT2D":
        return len(shapes[0]) >= 2 and all(shapes[0]) and shapes[1] == (2,)
    scalars = {"FILL": shapes[1:], "RANGE": shapes}.get(operator.type, [])
    return all(shape in ((), (1,)) for shape in scalars)


def _fits_its_subgraphs(operator: Operator, file: File) -> bool:
    given, made = len(operator.inputs), len(operator.outputs)
    match operator.type:
        case "WHILE" if given != made:
            return False
        case "WHILE":
            calls = {"cond": (given, 1), "body": (given, made)}
        case "IF":
            calls = dict.fromkeys(["then", "else"], (given - 1, made))
        case "CALL_ONCE":
            calls = {"init": (0, 0)}
        case _:
            return True
    counts = {number: (len(graph.inputs), len(graph.outputs)) for number, graph in enumerate(file.subgraphs)}
    are_right = all(counts.get(operator.settings[f"{role}_subgraph_index"]) == both for role, both in calls.items())
    return are_right and ABSENT not in operator.inputs
