"""A sweep's table as a map of where support ends, over a curve of how cost grows."""

import textwrap
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.colors import to_rgba_array
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from layerscope_engine.base.errors import LayerscopeError, words
from layerscope_engine.support.targets import MODELLED_RELEASE

from ..render.style import NEUTRAL, SWEEP_LOOKS, Look, backend_colour
from ..tables.timings import shortened
from .figures import WIDTH, NotebookFigure, literal

_MIXED = "mixed"
_LOOKS = {**SWEEP_LOOKS, _MIXED: Look("±", "depends on the other axes", "#F0E442", "")}
_COSTS = {
    "median_ms": "median ms",
    "first_ms": "first run ms",
    "macs": "MACs",
    "bytes": "bytes",
    "file_bytes": "bytes of the file",
    "peak_bytes": "peak bytes",
    "difference": "difference from float",
}
_MOST_ROWS, _MOST_TICKS, _MOST_SYMBOLS = 16, 16, 48
_STYLES = (
    ("-", "o"), ("--", "s"), (":", "^"), ("-.", "D"), ("-", "x"), ("--", "v"), (":", "P"), ("-.", "*"), ("-", "+"),
    ("--", "<"),
)  # fmt: skip
"""A line and a marker for each curve of one backend: enough for every data type."""


def sweep_figure(table: pd.DataFrame, cost: str | None, x: str | None, y: str | None) -> Figure:
    if not isinstance(table, pd.DataFrame) or not {"backend", "status"} <= set(table.columns):
        raise LayerscopeError("Expected a table that ls.sweep made.")
    if table.empty:
        raise LayerscopeError("The sweep has no rows to plot.")
    axes = [str(name) for name in table.columns[: list(table.columns).index("backend")]]
    ranks = {name: (not _is_number(table[name]), -table[name].nunique()) for name in axes}
    by_length = sorted(axes, key=ranks.__getitem__)
    x = by_length[0] if x is None else words("axis", axes)[x]
    others = [name for name in by_length if name != x and table[name].nunique() > 1]
    few = not others or table.groupby(others).ngroups <= _MOST_ROWS
    rows = [words("other axis", [name for name in axes if name != x])[y]] if y else others if few else others[:1]
    timed = "median_ms" in table and table["median_ms"].notna().any()
    cost = words("cost", [name for name in _COSTS if name in table])[cost or ("median_ms" if timed else "macs")]

    maps = {str(backend): _statuses(part, x, rows) for backend, part in table.groupby("backend", sort=False)}
    heights = [0.45 + 0.2 * min(len(grid), _MOST_ROWS) for grid in maps.values()] + [2.4]
    figure = NotebookFigure(figsize=(WIDTH, sum(heights) + 1.4), layout="constrained")
    *panels, curve = figure.subplots(len(heights), squeeze=False, height_ratios=heights).flat
    for panel, (backend, grid) in zip(panels, maps.items(), strict=True):
        _draw_map(panel, grid)
        panel.set_title(literal(backend), loc="left", fontsize=9, fontweight="bold")
        panel.set_ylabel(literal(", ".join(rows)), fontsize=8)
    _draw_costs(curve, table, x, others, cost)
    shown = {status for grid in maps.values() for status in grid.to_numpy().flat}
    patches = [
        Patch(color=look.colour, alpha=0.65, label=str(look)) for status, look in _LOOKS.items() if status in shown
    ]
    figure.legend(handles=patches, loc="outside upper right", ncols=len(patches), frameon=False, fontsize=8)
    figure.suptitle(literal(f"Sweep of {shortened(table.attrs.get('name', 'a layer'), 30)}"), x=0.01, ha="left")
    figure.supxlabel(literal(textwrap.fill(_caption(table, cost), 140)), fontsize=8, color="#555555")
    return figure


def _is_number(column: pd.Series) -> bool:
    return pd.api.types.is_numeric_dtype(column) and not pd.api.types.is_bool_dtype(column)


def _joined(table: pd.DataFrame, names: list[str]) -> pd.Series:
    """A label for each row from its values in these columns."""
    if not names:
        return pd.Series("", table.index)
    first, *rest = (table[name].astype(str) for name in names)
    return first.str.cat(pd.concat(rest, axis=1), sep=", ") if rest else first


def _statuses(table: pd.DataFrame, x: str, rows: list[str]) -> pd.DataFrame:
    cells = table["status"].groupby([_joined(table, rows), table[x]], sort=False)
    grid = cells.first().where(cells.nunique() == 1, _MIXED).unstack()
    across = table[x].drop_duplicates()
    return grid.reindex(
        index=_joined(table, rows).unique(), columns=across.sort_values() if _is_number(across) else across
    )


def _draw_map(panel: Axes, grid: pd.DataFrame) -> None:
    codes = pd.Index(list(_LOOKS)).get_indexer(pd.Index(grid.to_numpy().ravel())).reshape(grid.shape)
    colours = to_rgba_array([*(look.colour for look in _LOOKS.values()), "white"], alpha=0.65)  # White: not done.
    panel.imshow(colours[codes], aspect="auto", interpolation="nearest")
    if grid.shape[1] <= _MOST_SYMBOLS and grid.shape[0] <= _MOST_ROWS:
        for (row, column), status in np.ndenumerate(grid.to_numpy()):
            if status in _LOOKS:
                panel.text(column, row, _LOOKS[status].symbol, ha="center", va="center", fontsize=8)
    for axis, labels in ((panel.xaxis, grid.columns), (panel.yaxis, grid.index)):
        ticks = range(0, len(labels), -(-len(labels) // _MOST_TICKS))
        axis.set_ticks(ticks, [literal(shortened(str(labels[tick]), 28)) for tick in ticks])
    panel.tick_params(labelsize=8, length=0)
    panel.spines[:].set_visible(False)


def _draw_costs(panel: Axes, table: pd.DataFrame, x: str, others: list[str], cost: str) -> None:
    """A few combinations of the other axes get a curve each; many get their median and their range."""
    table = table.dropna(subset=[cost])
    each = bool(others) and table.groupby(others).ngroups <= len(_STYLES)
    styles = _joined(table, others if each else [])
    lines = dict(zip(styles.unique(), _STYLES, strict=False))
    owners = table["backend"] if cost.endswith("_ms") else pd.Series("", table.index)
    for (backend, style), part in table.groupby([owners, styles], sort=False):
        costs = part.groupby(x, sort=_is_number(part[x]))[cost].agg(["min", "median", "max"])
        at = costs.index if _is_number(part[x]) else [literal(str(value)) for value in costs.index]
        colour, label = backend_colour(str(backend)) if backend else NEUTRAL, f"{backend} {style}".strip()
        (line, marker), every = lines[style], -(-len(costs) // _MOST_SYMBOLS)
        marks: dict[str, Any] = {"marker": marker, "markevery": every, "markersize": 4, "fillstyle": "none"}
        panel.plot(at, costs["median"], line, color=colour, label=literal(label), **marks)
        panel.fill_between(at, costs["min"], costs["max"], color=colour, alpha=0.15, linewidth=0)
    if len(table) and table[cost].max() > 100 * table[cost].min() > 0:
        panel.set_yscale("log")
        if _is_number(table[x]) and table[x].max() > 16 * table[x].min() > 0:
            panel.set_xscale("log")
    spread = f" (median and range over {', '.join(others)})" if others and not each else ""
    panel.set_title(literal(_COSTS[cost] + spread), loc="left", fontsize=9, fontweight="bold")
    panel.set_xlabel(literal(x))
    panel.tick_params(labelsize=8)
    panel.spines[["top", "right"]].set_visible(False)
    if panel.get_legend_handles_labels()[0]:
        panel.legend(frameon=False, fontsize=7, ncols=owners.nunique())


def _caption(table: pd.DataFrame, cost: str) -> str:
    verdicts = f"Verdicts for {table['target'].iloc[0]} ({MODELLED_RELEASE})."
    if not cost.endswith("_ms"):
        return verdicts
    devices = " and ".join(device for device in table["device"].dropna().unique() if device)
    return f"Times of torch on {devices or 'this host'}, not of Arm NN on a device. {verdicts}"
