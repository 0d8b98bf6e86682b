"""A profile's rows, as a DataFrame and as cells of text."""

from collections.abc import Iterable, Iterator, Mapping
from typing import TYPE_CHECKING, Any

from layerscope_engine.base.wording import counted, own_name
from layerscope_engine.profiles.records import BackendRecord, LayerRecord, ProfileRecord, Timing

if TYPE_CHECKING:
    import pandas as pd

Row = dict[str, Any]
Cells = list[list[str]]
"""A header, then the rows."""

_TIMES = {"median_ms": "float64", "spread_ms": "float64", "first_ms": "float64", "runs": "Int64"}
LAYER_COLUMNS = {
    "layer": "object", "name": "object", "backend": "object", **_TIMES, "share": "float64", "engine": "object",
    "dtype": "object", "computed_in": "object", "macs": "Int64", "bytes": "Int64", "peak_bytes": "Int64",
    "gflops": "float64", "error": "float64", "own_error": "float64", "quantisation_error": "float64",
    "position": "Int64", "operator": "Int64", "operator_type": "object", "kernel": "object", "device": "object",
    "note": "object",
}  # fmt: skip
SUMMARY_COLUMNS = {
    "backend": "object", **_TIMES, "layers_ms": "float64", "transfer_ms": "float64", "prepare_ms": "float64",
    "fallbacks": "Int64", "peak_bytes": "Int64", "device": "object", "note": "object",
}  # fmt: skip

_HEADINGS = {
    "median_ms": "median ms", "spread_ms": "spread ms", "first_ms": "first run ms", "layers_ms": "sum of layers ms",
    "peak_bytes": "peak MiB", "gflops": "GFLOP/s", "computed_in": "computed in", "own_error": "own error",
}  # fmt: skip
_SUMMARY_SHOWN = ("backend", "median_ms", "spread_ms", "first_ms", "layers_ms", "runs", "fallbacks", "peak_bytes")
_LAYERS_SHOWN = (
    "operator", "layer", "name", "median_ms", "spread_ms", "first_ms", "share", "gflops", "engine", "computed_in",
    "own_error",
)  # fmt: skip


def milliseconds(seconds: float | None) -> float | None:
    return None if seconds is None else seconds * 1e3


def total_seconds(result: BackendRecord) -> float:
    return sum(layer.timing.seconds or 0 for layer in result.layers)


def gflops(layer: LayerRecord) -> float | None:
    """A multiply-accumulate counts as two operations."""
    return 2e-9 * layer.macs / layer.timing.seconds if layer.macs and layer.timing.seconds else None


def shortened(text: str, limit: int = 40) -> str:
    """One printable line. Exporters put what tells layers apart at the end of a name, so that is what stays."""
    line = "".join(letter if letter.isprintable() else " " for letter in text)
    return line if len(line) <= limit else "…" + line[1 - limit :]


def short_name(name: str, limit: int = 40) -> str:
    """A layer's own name, on one short line."""
    return shortened(own_name(name), limit)


def caption(record: ProfileRecord) -> str:
    devices = " and ".join(dict.fromkeys([record.host.device, *(r.device for r in record.backends if r.device)]))
    if record.measured_by != "layerscope":
        return f"Times of {record.measured_by}'s own profiler on {devices}, not of this host."
    threads = f", {counted(record.host.threads, 'thread')}" if record.host.threads else ""
    return f"Times of torch on this host ({devices}{threads}), not of Arm NN on a device. Verdicts for {record.target}."


def _times(timing: Timing) -> Row:
    seconds = {"median_ms": timing.median, "spread_ms": timing.spread, "first_ms": timing.first}
    return {column: milliseconds(value) for column, value in seconds.items()} | {"runs": timing.runs}


def _rows_of(result: BackendRecord, host: str) -> Iterator[Row]:
    total = total_seconds(result)
    for layer in result.layers:
        seconds = layer.timing.seconds
        derived = _times(layer.timing) | {
            "backend": result.backend,
            "share": seconds / total if total and seconds is not None else None,
            "gflops": gflops(layer),
            "device": host if layer.engine == "CpuRef" else result.device or host,
        }
        yield {column: derived[column] if column in derived else getattr(layer, column) for column in LAYER_COLUMNS}


def layer_rows(record: ProfileRecord) -> Iterator[Row]:
    for result in record.backends:
        yield from _rows_of(result, record.host.device)


def summary_rows(record: ProfileRecord) -> Iterator[Row]:
    for result in record.backends:
        layers, timed = result.layers, total_seconds(result) > 0
        transfers = sum(layer.timing.seconds or 0 for layer in layers if layer.layer == "Transfer")
        fallbacks = sum(layer.position is not None and layer.engine not in ("", result.engine) for layer in layers)
        yield _times(result.whole) | {
            "backend": result.backend,
            "layers_ms": milliseconds(total_seconds(result) - transfers) if timed else None,
            "transfer_ms": milliseconds(transfers) if timed else None,
            "prepare_ms": milliseconds(result.prepare_seconds),
            "fallbacks": fallbacks if timed else None,
            "peak_bytes": max((layer.peak_bytes for layer in layers if layer.peak_bytes is not None), default=None),
            "device": result.device,
            "note": " ".join(result.notes),
        }


def frame(columns: Mapping[str, str], rows: Iterable[Row], about: str) -> "pd.DataFrame":
    import pandas as pd

    table = pd.DataFrame(list(rows), columns=list(columns)).astype(dict(columns))
    table.attrs["caption"] = about
    return table


def number_text(value: float) -> str:
    """Three significant digits, without an exponent where the number is large."""
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def _cell(column: str, value: Any) -> str:
    if value is None:
        return "–"
    if column.endswith("share"):
        return f"{value:.1%}"
    if column == "name":
        return short_name(value)
    if column == "operator":
        return str(value)
    if column == "peak_bytes":
        value /= 2**20
    return shortened(value) if isinstance(value, str) else number_text(value)


def shown_cells(columns: tuple[str, ...], rows: list[Row]) -> Cells:
    filled = [column for column in columns if any(row[column] not in (None, "") for row in rows)]
    return [
        [_HEADINGS.get(c, c.replace("_", " ")) for c in filled],
        *([_cell(c, row[c]) for c in filled] for row in rows),
    ]


def overview(record: ProfileRecord, top: int) -> Iterator[tuple[str, Cells]]:
    """Titled tables: the summary, then each backend's slowest layers."""
    if record.backends:
        yield "Whole runs", shown_cells(_SUMMARY_SHOWN, list(summary_rows(record)))
    for result in record.backends:
        rows = sorted((r for r in _rows_of(result, record.host.device) if r["share"]), key=lambda row: -row["share"])
        if rows[:top]:
            which = f": the slowest {top} of {len(rows):,} steps" if len(rows) > top else ""
            yield f"{result.backend}{which}", shown_cells(_LAYERS_SHOWN, rows[:top])
