"""A device's times by operator, beside the plan and this host's times."""

from typing import Any

from layerscope_engine.base.errors import LayerscopeError
from layerscope_engine.base.wording import own_name

from ..api.devices import DeviceComparison
from ..render import markup
from ..render.components import headline, stack
from ..render.profiles import moved_table
from .base import Drawn, box, html, make, show
from .panes import Column, Table
from .transfer import download
from .verdicts import LAYER_COLUMNS

_NUMBER, _, _NAME = LAYER_COLUMNS
_COLUMNS = {
    "operator": _NUMBER,
    "operator_type": Column("Operator", width=120, grow=1),
    "name": _NAME,
    "planned": Column("Planned", width=70, grow=0.8),
    "ran_on": Column("Ran on", width=70, grow=0.8),
    "device_ms": Column("Device ms", "number", 80, digits=3),
    "device_share": Column("Share", "share", 62, digits=1),
    "host_ms": Column("Host ms", "number", 70, digits=3),
    "note": Column("Note", width=60, grow=1),
}


class AgainstThePlan:
    """`networks` is the choice among the log's networks."""

    def __init__(self, networks: Any) -> None:
        self._networks, self._drawn = networks, Drawn()
        self._both: DeviceComparison | None = None
        self._headline, self._beside, self._none, notice = html("ls-caption"), html("ls-side"), html(), html()
        self._table = make(Table, label="The device's times by operator")
        bar = box("ls-row", networks, self._headline, box("ls-buttons", download("CSV", self._csv, notice)))
        self._result = box("ls-stack ls-fill", bar, notice, box("ls-beside ls-wide ls-fill", self._table, self._beside))
        self.widget = box("ls-stack ls-fill", self._none, self._result)

    def render(self, both: DeviceComparison | None, why_none: str, subject: object) -> None:
        if not self._drawn.changed("all", both, why_none):
            return
        self._both = both
        self._none.value = "" if both else markup.empty("Nothing to set side by side", why_none)
        show(self._result, both)
        show(self._networks, len(self._networks.options) > 1)
        if both:
            records = [record | {"name": own_name(record["name"])} for record in both.records()]
            filled = [name for name in _COLUMNS if any(record[name] not in (None, "") for record in records)]
            rows = ([record[name] for name in filled] for record in records)
            self._table.show([_COLUMNS[name] for name in filled], rows, subject=subject)
            self._headline.value = headline(both.headline)
            moved = markup.table(moved_table(both)) if both.moved else ""
            plot = markup.plot(both.plot, "The device beside this host")
            self._beside.value = stack(moved, plot, markup.notes(both.notes))

    def _csv(self) -> tuple[str, str]:
        if self._both is None:
            raise LayerscopeError("There is no comparison to save.")
        return "device.csv", self._both.to_csv()
