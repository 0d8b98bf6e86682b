"""Verdicts, layers and times as the cards and columns that several views show."""

from collections.abc import Callable, Iterable, Mapping
from enum import Enum
from typing import NamedTuple

from markupsafe import Markup

from layerscope_engine.base.wording import own_name
from layerscope_engine.graph import Model
from layerscope_engine.layers import Constant, Layer, StandIn
from layerscope_engine.profiles.records import BackendRecord
from layerscope_engine.support import Status

from ..render.components import Card, verdict_card
from ..render.markup import card_head, facts, muted, tag
from ..tables import Grid, Row
from ..tables.timings import number_text, total_seconds
from .panes import Column

OpenLayer = Callable[[Layer], object]
"""Opens a layer in the builder."""
Names = Mapping[int | None, str]
"""By operator."""

LAYER_COLUMNS = (
    Column("#", "number", 42, hint="The operator's index in the model's file"),
    Column("Layer", width=164, grow=0.5),
    Column("Name", "name", 60, grow=2),
)
_MOST_TENSORS = 8


class Item(NamedTuple):
    """A layer with its place in a model."""

    layer: Layer
    name: str
    operator: int | None
    operator_type: str

    def label(self, names: Names) -> tuple[str, str]:
        name = self.name if isinstance(self.layer, Constant) else names.get(self.operator, self.name)
        return called(self.layer, self.operator_type), own_name(name)

    @property
    def aliases(self) -> str:
        """What else a search finds it by: Arm NN's name, the operator's type, its function and data types."""
        settings = (value for value in vars(self.layer.descriptor).values() if isinstance(value, Enum))
        dtypes = dict.fromkeys(tensor.dtype for tensor in self.layer.tensors.values())
        return " ".join(map(str, [self.name, self.operator_type, type_aliases(self.layer.kind), *settings, *dtypes]))


def type_aliases(kind: str) -> str:
    """A layer type's name as frameworks shorten it."""
    return kind.replace("Convolution", "Conv").replace("Pooling", "Pool").replace("Normalization", "Norm")


def items_of(grid: Grid) -> list[Item]:
    return [
        Item(row.node.layer, row.node.name, row.node.operator, row.node.operator_type)
        if row.node
        else Item(row.cells[0].layer, row.label, None, "")
        for row in grid.rows
    ]


def called(layer: Layer, operator_type: str) -> str:
    """A layer's type or, for an operator that Arm NN has no layer for, the operator's."""
    return operator_type if operator_type and isinstance(layer, StandIn) else layer.kind


def layer_columns(grid: Grid, *, compact: bool) -> list[Column]:
    """The columns of `layer_cells`."""
    width = 62 if compact else 124
    verdicts = (Column(name, "status", max(width, 8 * len(name) + 14), compact=compact) for name in grid.columns)
    return [*LAYER_COLUMNS, *verdicts]


def own_names(model: Model) -> dict[int | None, str]:
    """The name that the user knows each operator by. Arm NN's parser gives its layers others."""
    return {node.operator: node.name for node in reversed(model.nodes) if node.operator is not None and node.name}


def layer_cells(grid: Grid, names: Names) -> list[list[object]]:
    return [
        [item.operator, *item.label(names), *(cell.status.value for cell in row.cells)]
        for item, row in zip(items_of(grid), grid.rows, strict=True)
    ]


def layer_card(layer: Layer, about: str, open_layer: OpenLayer | None) -> Card:
    """A layer's tensors and settings, with the button that opens it where there is a builder."""
    rows: list[tuple[str, object]] = list(layer.tensors.items())
    if len(rows) > _MOST_TENSORS + 1:
        rows[_MOST_TENSORS - 1 : -1] = [("…", f"{len(rows) - _MOST_TENSORS:,} more")]
    if changed := layer.descriptor.changed():
        rows.append(("descriptor", ", ".join(f"{name}={value}" for name, value in changed.items())))
    body = card_head(layer.kind, muted(about)) + facts(rows)
    return Card(body, actions={"Open in builder": lambda: open_layer(layer)} if open_layer else {})


def placed(name: str, operator: int | None, operator_type: str) -> str:
    """Where a layer comes from in its model, and what Arm NN's messages call it."""
    return " · ".join(filter(None, ["" if operator is None else f"operator {operator}", operator_type, name]))


def row_cards(row: Row, columns: Iterable[int], open_layer: OpenLayer | None) -> list[Card]:
    """The verdicts in these columns of a matrix's row, those with reasons first, and then its layer."""
    shown, node = sorted(columns, key=lambda column: row.cells[column].status is Status.NATIVE), row.node
    about = placed(node.name, node.operator, node.operator_type) if node else ""
    cards = [verdict_card(row.cells[column], row.reasons(column)) for column in shown]
    return [*cards, layer_card(row.cells[shown[0]].layer, about, open_layer)]


def time_line(result: BackendRecord) -> Markup:
    """The time of a whole run. Empty where the backend has none."""
    whole = result.whole
    seconds = whole.seconds or total_seconds(result)
    if not seconds:
        return Markup()
    spread = "" if whole.spread is None else f"spread {number_text(1e3 * whole.spread)}"
    first = "" if whole.first is None else f"first run {number_text(1e3 * whole.first)}"
    about = ", ".join(filter(None, [spread, first])) if whole.runs else "the first run alone, which is slower"
    return tag("div.ls-time", tag("b", f"{number_text(1e3 * seconds)} ms"), muted(about))
