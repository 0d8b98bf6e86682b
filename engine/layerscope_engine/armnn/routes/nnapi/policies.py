"""The three builds of Arm's driver, and which operations each is given and converts."""

from collections.abc import Sequence
from dataclasses import dataclass

from layerscope_engine.base.errors import Vocabulary
from layerscope_engine.formats.nnapi import SIGNATURES
from layerscope_engine.formats.nnapi.records import INT32, SIGNED, UNSIGNED, Operand, Operation
from layerscope_engine.formats.nnapi.signatures import CASTABLE

SUPPORT_LIBRARY = "support-library"

_ONLY_IN_HALS = {"CHANNEL_SHUFFLE", "UNIDIRECTIONAL_SEQUENCE_LSTM"}
_ONLY_IN_LIBRARY = {"BATCH_MATMUL", "POW", "REVERSE", "TILE"}
_NOT_IN_1_2 = {"ELU", "FILL", "HARD_SWISH", "LOGICAL_AND", "LOGICAL_NOT", "LOGICAL_OR", "QUANTIZED_LSTM", "RANK"}

_TYPES_AFTER_1_3 = {("RESHAPE", INT32), ("RSQRT", UNSIGNED), ("RSQRT", SIGNED)}
_TYPES_AFTER_1_2 = {(kind, INT32) for kind in ("ABS", "ADD", "DIV", "MUL", "SUB")}


@dataclass(frozen=True, slots=True)
class Policy:
    hal: str
    route: str
    title: str
    kinds: frozenset[str]

    @property
    def is_hal(self) -> bool:
        return self.hal != SUPPORT_LIBRARY

    def too_new(self, operation: Operation, operands: Sequence[Operand]) -> str:
        """What the operation uses that NNAPI gained after this version, if anything."""
        kind, own = operation.kind, SIGNATURES[operation.kind].own_type(operation, operands)
        if self.is_hal and (kind, own) in _TYPES_AFTER_1_3:
            return f"{kind} of {own}"
        if self.hal != "1.2":
            return ""
        if own == SIGNED:
            return own
        if (kind, own) in _TYPES_AFTER_1_2 or (kind == "CAST" and own not in CASTABLE):
            return f"{kind} of {own}"
        if kind.startswith("RESIZE") and len(operation.inputs) > 4:
            return f"{kind} with align_corners or half_pixel_centers"
        if kind == "UNIDIRECTIONAL_SEQUENCE_LSTM" and len(operation.outputs) > 1:
            return f"{kind} with state outputs"
        return ""


_ALL = frozenset(SIGNATURES)
POLICIES = (
    Policy(SUPPORT_LIBRARY, "driver", "The support library", _ALL - _ONLY_IN_HALS),
    Policy("1.3", "hal-1.3", "HAL 1.3", _ALL - _ONLY_IN_LIBRARY),
    Policy("1.2", "hal-1.2", "HAL 1.2", _ALL - _ONLY_IN_LIBRARY - _NOT_IN_1_2),
)
_NAMES = Vocabulary(
    "HAL version",
    {policy.hal: policy for policy in POLICIES},
    {name: policy for policy in POLICIES for name in (policy.route, f"v{policy.hal}")} | {"sl": POLICIES[0]},
)


def policy_of(hal: object) -> Policy:
    """By version, as text or a number, or by route."""
    return _NAMES[str(hal)]


def advice_for(kind: str) -> str:
    """What to do about an operation that a policy lacks."""
    others = [policy.title for policy in POLICIES if kind in policy.kinds]
    if not others:
        return "Write it with other operations, or leave it to Android."
    return f"{' and '.join(others)} convert{'s' * (len(others) == 1)} it."
