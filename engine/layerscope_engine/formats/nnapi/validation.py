"""What Android checks before a driver sees a model. Each error names the operation and the operand."""

from collections.abc import Sequence

from layerscope_engine.base.errors import LayerscopeError

from .records import COMPUTED, Lifetime, NnapiModel, Operand, Operation
from .signatures import SIGNATURES, Parameter


def place(number: int, operation: Operation, side: str = "", position: int = 0) -> str:
    """Such as "operation 2 (ADD), input 1, operand 7"."""
    whole = f"operation {number} ({operation.kind})"
    if not side:
        return whole
    index = (operation.inputs if side == "input" else operation.outputs)[position]
    return f"{whole}, {side} {position}, operand {index}"


def _either(choices: Sequence[object]) -> str:
    *first, last = map(str, choices)
    return f"{', '.join(first)} or {last}" if first else last


def _range_text(operands: Sequence[Operand]) -> str:
    return f"There is no such operand: the model has {len(operands):,}, counted from 0."


def check_operation(number: int, operation: Operation, operands: Sequence[Operand]) -> None:
    """Its indices, and for an operation that the driver knows, the number and types of its operands."""
    sides = {"input": operation.inputs, "output": operation.outputs}
    for side, indices in sides.items():
        for position, index in enumerate(indices):
            if not 0 <= index < len(operands):
                raise LayerscopeError(_range_text(operands), place(number, operation, side, position))
    if not operation.outputs:
        raise LayerscopeError("It has no output operand.", place(number, operation))
    if not (signature := SIGNATURES.get(operation.kind)):
        return
    for side, forms in (("input", signature.forms_for(len(operation.inputs))), ("output", (signature.outputs,))):
        counts = sorted({count for form in forms for count in form.counts})
        if len(sides[side]) not in counts:
            given = f"{len(sides[side])} (operands {list(sides[side][:40])})"
            names = ", ".join(parameter.name for parameter in forms[0].parameters)
            wanted = f"{_either(counts)} {side} operand{'s' * (counts != [1])}"
            raise LayerscopeError(f"It takes {wanted}, not {given}. In order: {names}.", place(number, operation))
    own = signature.own_type(operation, operands)
    if own not in signature.types:
        at = place(number, operation, "output" if signature.typed_by_output else "input")
        raise LayerscopeError(f"It must be {_either(signature.types)}, not {own}.", at)
    for side, parameters in (("input", signature.bind(operation, operands)), ("output", signature.outputs.parameters)):
        for position, (parameter, index) in enumerate(zip(parameters, sides[side], strict=False)):
            if fault := _fault(parameter, operands[index], own):
                raise LayerscopeError(fault, place(number, operation, side, position))


def _fault(parameter: Parameter, operand: Operand, own: str) -> str:
    if operand.omitted and not parameter.optional:
        return f"The {parameter.name} is required, but the operand is NO_VALUE."
    if operand.type not in (types := parameter.types(own)):
        return f"The {parameter.name} must be {_either(types)} here, not {operand.type}."
    return ""


def _check_ends(graph: NnapiModel, what: str, indices: Sequence[int], lifetime: Lifetime) -> None:
    listed: set[int] = set()
    for position, index in enumerate(indices):
        at = f"the model's {what} {position}, operand {index}"
        if not 0 <= index < len(graph.operands):
            raise LayerscopeError(_range_text(graph.operands), at)
        if graph.operands[index].lifetime is not lifetime:
            raise LayerscopeError(f"Its lifetime must be {lifetime}, not {graph.operands[index].lifetime}.", at)
        if index in listed:
            raise LayerscopeError("It is listed twice.", at)
        listed.add(index)
    for index, operand in enumerate(graph.operands):
        if operand.lifetime is lifetime and index not in listed:
            raise LayerscopeError(f"It is a {lifetime}, but not among the model's {what}s.", f"operand {index}")


def _check_flow(graph: NnapiModel) -> None:
    """Each computed operand is written once, before it is read."""
    written: dict[int, int] = {}
    for number, operation in enumerate(graph.operations):
        for position, index in enumerate(operation.inputs):
            if graph.operands[index].lifetime in COMPUTED and index not in written:
                later = graph.writers.get(index)
                order = f"Operation {later} writes it only afterwards: list operations in the order that they run."
                message = "No operation writes it." if later is None else order
                raise LayerscopeError(message, place(number, operation, "input", position))
        for position, index in enumerate(operation.outputs):
            lifetime = graph.operands[index].lifetime
            if index in written or lifetime not in COMPUTED:
                twice = f"Operation {written.get(index)} writes it already."
                message = twice if index in written else f"A {lifetime} cannot be written."
                raise LayerscopeError(message, place(number, operation, "output", position))
            written[index] = number
    for position, index in enumerate(graph.outputs):
        if index not in written:
            raise LayerscopeError("No operation writes it.", f"the model's output {position}, operand {index}")


def validate(graph: NnapiModel) -> NnapiModel:
    if not graph.operations or not graph.outputs:
        raise LayerscopeError("An NNAPI model needs at least one operation and one output.")
    for number, operation in enumerate(graph.operations):
        check_operation(number, operation, graph.operands)
    _check_ends(graph, "input", graph.inputs, Lifetime.SUBGRAPH_INPUT)
    _check_ends(graph, "output", graph.outputs, Lifetime.SUBGRAPH_OUTPUT)
    _check_flow(graph)
    return graph
