"""A depthwise convolution for a CPU without oneDNN, where torch's own convolves each channel in a call of its own."""

import itertools

import torch
from torch import Tensor

from .filters import Filter
from .machine import Stage


def shifted_products(filter: Filter) -> Stage:
    """Adds up one product for each position in the window: a shifted view of the image, times a weight per channel.

    The filter's padding must be even. A position that would read padding is left out for those pixels.
    """
    shape, taps = filter.result, []
    for row, column in itertools.product(*map(range, filter.weights.shape[2:])):
        (rows_out, rows_in), (columns_out, columns_in) = _overlap(filter, 0, row), _overlap(filter, 1, column)
        if rows_out and columns_out:
            # Repeated along the row, the weights let torch treat a whole row as one run of memory.
            weights = filter.weights[:, 0, row, column].repeat(len(columns_out), 1)
            taps.append((_view(rows_out, columns_out), _view(rows_in, columns_in), weights))
    bias_row = filter.bias.repeat(shape[2], 1)

    def convolve(image: Tensor) -> Tensor:
        image, result = image.contiguous(), torch.empty(shape).copy_(bias_row)
        for written, read, weights in taps:
            result[written].addcmul_(image[read], weights)
        return result

    return convolve


def _overlap(filter: Filter, axis: int, tap: int) -> tuple[range, range]:
    """Returns the results along an axis for which a tap lies inside the image, and where it then lies."""
    stride, shift = filter.strides[axis], tap * filter.dilations[axis] - filter.pads[axis][0]
    first = max(-(shift // stride), 0)
    stop = min((filter.image[axis + 1] - 1 - shift) // stride + 1, filter.result[axis + 1])
    return range(first, stop), range(first * stride + shift, (stop - 1) * stride + shift + 1, stride)


def _view(rows: range, columns: range) -> tuple[slice, ...]:
    return slice(None), *(slice(each.start, each.stop, each.step) for each in (rows, columns))
