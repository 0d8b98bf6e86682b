"""NNAPI models: their records, and what those mean to Android."""

from .building import Builder, Ref
from .document import to_document
from .records import ARMNN_TYPES, NnapiModel
from .samples import sample, sample_types
from .signatures import SIGNATURES
from .source import NnapiSource, read

__all__ = [
    "ARMNN_TYPES",
    "SIGNATURES",
    "Builder",
    "NnapiModel",
    "NnapiSource",
    "Ref",
    "read",
    "sample",
    "sample_types",
    "to_document",
]
