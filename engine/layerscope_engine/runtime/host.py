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

from .. import __version__
from .memory import system_file
from .records import Host, Peaks

_PEAK_SECONDS = 0.1


@functools.cache
def _processor() -> str:
    if platform.system() == "Darwin":
        return subprocess.check_output(["/usr/sbin/sysctl", "-n", "machdep.cpu.brand_string"], text=True).strip()
    named = re.search(r"^(?:model name|Model)\s*:\s*(.+)$", system_file("/proc/cpuinfo"), re.MULTILINE)
    return named[1].strip() if named else platform.processor() or f"{platform.machine()} CPU"


def device_name(device: torch.device) -> str:
    return torch.cuda.get_device_name(device) if device.type == "cuda" else _processor()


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
    if device.type == "cuda":
        torch.cuda.synchronize(device)
    start = time.perf_counter()
    call()
    if device.type == "cuda":
        torch.cuda.synchronize(device)
    return time.perf_counter() - start


def _best_seconds(call: Callable[[], object], device: torch.device) -> float:
    call()
    times = [wall_seconds(call, device)]
    while sum(times) < _PEAK_SECONDS:
        times.append(wall_seconds(call, device))
    return min(times)


@functools.cache
def measured_peaks(device: torch.device, threads: int, arithmetic: frozenset[str]) -> Peaks:
    """For float32, and for int8 and float16 where `arithmetic` names them and the device has a product for them."""
    side = 4096 if device.type == "cuda" else 512 if threads < 4 else 1024
    products = {"float32": torch.mm, "float16": torch.mm, "int8": torch._int_mm}
    flops = {}
    for name in sorted(products.keys() & (arithmetic | {"float32"})):
        matrix = torch.ones((side, side), dtype=getattr(torch, name), device=device)
        with contextlib.suppress(RuntimeError):  # That build of torch has no such product.
            flops[name] = 2 * side**3 / _best_seconds(functools.partial(products[name], matrix, matrix.T), device)
    source = torch.ones(1 << (26 if device.type == "cuda" else 24), device=device)
    copy = torch.empty_like(source)
    return Peaks(flops, 2 * source.nbytes / _best_seconds(lambda: copy.copy_(source), device))
