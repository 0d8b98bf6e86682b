"""The roofline."""

from collections.abc import Sequence

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from layerscope_engine.profiles.records import BackendRecord, Peaks, ProfileRecord

from ..render.style import backend_colour
from ..tables.timings import gflops, number_text, shortened, total_seconds
from .figures import literal, new_figure, say

_STYLES = ("-", "--", ":", "-.")


def _roofs(panel: Axes, results: Sequence[BackendRecord], span: tuple[float, float]) -> None:
    """A roof for each device and type of arithmetic."""
    measured: list[tuple[str, Peaks]] = [(result.device, result.peaks) for result in results if result.peaks]
    roofs = {
        (device, kind): (flops, peaks.bandwidth) for device, peaks in measured for kind, flops in peaks.flops.items()
    }
    for turn, ((device, kind), (flops, bandwidth)) in enumerate(roofs.items()):
        if flops and bandwidth:
            ridge = flops / bandwidth
            intensities = [min(span[0], ridge) / 2, ridge, max(span[1], ridge) * 2]
            peaks_text = f"{number_text(flops / 1e9)} GFLOP/s in {kind}, {number_text(bandwidth / 1e9)} GB/s"
            label = f"{shortened(device, 50)}: {peaks_text}"
            speeds = [min(flops, intensity * bandwidth) / 1e9 for intensity in intensities]
            panel.plot(intensities, speeds, _STYLES[turn % len(_STYLES)], color="#333333", lw=1.2, label=literal(label))


def roofline(record: ProfileRecord, results: Sequence[BackendRecord]) -> Figure:
    figure, (panel,) = new_figure(record, "Roofline", [5.2])
    intensities: list[float] = []
    for result in results:
        total = total_seconds(result)
        points = [
            (2 * (layer.macs or 0) / layer.bytes, speed, 10 + 500 * (layer.timing.seconds or 0) / total)
            for layer in result.layers
            if layer.bytes and (speed := gflops(layer))
        ]
        if points:
            x, y, areas = zip(*points, strict=True)
            colour = backend_colour(result.backend)
            panel.scatter(x, y, areas, color=colour, alpha=0.55, linewidths=0)
            panel.scatter([], [], 40, color=colour, label=literal(result.backend))
            intensities += x
    if not intensities:
        say(panel, "No timed layer has a count of its arithmetic.")
        return figure
    _roofs(panel, results, (min(intensities), max(intensities)))
    panel.set(xscale="log", yscale="log", xlabel="operations for each byte read or written", ylabel="GFLOP/s")
    panel.set_title(
        "A dot's area is its layer's share of the time. Layers that fit in cache can pass the slope.", fontsize=9
    )
    low, high = panel.get_ylim()
    panel.set_ylim(min(low, high / 100), high * 1.3)
    panel.grid(alpha=0.3)
    panel.legend(loc="lower right", fontsize=7)
    return figure
