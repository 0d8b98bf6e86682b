"""The support matrix: layer types × data types on one backend, or a model's layers × backends."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from layerscope_engine.formats import load
from layerscope_engine.graph import Model
from layerscope_engine.support import DEFAULT_TARGET, Backend, PlanOptions, Target, Verdict, backend_names, backend_of

from ..render import markup
from ..render.components import Card
from ..render.style import STATUS_LOOKS
from ..tables import Grid, frame_of, layer_grid, type_grid
from ..tables.grids import named_layers
from .base import box, html, make, on_edit, show
from .frame import View
from .panes import Cards, Column, Table, tabs
from .state import State
from .verdicts import OpenLayer, items_of, layer_cells, layer_columns, own_names, row_cards, type_aliases

if TYPE_CHECKING:
    import pandas as pd

_TYPES, _LAYERS = "Layer types", "The model's layers"
_HINT = Card(
    markup.notes(["Click a cell, or reach it with the arrow keys, to read its reasons."])
    + markup.legend(STATUS_LOOKS.values())
)


class SupportMatrix(View):
    """Shows a grid of verdicts, with the reasons for the cell that is chosen.

    Args:
        layers: A model, its path, or layers in a list or by name. Left out, the grid holds the layer types.
        backend: The backend whose layer types are shown.
        target: The build of Arm NN, such as "armv8.0".
        open_layer: A function that takes the layer whose "Open in builder" button is pressed.
        state: The workbench's, for a view that is a part of it.
    """

    def __init__(
        self,
        layers: object = None,
        *,
        backend: Backend | str = "CpuAcc",
        target: Target | str = DEFAULT_TARGET,
        open_layer: OpenLayer | None = None,
        state: State | None = None,
    ) -> None:
        super().__init__("ls-matrix", target, state)
        self._listed: object = None
        """Layers that are no model."""
        self._grid: Grid | None = None
        self._open_layer, self._labels = open_layer, 1
        self._rows, self._backend = tabs("Rows", [_TYPES, _LAYERS]), tabs("Backend", backend_names())
        self._rows.value, self._backend.value = _TYPES if layers is None else _LAYERS, backend_of(backend).name
        for choice in (self._rows, self._backend):
            on_edit(choice, self._quiet, lambda _: self._state.render())
        self._table, self._details = make(Table, label="Support matrix"), make(Cards, "ls-details")
        self._table.observe(lambda _: self._show_details(), "selected")
        self._about = html("ls-caption")
        self._panes = box("ls-beside ls-fill", self._table, self._details)
        self.layers = layers
        self._arrange("Support matrix", box("ls-row", self._rows, self._backend, self._about), self._panes)

    @property
    def layers(self) -> object:
        """What the second matrix is of. Setting it does not change which matrix is on show."""
        return self._state.model if self._listed is None else self._listed

    @layers.setter
    def layers(self, layers: object) -> None:
        layers = list(layers) if isinstance(layers, Iterator) else layers
        is_model = layers is not None and named_layers(layers) is None
        if is_model:
            self._state.open(load(layers))
        with self._state.changing():
            self._listed = None if is_model else layers

    @property
    def table(self) -> "pd.DataFrame | None":
        """The matrix on show."""
        grid = self._finished_grid()
        return frame_of(grid) if grid else None

    @property
    def selected(self) -> Verdict | None:
        """The verdict in the selected cell."""
        grid = self._finished_grid()
        row, column = self._table.selected or (0, -1)
        return grid.rows[row].cells[column - self._labels] if grid and column >= self._labels else None

    def _finished_grid(self) -> Grid | None:
        self._state.wait()
        self._state.render()
        return self._grid

    def _render(self) -> None:
        state = self._state
        with self._quiet:
            self._rows.offer([_TYPES] if self.layers is None else [_TYPES, _LAYERS])
            self._backend.offer(backend_names())
        by_type, verdicts_for = self._rows.value == _TYPES, (state.target, state.registry_version)
        show(self._backend, by_type)
        show(self._rows, self.layers is not None)
        if by_type:
            if self._drawn.changed("grid", self._backend.value, verdicts_for):
                self._show_types()
        elif self._listed is not None:
            if self._drawn.changed("grid", self._listed, verdicts_for):
                self._show_layers(layer_grid(self._listed, None, PlanOptions.of(target=state.target)), "")
        else:
            self._show_model()
        show(self._panes, self._grid)

    def _show_types(self) -> None:
        self._grid = grid = type_grid(self._backend.value, self._state.target)
        self._labels = 1
        dtypes = [Column(name, "status", 6 * len(name) + 14, grow=1, compact=True) for name in grid.columns]
        rows = ([row.label, *(cell.status.value for cell in row.cells)] for row in grid.rows)
        aliases = (type_aliases(row.label) for row in grid.rows)
        self._table.show([Column("Layer type", width=150, grow=3), *dtypes], rows, aliases=aliases, subject=_TYPES)
        self._about.value = markup.muted("A cell judges a typical layer. Other shapes and settings may differ.")
        self._show_details()

    def _show_model(self) -> None:
        state = self._state
        job, judged = state.planning, state.shown
        if not self._drawn.changed("grid", judged, state.pending, job and job.error):
            return
        if judged:
            plan = judged.plan
            self._show_layers(judged.grid, f"{judged.grid.title}, through {plan.taken.title}.", plan.model)
        else:
            self._grid = None
            why = "Another file waits to be opened: see the Model view." if state.pending else job and job.error
            self._about.value = markup.error(why) if why else markup.busy("Planning…")

    def _show_layers(self, grid: Grid, about: str, model: Model | None = None) -> None:
        self._grid, columns = grid, layer_columns(grid, compact=False)
        self._labels, names = len(columns) - len(grid.columns), own_names(model) if model else {}
        aliases = (item.aliases for item in items_of(grid))
        subject = self._state.models_opened if model else id(self._listed)
        self._table.show(columns, layer_cells(grid, names), aliases=aliases, subject=subject)
        self._about.value = markup.muted(about)
        self._show_details()

    def _show_details(self) -> None:
        cards, grid = [_HINT], self._grid
        row, column = self._table.selected or (None, 0)
        if grid and row is not None and row < len(grid.rows):
            columns = range(len(grid.columns))
            if column >= self._labels:
                columns = columns[column - self._labels :][:1] or columns
            elif self._rows.value == _TYPES:
                columns = columns[:1]
            cards = row_cards(grid.rows[row], columns, self._open_layer)
        self._details.show(cards)
