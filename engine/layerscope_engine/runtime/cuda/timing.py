"""Times work on a CUDA device by the device's own clock."""

import functools
import warnings
from collections.abc import Callable

import torch

from ..plain import KERNEL_ERRORS

_GRAPH_SECONDS = 500e-6
"""A graph repeats a call for about this long, which spreads the cost of launching the graph itself."""
_MOST_REPEATS = 50


def event_seconds(call: Callable[[], object], device: torch.device) -> float:
    """The time of one call between two CUDA events. This includes the cost of launching it."""
    with torch.cuda.device(device):
        start, end = torch.cuda.Event(enable_timing=True), torch.cuda.Event(enable_timing=True)
        torch.cuda.synchronize()
        start.record()
        call()
        end.record()
        end.synchronize()
        return float(start.elapsed_time(end)) / 1000


class Timer:
    """Each call gives one steady-state time in seconds, from the replay of a CUDA graph where there can be one."""

    def __init__(self, call: Callable[[], object], device: torch.device) -> None:
        self._call, self._device = call, device  # Holding the call keeps alive the tensors that the graph reads.
        self._repeats = 1
        with torch.cuda.device(device), warnings.catch_warnings():
            warnings.simplefilter("ignore")  # torch calls its sync check a prototype, and a view's graph empty.
            call()
            self._graph = None if _waits_for_device(call) else _capture(call, 1)
            if self._graph is not None:
                repeats = min(_MOST_REPEATS, int(_GRAPH_SECONDS / max(min(self(), self()), 1e-6)))
                if repeats > 1 and (longer := _capture(call, repeats)) is not None:
                    self._graph, self._repeats = longer, repeats
        self()  # A graph's first replay uploads it.

    @property
    def graphed(self) -> bool:
        """False for a call that could not be captured: its times include the cost of launching it."""
        return self._graph is not None

    def __call__(self) -> float:
        return event_seconds(self._call if self._graph is None else self._graph.replay, self._device) / self._repeats


def _waits_for_device(call: Callable[[], object]) -> bool:
    """Whether the call reads values back or uploads them. Such a call would break a capture half way."""
    before = torch.cuda.get_sync_debug_mode()
    torch.cuda.set_sync_debug_mode("error")
    try:
        call()
    except KERNEL_ERRORS:
        return True
    finally:
        torch.cuda.set_sync_debug_mode(before)
    return False


@functools.cache
def _capturing_stream(index: int) -> torch.cuda.Stream:
    """One for each device, since cuBLAS keeps a workspace for every stream that it has seen."""
    return torch.cuda.Stream(index)


def _capture(call: Callable[[], object], repeats: int) -> torch.cuda.CUDAGraph | None:
    """A graph of repeated calls, or None where CUDA refuses. The current stream is put back either way."""
    graph, stream = torch.cuda.CUDAGraph(), _capturing_stream(torch.cuda.current_device())
    torch.cuda.synchronize()
    with torch.cuda.stream(stream):
        call()  # cuBLAS and cuDNN set up their workspaces, which they may not do while the stream is captured.
        stream.synchronize()
        torch.cuda.empty_cache()  # Earlier graphs' memory is given back only here, and cannot be during a capture.
        try:
            graph.capture_begin(capture_error_mode="thread_local")
            try:
                for _ in range(repeats):
                    call()
            finally:
                graph.capture_end()
        except KERNEL_ERRORS:
            return None
    return graph
