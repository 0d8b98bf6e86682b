"""A model's layers as a graph's nodes and a table's rows: as the front end reads them, or as they are optimised."""

from collections import defaultdict
from collections.abc import Container, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

from layerscope_engine.base.wording import counted, size_text
from layerscope_engine.layers import StandIn
from layerscope_engine.profiles.records import BackendRecord
from layerscope_engine.support import PLUMBING, Gate, PlannedLayer, PlanRecord
from layerscope_engine.support.problems import origin

from ...render import markup
from ...render.components import Card
from ...render.style import NEUTRAL, STATUS_LOOKS, SWEEP_LOOKS, backend_colour
from ...tables import Grid, Row
from ...tables.plan_rows import WHOLE_MODEL, rows_of
from ...tables.timings import number_text
from ..panes import Column, Paint
from ..verdicts import (
    LAYER_COLUMNS,
    Item,
    Names,
    OpenLayer,
    items_of,
    layer_card,
    layer_cells,
    layer_columns,
    placed,
    row_cards,
)

_HOT, _UNPLACED = "#D55E00", "none"
_GRAVE = (SWEEP_LOOKS["wrong_values"], SWEEP_LOOKS["fails"])


class Network(Protocol):
    items: list[Item]
    edges: dict[tuple[int, int], bool]
    """Whether each is a copy between backends."""

    def table(self, names: Names) -> tuple[list[Column], list[list[object]]]: ...

    def cards(self, index: int, open_layer: OpenLayer | None, first: str) -> list[Card]:
        """The details of a layer. `first` names the backend whose verdict leads."""
        ...


@dataclass(frozen=True)
class Painting:
    nodes: list[Paint]
    legend: list[Paint]


def locate(items: Sequence[Item], operator: int | None, name: str) -> int | None:
    """The layer of that name and operator, or else the one that does most of the operator's work."""
    near = [
        n for n, item in enumerate(items) if item.operator == operator and (operator is not None or item.name == name)
    ]
    return max(near, key=lambda n: (items[n].name == name, items[n].layer.macs), default=None)


class AsRead:
    """What the front end makes of the model, with every backend's verdicts."""

    def __init__(self, grid: Grid) -> None:
        self.grid = grid
        nodes = [row.node for row in grid.rows if row.node]
        self.items = items_of(grid)
        makers = {value: index for index, node in enumerate(nodes) for value in node.outputs}
        pairs = ((makers.get(value, index), index) for index, node in enumerate(nodes) for value in node.inputs)
        self.edges = {(source, reader): False for source, reader in pairs if source < reader}

    def table(self, names: Names) -> tuple[list[Column], list[list[object]]]:
        return layer_columns(self.grid, compact=True), layer_cells(self.grid, names)

    def cards(self, index: int, open_layer: OpenLayer | None, first: str) -> list[Card]:
        columns = sorted(range(len(self.grid.columns)), key=lambda column: self.grid.columns[column] != first)
        return row_cards(self.grid.rows[index], columns, open_layer)

    def passing_refusals(self, plan: PlanRecord) -> int:
        """How many layers the preferred backend refuses as they are read, which are no problem in the plan."""
        column = self.grid.columns.index(plan.options.preferred.name)
        troubled = {origin(place) for problem in plan.problems for place in problem.places}
        refused = (item for item, row in zip(self.items, self.grid.rows, strict=True) if not row.cells[column].loads)
        return sum(origin(item) not in troubled for item in refused)

    def by_verdict(self, backend: str) -> Painting:
        column = self.grid.columns.index(backend)
        statuses = [row.cells[column].status for row in self.grid.rows]
        paints = {
            status: Paint(look.colour, 0.3 if status == "native" else 1, look.symbol, look.label)
            for status, look in STATUS_LOOKS.items()
        }
        nodes = {status: Paint(paint.colour, paint.strength, paint.symbol) for status, paint in paints.items()}
        return Painting([nodes[status] for status in statuses], [paints[s] for s in paints if s in statuses])

    def milliseconds(self, result: BackendRecord) -> list[float | None]:
        """An operator's time goes to the layer that does most of its work."""
        groups: dict[object, list[int]] = defaultdict(list)
        for index, item in enumerate(self.items):
            groups[origin(item)].append(index)
        times: list[float | None] = [None] * len(self.items)
        for layer in result.layers:
            group = groups.get(origin(layer))
            if group and layer.timing.seconds is not None:
                at = max(group, key=lambda n: (self.items[n].layer.kind == layer.layer, self.items[n].layer.macs))
                times[at] = (times[at] or 0) + 1e3 * layer.timing.seconds
        return times


def by_time(times: Sequence[float | None]) -> Painting:
    most = max(filter(None, times), default=1)
    nodes = [Paint(_HOT, time / most, note=f"{number_text(time)} ms") if time else Paint(NEUTRAL, 0) for time in times]
    slowest = f"slowest: {number_text(most)} ms"
    return Painting(nodes, [Paint(NEUTRAL, 0, note="fused or untimed"), Paint(_HOT, 1, note=slowest)])


def _without_layer(row: Mapping[str, Any]) -> PlannedLayer:
    """A StandIn for a row of the plan's table that is no layer."""
    layer, kind = StandIn.exactly({"inputs": [], "outputs": []}), row["operator_type"] or row["layer"]
    return PlannedLayer(layer, row["name"], None, (), row["operator"], kind, tuple(row["operators"]), None, (), None)


class Optimised:
    """What Optimize() leaves, and the operators that have a problem and no layer.

    Inputs and constants show only where they are copied to another backend, or have a problem.
    """

    def __init__(self, plan: PlanRecord) -> None:
        self.plan = plan
        copied, rows = {copy.source for copy in plan.copies}, rows_of(plan)
        layers = [*plan.layers, *map(_without_layer, rows[len(plan.layers) :])]
        self._positions = [
            position
            for position, layer in enumerate(layers)
            if layer.kind not in PLUMBING or position in copied or rows[position]["status"] != "native"
        ]
        self._layers = [layers[position] for position in self._positions]
        self.items = [Item(layer.layer, layer.name, layer.operator, layer.operator_type) for layer in self._layers]
        self._statuses = [rows[position]["status"] for position in self._positions]
        self._looks = [SWEEP_LOOKS[status] for status in self._statuses]
        index = {position: n for n, position in enumerate(self._positions)}
        copies = {(copy.source, copy.reader) for copy in plan.copies}
        self.edges = {
            (index[source], index[reader]): (source, reader) in copies
            for reader in self._positions
            for source in self._sources(layers[reader])
            if source in index
        }

    def _sources(self, reader: PlannedLayer) -> Iterable[int]:
        for connection in reader.inputs:
            maker = self.plan.layers[connection.layer]
            yield maker.inputs[0].layer if maker.kind == "MemCopy" else connection.layer

    def table(self, names: Names) -> tuple[list[Column], list[list[object]]]:
        total = max(sum(layer.macs for layer in self._layers), 1)
        columns = [
            *LAYER_COLUMNS,
            Column("Runs on", width=66),
            Column("Status", "status", 124),
            Column("MACs", "share", 56, digits=1),
        ]
        return columns, [
            [item.operator, *item.label(names), layer.backend or _UNPLACED, status, layer.macs / total]
            for item, layer, status in zip(self.items, self._layers, self._statuses, strict=True)
        ]

    def cards(self, index: int, open_layer: OpenLayer | None, first: str) -> list[Card]:
        item = self.items[index]
        about = placed(item.name, item.operator, item.operator_type)
        return [self._outcome(index), layer_card(item.layer, about, open_layer)]

    def outcome_of(self, item: Item, row: Row) -> Card:
        """What becomes of a layer that the front end made, without the reasons that its verdicts give."""
        index = locate(self.items, item.operator, item.name)
        if index is None or self.items[index].layer.kind in PLUMBING:
            return Card(markup.card_head("In the plan") + markup.notes(["It is fused or folded into another layer."]))
        found = (finding for n, cell in enumerate(row.cells) for finding in (*row.reasons(n), *cell.warnings))
        return self._outcome(index, {finding.id for finding in found})

    def _outcome(self, index: int, told: Container[str] = ()) -> Card:
        layer, position = self._layers[index], self._positions[index]
        said = [f"It has fused the {layer.activation.function} after it."] if layer.activation else []
        if copies := [copy.nbytes for copy in self.plan.copies if position in (copy.source, copy.reader)]:
            said.append(f"Each run makes {counted(len(copies), 'copy', 'copies')} ({size_text(sum(copies))}) for it.")
        head = markup.card_head(f"In the plan: {layer.backend or 'no backend'}")
        reasons = [*layer.refusals]
        for problem in self.plan.problems:
            is_here = any(
                place.operator in layer.operators
                or (place.operator is None and layer.name == (place.name or WHOLE_MODEL))
                for place in problem.places
            )
            if problem.gate is not Gate.BACKEND and is_here:
                reasons += problem.reasons
        why = markup.reasons(reason for reason in reasons if reason.finding.id not in told)
        return Card(head + why + markup.notes(said), self._paint_of(index).colour)

    def _paint(self, backend: str | None, note: str = "") -> Paint:
        if backend is None:
            return Paint(_HOT, 1, "✕", note or "no backend")
        is_first = backend == self.plan.options.preferred.name
        return Paint(backend_colour(backend), 0.3 if is_first else 1, "" if is_first else "↓", note or backend)

    def _paint_of(self, index: int) -> Paint:
        """A failure or wrong values outweigh where the layer runs."""
        look = self._looks[index]
        if look in _GRAVE:
            return Paint(look.colour, 1, look.symbol, look.label)
        return self._paint(self._layers[index].backend)

    def by_backend(self) -> Painting:
        legend = [self._paint(share.backend) for share in self.plan.shares if share.backend]
        legend += [Paint(look.colour, 1, look.symbol, look.label) for look in _GRAVE if look in self._looks]
        if self.plan.copies:
            legend.append(Paint("transparent", 0, "┅", counted(len(self.plan.copies), "copy", "copies")))
        return Painting([*map(self._paint_of, range(len(self._layers)))], legend)
