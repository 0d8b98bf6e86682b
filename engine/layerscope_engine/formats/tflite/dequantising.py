"""The real values of quantised weights. A file can give each channel a zero point, which no TensorInfo can."""

from dataclasses import dataclass

import numpy as np

from layerscope_engine.tensors.quantisation import Array

from .records import Tensor
from .weights import values_of

_INTEGERS = ("INT4", "INT8", "UINT8", "INT16", "INT32", "INT64")


def can_dequantise(tensor: Tensor) -> bool:
    """Says whether a tensor holds integers with one scale and zero point, or with one for each channel."""
    q = tensor.quantization
    if not tensor.buffer or tensor.type not in _INTEGERS or not q or q.details_type != "NONE" or -1 in tensor.shape:
        return False
    channels = tensor.shape[q.quantized_dimension :][:1] if q.quantized_dimension >= 0 else ()
    return len(q.scale) in (1, *channels) and len(q.zero_point) in (0, 1, len(q.scale))


@dataclass(frozen=True, slots=True, eq=False)
class Dequantised:
    """The Float32 values of a tensor that `can_dequantise` accepts, worked out when they are read."""

    tensor: Tensor

    def read(self) -> Array:
        q, stored = self.tensor.quantization, values_of(self.tensor)
        assert q
        along = [len(q.scale) if axis == q.quantized_dimension else 1 for axis in range(stored.ndim)]
        scales, zeros = (np.resize(np.array(given or [0], np.float32), along) for given in (q.scale, q.zero_point))
        return np.asarray((stored.astype(np.float32) - zeros) * scales)
