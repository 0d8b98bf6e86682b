"""What later releases of Arm NN change about the rules of 23.08. Each fact is attached to the rules that it ends.

None of these releases runs in the oracle. Every fact is in the notes of its release. A docstring names the files of
the later source that show it too.
"""

from layerscope_engine.support.rules import Ending
from layerscope_engine.tensors import BOOL, QASYMM8, S64

LIBRARY_VERSION = (33, 0)
"""What 23.08 calls itself in a log."""

OPERATORS = (
    Ending("23.11", "reads GELU", {"operator": {"GELU"}}),
    Ending("23.11", "reads BROADCAST_TO, for CpuRef unless arithmetic follows", {"operator": {"BROADCAST_TO"}}),
    Ending("24.05", "reads SCATTER_ND, for CpuRef and GpuAcc", {"operator": {"SCATTER_ND"}}),
)  # fmt: skip
"""For the parser and the delegate alike: docs/05_03_delegate.dox, DeleteBroadcastTo.hpp and armnn_delegate.cpp."""

PARSER_QUANTISATION = tuple(
    Ending("23.11", f"lets the tensors of {operator} differ in quantisation", {"operator": {operator}})
    for operator in ("PRELU", "SQUARED_DIFFERENCE")
)

DELEGATE_FORMS = (
    Ending("25.11", "delegates a TRANSPOSE_CONV with a bias", {"operator": {"TRANSPOSE_CONV"}, "inputs": {4}}),
)

ACCELERATED_LAYERS = (Ending("23.11", "runs ReverseV2 on CpuAcc and GpuAcc", {"kind": {"ReverseV2"}}),)
"""NeonReverseV2Workload.cpp."""

UNEQUAL_RANKS = (Ending("24.05", "broadcasts between ranks in comparisons and logical operations too"),)
"""AddBroadcastReshapeLayer.hpp."""

ZERO_SCALE = (Ending("24.05", "loads a tensor with a scale of 0"),)
"""Network.cpp."""

GATHER_ND = (Ending("24.11", "reshapes GatherNd's tensors before it gathers"),)
"""NeonGatherNdWorkload.cpp and ClGatherNdWorkload.cpp."""

FUSION = (Ending("25.02", "fuses an activation only on its own backend", {"kind": {"Activation"}}),)

_WIDE_CONSTANT = "has Signed64 constants"
CONSTANT_OPERANDS = (Ending("24.11", _WIDE_CONSTANT, {"dtype": {S64}}),)
CONSTANT_TYPES = (Ending("24.11", _WIDE_CONSTANT, {"kind": {"Constant"}, "dtype": {S64}}),)
"""ClConstantWorkload.cpp."""

_WIDE_TILE = Ending("24.11", "runs Tile on Signed64", {"kind": {"Tile"}, "dtype": {S64}})
WORKLOAD_TYPES = (
    Ending("24.11", "runs an 8-bit LogSoftmax on CpuAcc and GpuAcc", {"kind": {"LogSoftmax"}, "dtype": QASYMM8}),
    _WIDE_TILE,
    *CONSTANT_TYPES,
)
REFERENCE_TYPES = (
    Ending("23.11", "casts Signed64", {"kind": {"Cast"}, "dtype": {S64}}),
    Ending("24.05", "runs Debug on Booleans", {"kind": {"Debug"}, "dtype": {BOOL}}),
    _WIDE_TILE,
    *CONSTANT_TYPES,
)
