"""Takes variables and further entry points out of a file: Arm NN's parser reads neither."""

from dataclasses import replace

from layerscope_engine.base.wording import counted
from layerscope_engine.formats.tflite import Operator
from layerscope_engine.formats.tflite.editing import calls_subgraph

from ..deviation import provided
from ..wiring import Change
from .editor import Editor

_STATEFUL = ("VAR_HANDLE", "READ_VARIABLE", "ASSIGN_VARIABLE", "CALL_ONCE")


def _variable(handle: Operator) -> str:
    return "/".join(filter(None, (handle.settings["container"], handle.settings["shared_name"])))


def _starts_at_zero(editor: Editor, call: Operator) -> bool:
    graph = editor.file.subgraphs[call.settings["init_subgraph_index"]]
    start = Editor(replace(editor.file, subgraphs=(graph,)))
    given = [operator.inputs[1] for _, operator in start.numbered("ASSIGN_VARIABLE")]
    return all(start.unpacked(index).buffer and not start.real_values(index).any() for index in given)


def _expose(editor: Editor, index: int, name: str, side: str) -> None:
    """Makes a tensor one of the "inputs" or "outputs"."""
    editor.tensors[index] = replace(editor.tensors[index], name=name)
    getattr(editor, side).append(index)
    for signature in editor.signatures:
        if not signature["subgraph_index"]:
            signature[side] = (*signature[side], {"name": name, "tensor_index": index})


def state_passed(count: int, start: str) -> Change:
    """Words the change that makes `count` tensors of state inputs and outputs. `start` names their first values."""
    return Change(
        f"Pass the state in and out, as {counted(count, 'more input')} and as many outputs",
        "Export the state as inputs and outputs in place of variables.",
        provided(f"The application must feed each NAME:out back as the next NAME:in, starting from {start}."),
    )


def state_outside(editor: Editor) -> Change | None:
    """Each variable that is read before it is written becomes an input, and its last value an output."""
    operators = editor.numbered(*_STATEFUL)
    names = {handle.outputs[0]: _variable(handle) for _, handle in editor.numbered("VAR_HANDLE")}
    others = [operator for operator in editor.graph.operators if operator.type not in _STATEFUL]
    if not names or any(names.keys() & set(operator.inputs) for operator in others):
        return None
    if any(operator.inputs and operator.inputs[0] not in names for _, operator in operators):
        return None
    first: dict[str, int] = {}
    latest: dict[str, tuple[int, int]] = {}
    for number, operator in operators:
        name = names[operator.inputs[0]] if operator.inputs else ""
        if operator.type == "ASSIGN_VARIABLE":
            latest[name] = number, operator.inputs[1]
        elif operator.type == "READ_VARIABLE" and name in latest:
            editor.copy(latest[name][1], operator.outputs[0])
        elif operator.type == "READ_VARIABLE":
            first[name], latest[name] = operator.outputs[0], (number, operator.outputs[0])
        editor.place(number)
    for name, index in first.items():
        number, last = latest[name]
        _expose(editor, index, f"{name}:in", "inputs")
        if last in editor.inputs or last in editor.outputs or editor.tensors[last].buffer:
            editor.tensors.append(replace(editor.tensors[last], buffer=None))
            editor.copy(last, last := len(editor.tensors) - 1)
            editor.place(number)
        _expose(editor, last, f"{name}:out", "outputs")
    editor.drops_subgraphs = True
    if not first:
        return Change("Drop the variables, which are never read before they are written", "Export it without them.")
    zero = all(_starts_at_zero(editor, call) for _, call in editor.numbered("CALL_ONCE"))
    return state_passed(len(first), "real zeros" if zero else "the values that the original's CALL_ONCE assigns")


def first_subgraph(editor: Editor) -> Change | None:
    if len(editor.file.subgraphs) == 1 or any(map(calls_subgraph, editor.graph.operators)):
        return None
    lost = [signature["signature_key"] for signature in editor.signatures if signature["subgraph_index"]]
    editor.signatures = [signature for signature in editor.signatures if not signature["subgraph_index"]]
    editor.drops_subgraphs = True
    change = Change("Keep only the first subgraph", "Export one file for each signature.")
    return replace(change, deviation=provided(f"These signatures are left out: {', '.join(lost)}.")) if lost else change
