"""Time by layer, by layer type and by backend."""

import itertools
from collections import Counter
from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import TypeVar

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from layerscope_engine.errors import LayerscopeError, brief
from layerscope_engine.runtime.records import BackendRecord, LayerRecord, ProfileRecord

from ..style import NEUTRAL, backend_colour
from ..tables.timings import number_text, shortened, total_seconds
from .figures import literal, new_figure

K = TypeVar("K", bound=Hashable)

_MOST_BARS, _MOST_TYPES = 200, 20


def _summed(results: Sequence[BackendRecord], key: Callable[[LayerRecord], K]) -> dict[str, dict[K, float]]:
    """Each backend's milliseconds, by key."""
    sums: dict[str, dict[K, float]] = {result.backend: {} for result in results}
    for result in results:
        own = sums[result.backend]
        for layer in result.layers:
            if layer.timing.seconds is not None:
                own[key(layer)] = own.get(key(layer), 0) + layer.timing.seconds * 1e3
    return sums


def _slowest(sums: Mapping[str, Mapping[K, float]]) -> list[K]:
    """By the largest share of any backend's time, so that a slow backend does not choose for all."""
    shares: dict[K, float] = {}
    for times in sums.values():
        total = sum(times.values())
        shares |= {key: max(shares.get(key, 0), time / total) for key, time in times.items()}
    return sorted(shares, key=lambda key: -shares[key])


def _bars_height(groups: int, backends: int) -> float:
    return 0.9 + groups * (0.08 + 0.14 * backends)


def _bars(panel: Axes, sums: Mapping[str, Mapping[K, float]], labels: Mapping[K, str]) -> None:
    thickness = 0.8 / len(sums)
    for turn, (backend, times) in enumerate(sums.items()):
        rows = {row - 0.4 + (turn + 0.5) * thickness: times[key] for row, key in enumerate(labels) if key in times}
        bars = panel.barh(
            list(rows), list(rows.values()), thickness, color=backend_colour(backend), label=literal(backend)
        )
        total = sum(times.values())
        panel.bar_label(bars, [f"{number_text(t)} ({t / total:.1%})" for t in rows.values()], padding=3, fontsize=7)
    panel.set_yticks(range(len(labels)), [literal(label) for label in labels.values()])
    panel.set_ylim(len(labels) - 0.4, -0.6)
    panel.margins(x=0.18)
    panel.set_xlabel("ms (share of the backend's time)")
    panel.grid(axis="x", alpha=0.3)
    panel.legend(loc="lower left", bbox_to_anchor=(0, 1), ncols=len(sums), frameon=False, fontsize=8)


def _identity(layer: LayerRecord) -> tuple[int | None, str, str]:
    return layer.position, layer.layer, layer.name


def _label(position: int | None, kind: str, name: str) -> str:
    return " ".join(
        ["" if position is None else f"{position}.", shortened(kind), "" if name == kind else shortened(name, 28)]
    ).strip()


def time_by_layer(record: ProfileRecord, results: Sequence[BackendRecord], top: int = 20) -> Figure:
    if not isinstance(top, int) or not 1 <= top <= _MOST_BARS:
        raise LayerscopeError(f"Expected a whole number from 1 to {_MOST_BARS}, not {brief(top)}.", "top")
    sums = _summed(results, _identity)
    order = _slowest(sums)
    heights = [_bars_height(len(order[:top]), len(results)), *[2.2] * (len(order) > top)]
    figure, (bars, *rest) = new_figure(record, "Time by layer", heights)
    _bars(bars, sums, {key: _label(*key) for key in order[:top]})
    for along in rest:
        bars.set_title(f"The slowest {top} of {len(order):,}", loc="right", fontsize=9)
        for backend, times in _summed(results, lambda layer: layer.position).items():
            places = sorted(place for place in times if place is not None)
            elapsed = list(itertools.accumulate(times[place] for place in places))
            along.step(places, elapsed, where="post", color=backend_colour(backend))
        along.set(xlabel="layer", ylabel="ms so far", ylim=(0, None))
        along.grid(alpha=0.3)
    return figure


def _type(layer: LayerRecord) -> str:
    return layer.operator_type or layer.layer if layer.layer == "StandIn" else layer.layer


def time_by_type(record: ProfileRecord, results: Sequence[BackendRecord]) -> Figure:
    shown = _slowest(_summed(results, _type))[:_MOST_TYPES]

    def group(layer: LayerRecord) -> str:
        return _type(layer) if _type(layer) in shown else "other types"

    counts = Counter[str]()
    for result in results:
        counts |= Counter(group(layer) for layer in result.layers if layer.timing.seconds is not None)
    labels = {kind: f"{shortened(kind)} × {counts[kind]}" for kind in (*shown, "other types") if kind in counts}
    figure, (panel,) = new_figure(record, "Time by layer type", [_bars_height(len(labels), len(results))])
    _bars(panel, _summed(results, group), labels)
    return figure


def backends_side_by_side(record: ProfileRecord, results: Sequence[BackendRecord]) -> Figure:
    height = 0.9 + 0.35 * len(results)
    figure, (steady, first) = new_figure(record, "Backends side by side", [height, height])
    for row, result in enumerate(results):
        parts = _summed([result], lambda layer: "Transfer" if layer.layer == "Transfer" else layer.engine)[
            result.backend
        ]
        start = 0.0
        for engine, time in sorted(parts.items(), key=lambda part: part[0] != result.backend):
            colour = NEUTRAL if engine == "Transfer" else backend_colour(engine or result.backend)
            bar = steady.barh(row, time, 0.6, left=start, color=colour)
            start += time
        others = [
            f"{number_text(time)} {'in transfers' if engine == 'Transfer' else f'on {engine}'}"
            for engine, time in parts.items()
            if engine not in ("", result.backend)
        ]
        text = ", ".join([number_text(total_seconds(result) * 1e3), *others])
        steady.bar_label(bar, [literal(text)], padding=3, fontsize=8)
        cold = 1e3 * sum(layer.timing.first or 0 for layer in result.layers)
        bar = first.barh(row, cold, 0.6, color=backend_colour(result.backend), alpha=0.6)
        first.bar_label(bar, [number_text(cold)], padding=3, fontsize=8)
    for panel, title in ((steady, "Steady state: the sum of the layers' medians"), (first, "First run")):
        panel.set_yticks(range(len(results)), [literal(result.backend) for result in results])
        panel.set_title(title, loc="left", fontsize=9)
        panel.set(xlabel="ms", ylim=(len(results) - 0.4, -0.6), xlim=(0, panel.get_xlim()[1] * 1.25))
        panel.grid(axis="x", alpha=0.3)
    return figure
