"""Refuses a run that cannot fit in memory before anything is allocated."""

import os
from pathlib import Path

import psutil
import torch

from layerscope_engine.base.errors import LayerscopeError
from layerscope_engine.base.wording import size_text
from layerscope_engine.graph import Model

_CONTAINER_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")


def needed_bytes(model: Model) -> int:
    """An estimate of the peak: inputs and weights, the values that are alive, and one layer's float32 copies."""
    sizes = {name: info.nbytes for name, info in model.tensors.items()}
    held = {*model.inputs, *model.constants, *model.outputs}
    last_reader = {name: node for node in model.nodes for name in node.inputs}
    peak = alive = sum(sizes[name] for name in {*model.inputs, *model.constants})
    for node in model.nodes:
        alive += sum(sizes[name] for name in node.outputs)
        converted = [t for t in node.layer.sources + node.layer.results if t.is_scaled or t.dtype.itemsize < 4]
        working = sum(8 * info.size for info in converted) + sum(info.nbytes for info in node.layer.results)
        peak = max(peak, alive + working)
        alive -= sum(
            sizes[name] for name in {*node.inputs, *node.outputs} - held if last_reader.get(name, node) is node
        )
    return peak


def free_host_bytes() -> int:
    """Returns the memory that the system has available, or a container's limit if that is less."""
    limits = [int(text) for name in _CONTAINER_LIMITS if (text := system_file(name).strip()).isdigit()]
    return min([psutil.virtual_memory().available, *limits])


def system_file(name: str) -> str:
    """The text of a file that only some systems have."""
    return Path(name).read_text() if os.access(name, os.R_OK) else ""


def check_fits(model: Model, device: torch.device) -> None:
    on_gpu = device.type != "cpu"
    needed, free = needed_bytes(model), torch.cuda.mem_get_info(device)[0] if on_gpu else free_host_bytes()
    if on_gpu:
        free += torch.cuda.memory_reserved(device) - torch.cuda.memory_allocated(device)
    if needed > free:
        raise LayerscopeError(
            f"Running {model.name} needs about {size_text(needed)} of {'GPU ' if on_gpu else ''}memory, "
            f"but {size_text(free)} is free. Use a smaller batch or smaller tensors."
        )
