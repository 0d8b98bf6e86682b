"""Time by layer, by layer type and by backend."""

import itertools
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Sequence
from typing import TypeVar

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from layerscope_engine.base.errors import LayerscopeError, brief
from layerscope_engine.profiles.records import BackendRecord, LayerRecord, ProfileRecord

from ..render.style import backend_colour
from ..tables.timings import number_text, short_name, shortened, total_seconds
from .figures import axis_along_model, literal, new_figure

K = TypeVar("K", bound=Hashable)

_MOST_BARS, _MOST_TYPES = 200, 15


def _summed(result: BackendRecord, key: Callable[[LayerRecord], K]) -> dict[K, float]:
    """Milliseconds by key, the most first."""
    sums: dict[K, float] = defaultdict(float)
    for layer in result.layers:
        if layer.timing.seconds is not None:
            sums[key(layer)] += layer.timing.seconds * 1e3
    return dict(sorted(sums.items(), key=lambda entry: -entry[1]))


def _bars_height(count: int) -> float:
    return 0.9 + 0.2 * count


def _bars(
    panel: Axes, backend: str, bars: Sequence[tuple[str, float]], total: float, remark: str = "",
    engines: Sequence[str] = (), quartiles: Sequence[tuple[float, float]] = (),
) -> None:  # fmt: skip
    """Each backend has a panel and a scale of its own: one can be twenty times as fast as another."""
    times = [time for _, time in bars]
    spreads = [[abs(ends[side] - time) for ends, time in zip(quartiles, times, strict=False)] for side in (0, 1)]
    drawn = panel.barh(
        range(len(bars)), times, 0.75, color=[backend_colour(name) for name in engines or [backend]],
        xerr=spreads if quartiles else None, error_kw={"elinewidth": 0.8, "capsize": 2, "ecolor": "#333333"},
    )  # fmt: skip
    panel.bar_label(drawn, [f"{number_text(time)} ({time / total:.1%})" for time in times], padding=3, fontsize=7)
    panel.set_yticks(range(len(bars)), [literal(label) for label, _ in bars])
    panel.set_title(literal(f"{backend}: {number_text(total)} ms{remark}"), loc="left", fontsize=9)
    panel.set(
        xlabel="ms; a whisker spans the middle half of the runs" if quartiles else "ms", ylim=(len(bars) - 0.4, -0.6)
    )
    panel.margins(x=0.18)
    panel.grid(axis="x", alpha=0.3)


def _label(layer: LayerRecord, place: int | None) -> str:
    number, name = "" if place is None else f"{place}.", short_name(layer.name, 28)
    return f"{number} {_type(layer)} {'' if name == layer.layer else name}".strip()


def _quartiles(layer: LayerRecord) -> tuple[float, float]:
    """In milliseconds. A layer that ran once has its one time for both."""
    timing = layer.timing
    return 1e3 * (timing.low or timing.seconds or 0), 1e3 * (timing.high or timing.seconds or 0)


def checked_top(top: int) -> int:
    if not isinstance(top, int) or not 1 <= top <= _MOST_BARS:
        raise LayerscopeError(f"Expected a whole number from 1 to {_MOST_BARS}, not {brief(top)}.", "top")
    return top


def time_by_layer(record: ProfileRecord, results: Sequence[BackendRecord], top: int) -> Figure:
    top = checked_top(top)
    sums = [_summed(result, lambda layer: layer) for result in results]
    is_long = any(len(times) > top for times in sums)
    heights = [_bars_height(min(len(times), top)) for times in sums]
    if is_long:
        heights.append(2.0)
    figure, panels = new_figure(record, "Time by layer", heights)
    _, place_of = axis_along_model(results)
    for panel, result, times in zip(panels, results, sums, strict=False):
        remark = f"; the slowest {top} of {len(times):,} steps" if len(times) > top else ""
        engines = {layer: layer.engine or result.engine for layer in itertools.islice(times, top)}
        bars = [
            (_label(layer, place_of(layer)) + ("" if engine == result.engine else f" (on {engine})"), times[layer])
            for layer, engine in engines.items()
        ]
        remark += "".join(f"\n{note}" for note in result.busy_notes)
        is_repeated = any(layer.timing.spread is not None for layer in engines)
        quartiles = [_quartiles(layer) for layer in engines] if is_repeated else []
        _bars(panel, result.backend, bars, sum(times.values()), remark, list(engines.values()), quartiles)
    if is_long:
        _along_model(panels[-1], results)
    return figure


def _along_model(panel: Axes, results: Sequence[BackendRecord]) -> None:
    along, place_of = axis_along_model(results)
    for result in results:
        times, total = _summed(result, place_of), 1e3 * total_seconds(result)
        places = sorted(place for place in times if place is not None)
        shares = list(itertools.accumulate(100 * times[place] / total for place in places))
        panel.step(places, shares, where="post", color=backend_colour(result.backend), label=literal(result.backend))
    panel.set_title("All layers: a tall step is a slow one", loc="left", fontsize=9)
    panel.set(xlabel=along, ylabel="% of the time so far", ylim=(0, 102))
    panel.grid(alpha=0.3)
    panel.legend(fontsize=8)


def _type(layer: LayerRecord) -> str:
    return shortened((layer.operator_type or layer.layer) if layer.layer == "StandIn" else layer.layer)


def _type_bars(result: BackendRecord) -> list[tuple[str, float]]:
    counts = Counter(_type(layer) for layer in result.layers if layer.timing.seconds is not None)
    bars = [(f"{kind} × {counts[kind]}", time) for kind, time in _summed(result, _type).items()]
    rest = bars[_MOST_TYPES:]
    return bars if len(rest) < 2 else [*bars[:_MOST_TYPES], (f"{len(rest)} other types", sum(t for _, t in rest))]


def time_by_type(record: ProfileRecord, results: Sequence[BackendRecord]) -> Figure:
    all_bars = [_type_bars(result) for result in results]
    figure, panels = new_figure(record, "Time by layer type", [_bars_height(len(bars)) for bars in all_bars])
    for panel, result, bars in zip(panels, results, all_bars, strict=True):
        _bars(panel, result.backend, bars, 1e3 * total_seconds(result))
    return figure


def _totals(panel: Axes, results: Sequence[BackendRecord]) -> None:
    """A backend's bar takes CpuRef's colour for what fell back, and grey for transfers."""
    for row, result in enumerate(results):
        parts = _summed(result, lambda layer: "transfers" if layer.layer == "Transfer" else layer.engine)
        own = parts.pop(result.engine, 0) + parts.pop("", 0)
        bar, end = panel.barh(row, own, 0.6, color=backend_colour(result.engine)), own
        for engine, time in parts.items():
            bar, end = panel.barh(row, time, 0.6, left=end, color=backend_colour(engine)), end + time
        text = ", ".join([number_text(end), *(f"{number_text(time)} on {engine}" for engine, time in parts.items())])
        if first := sum(layer.timing.first or 0 for layer in result.layers):
            text += f" (first run {number_text(1e3 * first)})"
        panel.bar_label(bar, [literal(text)], padding=3, fontsize=8)
    panel.set_yticks(range(len(results)), [literal(result.backend) for result in results])
    panel.set_title("The sum of the layers' medians", loc="left", fontsize=9)
    longest = 1e3 * max(map(total_seconds, results))
    panel.set(xlabel="ms", ylim=(len(results) - 0.4, -0.6), xlim=(0, longest * 1.5))
    panel.grid(axis="x", alpha=0.3)


def backends_side_by_side(record: ProfileRecord, results: Sequence[BackendRecord]) -> Figure:
    sums = [_summed(result, _type) for result in results]
    kinds = list(dict.fromkeys(kind for ranked in itertools.zip_longest(*sums) for kind in ranked if kind))[
        :_MOST_TYPES
    ]
    heights = [0.9 + 0.35 * len(results), _bars_height(len(kinds))]
    figure, (totals, types) = new_figure(record, "Backends side by side", heights)
    _totals(totals, results)
    for result, times, marker in zip(results, sums, itertools.cycle("oDs^v"), strict=False):
        rows = {row: times[kind] for row, kind in enumerate(kinds) if times.get(kind)}
        colour, label = backend_colour(result.backend), literal(result.backend)
        types.plot(list(rows.values()), list(rows), marker, color=colour, alpha=0.8, label=label)
    types.set_yticks(range(len(kinds)), [literal(kind) for kind in kinds])
    types.set_title("By layer type. A fused layer counts with the one that it joined.", loc="left", fontsize=9)
    types.set(xscale="log", xlabel="ms", ylim=(len(kinds) - 0.4, -0.6))
    types.grid(alpha=0.3)
    types.legend(loc="upper left", bbox_to_anchor=(1, 1), fontsize=8, frameon=False)
    return figure
