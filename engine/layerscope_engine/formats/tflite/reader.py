"""Reads a .tflite file into records, and refuses one that makes no sense. Weights stay in the file."""

import math
from collections.abc import Mapping
from typing import Any, NoReturn

from layerscope_engine.base.errors import LayerscopeError, brief
from layerscope_engine.base.files import PathLike, checked_path
from layerscope_engine.tensors.values import MAX_ELEMENTS, MAX_RANK

from ..flatbuffer import Damaged, Decoder, item, opened
from . import schema
from .records import ABSENT, Buffer, File, Operator, Quantization, Subgraph, Tensor

Table = Mapping[str, Any]


def read_file(path: PathLike) -> File:
    """Returns the records of a .tflite file."""
    file = checked_path(path)
    with opened(file, schema.SCHEMA) as decoder:
        if decoder.stream.read(8)[4:] != schema.IDENTIFIER:
            raise LayerscopeError(f"{file} is not a TfLite model: it lacks the format's mark, TFL3.")
        return _Reader(decoder).file()


class _Reader:
    def __init__(self, decoder: Decoder) -> None:
        self.decoder, self.origin = decoder, decoder.origin
        self.model = decoder.root()
        self.buffers = [self._buffer(table) for table in self.model["buffers"]] or [None]

    def file(self) -> File:
        model = self.model
        if not model["subgraphs"]:
            raise Damaged("it holds no graph")
        return File(
            tuple(self._subgraph(table) for table in model["subgraphs"]),
            model["description"],
            tuple((entry["name"], item(self.buffers, entry["buffer"], "buffer")) for entry in model["metadata"]),
            model["signature_defs"],
            tuple(item(self.buffers, index, "buffer") for index in model["metadata_buffer"]),
            self.origin,
            tuple(sorted(self.decoder.newer)),
        )

    def _stretch(self, inside: range, offset: int, size: int) -> range:
        """Returns where some bytes lie. An offset above 1 points after the flatbuffer."""
        return self.decoder.within(offset, size) if offset > 1 else inside or range(0)

    def _buffer(self, table: Table) -> Buffer | None:
        stretch = self._stretch(table["data"], table["offset"], table["size"])
        return self.decoder.buffer(stretch, outside=table["offset"] > 1) if stretch else None

    def _subgraph(self, table: Table) -> Subgraph:
        graph = Subgraph(
            **{
                **table,
                "tensors": tuple(map(self._tensor, table["tensors"])),
                "operators": tuple(map(self._operator, table["operators"])),
            }
        )
        _check_connections(graph)
        return graph

    def _refuse_external(self, tensor: Table) -> NoReturn:
        """Raises the error for a tensor whose values are in another file."""
        name, wanted = brief(tensor["name"]), tensor["external_buffer"]
        for external in self.model["external_buffers"]:
            if external["id"] == wanted:
                group = item(self.model["external_buffer_groups"], external["group"], "group of external buffers")
                raise LayerscopeError(
                    f"{self.origin.path} keeps the values of tensor {name} in an external buffer, in "
                    f"{brief(group['name'])}. Neither layerscope nor Arm NN's parser reads those: export the model "
                    "with its weights inside."
                )
        raise Damaged(f"tensor {name} refers to external buffer {wanted:,}, which it does not list")

    def _tensor(self, table: Table) -> Tensor:
        if table["external_buffer"]:
            self._refuse_external(table)
        scales = table["quantization"] and Quantization(**table["quantization"])
        if scales and scales.details_type in schema.SCALES_IN_TENSORS:
            self.decoder.newer.add(scales.details_type)
        fields = {**table, "quantization": scales, "buffer": item(self.buffers, table["buffer"], "buffer")}
        del fields["external_buffer"]
        tensor = Tensor(**fields)
        for shape in (tensor.shape, tensor.shape_signature):
            is_huge = len(shape) > MAX_RANK or abs(math.prod(filter(None, shape))) > MAX_ELEMENTS
            if is_huge or min(shape, default=0) < -1:
                raise Damaged(f"tensor {brief(tensor.name)} has the impossible shape {brief(shape)}")
        if tensor.buffer and not tensor.sparsity and tensor.buffer.size < tensor.nbytes:
            raise Damaged(f"tensor {brief(tensor.name)} needs {tensor.nbytes:,} bytes, but has {tensor.buffer.size:,}")
        if scales and not (math.isfinite(sum(scales.scale)) and max(map(abs, scales.zero_point), default=0) < 1 << 31):
            raise Damaged(f"tensor {brief(tensor.name)} has an impossible scale or zero point")
        return tensor

    def _operator(self, table: Table) -> Operator:
        code = item(self.model["operator_codes"], table["opcode_index"], "operator code")
        kind = schema.enumeration("BuiltinOperator").name(max(code["builtin_code"], code["deprecated_builtin_code"]))
        union = "builtin_options" if table["builtin_options2"] is None else "builtin_options2"
        unusual = table[union] is not None and table[f"{union}_type"] != schema.options_table(kind)
        custom = self._stretch(
            table["custom_options"], table["large_custom_options_offset"], table["large_custom_options_size"]
        )
        return Operator(
            kind, table["inputs"], table["outputs"], table[union], code["version"], code["custom_code"],
            self.decoder.copy(custom), table["intermediates"], table[f"{union}_type"] if unusual else "",
            table["mutating_variable_inputs"], table["debug_metadata_index"],
        )  # fmt: skip


def _check_connections(graph: Subgraph) -> None:
    for index in graph.inputs + graph.outputs:
        item(graph.tensors, index, "tensor")
    read: set[int] = set()
    for number, operator in enumerate(graph.operators):
        read.update(operator.inputs)
        for index in operator.inputs + operator.intermediates:
            if index != ABSENT:
                item(graph.tensors, index, "tensor")
        for index in operator.outputs:
            tensor = item(graph.tensors, index, "tensor")
            if index in read and not tensor.is_variable:
                raise Damaged(f"tensor {brief(tensor.name)} is read before operator {number} writes it")
