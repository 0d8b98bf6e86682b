"""What a sweep varies, a layer or a model: how each point is made, and how it is judged."""

import functools
import hashlib
import json
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from layerscope_engine.armnn import optimiser
from layerscope_engine.base.errors import LayerscopeError, Vocabulary
from layerscope_engine.formats import load
from layerscope_engine.graph import Model
from layerscope_engine.layers import Layer
from layerscope_engine.support import Backend, Outcome, PlanOptions, PlanRecord, Severity, Status, Target, support
from layerscope_engine.tensors import Shape, read_shape, shape_text
from layerscope_engine.transforms.variation import Variable, read_size, variables, with_outputs_following

from .dimensions import dimensions_of, read_dimensions, with_dimension

P = TypeVar("P")

INVALID, FALLS_BACK, FAILS = "invalid", "falls_back", "fails"
"""Statuses beside a verdict's: the values make no layer or model; part of a model falls back; a model does not run."""

_STATUSES = {
    Outcome.ACCELERATED: (Status.NATIVE.value, ()),
    Outcome.FALLS_BACK: (FALLS_BACK, (Severity.FALLS_BACK,)),
    Outcome.WRONG_VALUES: (Status.WRONG_VALUES.value, (Severity.WRONG_VALUES, Severity.FALLS_BACK)),
    Outcome.FAILS: (FAILS, (Severity.FAILS, Severity.FAILS_TO_RUN)),
}
"""For each result of a model: its status in a sweep, and the problems that explain it."""

Row = tuple[Any, ...]
Shapes = dict[str, Shape]

_SIZES = {"batch": ("batch",), "height": ("height",), "width": ("width",), "size": ("height", "width")}


@dataclass(frozen=True)
class Axis:
    variable: Variable[Any]
    values: Sequence[Any]


class Subject(Generic[P]):
    """`P` is what stands at a point of the grid."""

    name: str
    columns: tuple[str, ...]
    """Of the rows that `judge` gives. They start with status, rule and reason."""
    most_rows: int
    points_per_task: int
    allow: tuple[str, ...]
    """The rules whose wrong values the user accepts."""
    start: Any
    """What the variables are applied to."""

    def variables(self) -> Vocabulary[Variable[Any]]:
        raise NotImplementedError

    def identity(self) -> object:
        """What must be the same for a results file to be resumed."""
        raise NotImplementedError

    def settled(self, varied: Any) -> P:
        """What follows once the inputs have been varied."""
        raise NotImplementedError

    def judge(self, point: P, backends: Sequence[Backend], target: Target) -> list[Row]:
        raise NotImplementedError

    def timed(self, point: Any, backend: Backend) -> Layer | Model | None:
        """What to time for a point that has been judged, if there is anything."""
        subject: Layer | Model = point
        return subject

    def points(self, axes: Sequence[Axis], places: Iterable[Sequence[int]]) -> Iterator[P | LayerscopeError]:
        """For each place, which is an index along each axis: what stands there, or why nothing can.

        Neighbouring places differ in their last axes, so the stages on the way to a point are kept for the next.
        """
        settle_at = sum(not axis.variable.on_output for axis in axes)
        stages, before = [self.start], [-1] * len(axes)
        for place in places:
            del stages[1 + next(depth for depth, index in enumerate(place) if index != before[depth]) :]
            before = list(place)
            try:
                for depth in range(len(stages) - 1, len(axes)):
                    varied = axes[depth].variable.apply(stages[-1], axes[depth].values[place[depth]])
                    stages.append(self.settled(varied) if depth + 1 == settle_at else varied)
            except LayerscopeError as error:
                yield error
            else:
                yield stages[-1]


class LayerSubject(Subject[Layer]):
    columns = ("status", "rule", "reason", "macs", "bytes")
    most_rows, points_per_task = 2_000_000, 1000

    def __init__(self, layer: Layer, allow: tuple[str, ...]) -> None:
        self.start, self.name, self.allow = layer, layer.kind, allow

    def variables(self) -> Vocabulary[Variable[Any]]:
        return variables(self.start)

    def identity(self) -> object:
        return self.start.to_dict()

    def settled(self, varied: Layer) -> Layer:
        return with_outputs_following(varied)

    def judge(self, point: Layer, backends: Sequence[Backend], target: Target) -> list[Row]:
        rows, macs, nbytes = [], point.macs, point.nbytes
        for backend in backends:
            verdict = support(point, backend, target).allowing(self.allow)
            rule, reason = (verdict.reasons[0].id, " ".join(map(str, verdict.reasons))) if verdict.reasons else ("", "")
            rows.append((verdict.status.value, rule, reason, macs, nbytes))
        return rows


class ModelSubject(Subject[Model]):
    columns = ("status", "rule", "reason", "macs", "bytes", "fallback_macs", "shapes")
    most_rows, points_per_task = 20_000, 1

    def __init__(self, model: Model, route: str | None, allow: tuple[str, ...], dimensions: object = None) -> None:
        self.model, self.name, self.route, self.allow = model, model.name, route, allow
        self.start = {name: model.tensors[name].shape for name in model.inputs}
        self.dimensions = read_dimensions(dimensions, self.start)

    def variables(self) -> Vocabulary[Variable[Any]]:
        sizes = _SIZES if any(len(shape) == 4 for shape in self.start.values()) else ["batch"]
        found = [
            Variable(name, read_size, functools.partial(_with_sizes, _SIZES[name]), general=True) for name in sizes
        ]
        found += [
            Variable(name, read_size, functools.partial(with_dimension, places), general=True)
            for name, places in (dimensions_of(self.model) | self.dimensions).items()
        ]
        found += [Variable(name, read_shape, functools.partial(_with_shape, name)) for name in self.start]
        return Vocabulary("input or size", {variable.name: variable for variable in found})

    def identity(self) -> object:
        layers = json.dumps([[node.layer.to_dict(), node.inputs] for node in self.model.nodes])
        own = {"dimensions": self.dimensions} if self.dimensions else {}
        return {"layers": hashlib.sha256(layers.encode()).hexdigest(), "route": self.route, **own}

    def settled(self, varied: Shapes) -> Model:
        return load(self.model, varied)

    def judge(self, point: Model, backends: Sequence[Backend], target: Target) -> list[Row]:
        return [self.row(point, optimiser.plan(point, self.options(backend, target))) for backend in backends]

    def options(self, backend: Backend, target: Target) -> PlanOptions:
        return PlanOptions.of([backend, "CpuRef"], target=target, route=self.route, allow=self.allow)

    def row(self, point: Model, plan: PlanRecord) -> Row:
        macs, nbytes = sum(layer.macs for layer in point.layers), sum(layer.nbytes for layer in point.layers)
        shapes = "; ".join(shape_text(point.tensors[name].shape) for name in point.inputs)
        status, severities = _STATUSES[plan.result]
        problems = [problem for severity in severities for problem in plan.problems if problem.severity is severity]
        rule = problems[0].reasons[0].finding.id if problems else ""
        reason = " ".join(f"{problem.title}. {problem.reasons[0]}" for problem in problems)
        return status, rule, reason, macs, nbytes, plan.fallback.macs if plan.runs else None, shapes


def _with_shape(name: str, shapes: Shapes, shape: Shape) -> Shapes:
    return shapes | {name: shape}


def _with_sizes(roles: tuple[str, ...], shapes: Shapes, size: int) -> Shapes:
    def sized(shape: Shape) -> Shape:
        return tuple(size if role in roles else old for role, old in zip(_roles(shape), shape, strict=True))

    return {name: sized(shape) for name, shape in shapes.items()}


def _roles(shape: Shape) -> Sequence[str]:
    """An image's channels are taken to be the shorter of its second and its last dimension."""
    if len(shape) == 4:
        return ("batch", "", "height", "width") if shape[1] < shape[3] else ("batch", "height", "width", "")
    return ["batch" if axis == 0 and len(shape) > 1 else "" for axis in range(len(shape))]
