"""Arm NN's own names for the support queries, so that C++ and PyArmNN habits carry over."""

from collections.abc import Callable
from typing import TYPE_CHECKING

from layerscope_engine import layers as _layers
from layerscope_engine.tensors import DataType, TensorInfo

from .capabilities import (
    BackendOption,
    GetCapabilities,
    GetCapability,
    GetNumberOfCacheFiles,
    HasCapability,
    HasMatchingCapability,
)
from .custom import ILayerSupport
from .handle import FREE_FUNCTIONS, GetILayerSupportByBackendId, LayerSupportHandle
from .questions import LstmInputParamsInfo
from .result import SupportResult

QuantizedLstmInputParamsInfo = LstmInputParamsInfo

_DESCRIPTORS_AND_ENUMS = {
    name: value
    for name in _layers.EXPORTED
    if isinstance(value := getattr(_layers, name), type) and issubclass(value, _layers.Descriptor | str)
}
globals().update(FREE_FUNCTIONS | _DESCRIPTORS_AND_ENUMS)

__all__ = [
    "BackendOption", "DataType", "GetCapabilities", "GetCapability", "GetILayerSupportByBackendId",
    "GetNumberOfCacheFiles", "HasCapability", "HasMatchingCapability", "ILayerSupport", "LayerSupportHandle",
    "LstmInputParamsInfo", "QuantizedLstmInputParamsInfo", "SupportResult", "TensorInfo",
]  # fmt: skip
__all__ += [*FREE_FUNCTIONS, *_DESCRIPTORS_AND_ENUMS]

if TYPE_CHECKING:

    def __getattr__(name: str) -> Callable[..., SupportResult]: ...
