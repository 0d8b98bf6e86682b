"""The support matrix: layer types × data types on one backend, or a model's layers × backends."""

from typing import TYPE_CHECKING

from layerscope_engine.formats import load
from layerscope_engine.support import DEFAULT_TARGET, Backend, PlanOptions, Target, Verdict, backend_names, backend_of

from ..render import markup
from ..render.components import Card
from ..render.style import STATUS_LOOKS
from ..tables import frame_of, layer_grid, type_grid
from .base import Quiet, View, box, html, make, show
from .panes import Cards, Column, Table, tabs
from .verdicts import OpenLayer, layer_cells, layer_columns, own_names, row_cards

if TYPE_CHECKING:
    import pandas as pd

_TYPES, _LAYERS = "Layer types", "The model's layers"
_HINT = Card(markup.tag("p", markup.muted("Click a cell, or reach it with the arrow keys, to read its reasons.")))


class SupportMatrix(View):
    """Shows a grid of verdicts, with the reasons for the cell that is chosen.

    Args:
        layers: A model, its path, or layers in a list or by name. Left out, the grid holds the layer types.
        backend: The backend whose layer types are shown.
        target: The build of Arm NN, such as "armv8.0".
        open_layer: A function that takes the layer whose "Open in builder" button is pressed.
    """

    def __init__(
        self,
        layers: object = None,
        *,
        backend: Backend | str = "CpuAcc",
        target: Target | str = DEFAULT_TARGET,
        open_layer: OpenLayer | None = None,
    ) -> None:
        super().__init__("ls-matrix", target)
        self._layers, self._open_layer, self._quiet = layers, open_layer, Quiet()
        self._rows = tabs("Rows", [_TYPES], self.refresh)
        self._backend = tabs("Backend", backend_names(), self.refresh)
        self._table, self._details = make(Table, label="Support matrix"), make(Cards, "ls-details")
        self._table.observe(lambda _: self._show_details(), "selected")
        self._about = html("ls-caption")
        self._arrange(
            "Support matrix",
            box("ls-row", self._rows, self._backend, self._about),
            self._table,
            self._details,
            html(value=markup.legend(STATUS_LOOKS.values())),
        )
        with self._quiet:
            self._backend.value = backend_of(backend).name
            self._rows.value = _TYPES if layers is None else _LAYERS
        self.refresh()

    @property
    def layers(self) -> object:
        """What the second matrix is of. Setting it does not change which matrix is on show."""
        return self._layers

    @layers.setter
    def layers(self, layers: object) -> None:
        self._layers = layers
        self.refresh()

    @property
    def table(self) -> "pd.DataFrame":
        """The matrix on show."""
        return frame_of(self._grid)

    @property
    def selected(self) -> Verdict | None:
        """The verdict in the selected cell."""
        row, column = self._table.selected or (0, -1)
        return self._grid.rows[row].cells[column - self._labels] if column >= self._labels else None

    def refresh(self) -> None:
        if self._quiet:
            return
        with self._quiet:
            self._rows.offer([_TYPES] if self._layers is None else [_TYPES, _LAYERS])
            self._backend.offer(backend_names())
            by_type = self._rows.value == _TYPES
            show(self._backend, by_type)
            show(self._rows, self._layers is not None)
            if by_type:
                self._show_types()
            else:
                self._show_layers()
        self._show_details()

    def _show_types(self) -> None:
        self._grid = grid = type_grid(self._backend.value, self.target)
        self._labels = 1
        dtypes = [Column(name, "status", 7 * len(name) + 8, grow=1, compact=True) for name in grid.columns]
        rows = ([row.label, *(cell.status.value for cell in row.cells)] for row in grid.rows)
        self._table.show([Column("Layer type", width=150, grow=3), *dtypes], rows)
        self._about.value = markup.muted("A cell judges a typical layer. Other shapes and settings may differ.")

    def _show_layers(self) -> None:
        self._grid = grid = layer_grid(self._layers, None, PlanOptions.of(target=self.target))
        columns = layer_columns(grid, compact=False)
        self._labels = len(columns) - len(grid.columns)
        is_model = any(row.node for row in grid.rows)
        self._table.show(columns, layer_cells(grid, own_names(load(self._layers)) if is_model else {}))
        self._about.value = markup.muted(f"{grid.title}, as Arm NN's front end reads it.") if is_model else ""

    def _show_details(self) -> None:
        if self._quiet:
            return
        cards = [_HINT]
        if self._table.selected:
            row, column = self._table.selected
            columns = range(len(self._grid.columns))
            if column >= self._labels:
                columns = columns[column - self._labels :][:1]
            elif self._rows.value == _TYPES:
                columns = columns[:1]
            cards = row_cards(self._grid.rows[row], columns, self._open_layer)
        self._details.show(cards)
