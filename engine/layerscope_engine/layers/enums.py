"""The enumerations of Arm NN's descriptors. A member equals its name: `DataLayout.NHWC == "NHWC"`."""

from enum import StrEnum, auto


class Choice(StrEnum):
    @staticmethod
    def _generate_next_value_(name: str, start: int, count: int, last_values: list[str]) -> str:
        return name

    def __repr__(self) -> str:
        return repr(self.value)


class DataLayout(Choice):
    NCHW = auto()
    NHWC = auto()
    NDHWC = auto()
    NCDHW = auto()


class ActivationFunction(Choice):
    Sigmoid = auto()
    TanH = auto()
    Linear = auto()
    ReLu = auto()
    BoundedReLu = auto()
    SoftReLu = auto()
    LeakyReLu = auto()
    Abs = auto()
    Sqrt = auto()
    Square = auto()
    Elu = auto()
    HardSwish = auto()


class ArgMinMaxFunction(Choice):
    Min = auto()
    Max = auto()


class ComparisonOperation(Choice):
    Equal = auto()
    Greater = auto()
    GreaterOrEqual = auto()
    Less = auto()
    LessOrEqual = auto()
    NotEqual = auto()


class LogicalBinaryOperation(Choice):
    LogicalAnd = auto()
    LogicalOr = auto()


class UnaryOperation(Choice):
    Abs = auto()
    Exp = auto()
    Sqrt = auto()
    Rsqrt = auto()
    Neg = auto()
    LogicalNot = auto()
    Log = auto()
    Sin = auto()
    Ceil = auto()


class BinaryOperation(Choice):
    Add = auto()
    Div = auto()
    Maximum = auto()
    Minimum = auto()
    Mul = auto()
    Sub = auto()
    SqDiff = auto()
    Power = auto()


class PoolingAlgorithm(Choice):
    Max = auto()
    Average = auto()
    L2 = auto()


class ReduceOperation(Choice):
    Sum = auto()
    Max = auto()
    Mean = auto()
    Min = auto()
    Prod = auto()


class ResizeMethod(Choice):
    Bilinear = auto()
    NearestNeighbor = auto()


class PaddingMethod(Choice):
    IgnoreValue = auto()
    Exclude = auto()


class PaddingMode(Choice):
    Constant = auto()
    Reflect = auto()
    Symmetric = auto()


class NormalizationAlgorithmChannel(Choice):
    Across = auto()
    Within = auto()


class NormalizationAlgorithmMethod(Choice):
    LocalBrightness = auto()
    LocalContrast = auto()


class OutputShapeRounding(Choice):
    Floor = auto()
    Ceiling = auto()


NCHW, NHWC, NDHWC, NCDHW = DataLayout.NCHW, DataLayout.NHWC, DataLayout.NDHWC, DataLayout.NCDHW
