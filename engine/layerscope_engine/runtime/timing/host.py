"""The machine that is measured: its names and versions, and its peak speeds."""

import contextlib
import functools
import platform
import re
import subprocess
import time
from collections.abc import Callable, Iterator

import numpy as np
import torch

from layerscope_engine import __version__
from layerscope_engine.profiles.records import Host, Peaks

from ..compiler import onednn
from ..compiler.activations import NO_FINISH
from ..compiler.cuda import with_precision
from ..compiler.filters import Filter
from ..memory import system_file
from ..plain import CPU

_PEAK_SECONDS = 0.1
_PEAK_TYPES = {"float32": torch.float32, "tf32": torch.float32, "float16": torch.float16, "int8": torch.int8}


@functools.cache
def _processor() -> str:
    if platform.system() == "Darwin":
        return subprocess.check_output(["/usr/sbin/sysctl", "-n", "machdep.cpu.brand_string"], text=True).strip()
    named = re.search(r"^(?:model name|Model)\s*:\s*(.+)$", system_file("/proc/cpuinfo"), re.MULTILINE)
    return named[1].strip() if named else platform.processor() or f"{platform.machine()} CPU"


def device_name(device: torch.device) -> str:
    return _processor() if device == CPU else torch.cuda.get_device_name(device)


def this_host() -> Host:
    versions = {
        "layerscope": __version__,
        "python": platform.python_version(),
        "torch": str(torch.__version__),
        "numpy": np.__version__,
    }
    if torch.version.cuda:
        versions["cuda"] = torch.version.cuda
    return Host(_processor(), platform.platform(), torch.get_num_threads(), versions)


@contextlib.contextmanager
def using_threads(count: int | None) -> Iterator[None]:
    before = torch.get_num_threads()
    torch.set_num_threads(count or before)
    try:
        yield
    finally:
        torch.set_num_threads(before)


def wall_seconds(call: Callable[[], object], device: torch.device) -> float:
    """The time until the device has finished the call."""
    if device != CPU:
        torch.cuda.synchronize(device)
    start = time.perf_counter()
    call()
    if device != CPU:
        torch.cuda.synchronize(device)
    return time.perf_counter() - start


def _best_seconds(call: Callable[[], object], device: torch.device) -> float:
    call()
    times = [wall_seconds(call, device)]
    while sum(times) < _PEAK_SECONDS:
        times.append(wall_seconds(call, device))
    return min(times)


def _products(arithmetic: str, side: int, device: torch.device) -> Iterator[Callable[[], object]]:
    """The ways in which the engines multiply two square matrices on that device."""
    matrix = torch.ones((side, side), dtype=_PEAK_TYPES[arithmetic], device=device)
    multiply = torch._int_mm if arithmetic == "int8" else torch.mm
    if device != CPU:
        yield functools.partial(with_precision(multiply, "tf32" if arithmetic == "tf32" else "ieee"), matrix, matrix.T)
        return
    filter = Filter((1, 1, side, side), torch.ones(side, side, 1, 1), torch.zeros(side))
    if arithmetic == "int8" and onednn.exact_weight_limit(depthwise=False):
        yield functools.partial(onednn.int8_kernel(filter, torch.ones(side)), matrix.byte())
    if arithmetic == "float32":
        yield functools.partial(multiply, matrix, matrix.T)
        if onednn.has_float_kernels():
            yield functools.partial(onednn.float_kernel(filter, NO_FINISH), matrix)


@functools.cache
def measured_peaks(device: torch.device, threads: int, arithmetic: frozenset[str]) -> Peaks:
    """For float32, and for each other type in `arithmetic` that the device has a matrix product for."""
    side = 4096 if device != CPU else 512 if threads < 4 else 1024
    flops = {}
    for name in sorted(_PEAK_TYPES.keys() & (arithmetic | {"float32"})):
        if times := [_best_seconds(product, device) for product in _products(name, side, device)]:
            flops[name] = 2 * side**3 / min(times)
    source = torch.ones(1 << (24 if device == CPU else 26), device=device)
    copy = torch.empty_like(source)
    return Peaks(flops, 2 * source.nbytes / _best_seconds(lambda: copy.copy_(source), device))
