"""A depthwise convolution for a CPU without oneDNN, where torch's own convolves each channel in a call of its own."""

import itertools
from typing import NamedTuple

import torch
from torch import Tensor

from layerscope_engine.tensors import Shape

from .filters import Filter
from .machine import Stage


class _View(NamedTuple):
    """Some rows and columns of a contiguous image. Taking them by strides is several times as quick as slicing."""

    sizes: Shape
    strides: Shape
    offset: int

    @classmethod
    def of(cls, image: Shape, rows: range, columns: range) -> "_View":
        batch, height, width, channels = image
        row = width * channels
        return cls(
            (batch, len(rows), len(columns), channels),
            (height * row, rows.step * row, columns.step * channels, 1),
            rows.start * row + columns.start * channels,
        )

    def take(self, image: Tensor) -> Tensor:
        return image.as_strided(self.sizes, self.strides, image.storage_offset() + self.offset)


class _Tap(NamedTuple):
    """One position in the window."""

    written: _View
    read: _View
    weights: Tensor


def shifted_products(filter: Filter) -> Stage:
    """Adds up one product for each position in the window: a shifted view of the image, times a weight per channel.

    The filter's padding must be even. A position that would read padding is left out for those pixels.
    """
    shape, taps = filter.result, list[_Tap]()
    for row, column in itertools.product(*map(range, filter.weights.shape[2:])):
        (rows_out, rows_in), (columns_out, columns_in) = _overlap(filter, 0, row), _overlap(filter, 1, column)
        if rows_out and columns_out:
            # Repeated along the row, the weights let torch treat a whole row as one run of memory.
            weights = filter.weights[:, 0, row, column].repeat(len(columns_out), 1)
            taps.append(
                _Tap(_View.of(shape, rows_out, columns_out), _View.of(filter.image, rows_in, columns_in), weights)
            )
    bias_row = filter.bias.repeat(shape[2], 1)
    # A tap that reaches every result is added to the bias as that is copied, which spares a pass.
    whole = next((tap for tap in taps if tap.written.sizes == shape), None)
    others = [tap for tap in taps if tap is not whole]

    def convolve(image: Tensor) -> Tensor:
        image, result = image.contiguous(), torch.empty(shape)
        if whole:
            torch.addcmul(bias_row, whole.read.take(image), whole.weights, out=result)
        else:
            result.copy_(bias_row)
        for written, read, weights in others:
            written.take(result).addcmul_(read.take(image), weights)
        return result

    return convolve


def _overlap(filter: Filter, axis: int, tap: int) -> tuple[range, range]:
    """Returns the results along an axis for which a tap lies inside the image, and where it then lies."""
    stride, shift = filter.strides[axis], tap * filter.dilations[axis] - filter.pads[axis][0]
    first = max(-(shift // stride), 0)
    stop = min((filter.image[axis + 1] - 1 - shift) // stride + 1, filter.result[axis + 1])
    return range(first, stop), range(first * stride + shift, (stop - 1) * stride + shift + 1, stride)
