"""The NNAPI front end: a model as records, what they mean to Android, and what Arm's driver makes of them."""

from . import converters  # noqa: F401  It registers the driver's handlers.
from .building import Builder, Ref
from .document import to_document
from .driver import Answer, convert
from .policies import SUPPORT_LIBRARY, policy_of
from .records import ARMNN_TYPES, Graph
from .samples import sample, sample_types
from .signatures import SIGNATURES
from .source import NnapiSource, read

__all__ = [
    "ARMNN_TYPES", "SIGNATURES", "SUPPORT_LIBRARY", "Answer", "Builder", "Graph", "NnapiSource", "Ref", "convert",
    "policy_of", "read", "sample", "sample_types", "to_document",
]  # fmt: skip
