""".tflite files: their records, what those mean to LiteRT, and the way back."""

from . import composites, control_flow, litert, recurrent  # noqa: F401  They register their handlers.
from .building import GraphBuilder
from .reader import read_file
from .records import ABSENT, Buffer, File, Operator, Quantization, Subgraph, Tensor
from .source import TfLiteSource, in_new_file, lower, read
from .weights import values_of
from .writer import to_bytes, write_file

__all__ = [
    "ABSENT", "Buffer", "File", "GraphBuilder", "Operator", "Quantization", "Subgraph", "Tensor", "TfLiteSource",
    "in_new_file", "lower", "read", "read_file", "to_bytes", "values_of", "write_file",
]  # fmt: skip
