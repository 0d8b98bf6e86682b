"""Arm NN's ten data types."""

from enum import StrEnum

from layerscope_engine.base.errors import LayerscopeError, Vocabulary


class DataType(StrEnum):
    """A tensor's element type. A member equals its name: `DataType.Float32 == "Float32"`."""

    itemsize: int
    storage: str
    """The numpy type that holds stored values. numpy has no BFloat16, so those travel as float32."""
    is_quantised: bool
    is_float: bool

    def __new__(cls, name: str, itemsize: int, storage: str) -> "DataType":
        member = str.__new__(cls, name)
        member._value_ = name
        member.itemsize, member.storage = itemsize, storage
        member.is_quantised, member.is_float = name.startswith("Q"), "Float" in name
        return member

    Float32 = "Float32", 4, "float32"
    Float16 = "Float16", 2, "float16"
    BFloat16 = "BFloat16", 2, "float32"
    QAsymmU8 = "QAsymmU8", 1, "uint8"
    QAsymmS8 = "QAsymmS8", 1, "int8"
    QSymmS8 = "QSymmS8", 1, "int8"
    QSymmS16 = "QSymmS16", 2, "int16"
    Signed32 = "Signed32", 4, "int32"
    Signed64 = "Signed64", 8, "int64"
    Boolean = "Boolean", 1, "bool"

    def __repr__(self) -> str:
        return repr(self.value)

    @property
    def limits(self) -> tuple[int, int]:
        """The lowest and highest stored value of an integer type."""
        if self is BOOL:
            return 0, 1
        half = 1 << (8 * self.itemsize - 1)
        return (0, 2 * half - 1) if self is QU8 else (-half, half - 1)

    @staticmethod
    def parse(name: object) -> "DataType":
        """The type of that name, in any letter case. numpy's and torch's types work where they mean one type."""
        if isinstance(name, DataType):
            return name
        if not isinstance(name, str):
            name = getattr(name, "__name__", None) or str(name).removeprefix("torch.")
        if name.strip().casefold() == "int8":
            raise LayerscopeError(
                "'int8' is ambiguous: say QAsymmS8 (with an offset, as activations have) or QSymmS8 (as weights have)."
            )
        return _NAMES[name]


# Short names for rules and kernels. They also spare hot code the slow attribute lookup of an enum.
F32, F16, BF16 = DataType.Float32, DataType.Float16, DataType.BFloat16
QU8, QS8, QSYMM8, QSYMM16 = DataType.QAsymmU8, DataType.QAsymmS8, DataType.QSymmS8, DataType.QSymmS16
S32, S64, BOOL = DataType.Signed32, DataType.Signed64, DataType.Boolean

FLOATS = frozenset({F32, F16})
QASYMM8 = frozenset({QU8, QS8})
QUANTISED_8 = QASYMM8 | {QSYMM8}
QUANTISED = QUANTISED_8 | {QSYMM16}

_NAMES = Vocabulary(
    "data type",
    {member.name: member for member in DataType},
    {"fp32": F32, "fp16": F16, "bf16": BF16, "uint8": QU8, "int16": QSYMM16, "int32": S32, "int64": S64, "bool": BOOL},
)
