"""Times work on a CUDA device by the device's own clock."""

import warnings
import weakref
from collections import defaultdict
from collections.abc import Callable, Container, Sequence

import torch

Call = Callable[[], object]

_GRAPH_SECONDS = 500e-6
"""A graph repeats a call for about this long, which spreads the cost of launching the graph itself."""
_MOST_REPEATS = 50

_idle_streams: defaultdict[int, list[torch.cuda.Stream]] = defaultdict(list)
"""By device. They are used again, since cuBLAS keeps a workspace for every stream that it has seen."""


def event_seconds(call: Call, device: torch.device) -> float:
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
    """Times a sequence of calls in the steady state. Each is replayed from a CUDA graph where there can be one.

    Destroying a graph frees the cuBLAS workspace of the stream that it was captured on, which that stream's other
    graphs still use (pytorch/pytorch#193402). So a timer has a stream to itself, and its graphs are destroyed together.

    Args:
        calls: What to time, in order.
        device: The GPU.
        uncaptured: The indices of calls that must really be made each time, such as those that compute on the host.
    """

    def __init__(self, calls: Sequence[Call], device: torch.device, uncaptured: Container[int] = ()) -> None:
        self._calls, self._device = calls, device  # Holding the calls keeps alive the tensors that the graphs read.
        self._graphs: dict[int, torch.cuda.CUDAGraph] = {}
        self._repeats = 1
        with torch.cuda.device(device), warnings.catch_warnings():
            warnings.simplefilter("ignore")  # torch calls its sync check a prototype, and a view's graph empty.
            self.stream = self._borrow_stream()
            self._run()
            wanted = [n for n, call in enumerate(calls) if n not in uncaptured and not _waits_for_device(call)]
            self._capture(wanted, 1)
            if len(calls) == 1 and self.graphed:
                repeats = min(_MOST_REPEATS, int(_GRAPH_SECONDS / max(min(self(), self()), 1e-6)))
                if repeats > 1 and not self._capture(wanted, repeats):
                    self._capture(wanted, 1)
        self()  # A graph's first replay uploads it.

    @property
    def graphed(self) -> bool:
        """False if some call was not captured: the times then include the cost of launching it."""
        return len(self._graphs) == len(self._calls)

    def __call__(self) -> float:
        """One time, in seconds."""
        return event_seconds(self._run, self._device) / self._repeats

    def _run(self) -> None:
        for index, call in enumerate(self._calls):
            if index in self._graphs:
                self._graphs[index].replay()
            else:
                call()

    def _borrow_stream(self) -> torch.cuda.Stream:
        index = torch.cuda.current_device()
        idle = _idle_streams[index]
        stream = idle.pop() if idle else torch.cuda.Stream(index)
        weakref.finalize(self, _release, self._graphs, stream, idle)
        return stream

    def _capture(self, indices: Sequence[int], repeats: int) -> bool:
        """Replaces the graphs with new ones of these calls. Where CUDA refuses one, none is kept."""
        self._graphs.clear()
        self._repeats = 1
        torch.cuda.synchronize()
        with torch.cuda.stream(self.stream):
            for index in indices:  # cuBLAS and cuDNN set up their workspaces, which they may not do during a capture.
                self._calls[index]()
            self.stream.synchronize()
            torch.cuda.empty_cache()  # Earlier graphs' memory is given back only here, and cannot be during a capture.
            try:
                for index in indices:
                    self._graphs[index] = _graph_of(self._calls[index], repeats)
            except RuntimeError:  # CUDA refused the capture.
                self._graphs.clear()
                return False
        self._repeats = repeats
        return True


def _release(graphs: dict[int, torch.cuda.CUDAGraph], stream: torch.cuda.Stream, idle: list[torch.cuda.Stream]) -> None:
    graphs.clear()
    idle.append(stream)


def _graph_of(call: Call, repeats: int) -> torch.cuda.CUDAGraph:
    graph = torch.cuda.CUDAGraph()
    graph.capture_begin(capture_error_mode="thread_local")
    try:
        for _ in range(repeats):
            call()
    finally:
        graph.capture_end()
    return graph


def _waits_for_device(call: Call) -> bool:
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
