"""A plan as a picture: each backend's share of the work, over the work of each layer."""

import textwrap

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from matplotlib.ticker import EngFormatter

from layerscope_engine.base.errors import printable
from layerscope_engine.base.wording import percent
from layerscope_engine.support import PLUMBING, PlanRecord, Severity

from ..render.components import time_notes
from ..render.options import options_text
from ..render.style import SEVERITY_LOOKS, backend_colour
from ..tables.timings import shortened
from .figures import WIDTH, NotebookFigure, literal, say

_MOST_NAMED, _MOST_TICKS = 40, 20
_PLATE = {"facecolor": "white", "edgecolor": "none", "alpha": 0.8, "pad": 1}
_MARKERS = {Severity.FAILS: "x", Severity.FAILS_TO_RUN: "x", Severity.WRONG_VALUES: "D"}


def plan_figure(plan: PlanRecord) -> Figure:
    figure = NotebookFigure(figsize=(WIDTH, 6.2), layout="constrained")
    above, below = figure.subplots(2, height_ratios=[1, 2.4])
    _draw_shares(above, plan)
    marks = _draw_layers(below, plan)
    for panel in (above, below):
        panel.spines[["top", "right"]].set_visible(False)
        panel.tick_params(which="both", labelsize=8)
    key = [Patch(color=backend_colour(s.backend or ""), label=literal(s.backend or "no backend")) for s in plan.shares]
    below.legend(handles=[*key, *marks], loc="lower right", bbox_to_anchor=(1, 1), ncols=6, frameon=False, fontsize=8)
    figure.suptitle(_wrapped(plan.headline, 115), x=0.01, ha="left", fontsize=10)
    figure.supxlabel(_wrapped(" ".join([*time_notes(plan), options_text(plan.options)]), 150), fontsize=8, color="#555")
    return figure


def _wrapped(text: str, width: int) -> str:
    return literal(textwrap.fill(printable(text), width))


def _draw_shares(panel: Axes, plan: PlanRecord) -> None:
    count = max(sum(share.layers for share in plan.shares), 1)
    rows, starts = ["layers", "MACs", "bytes"], [0.0] * 3
    for share in plan.shares:
        parts = [share.layers / count, share.macs, share.bytes]
        bars = panel.barh(rows, parts, left=starts, color=backend_colour(share.backend or ""))
        labels = [percent(part) if part > 0.06 else "" for part in parts]
        panel.bar_label(bars, labels, label_type="center", fontsize=8, bbox=_PLATE)
        starts = [start + part for start, part in zip(starts, parts, strict=True)]
    if time := plan.fallback_time:
        row, colour = ["CpuRef's likely time"], backend_colour("CpuRef")
        panel.barh(row, [time.high], left=1 - time.high, color=colour, alpha=0.4)
        panel.barh(row, [time.low], left=1 - time.low, color=colour)
        panel.text(0.99, len(rows), time.span, ha="right", va="center", fontsize=8, bbox=_PLATE)
    panel.invert_yaxis()
    panel.set(xlim=(0, 1), xticks=[])
    panel.set_title("Shares" if plan.loads else "Shares, as it stands", loc="left", fontsize=9, fontweight="bold")


def _draw_layers(panel: Axes, plan: PlanRecord) -> list[Line2D]:
    """Draws a bar for each layer, and returns the marks that it sets on those that fail or give wrong values."""
    layers = [layer for layer in plan.layers if layer.kind not in PLUMBING]
    if not layers:
        say(panel, "No layer does any work.")
        return []
    heights = [max(layer.macs, 2) for layer in layers]  # On a logarithmic axis, a layer with no MACs keeps a stub.
    colours = [backend_colour(layer.backend or "") for layer in layers]
    width = min(0.8 * 72 * (WIDTH - 1.5) / len(layers), 24)
    panel.vlines(range(len(layers)), 1, heights, colors=colours, linewidths=max(width, 0.4))
    marks: dict[str, Line2D] = {}
    for severity, marker in _MARKERS.items():
        look = SEVERITY_LOOKS[severity]
        hit = {
            (n, problem.layer) for problem in plan.problems if problem.severity is severity for n in problem.operators
        }
        places = [
            place
            for place, layer in enumerate(layers)
            if any((n, kind) in hit for n in layer.operators for kind in ("", layer.kind))
        ]
        if places:
            tops = [2 * heights[n] for n in places]
            (marks[look.label],) = panel.plot(places, tops, marker, color=look.colour, markersize=5, label=look.label)
    is_named = len(layers) <= _MOST_NAMED
    ticks = range(0, len(layers), 1 if is_named else -(-len(layers) // _MOST_TICKS))
    labels = []
    for layer in (layers[tick] for tick in ticks):
        number = "" if layer.operator is None else str(layer.operator)
        kind = layer.operator_type if layer.kind == "StandIn" else layer.kind
        labels.append(literal(f"{number} {shortened(kind, 22)}".strip() if is_named else number))
    panel.set_xticks(ticks, labels, rotation=45 if is_named else 0, ha="right" if is_named else "center")
    panel.set(yscale="log", ylim=(1, 5 * max(heights)), xlim=(-1, len(layers)))
    panel.yaxis.set_major_formatter(EngFormatter())
    panel.set_title("MACs of each layer, by operator", loc="left", fontsize=9, fontweight="bold")
    return list(marks.values())
