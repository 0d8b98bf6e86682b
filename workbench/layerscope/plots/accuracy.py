"""Errors along a model."""

from collections.abc import Sequence

from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from layerscope_engine.profiles.records import BackendRecord, ProfileRecord

from ..render.style import backend_colour
from ..tables.timings import shortened
from .figures import axis_along_model, literal, new_figure, say

_TITLES = {
    "quantisation_error": "Quantisation error: against the same model in float32 without rounding",
    "error": "Against the CpuRef engine, built up along the model",
    "own_error": "Each layer's own error: against the CpuRef engine on the same inputs",
}


def _curve(result: BackendRecord, column: str) -> list[tuple[int, float, str]]:
    _, place_of = axis_along_model([result])
    points = ((place_of(layer), getattr(layer, column), layer.layer) for layer in result.layers)
    return sorted((place, error, kind) for place, error, kind in points if place is not None and error is not None)


def errors_along_model(record: ProfileRecord, results: Sequence[BackendRecord]) -> Figure:
    curves = {
        column: {
            r.backend: points
            for r in results
            if (points := _curve(r, column)) and (column == "quantisation_error" or r.backend != "CpuRef")
        }
        for column in _TITLES
    }
    along, _ = axis_along_model(results)
    drawn = [column for column in _TITLES if curves[column]]
    figure, panels = new_figure(record, "Error along the model", [2.4] * max(len(drawn), 1))
    if not drawn:
        say(panels[0], "Nothing to compare: that takes a quantised model, or a backend other than CpuRef.")
    for panel, column in zip(panels, drawn, strict=False):
        for backend, points in curves[column].items():
            places, errors = [point[0] for point in points], [point[1] for point in points]
            place, worst, kind = max(points, key=lambda point: point[1])
            label = (
                f"{backend}: at most {worst:.2g}, at {along} {place} ({shortened(kind)})"
                if worst
                else f"{backend}: none"
            )
            marker = "." if len(points) < 150 else ""
            panel.plot(places, errors, marker=marker, lw=1, color=backend_colour(backend), label=literal(label))
        panel.set_title(_TITLES[column], loc="left", fontsize=9)
        panel.set(xlabel=along, ylabel="relative error (L2)", ylim=(0, None))
        panel.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
        panel.grid(alpha=0.3)
        panel.legend(fontsize=8)
    return figure
