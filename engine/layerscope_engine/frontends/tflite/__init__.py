"""The TfLite front end: a file as records, what they mean to LiteRT, and what Arm NN's two routes make of them."""

from . import litert, recurrent  # noqa: F401  They register their handlers.
from .reader import read_file
from .records import ABSENT, Buffer, File, Operator, Quantization, Subgraph, Tensor
from .source import TfLiteSource, lower, read
from .weights import values_of

__all__ = [
    "ABSENT", "Buffer", "File", "Operator", "Quantization", "Subgraph", "Tensor", "TfLiteSource", "lower", "read",
    "read_file", "values_of",
]  # fmt: skip
