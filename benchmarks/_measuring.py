"""What the benchmarks share."""

import gc
import statistics
import time
import tracemalloc
from collections.abc import Callable


def seconds(*functions: Callable[[], object], rounds: int = 9) -> list[float]:
    """Each function's median time after one warm-up. They take turns, so that noise falls on all alike."""
    times: list[list[float]] = [[] for _ in functions]
    for _ in range(rounds + 1):
        for function, taken in zip(functions, times, strict=True):
            start = time.perf_counter()
            function()
            taken.append(time.perf_counter() - start)
    return [statistics.median(taken[1:]) for taken in times]


def peak_bytes(function: Callable[[], object]) -> int:
    """The most memory that Python and numpy held at once for this call."""
    gc.collect()  # It empties the free lists, whose reuse would not be counted.
    tracemalloc.start()
    try:
        function()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def show(what: str, ratio: float, limit: float | None = None, least: float = 0) -> None:
    """Prints a ratio, and whether it is within its limit."""
    verdict = ""
    if limit is not None:
        allowed = f"{least:g} to {limit:g}" if least else f"at most {limit:g}"
        verdict = f"  ({allowed}: {'met' if least <= ratio <= limit else 'MISSED'})"
    print(f"{what:72} {ratio:7.2f}x{verdict}", flush=True)
