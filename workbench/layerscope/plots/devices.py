"""A device's times beside the host's."""

from collections.abc import Sequence

from matplotlib.figure import Figure

from layerscope_engine.profiles.device_comparison import OperatorTimes
from layerscope_engine.profiles.records import ProfileRecord

from ..render.style import NEUTRAL, backend_colour
from ..tables.timings import number_text, short_name, shortened
from .figures import literal, new_figure


def _label(row: OperatorTimes) -> str:
    name = short_name(row.name, 28)
    return name if row.operator is None else f"{row.operator}. {shortened(row.operator_type)} {name}"


def device_beside_host(device: ProfileRecord, rows: Sequence[OperatorTimes], top: int, host_caption: str) -> Figure:
    """Shares and not times set the bars' lengths, since the two machines differ."""
    shown = sorted(rows, key=lambda row: -(row.device or 0))[:top]
    figure, (panel,) = new_figure(device, "Time by operator", [1.1 + 0.36 * len(shown)])
    sides = [("device", -0.2, [backend_colour(row.ran_on.partition(",")[0]) for row in shown])]
    sides += [("host", 0.2, [f"{NEUTRAL}66"])] if host_caption else []
    for side, offset, colours in sides:
        total = sum(getattr(row, side) or 0 for row in rows) or 1
        times = [getattr(row, side) or 0 for row in shown]
        places = [place + offset for place in range(len(shown))]
        bars = panel.barh(places, [100 * time / total for time in times], 0.38, color=colours)
        where = [f"{row.ran_on} on the device".strip() if side == "device" else "on the host" for row in shown]
        labels = [f"{number_text(1e3 * time)} ms {at}" if time else "" for time, at in zip(times, where, strict=True)]
        panel.bar_label(bars, labels, padding=3, fontsize=7)
    panel.set_yticks(range(len(shown)), [literal(_label(row)) for row in shown])
    panel.set_title(literal(f"Pale bars: {host_caption}" if host_caption else ""), loc="left", fontsize=7, wrap=True)
    panel.set(xlabel="% of that machine's time", ylim=(len(shown) - 0.4, -0.6))
    panel.margins(x=0.3)
    return figure
