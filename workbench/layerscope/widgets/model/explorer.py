"""A model's layers as a graph and a table, which share one selection."""

from typing import Any

from ...api.profiling import Profile
from ...render import markup
from ...render.components import Card
from ...tables.timings import total_seconds
from ..background import Lock, holding
from ..base import Drawn, Quiet, box, html, make
from ..panes import Cards, Column, Graph, Table, tabs
from ..state import Judged
from ..verdicts import Item, OpenLayer, own_names
from .networks import AsRead, Network, Optimised, by_time, locate

PLAN = "Plan"
_HINT = Card(markup.notes(["Click a layer in the graph or the table to read its reasons and tensors."]))


class Explorer:
    """`below_details` is a widget about the selected layer. The view finds a place for `colouring`."""

    _read: AsRead
    _planned: Optimised

    def __init__(self, lock: Lock, open_layer: OpenLayer | None, below_details: Any) -> None:
        self._open_layer, self._quiet, self._drawn = open_layer, Quiet(), Drawn()
        self._network: Network | None = None
        self._times: dict[str, list[float | None]] = {}
        self.colouring = tabs("Colour by", [PLAN], holding(lock, self._redraw), "ls-segments ls-titled")
        self.graph, self.table = make(Graph), make(Table, label="The model's layers")
        self.details, self._about = make(Cards, "ls-details"), html()
        select = holding(lock, self._select)
        self.graph.observe(lambda change: select(change.new), "selected")
        self.table.observe(lambda change: select(change.new and change.new[0]), "selected")
        side = box("ls-stack ls-side", self._about, self.details, below_details)
        self.widget = box("ls-explorer ls-fill", self.graph, self.table, side)

    @property
    def selected(self) -> Item | None:
        index = self.graph.selected
        return self._network.items[index] if self._network and index is not None else None

    def render(self, judged: Judged, profile: Profile | None, subject: int) -> None:
        """Another `subject` starts with no selection, coloured by the verdicts of the backend that is preferred."""
        grid, plan, is_replanned = judged.grid, judged.plan, self._drawn.changed("plan", judged)
        if not (self._drawn.changed("times", profile) or is_replanned):
            return
        if is_replanned:
            self._read, self._planned, self._names = AsRead(grid), Optimised(plan), own_names(plan.model)
        self._subject, is_new = subject, self._drawn.changed("subject", subject)
        timed = [result for result in profile.record.backends if total_seconds(result)] if profile else []
        self._times = {f"Time on {r.backend}": self._read.milliseconds(r) for r in timed}
        self._whose_times = profile.caption if profile else ""
        with self._quiet:
            self.colouring.offer([PLAN, *grid.columns, *self._times])
            if is_new:
                self.colouring.value, self._network = plan.options.preferred.name, None
        self._redraw()

    def reveal(self, operator: int | None, name: str) -> None:
        if self._network:
            self._select(locate(self._network.items, operator, name))

    def _redraw(self) -> None:
        if self._quiet:
            return
        before, index, choice = self._network, self.graph.selected, self.colouring.value
        self._network = network = self._planned if choice == PLAN else self._read
        columns, rows = network.table(self._names)
        if choice == PLAN:
            painting, about = self._planned.by_backend(), "The network that Optimize() leaves."
        elif choice in self._times:
            times = self._times[choice]
            painting, about = by_time(times), self._whose_times
            columns.append(Column("ms", "number", 58, digits=3))
            rows = [[*row, time] for row, time in zip(rows, times, strict=True)]
        else:
            painting, about = self._read.by_verdict(choice), "Each layer's verdict, as the front end reads it."
            if passing := self._read.passing_refusals(self._planned.plan):
                first = self._planned.plan.options.preferred.name
                about = f"Optimize() rewrites away {passing:,} of {first}'s refusals here. Plan shows the outcome."
        self._about.value = markup.muted(about)
        with self._quiet, self.graph.hold_sync():
            if network is not before:
                self.graph.draw([item.label(self._names) for item in network.items], network.edges)
            self.graph.colour(painting.nodes, painting.legend)
            self.table.show(columns, rows, aliases=(item.aliases for item in network.items), subject=self._subject)
        kept = before.items[index] if before and index is not None else None
        self._select(kept and locate(network.items, kept.operator, kept.name))

    def _select(self, index: int | None) -> None:
        if self._quiet or not self._network:
            return
        if index is not None and index >= len(self._network.items):  # A click on what has been replaced since.
            index = None
        with self._quiet:
            self.graph.selected = index
            row, column = self.table.selected or (None, 1)
            if row != index:
                self.table.selected = None if index is None else [index, column]
        cards = [_HINT] if index is None else self._network.cards(index, self._open_layer, self.colouring.value)
        if index is not None and self._network is self._read:
            cards.insert(-1, self._planned.outcome_of(self._read.items[index], self._read.grid.rows[index]))
        self.details.show(cards)
