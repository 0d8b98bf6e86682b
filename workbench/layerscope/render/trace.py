"""A profile as trace events: a process for each backend, with a track for a typical run and one for the first."""

from collections.abc import Iterator
from typing import Any

from layerscope_engine.base.files import wrap
from layerscope_engine.profiles.records import BackendRecord, ProfileRecord

from ..api.saved_results import TRACE_FORMAT_VERSION
from ..tables.timings import caption

_TRACKS = {"median": "Steady state (each layer's median, end to end)", "first": "First run"}
_DETAILS = ("name", "operator", "operator_type", "engine", "dtype", "computed_in", "kernel", "macs", "bytes", "note")


def trace_of(record: ProfileRecord) -> dict[str, Any]:
    events = [event for pid, result in enumerate(record.backends, 1) for event in _events(result, pid, record)]
    about = wrap("trace", TRACE_FORMAT_VERSION, {"model": record.name, "caption": caption(record)})
    return {"traceEvents": events, "displayTimeUnit": "ms", "otherData": about}


def _events(result: BackendRecord, pid: int, record: ProfileRecord) -> Iterator[dict[str, Any]]:
    whose = f"{result.backend}, measured by {record.measured_by} on {result.device or record.host.device}"
    yield {"ph": "M", "name": "process_name", "pid": pid, "args": {"name": whose}}
    for tid, (measure, title) in enumerate(_TRACKS.items(), pid * len(_TRACKS)):
        yield {"ph": "M", "name": "thread_name", "pid": pid, "tid": tid, "args": {"name": title}}
        nanoseconds = 0  # Whole numbers, so that rounding never makes neighbours overlap.
        for layer in result.layers:
            if (seconds := getattr(layer.timing, measure)) is not None:
                length = round(seconds * 1e9)
                fell_back = layer.engine not in ("", result.backend)
                yield {
                    "ph": "X",
                    "name": f"{layer.layer} on {layer.engine}" if fell_back else layer.layer,
                    "cat": layer.engine or result.backend,
                    "pid": pid,
                    "tid": tid,
                    "ts": nanoseconds / 1e3,
                    "dur": length / 1e3,
                    "args": {name: value for name in _DETAILS if (value := getattr(layer, name)) not in (None, "")},
                }
                nanoseconds += length + 1
