"""What a front end hands to the planner: the network that Arm NN would make of a model, and its objections."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from enum import StrEnum

from ..backends import DEFAULT_TARGET, TARGETS, Backend, Finding, Target, target_of
from ..errors import LayerscopeError, words
from ..layers import Constant, Input, Model, Node, Output
from ..tensors import Shape

ROUTES = {
    "parser": "Arm NN's parser",
    "delegate": "Arm NN's LiteRT delegate (derived from its source only)",
    "driver": "Arm's NNAPI driver (derived from its source only)",
    "hal-1.2": "Arm's NNAPI driver for HAL 1.2 (derived from its source only)",
    "hal-1.3": "Arm's NNAPI driver for HAL 1.3 (derived from its source only)",
    "backends": "the backends alone (no front end is judged)",
}
"""The ways into Arm NN, each as a headline names it."""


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


@dataclass(frozen=True, slots=True)
class RouteOptions:
    route: str = "parser"
    infer_shapes: bool = False
    allow_expanded_dims: bool = False
    backends: tuple[Backend, ...] = ()
    """For a front end that asks the backends as it converts. With none, it takes them all to say yes."""
    target: Target = TARGETS[DEFAULT_TARGET]


@dataclass(frozen=True, slots=True)
class Network:
    """Arm NN's view of a model, before Optimize().

    `graph` has explicit Input, Constant and Output nodes, in the order that the front end creates its layers where
    that can run. An operator that the front end refuses is a StandIn, so that the rest can still be judged.
    """

    graph: Model
    route: str
    objections: tuple[Objection, ...] = ()
    notes: tuple[str, ...] = ()
    """What a reader of the plan should know about how the model was read."""


class Source:
    """What a front end keeps of a file, in `Model.source`. This base serves models that no front end reads."""

    format = "layers"
    routes: tuple[str, ...] = ("backends",)
    """The first is the default."""

    def network(self, model: Model, options: RouteOptions) -> Network:
        return Network(with_terminals(model), "backends")

    def reshaped(self, model: Model, shapes: Mapping[str, Shape]) -> Model:
        """The model with other shapes for these inputs."""
        raise LayerscopeError(f"The inputs of {model.name} cannot be resized: build it again with the new shapes.")


def source_of(model: Model) -> Source:
    return model.source if isinstance(model.source, Source) else Source()


def network_of(
    model: Model,
    route: str | None = None,
    *,
    infer_shapes: bool = False,
    allow_expanded_dims: bool = False,
    backends: tuple[Backend, ...] = (),
    target: Target | str = DEFAULT_TARGET,
) -> Network:
    """What Arm NN makes of the model on a route. A model with a single route takes that one for "parser"."""
    source = source_of(model)
    chosen = source.routes[0] if route is None else words("route", ROUTES)[route]
    if chosen not in source.routes:
        if chosen != "parser":
            raise LayerscopeError(
                f"A {source.format} model has no {chosen} route. Choose from {', '.join(source.routes)}."
            )
        chosen = source.routes[0]
    return source.network(model, RouteOptions(chosen, infer_shapes, allow_expanded_dims, backends, target_of(target)))


def with_terminals(model: Model) -> Model:
    """The model with Input and Output nodes, and a Constant node for each constant that arrives over a connection."""
    nodes = [Node(Input.exactly({"input": model.tensors[name]}), (), (name,), name) for name in model.inputs]
    placed: set[str] = set()

    def place(name: str, reader: Node | None) -> None:
        if name in model.constants and name not in placed:
            placed.add(name)
            operator, operator_type = (reader.operator, reader.operator_type) if reader else (None, "")
            nodes.append(
                Node(Constant.exactly({"output": model.tensors[name]}), (), (name,), name, operator, operator_type)
            )

    for node in model.nodes:
        for slot, name in zip(node.layer.source_names, node.inputs, strict=True):
            if node.layer.slots[slot.partition("[")[0]].role == "operand":
                place(name, node)
        nodes.append(node)
    for name in model.outputs:
        place(name, None)
        nodes.append(Node(Output(output=model.tensors[name]), (name,), (), name))
    return replace(model, nodes=tuple(nodes))
