"""Chooses the kernel for a Filter."""

import platform
from dataclasses import replace
from operator import methodcaller

import torch
import torch.nn.functional as F
from torch import Tensor

from ..memory import system_file
from . import onednn
from .activations import NO_FINISH, Finish, bounded
from .depthwise import shifted_products
from .filters import Filter, evenly_padded, subsampled, widened
from .machine import Machine, Stage, chain
from .operators import STOPS_AT_AVX2
from .wide_weights import fits, heightened, narrowed, over_two_channels

_IS_INTEL = "GenuineIntel" in (system_file("/proc/cpuinfo") or platform.processor())
_MKL_KEEPS_UP = _IS_INTEL or STOPS_AT_AVX2
"""torch's own matrix product is MKL's, which uses AVX-512 only on Intel. oneDNN uses it wherever it is."""
_SMALL_PRODUCT = 1 << (25 if _MKL_KEEPS_UP else 21)
"""Up to this many multiplications, a call into oneDNN costs more than its better kernel saves."""
_SMALL_RESULT = 1 << (17 if _MKL_KEEPS_UP else 15)
SMALL_INT8_PRODUCT = {128: 1 << 18, 64: 1 << 20}
"""By the exact weight limit: up to this many multiplications, float32 is done before a call into oneDNN has begun."""
_SMALL_INT8_RESULT = 1 << 15
_LANES = 16
"""A product with fewer filters than this leaves some of a kernel's vector lanes idle."""
_FEWEST_TO_SPREAD = 8
"""With fewer channels in a group, large weights are spread faster over copies of the rows than of the channels."""


def _is_small_product(filter: Filter, most_products: int, most_results: int) -> bool:
    products, results = filter.pixels * filter.weights.numel(), filter.pixels * len(filter.weights)
    return filter.is_matrix_product and products <= most_products and results <= most_results


def _suits_plain_product(filter: Filter, finish: Finish) -> bool:
    """A small product does. If MKL keeps up, so does one with nothing to fuse and too few weights to pack."""
    filters = len(filter.weights)
    most = _SMALL_PRODUCT if _MKL_KEEPS_UP or filters >= _LANES else _SMALL_PRODUCT // 16
    is_bare = _MKL_KEEPS_UP and finish is NO_FINISH and filter.pixels >= filters and not filter.bias.any()
    return _is_small_product(filter, most, _SMALL_RESULT) or (filter.is_matrix_product and is_bare)


def _is_quicker_in_float(filter: Filter, limit: int) -> bool:
    """Says whether an 8-bit filter is a matrix product too small to repay a call into oneDNN."""
    most = SMALL_INT8_PRODUCT[limit] if len(filter.weights) >= _LANES else SMALL_INT8_PRODUCT[limit] // 8
    return _is_small_product(filter, most, _SMALL_INT8_RESULT)


def float_kernel(filter: Filter, finish: Finish, machine: Machine, dtype: torch.dtype) -> Stage:
    """From an NHWC image to one with the result's values in order, but perhaps not in its shape."""
    before, filter, after = evenly_padded(filter, 0)
    if machine.for_cpu and onednn.has_float_kernels() and not _suits_plain_product(filter, finish):
        widen, filter = widened(filter, _LANES)
        return chain(before, widen, onednn.float_kernel(filter, finish), after)
    weights, bias = filter.weights.to(machine.device, dtype), filter.bias.to(machine.device, dtype)
    if filter.is_matrix_product:
        rows = weights.flatten(1).T.contiguous().T if machine.for_cpu else weights.flatten(1).contiguous()
        shift = bias if filter.bias.any() else None
        return chain(before, lambda image: F.linear(image, rows, shift), finish.in_place)
    if machine.for_cpu and filter.is_depthwise:
        return chain(before, shifted_products(filter), after, finish.in_place)
    weights, window = weights.contiguous(memory_format=torch.channels_last), filter.window

    def convolve(image: Tensor) -> Tensor:
        return F.conv2d(image.contiguous().permute(0, 3, 1, 2), weights, bias, *window).permute(0, 2, 3, 1)

    return chain(before, convolve, after, finish.in_place)


def quantised_kernel(
    filter: Filter, scales: Tensor, zero: int, bounds: tuple[int, int], machine: Machine
) -> tuple[Stage, str]:
    """A kernel from uint8 to uint8, as `float_kernel`'s in shapes, and the type that it computes in.

    The weights are whole numbers. It gives `scales * sum(weights * (image - zero)) + bias`, rounded, within `bounds`.
    """
    before, filter, after = evenly_padded(filter, zero)
    filter = _shifted(filter, scales, -zero)
    kernel = (_onednn_int8 if machine.for_cpu else _matrix_int8)(filter, scales, bounds, machine)
    if kernel:
        return chain(before, kernel, after), "int8"
    scaled = replace(filter, weights=filter.weights * scales[:, None, None, None], bias=filter.bias + 0.5)
    emulated = float_kernel(scaled, bounded(*bounds), machine, torch.float32)
    return chain(before, Tensor.float, emulated, machine.to_steps, after), "float32"


def _shifted(filter: Filter, scales: Tensor, shift: int) -> Filter:
    """The filter that acts as if `shift` had been added to its image."""
    return replace(filter, bias=(filter.bias + shift * scales * filter.weights.double().sum((1, 2, 3))).float())


def _onednn_int8(filter: Filter, scales: Tensor, bounds: tuple[int, int], machine: Machine) -> Stage | None:
    limit = onednn.exact_weight_limit(depthwise=filter.is_depthwise)
    if not limit or (filter.groups > 1 and not filter.is_depthwise):
        return None
    if _is_quicker_in_float(filter, limit):
        return None
    pick, filter = subsampled(filter)  # oneDNN 3.12's threads can race in a small strided 1×1 convolution.
    double, filter = over_two_channels(filter)  # Its AVX-512 kernels get some images of one channel wrong.
    if fits(filter, limit):
        spread = None
    elif filter.is_matrix_product or filter.weights.shape[1] >= _FEWEST_TO_SPREAD:
        spread, filter = narrowed(filter, limit)
    elif filter.dilations[0] == 1:
        spread, filter = heightened(filter, limit)
    else:
        return None
    widen, filter = widened(filter, 4 * _LANES if limit == 128 else _LANES)
    clamp = None if bounds == (0, 255) else methodcaller("clamp_", *bounds)
    kernel = onednn.int8_kernel(filter, scales.repeat(len(filter.bias) // len(scales)))
    return chain(pick, double, spread, widen, kernel, clamp)


def _matrix_int8(filter: Filter, scales: Tensor, bounds: tuple[int, int], machine: Machine) -> Stage | None:
    """CUDA's one int8 operator in torch is a matrix product, of more than 16 rows and whole eights of columns."""
    filters, channels = filter.weights.shape[:2]
    if not filter.is_matrix_product or filter.pixels <= 16 or filters % 8 or channels % 8 or not fits(filter, 128):
        return None
    columns = filter.weights.flatten(1).to(machine.device, torch.int8).contiguous().T
    bias, factors = (_shifted(filter, scales, 128).bias + 0.5).to(machine.device), scales.to(machine.device)

    def multiply(image: Tensor) -> Tensor:
        rows = (image ^ 128).view(torch.int8).reshape(-1, channels).contiguous()
        return machine.to_steps(torch.addcmul(bias, torch._int_mm(rows, columns).float(), factors).clamp_(*bounds))

    try:  # cuBLAS has kernels for some sizes and GPUs only, and a CPU without VNNI saturates.
        trial = torch.full((filter.pixels, channels), 127, dtype=torch.int8, device=machine.device)
        exact = torch.equal(torch._int_mm(trial, columns)[0].long(), 127 * columns.sum(0))
    except RuntimeError:
        return None
    return multiply if exact else None
