"""Stands in for a GPU with torch's meta device, which has shapes and types but no values, and is as strict as CUDA."""

import contextlib
from unittest import mock

import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from layerscope_engine.runtime import execution
from layerscope_engine.runtime.compiler import cuda
from layerscope_engine.runtime.timing import cuda_timer as timing
from layerscope_engine.runtime.timing import host

DEVICE, NAME = torch.device("meta"), "Pretend GPU"
EVENT_MILLISECONDS = 0.125
aten = torch.ops.aten
_READS = (aten._local_scalar_dense.default, aten.item.default, aten.is_nonzero.default, aten.equal.default)


class PretendGpu(TorchDispatchMode):
    """Refuses an operator whose tensors are on both devices, and counts each time that the host would have to wait."""

    def __init__(self):
        super().__init__()
        self.waits, self.sync_mode, self.capturing = 0, 0, False

    def _wait(self):
        assert not self.capturing, "A capture was broken."
        if self.sync_mode == "error":
            raise RuntimeError("called a synchronizing CUDA operation")
        self.waits += 1

    def __torch_dispatch__(self, operator, types, arguments=(), options=None):
        options = options or {}
        if (decomposed := self._decomposed(operator, arguments, options)) is not NotImplemented:
            return decomposed
        tensors = [leaf for leaf in tree_leaves((arguments, options)) if isinstance(leaf, torch.Tensor)]
        on_gpu = any(tensor.is_meta for tensor in tensors)
        if operator is aten._to_copy.default and (options.get("device") or tensors[0].device) != tensors[0].device:
            self._wait()
            if on_gpu:
                return torch.zeros(tensors[0].shape, dtype=options.get("dtype") or tensors[0].dtype)
        elif on_gpu and operator in _READS:
            self._wait()
            return operator is aten.equal.default  # Trials succeed, and no index is out of range.
        elif on_gpu:
            assert all(tensor.is_meta or not tensor.dim() for tensor in tensors), f"{operator} mixes devices."
        return operator(*arguments, **options)

    def _decomposed(self, operator, arguments, options):
        """In inference mode, `to` and its like arrive whole."""
        if operator.overloadpacket is not aten.to:
            return NotImplemented
        with self:
            return operator.decompose(*arguments, **options)

    def cuda_functions(self):
        """What the engine calls in torch.cuda, by name. The mocks hold it to the real signatures."""
        returns = {
            "mem_get_info": (1 << 34, 1 << 34), "memory_reserved": 0, "memory_allocated": 0, "get_device_name": NAME,
            "max_memory_allocated": 4096, "reset_peak_memory_stats": None, "synchronize": None, "empty_cache": None,
            "current_device": 0, "get_sync_debug_mode": 0, "stream": contextlib.nullcontext(),
        }  # fmt: skip
        made = {name: mock.create_autospec(getattr(torch.cuda, name), return_value=v) for name, v in returns.items()}
        event, graph = (mock.create_autospec(kind, instance=True) for kind in (torch.cuda.Event, torch.cuda.CUDAGraph))
        event.elapsed_time.return_value = EVENT_MILLISECONDS
        graph.capture_begin.side_effect = lambda **_: setattr(self, "capturing", True)
        graph.capture_end.side_effect = lambda: setattr(self, "capturing", False)
        return made | {
            "Event": lambda enable_timing: event, "CUDAGraph": lambda: graph, "Stream": lambda index: mock.Mock(),
            "device": lambda device: contextlib.nullcontext(),
            "set_sync_debug_mode": lambda mode: setattr(self, "sync_mode", mode),
        }  # fmt: skip


@contextlib.contextmanager
def pretend_gpu():
    gpu = PretendGpu()
    with (
        mock.patch.multiple(torch.cuda, **gpu.cuda_functions()),
        mock.patch.object(cuda, "gpu_of", lambda options: DEVICE),
        mock.patch.object(execution, "gpu_of", lambda options: DEVICE),
        mock.patch.object(host, "_PEAK_SECONDS", 0),
        gpu,
    ):
        yield gpu
    timing._idle_streams.clear()
