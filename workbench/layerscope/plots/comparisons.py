"""What each model of a comparison pays in accuracy for its size and its time."""

import itertools
import math
from typing import TYPE_CHECKING

from matplotlib.figure import Figure

from layerscope_engine.base.errors import LayerscopeError

from ..tables.timings import shortened
from .figures import WIDTH, NotebookFigure, literal

if TYPE_CHECKING:
    from ..api.comparing import Comparison

_COLOURS = ("#0072B2", "#E69F00", "#009E73", "#CC79A7", "#56B4E9", "#D55E00")
_MARKERS = "osD^v"
_LINEAR_BELOW = 1e-4
"""The first model's difference is 0, which a logarithmic axis could not show."""


def trade_offs(both: "Comparison") -> Figure:
    entries = [entry for entry in both.entries if entry.difference is not None]
    if not entries:
        raise LayerscopeError("No values were compared, so there is no error to plot.")
    has_files = all(entry.file_bytes is not None for entry in entries)
    sizes = [(entry.file_bytes or 0) if has_files else entry.plan.weight_bytes for entry in entries]
    unit, size = ("MiB", 1 << 20) if max(sizes) >= 1 << 21 else ("KiB", 1 << 10)
    costs = {f"{'file' if has_files else 'weights'}, in {unit}": [nbytes / size for nbytes in sizes]}
    if any(entry.seconds for entry in entries):
        costs["time on this host, in ms"] = [1e3 * (entry.seconds or math.nan) for entry in entries]
    errors = [entry.difference or 0.0 for entry in entries]
    top = 10 * max([error for error in errors if math.isfinite(error)] + [_LINEAR_BELOW])

    figure = NotebookFigure(figsize=(WIDTH, 3.4), layout="constrained")
    panels = list(figure.subplots(1, len(costs), squeeze=False, sharey=True).flat)
    for panel, (label, values) in zip(panels, costs.items(), strict=True):
        looks = zip(itertools.cycle(_COLOURS), itertools.cycle(_MARKERS))
        for entry, value, error, (colour, marker) in zip(entries, values, errors, looks, strict=False):
            remarks = [] if entry.plan.accelerated else [entry.plan.result.value]
            remarks += [] if math.isfinite(error) else ["not finite"]
            name = ", ".join([shortened(entry.name, 30), *remarks])
            fill = "none" if remarks else colour
            panel.plot(value, min(error, top), marker, ms=8, mec=colour, mfc=fill, clip_on=False, label=literal(name))
        panel.set_yscale("symlog", linthresh=_LINEAR_BELOW)
        panel.set(xlabel=label, xlim=(0, 1.1 * max(v for v in [*values, 1e-3] if not math.isnan(v))), ylim=(0, top))
        panel.spines[["top", "right"]].set_visible(False)
        panel.tick_params(labelsize=8)
        panel.grid(alpha=0.3)
    panels[0].set_ylabel(literal(f"difference from {shortened(entries[0].name, 24)}"))
    lines = panels[0].get_lines()
    figure.legend(
        lines, [str(line.get_label()) for line in lines], loc="outside right upper", fontsize=9, frameon=False
    )
    return figure
