"""Reads a .armnn file into records, and refuses one that makes no sense. Weights stay in the file."""

import heapq
import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from layerscope_engine.base.errors import LayerscopeError, brief
from layerscope_engine.tensors import QSYMM16, QU8, UNKNOWN, DataType, TensorInfo
from layerscope_engine.tensors.info import MAX_ARMNN_RANK
from layerscope_engine.tensors.values import MAX_ELEMENTS

from ..flatbuffer import Damaged, Decoder, item
from .records import Connection, File, Record, Stored, label
from .schema import SCHEMA

Table = Mapping[str, Any]

_DATA_TYPES = {dtype.value: dtype for dtype in DataType} | {"QuantisedAsymm8": QU8, "QuantisedSymm16": QSYMM16}
_WIDTHS = {"ByteData": 1, "ShortData": 2, "IntData": 4, "LongData": 8}
_NO_RANK, _SCALAR = 0, 2  # Values of Arm NN's Dimensionality.
_TERMINAL_SLOTS = {"Input": (0, 1), "Constant": (0, 1), "Output": (1, 0)}


def needed(table: Table, field: str, owner: object) -> Any:
    """Returns a table, a vector or a string that every serializer writes."""
    if table[field] is None:
        raise Damaged(f"{owner} lacks its {field.replace('_', ' ')}")
    return table[field]


def read_records(decoder: Decoder) -> File:
    """Returns the records of an opened .armnn file."""
    root = decoder.root()
    versions = root["feature_versions"] or SCHEMA.defaults("FeatureCompatibilityVersions")
    tables = [_Layer(position, table) for position, table in enumerate(needed(root, "layers", "it"))]
    if not tables:
        raise Damaged("it holds no layers")
    positions = {table.base["index"]: table.position for table in tables}
    if len(positions) < len(tables):
        raise Damaged("two of its layers have the same index")
    layers = tuple(table.record(positions, decoder) for table in tables)

    def listed(kind: str, field: str) -> tuple[int, ...]:
        """The first scheme lists the layers' indices, and the second their binding ids."""
        own = [table for table in tables if table.kind == kind]
        by_id = {t.binding if versions["binding_ids_scheme"] else t.base["index"]: t.position for t in own}
        ids = needed(root, field, "it")
        if sorted(ids) != sorted(by_id) or len({table.binding for table in own}) < len(own):
            raise Damaged(f"its list of {kind.lower()}s does not match its {kind} layers")
        return tuple(by_id[number] for number in ids)

    return File(
        layers, _running_order(layers), listed("Input", "input_ids"), listed("Output", "output_ids"),
        bool(versions["constant_tensors_as_inputs"]), bool(versions["weights_layout_scheme"]), decoder.origin,
    )  # fmt: skip


class _Layer:
    """One layer's table."""

    def __init__(self, position: int, wrapper: Table) -> None:
        self.position, self.kind = position, wrapper["layer_type"].removesuffix("Layer")
        owner = label(position, "")
        self.table = needed(wrapper, "layer", owner)
        self.base = needed(self.table, "base", owner)
        self.binding = self.base.get("layer_binding_id")
        if self.binding is not None:
            self.base = needed(self.base, "base", owner)
        self.name = needed(self.base, "layer_name", owner)
        self.label = label(position, self.name)

    def record(self, positions: Mapping[int, int], decoder: Decoder) -> Record:
        inputs = tuple(self._connection(slot, positions) for slot in self._slots("input_slots"))
        outputs = tuple(self._info(needed(slot, "tensor_info", self.label)) for slot in self._slots("output_slots"))
        if (len(inputs), len(outputs)) != _TERMINAL_SLOTS.get(self.kind, (len(inputs), len(outputs))):
            raise Damaged(f"{self.label} has other slots than any {self.kind} layer has")
        members = {name: self._constant(table, decoder) for name, table in self._members()}
        return Record(
            self.position, self.base["index"], self.kind, self.name, inputs, outputs, self.table.get("descriptor"),
            members,
        )  # fmt: skip

    def _slots(self, field: str) -> Sequence[Table]:
        slots: Sequence[Table] = needed(self.base, field, self.label)
        if [slot["index"] for slot in slots] != list(range(len(slots))):
            raise Damaged(f"the {field.replace('_', ' ')} of {self.label} are not numbered in order")
        return slots

    def _connection(self, slot: Table, positions: Mapping[int, int]) -> Connection:
        index, source_slot = needed(slot, "connection", self.label)
        if index not in positions:
            raise Damaged(f"{self.label} reads a layer with the index {index:,}, which none has")
        seen_as = self._info(needed(slot, "overridden_tensor_info", self.label)) if slot["is_overridden"] else None
        return Connection(positions[index], source_slot, seen_as)

    def _members(self) -> Iterator[tuple[str, Table]]:
        for name, table in (self.table.get("input_params") or self.table).items():
            if table is not None and name not in ("base", "descriptor"):
                yield name, table

    def _shape(self, table: Table) -> tuple[int, ...] | None:
        if table["dimensionality"] in (_NO_RANK, _SCALAR):
            return () if table["dimensionality"] == _SCALAR else None
        sizes = needed(table, "dimensions", f"a tensor of {self.label}")
        known = [True] * len(sizes) if table["dimension_specificity"] is None else table["dimension_specificity"]
        if len(known) != len(sizes) or len(sizes) > MAX_ARMNN_RANK or math.prod(filter(None, sizes)) > MAX_ELEMENTS:
            raise Damaged(f"a tensor of {self.label} has the impossible shape {brief(sizes)}")
        shape = tuple(size if is_known else UNKNOWN for size, is_known in zip(sizes, known, strict=True))
        return shape or None  # An output slot whose tensor was never set has no dimensions.

    def _info(self, table: Table, *, constant: bool = False) -> TensorInfo:
        """The serializer never sets the table's own `is_constant`, and the deserializer never reads it."""
        shape, dtype = self._shape(table), _DATA_TYPES.get(table["data_type"])
        if dtype is None:
            raise Damaged(f"a tensor of {self.label} has an unknown data type")
        if table["quantization_scales"] and shape:
            encoding = {"scales": table["quantization_scales"], "quantization_dim": table["quantization_dim"]}
        else:
            encoding = {"scale": table["quantization_scale"], "offset": table["quantization_offset"]}
        try:
            return TensorInfo(shape, dtype, constant=constant, **encoding)
        except LayerscopeError:
            raise Damaged(f"a tensor of {self.label} has an impossible shape or scale") from None

    def _constant(self, table: Table, decoder: Decoder) -> Stored:
        owner = f"a constant of {self.label}"
        info = self._info(needed(table, "info", owner), constant=True)
        if table["data_type"] == "NONE":
            raise Damaged(f"{owner} has no values. Arm NN's serializer leaves out those of BFloat16")
        stretch = needed(needed(table, "data", owner), "data", owner)
        if not info.is_static or _WIDTHS[table["data_type"]] != info.dtype.itemsize:
            raise Damaged(f"{owner} is {info}, which its values do not fit")
        if len(stretch) != info.nbytes:
            raise Damaged(f"{owner} needs {info.nbytes:,} bytes, but has {len(stretch):,}")
        return Stored(info, decoder.buffer(stretch))


def _running_order(layers: Sequence[Record]) -> tuple[int, ...]:
    readers: list[list[int]] = [[] for _ in layers]
    for record in layers:
        for connection in record.inputs:
            source = layers[connection.source]
            item(source.outputs, connection.slot, f"{source}'s output")
            readers[source.position].append(record.position)
    waiting = [len(record.inputs) for record in layers]
    ready = [record.position for record in layers if not record.inputs]
    order = []
    while ready:
        order.append(heapq.heappop(ready))
        for reader in readers[order[-1]]:
            waiting[reader] -= 1
            if not waiting[reader]:
                heapq.heappush(ready, reader)
    if len(order) < len(layers):
        raise Damaged(f"{next(record for record in layers if waiting[record.position])} depends on a cycle of layers")
    return tuple(order)
