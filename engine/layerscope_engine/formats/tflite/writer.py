"""Records to the bytes of a .tflite file."""

import io
import zipfile
from collections.abc import Mapping
from dataclasses import fields, replace
from typing import Any

from layerscope_engine.base import writing
from layerscope_engine.base.errors import LayerscopeError
from layerscope_engine.base.file_kinds import Kind
from layerscope_engine.base.files import PathLike
from layerscope_engine.base.origin import Origin
from layerscope_engine.base.writing import Pieces

from ..flatbuffer import encode_in_pieces
from . import schema
from .records import Buffer, File, Operator, Subgraph, Tensor

MAX_BYTES = 2**31 - 2**24
"""Of weights. A flatbuffer ends at 2 GB, and Arm NN's parser reads nothing after it."""
_LAST_OLD_CODE = 127

Table = Mapping[str, Any]


def to_bytes(file: File) -> bytes:
    """Encodes the records, with their metadata and any files attached to the original, such as labels."""
    return b"".join(_encoded(file))


def _encoded(file: File) -> Pieces:
    """Returns the file in pieces, so that writing it holds one buffer of weights at a time."""
    if any(table in schema.SCALES_IN_TENSORS for table in file.newer):
        raise LayerscopeError(
            "The model cannot be written back with changes: its quantisation keeps scales in other tensors, which "
            "layerscope does not track."
        )
    if file.newer:
        raise LayerscopeError(
            f"The model cannot be written back: fields of a newer schema in its {file.newer[0]} would be lost."
        )
    pieces = encode_in_pieces(schema.SCHEMA, _Tables().model(file), schema.IDENTIFIER)
    return _with_attachments(pieces, file.origin) if file.origin else pieces


def write_file(file: File, path: PathLike, *, unchanged: bool = False) -> None:
    """Writes the records, but never over their own file. An `unchanged` file that encoding would spoil is copied."""
    data: bytes | Pieces
    if unchanged and file.newer and file.origin:
        with file.origin.open() as stream:
            data = stream.read()
    else:
        data = _encoded(file)
    writing.write_file(path, data, Kind.TFLITE, inputs=[file.origin.path] if file.origin else [])


def _with_attachments(pieces: Pieces, origin: Origin) -> Pieces:
    """Appends the original's associated files, which are a zip archive at a model's end."""
    with origin.open() as stream:
        if zipfile.is_zipfile(stream):
            result = io.BytesIO()
            result.writelines(pieces)
            try:
                with zipfile.ZipFile(stream) as source, zipfile.ZipFile(result, "a") as copy:
                    if sum(entry.file_size for entry in source.infolist()) > MAX_BYTES:
                        raise LayerscopeError(f"The files attached to {origin.path} are too large to copy.")
                    for entry in source.infolist():
                        copy.writestr(entry, source.read(entry))
            except zipfile.BadZipFile as error:
                raise LayerscopeError(f"The files attached to {origin.path} are corrupt: {error}.") from None
            return [result.getbuffer()]
    return pieces


def _as_table(record: Any) -> dict[str, Any]:
    return {field.name: getattr(record, field.name) for field in fields(record)}


def _with_empty_constants(graph: Subgraph) -> list[Tensor]:
    """The tensors, with a buffer of no bytes for each empty constant. Without one, LiteRT takes it for computed."""
    read = {index for operator in graph.operators for index in operator.inputs}
    given = read.difference(graph.inputs, *(operator.outputs for operator in graph.operators))
    return [
        replace(tensor, buffer=Buffer.of(b"")) if index in given and not (tensor.size or tensor.is_variable) else tensor
        for index, tensor in enumerate(graph.tensors)
    ]


class _Tables:
    """Records as the schema's tables, with buffers and operator codes numbered as they are met."""

    def __init__(self) -> None:
        self.buffers: dict[Buffer | None, int] = {None: 0}
        self.codes: dict[tuple[str, str, int], int] = {}

    def model(self, file: File) -> Table:
        model = {
            "version": schema.VERSION,
            "description": file.description,
            "subgraphs": [self._subgraph(graph) for graph in file.subgraphs],
            "metadata": [{"name": name, "buffer": self._buffer(buffer)} for name, buffer in file.metadata],
            "metadata_buffer": [self._buffer(buffer) for buffer in file.metadata_buffers] or None,
            "signature_defs": file.signature_defs,
        }
        if (size := sum(buffer.size for buffer in self.buffers if buffer)) > MAX_BYTES:
            raise LayerscopeError(f"The model holds {size / 2**20:,.0f} MiB of weights; a written file ends at 2 GB.")
        buffers = [{"data": buffer} for buffer in self.buffers]
        return {**model, "operator_codes": [_code(*code) for code in self.codes], "buffers": buffers}

    def _buffer(self, buffer: Buffer | None) -> int:
        return self.buffers.setdefault(buffer, len(self.buffers))

    def _subgraph(self, graph: Subgraph) -> Table:
        tensors, operators = map(self._tensor, _with_empty_constants(graph)), map(self._operator, graph.operators)
        return _as_table(graph) | {"tensors": list(tensors), "operators": list(operators)}

    def _tensor(self, tensor: Tensor) -> Table:
        scales = tensor.quantization and {name: v for name, v in _as_table(tensor.quantization).items() if v != ()}
        return _as_table(tensor) | {
            "buffer": self._buffer(tensor.buffer),
            "quantization": scales,
            "shape_signature": tensor.shape_signature or None,
            "variant_tensors": tensor.variant_tensors or None,
        }

    def _operator(self, operator: Operator) -> Table:
        code = operator.type, operator.custom_code, operator.version
        table: dict[str, Any] = {
            "opcode_index": self.codes.setdefault(code, len(self.codes)),
            "inputs": operator.inputs,
            "outputs": operator.outputs,
            "custom_options": Buffer.of(operator.custom_options) if operator.custom_options else None,
            "intermediates": operator.intermediates or None,
            "mutating_variable_inputs": operator.mutating_variable_inputs or None,
            "debug_metadata_index": operator.debug_metadata_index,
        }
        name = operator.options_table or schema.options_table(operator.type)
        if operator.options is not None and name:
            union = "builtin_options" if name in schema.enumeration("BuiltinOptions").numbers else "builtin_options2"
            options = dict(operator.options)
            if not options.get("quant_spec"):  # An empty one would still make the file newer than Arm NN's schema.
                options.pop("quant_spec", None)
            table |= {f"{union}_type": name, union: options}
        return table


def _code(kind: str, custom_code: str, version: int) -> Table:
    number = schema.enumeration("BuiltinOperator").number(kind)
    return {
        "deprecated_builtin_code": min(number, _LAST_OLD_CODE),
        "builtin_code": number,
        "custom_code": custom_code or None,
        "version": version,
    }
