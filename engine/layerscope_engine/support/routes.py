"""Routes: the ways in which a model gets into Arm NN, and what each makes of it."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from enum import StrEnum
from typing import TYPE_CHECKING

from layerscope_engine.base.errors import LayerscopeError
from layerscope_engine.graph import Model, Node, Source

from .rules import Finding

if TYPE_CHECKING:
    from .options import PlanOptions
    from .problems import Reason

BACKENDS_ALONE = "backends"
"""The name of the route on which no front end is judged."""


class Gate(StrEnum):
    """The four places at which a model can go wrong, in the order that it meets them."""

    FRONT_END = "front end"
    BACKEND = "backend"
    LOAD = "load"
    VALUES = "values"


@dataclass(frozen=True, slots=True)
class Objection:
    """One thing that a front end refuses, aborts on or gets wrong. The finding's effect says which."""

    finding: Finding
    operator: int | None = None
    operator_type: str = ""
    fatal: bool = True
    """False for a warning about values, and for an operator that the route leaves to its host runtime."""


class Refused(LayerscopeError):
    """Ends the reading of an operator, for a reason that has a rule of its own."""

    def __init__(self, finding: Finding) -> None:
        super().__init__(finding.id)
        self.finding = finding


@dataclass(frozen=True, slots=True)
class Part:
    """Operators that Arm NN gets as a network of their own, or that the runtime around it keeps."""

    nodes: tuple[Node, ...]
    """With an Input or an Output, named after it, for each value that crosses. A Constant may come more than once."""
    operators: tuple[int, ...]
    hosted: bool = False
    refusals: Mapping[str, tuple["Reason", ...]] = field(default_factory=dict)
    """Why no backend took a node, by the name of its first output."""


@dataclass(frozen=True, slots=True)
class Network:
    """Arm NN's view of a model, before Optimize().

    `graph` has explicit Input, Constant and Output nodes, in the order that the front end creates its layers where
    that can run. An operator that the front end refuses is a StandIn, so that the rest can still be judged.
    """

    graph: Model
    objections: tuple[Objection, ...] = ()
    notes: tuple[str, ...] = ()
    """What a reader of the plan should know about how the model was read."""
    parts: tuple[Part, ...] = ()
    """In the order that they run, where the front end does not hand `graph` to Optimize() whole."""
    others: tuple["Network", ...] = ()
    """Further graphs that have to load with this one. A plan shows what goes wrong in them, and not their layers."""


@dataclass(frozen=True, slots=True)
class Route:
    """A way into Arm NN for the models of one format."""

    name: str
    format: str
    title: str
    """How a headline names it."""
    network: Callable[[Model, "PlanOptions"], Network]
    """Converts a model. A front end that asks the backends as it goes takes an empty list of them to say yes."""
    host: str | None = None
    """The runtime that runs what Arm NN refuses, if there is one."""
    passes_inputs: bool = False
    """Whether the application passes every input of the file, even one that Optimize() has dropped."""
    reads_edits: bool = False
    """Whether an edited model can be written in this format, so that the front end can be judged on it."""
    takes_shape_options: bool = True
    """Whether `infer_shapes` and `allow_expanded_dims` have an effect. A network takes them only as it is created."""


ROUTES: list[Route] = []
"""Of a format's routes, the first is its usual one."""


def route_names() -> tuple[str, ...]:
    return tuple(dict.fromkeys(route.name for route in ROUTES))


def routes_of(model: Model) -> list[Route]:
    """Lists the routes that a model can take, the usual one first."""
    own = [route for route in ROUTES if route.format == model.source.format]
    if model.is_edited:
        own = [route for route in own if route.reads_edits]
    return own or [route for route in ROUTES if route.format == Source.format]


def route_of(model: Model, name: str | None = None) -> Route:
    """Picks a model's route by name.

    The usual one stands in for "parser" where a format has none, and for a front end that cannot be given the edits.
    """
    routes = {route.name: route for route in routes_of(model)}
    before_edits = {route.name for route in ROUTES if route.format == model.source.format}
    if name in routes:
        return routes[name]
    if name in (None, "parser", *before_edits):
        return next(iter(routes.values()))
    raise LayerscopeError(f"A {model.source.format} model has no {name} route. Choose from {', '.join(routes)}.")
