"""A profile, and a device's profile beside a plan, as text and as HTML."""

from typing import TYPE_CHECKING

from markupsafe import Markup

from layerscope_engine.base.errors import printable, printable_lines

from ..tables import timings
from . import text
from .components import headline, stack
from .markup import heading, notes, table, tag

if TYPE_CHECKING:
    from ..api.devices import DeviceComparison
    from ..api.profiling import Profile

PROFILE_ROWS, DEVICE_ROWS = 10, 15
"""How many of the slowest layers are shown, unless the user asks for another number."""


def profile_text(profile: "Profile", top: int = PROFILE_ROWS) -> str:
    tables = [f"{title}\n{text.aligned(cells, '  ')}" for title, cells in timings.overview(profile.record, top)]
    title = f"Profile of {printable(profile.record.name)}\n{printable(profile.caption)}"
    return "\n\n".join([title, *tables, *map(printable_lines, profile.notes)])


def profile_html(profile: "Profile", top: int = PROFILE_ROWS) -> Markup:
    tables = (tag("div", heading(title), table(cells)) for title, cells in timings.overview(profile.record, top))
    return stack(headline(f"Profile of {profile.record.name}"), notes([profile.caption]), *tables, notes(profile.notes))


def moved_table(both: "DeviceComparison") -> text.Table:
    """Lists the layers that ran elsewhere than planned."""
    moved = [
        ("–" if m.operator is None else str(m.operator), m.layer, timings.short_name(m.name), m.planned, m.ran_on)
        for m in both.moved
    ]
    return [("operator", "layer", "name", "planned", "ran on"), *moved]


def _device_notes(both: "DeviceComparison", top: int) -> list[str]:
    timed = sum(bool(row.device) for row in both.rows)
    cut = [f"These are the slowest {top} of {timed:,} rows; the table has them all."] if timed > top else []
    return [*cut, *both.notes]


def _device_tables(both: "DeviceComparison", top: int) -> list[text.Table]:
    """Lists the layers that ran elsewhere than planned, then the device's `top` slowest operators."""
    tables = [moved_table(both)] if both.moved else []
    timed = [record for record in both.records() if record["device_ms"]]
    if slowest := sorted(timed, key=lambda record: -record["device_ms"])[:top]:
        tables.append(timings.shown_cells(tuple(slowest[0]), slowest))
    return tables


def device_text(both: "DeviceComparison", top: int = DEVICE_ROWS) -> str:
    return text.report(both.headline, map(text.aligned, _device_tables(both, top)), _device_notes(both, top))


def device_html(both: "DeviceComparison", top: int = DEVICE_ROWS) -> Markup:
    return stack(headline(both.headline), *map(table, _device_tables(both, top)), notes(_device_notes(both, top)))
