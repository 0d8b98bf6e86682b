"""Times work on a CUDA device by the device's own clock.

A step of a GpuAcc program is timed by `Timer(lambda: step.function(*arguments), device)`. A step whose `computed_in`
is `program.TRANSFER` moves a value between host and device: time it with `timed` and report it apart. A step of the
CpuRef engine runs on the host, so the host's clock times it.
"""

import warnings
from collections.abc import Callable
from typing import TypeVar

import torch

T = TypeVar("T")

_GRAPH_SECONDS = 200e-6
"""A graph repeats a step for about this long, which spreads the cost of launching the graph itself."""
_MOST_REPEATS = 20


def timed(call: Callable[[], T], device: torch.device) -> tuple[T, float]:
    """What one call gives, and its seconds between two CUDA events. This includes the cost of launching it."""
    with torch.cuda.device(device):
        start, end = torch.cuda.Event(enable_timing=True), torch.cuda.Event(enable_timing=True)
        torch.cuda.synchronize()
        start.record()
        result = call()
        end.record()
        end.synchronize()
        return result, start.elapsed_time(end) / 1000


class Timer:
    """Each call gives one steady-state time in seconds, from the replay of a CUDA graph where there can be one."""

    def __init__(self, call: Callable[[], object], device: torch.device) -> None:
        self._call, self._device = call, device  # Holding the call keeps alive the tensors that the graph reads.
        timed(call, device)
        warm = timed(call, device)[1]
        self._repeats = max(1, min(_MOST_REPEATS, int(_GRAPH_SECONDS / max(warm, 1e-6))))
        with torch.cuda.device(device), warnings.catch_warnings():
            warnings.simplefilter("ignore")  # torch calls its sync check a prototype, and a view's graph empty.
            self._graph = None if _waits_for_device(call) else _capture(call, self._repeats)

    @property
    def graphed(self) -> bool:
        """False for a step that could not be captured: its times include the cost of launching it."""
        return self._graph is not None

    def __call__(self) -> float:
        if self._graph is None:
            return timed(self._call, self._device)[1]
        return timed(self._graph.replay, self._device)[1] / self._repeats


def _waits_for_device(call: Callable[[], object]) -> bool:
    """Whether the call reads values back or uploads them. Such a call would break a capture half way."""
    before = torch.cuda.get_sync_debug_mode()
    torch.cuda.set_sync_debug_mode("error")
    try:
        call()
    except RuntimeError:
        return True
    finally:
        torch.cuda.set_sync_debug_mode(before)
    return False


def _capture(call: Callable[[], object], repeats: int) -> torch.cuda.CUDAGraph | None:
    """A graph of repeated calls, or None where CUDA refuses. The current stream is put back either way."""
    graph, stream = torch.cuda.CUDAGraph(), torch.cuda.Stream()
    torch.cuda.synchronize()
    with torch.cuda.stream(stream):
        call()  # cuBLAS and cuDNN set up a workspace for each stream, which they may not do while it is captured.
        stream.synchronize()
        try:
            graph.capture_begin(capture_error_mode="thread_local")
            try:
                for _ in range(repeats):
                    call()
            finally:
                graph.capture_end()
        except RuntimeError:
            return None
    return graph
