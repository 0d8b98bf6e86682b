"""A record's type and descriptor as the catalogue has them."""

from collections.abc import Mapping
from typing import Any

from layerscope_engine import layers
from layerscope_engine.base.errors import LayerscopeError
from layerscope_engine.layers import LAYER_TYPES, Layer
from layerscope_engine.layers.descriptor import Descriptor
from layerscope_engine.tensors.values import shortest

from ..flatbuffer import Damaged
from ..flatbuffer.schema import NEWER
from .reader import needed
from .records import Record

_SUCCESSORS: dict[str, tuple[type[Layer], dict[str, str]]] = {
    "Abs": (layers.ElementwiseUnary, {"operation": "Abs"}),
    "Rsqrt": (layers.ElementwiseUnary, {"operation": "Rsqrt"}),
    "Addition": (layers.ElementwiseBinary, {"operation": "Add"}),
    "Subtraction": (layers.ElementwiseBinary, {"operation": "Sub"}),
    "Multiplication": (layers.ElementwiseBinary, {"operation": "Mul"}),
    "Division": (layers.ElementwiseBinary, {"operation": "Div"}),
    "Maximum": (layers.ElementwiseBinary, {"operation": "Maximum"}),
    "Minimum": (layers.ElementwiseBinary, {"operation": "Minimum"}),
    "Equal": (layers.Comparison, {"operation": "Equal"}),
    "Greater": (layers.Comparison, {"operation": "Greater"}),
    "Merger": (layers.Concat, {}),
    "ResizeBilinear": (layers.Resize, {"method": "Bilinear"}),
}
"""The layer that does the work of each deprecated one, with the fields that make it so."""
_WITHOUT_DESCRIPTOR = {"Gather", *(kind for kind, (_, fields) in _SUCCESSORS.items() if "operation" in fields)}
"""A Gather has none in files from before it had an axis."""
_RENAMED = {
    "activation_function": "function", "arg_min_max_function": "function",
    "transpose_weights_matrix": "transpose_weight_matrix",
}  # fmt: skip
_GROWING_FIELDS = {
    "Activation": "activation_function", "ElementwiseBinary": "operation", "ElementwiseUnary": "operation",
    "LogicalBinary": "operation",
}  # fmt: skip
"""The choices that a later release may add to. Any other unknown choice is damage."""


def newer_choice(record: Record) -> int | None:
    """Returns the number of the layer's function or operation, if the schema of 23.08 lacks it."""
    choice = (record.descriptor or {}).get(_GROWING_FIELDS.get(record.kind, ""), "")
    return int(choice.removeprefix(NEWER)) if choice.startswith(NEWER) else None


def is_newer(record: Record) -> bool:
    """Says whether the layer is of a later release, so that its meaning is not known."""
    return record.kind.startswith(NEWER) or newer_choice(record) is not None


def layer_type_of(record: Record) -> type[Layer]:
    return _SUCCESSORS[record.kind][0] if record.kind in _SUCCESSORS else LAYER_TYPES[record.kind]


def descriptor_of(record: Record) -> Descriptor:
    """Returns the descriptor that the file holds. A field that the format has no place for keeps its default."""
    descriptor_type = layer_type_of(record).descriptor_type
    if record.descriptor is None and descriptor_type.fields and record.kind not in _WITHOUT_DESCRIPTOR:
        raise Damaged(f"{record} lacks its descriptor")
    stored = record.descriptor or {}
    if "origins" in stored:
        fields = _split(record, stored)
    elif "view_origins" in stored:
        origins = _views(record, stored, "view_origins", stored, len(record.inputs))
        fields = {"concat_axis": stored["concat_axis"], "view_origins": origins}
    else:
        fields = {_RENAMED.get(name, name): _field(record, stored, name) for name in stored}
    for name, count in {"num_inputs": len(record.inputs), "num_outputs": len(record.outputs)}.items():
        if fields.get(name, count) != count:
            raise Damaged(f"the descriptor of {record} does not match its slots")
    if record.kind in _SUCCESSORS:
        fields |= _SUCCESSORS[record.kind][1]
    try:
        return descriptor_type.from_dict(fields)
    except LayerscopeError:
        raise Damaged(f"the descriptor of {record} holds an impossible value") from None


def _field(record: Record, stored: Mapping[str, Any], name: str) -> Any:
    value = needed(stored, name, record)
    if name in ("pad_list", "crops"):
        return [value[start : start + 2] for start in range(0, len(value), 2)]
    return shortest(value) if isinstance(value, float) else value


def _split(record: Record, stored: Mapping[str, Any]) -> dict[str, Any]:
    origins, count = needed(stored, "origins", record), len(record.outputs)
    return {
        "view_origins": _views(record, origins, "view_origins", origins, count),
        "view_sizes": _views(record, stored, "view_sizes", origins, count),
        "axis": stored["axis"] if stored["has_axis"] else None,
    }


def _views(record: Record, table: Mapping[str, Any], field: str, origins: Mapping[str, Any], count: int) -> list[Any]:
    rows = [needed(row, "data", record) for row in needed(table, field, record)]
    if {len(rows), origins["num_views"]} != {count} or {len(row) for row in rows} != {origins["num_dimensions"]}:
        raise Damaged(f"the views of {record} do not match its slots")
    return rows
