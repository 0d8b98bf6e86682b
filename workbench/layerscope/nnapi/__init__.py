"""Android's NNAPI: build or load a model, and hear what Arm's driver answers for each operation, and why."""

from layerscope_engine.armnn.routes.nnapi.driver import Answer
from layerscope_engine.formats.nnapi import SIGNATURES, Builder, Ref, sample

from .answering import answers, supported_operations
from .saving import save, to_dict
from .tables import operation_matrix, operation_table

OPERATIONS = tuple(sorted(SIGNATURES))
"""The operations that at least one build of the driver converts."""

__all__ = [
    "OPERATIONS", "Answer", "Builder", "Ref", "answers", "operation_matrix", "operation_table", "sample", "save",
    "supported_operations", "to_dict",
]  # fmt: skip
