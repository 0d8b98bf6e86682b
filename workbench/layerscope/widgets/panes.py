"""The widgets that have a script of their own. Each syncs a few plain values; the objects stay in Python."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import Any, Literal

import anywidget
import traitlets

from layerscope_engine.support import Status, backend_names, backends_of

from ..render.components import Card
from ..render.style import SWEEP_LOOKS, backend_colour
from ..tables.grids import Backends
from .base import box, make, show, static
from .graph_layout import NODE_HEIGHT, NODE_WIDTH, lay_out


class Tabs(anywidget.AnyWidget):
    """One choice among a few names."""

    _esm = static("dom.js", "tabs.js")
    label = traitlets.Unicode().tag(sync=True)
    options = traitlets.List(traitlets.Unicode()).tag(sync=True)
    value = traitlets.Unicode().tag(sync=True)
    badges = traitlets.Dict().tag(sync=True)

    def offer(self, options: Iterable[str], chosen: str | None = None) -> None:
        """Unless another is `chosen`, the choice stays if it is among the new options."""
        with self.hold_sync():
            self.options, chosen = list(options), chosen or self.value
            self.value = chosen if chosen in self.options else self.options[0]


def tabs(
    label: str, options: Iterable[str], changed: Callable[[], object] = lambda: None, classes: str = "ls-segments"
) -> Any:
    names = list(options)
    widget = make(Tabs, classes, label=label, options=names, value=names[0])
    widget.observe(lambda _: changed(), "value")
    return widget


def pages(label: str, contents: Mapping[str, Any], turned: Callable[[], object] = lambda: None) -> tuple[Any, Any]:
    """Tabs, and the box that shows the chosen one's content. `turned` can draw a page before it is shown."""

    def turn() -> None:
        for name, page in contents.items():
            show(page, name == choice.value)

    choice = tabs(label, contents, turned, "ls-tabs")
    turn()
    choice.observe(lambda _: turn(), "value")
    return choice, box("ls-stack ls-pages", *contents.values())


class BackendPicker(anywidget.AnyWidget):
    """Some of the registered backends, by name."""

    _esm = static("dom.js", "backends.js")
    label = traitlets.Unicode("Backends").tag(sync=True)
    ordered = traitlets.Bool(False).tag(sync=True)
    colours = traitlets.Dict().tag(sync=True)
    value = traitlets.List(traitlets.Unicode()).tag(sync=True)

    def choose(self, backends: Backends) -> None:
        self.colours = {name: backend_colour(name) for name in backend_names()}
        self.value = [backend.name for backend in backends_of(backends)]

    def follow_registry(self) -> None:
        """Chooses the backends that have been registered since, and drops those that have gone."""
        names = backend_names()
        new = [name for name in names if name not in self.colours]
        self.choose([name for name in self.value if name in names] + new or None)


class Cards(anywidget.AnyWidget):
    """A list of cards with buttons. It is one widget however many it shows, so nothing is left to close."""

    _esm = static("dom.js", "cards.js")
    items = traitlets.List(traitlets.Dict()).tag(sync=True)

    def __init__(self, **traits: Any) -> None:
        super().__init__(**traits)
        self._actions: dict[tuple[str, str], Callable[[], object]] = {}
        self.on_msg(lambda _, click, __: self.press(click["card"], click["action"]))

    def show(self, cards: Sequence[Card]) -> None:
        keyed = {f"{index}:{hash(card.body)}": card for index, card in enumerate(cards)}
        self._actions = {(key, label): act for key, card in keyed.items() for label, act in card.actions.items()}
        self.items = [
            {"key": key, "body": card.body, "colour": card.colour, "actions": list(card.actions)}
            for key, card in keyed.items()
        ]

    def press(self, key: str, label: str) -> None:
        """Does nothing if another card has taken this one's place since it was clicked."""
        if action := self._actions.get((key, label)):
            action()


@dataclass(frozen=True)
class Column:
    label: str
    kind: Literal["text", "name", "number", "share", "status"] = "text"
    """A name that is too long loses its start, and other text its end."""
    width: int = 80
    grow: float = 0
    digits: int = 0
    compact: bool = False
    """Whether a status shows only its symbol."""
    hint: str = ""


_GRAVITY = ("native", "via_fp32", "falls_back", *(status.value for status in Status), "fails", "invalid")


def gravity(status: str) -> int:
    """Orders the statuses of verdicts, plans and sweeps, from 0 for native."""
    return _GRAVITY.index(status)


_LEGEND = {status: look._asdict() | {"severity": gravity(status)} for status, look in SWEEP_LOOKS.items()}


class Table(anywidget.AnyWidget):
    """Sorts, filters and searches in the browser. `selected` is [row, column] in the order given, or None."""

    _esm = static("dom.js", "grid.js")
    label = traitlets.Unicode().tag(sync=True)
    data: Any = traitlets.Dict(default_value={"columns": [], "rows": [], "legend": {}}).tag(sync=True)
    selected = traitlets.Any(None).tag(sync=True)

    def show(
        self,
        columns: Sequence[Column],
        rows: Iterable[Sequence[object]],
        *,
        aliases: Iterable[str] = (),
        subject: object = "",
    ) -> None:
        """Replaces the content. A selection that still names a cell stays.

        Args:
            columns: The columns.
            rows: Each row's cells.
            aliases: For each row, further words that a search finds it by.
            subject: What the table is of. Another subject resets the search, the scroll position and the selection.
        """
        listed, is_new = list(rows), str(subject) != self.data.get("subject")
        content = {"columns": list(map(asdict, columns)), "rows": listed, "aliases": list(aliases)}
        with self.hold_sync():
            self.data = content | {"legend": _LEGEND, "subject": str(subject)}
            if self.selected and (is_new or self.selected[0] >= len(listed) or self.selected[1] >= len(columns)):
                self.selected = None


@dataclass(frozen=True)
class Paint:
    """How a node looks, or an entry of the legend. `strength` is how much of its colour it takes, from 0 to 1."""

    colour: str
    strength: float
    symbol: str = ""
    note: str = ""


class Graph(anywidget.AnyWidget):
    """A network with pan and zoom. `selected` is a node's number, or None."""

    _esm = static("dom.js", "graph.js")
    drawing = traitlets.Dict(default_value={"nodes": [], "edges": [], "width": 0, "height": 0}).tag(sync=True)
    paint: Any = traitlets.Dict(default_value={"nodes": [], "legend": []}).tag(sync=True)
    selected = traitlets.Any(None).tag(sync=True)

    def draw(self, labels: Sequence[tuple[str, str]], edges: Mapping[tuple[int, int], bool]) -> None:
        """Takes each node's type and name, and for each edge whether it is a copy between backends."""
        laid = lay_out(len(labels), list(edges))
        self.drawing = {
            "nodes": [[*centre, *label] for centre, label in zip(laid.centres, labels, strict=True)],
            "edges": [[*ends, bends, copy] for (ends, copy), bends in zip(edges.items(), laid.bends, strict=True)],
            "width": NODE_WIDTH,
            "height": NODE_HEIGHT,
        }

    def colour(self, nodes: Iterable[Paint], legend: Iterable[Paint]) -> None:
        self.paint = {"nodes": list(map(vars, nodes)), "legend": list(map(vars, legend))}
