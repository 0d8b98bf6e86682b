"""Turns a model into steps: fuses and lowers what it can, and converts or transfers values where steps differ."""

from collections.abc import Callable, Set
from dataclasses import replace
from typing import NamedTuple

import torch
from torch import Tensor

from layerscope_engine.graph import Model, Node

from ..kernels.storage import TORCH_TYPES
from ..plain import CPU, plain_step
from ..program import TRANSFER, Program, Step
from . import arithmetic, convolutions, formulas, groups, movement, recurrent, spatial, tables, weighted
from .lowering import Fused, LoweringGraph
from .machine import Machine, Stage, converter

Lowering = Callable[[Node, LoweringGraph], Fused | None]

LOWERINGS: tuple[Lowering, ...] = (
    formulas.formula,
    groups.grouped_convolution,
    weighted.convolution,
    formulas.gate,
    convolutions.convolution,
    recurrent.lstm,
    tables.table,
    spatial.pooling,
    spatial.resize,
    movement.view,
    movement.concat,
    movement.pad,
    arithmetic.quantised_binary,
    arithmetic.conversion,
    arithmetic.direct,
)
"""Each is offered every node that the earlier ones left. A node that none takes runs its plain kernel."""


def compile_for(machine: Machine, model: Model, refused: Set[Node]) -> Program:
    """Compiles a model into steps.

    Args:
        machine: The device, and the types in which it holds values.
        model: What to compile.
        refused: The nodes that run their plain kernels on the host.
    """
    graph = LoweringGraph(machine, model, refused)
    ending: dict[Node, Fused] = {}
    taken: set[Node] = set()
    for lowering in LOWERINGS:
        for node in graph.nodes:
            if node in graph.free and (fused := lowering(node, graph)):
                ending[max(fused.nodes, key=graph.position.__getitem__)] = fused
                graph.free.difference_update(fused.nodes)
                taken.update(fused.nodes)

    steps = _Steps(graph)
    for node in graph.nodes:
        if node in ending:
            steps.add_fused(ending[node], node.outputs)
        elif node in refused:
            steps.add_plain(plain_step(node), CPU)
        elif node not in taken:
            steps.add_plain(plain_step(node).adopted_by(machine.backend), machine.device)
    outputs = tuple(steps.value(name, _Form(None, machine.device)) for name in model.outputs)
    return Program(model, machine.backend, machine.device, tuple(steps.made), steps.constants, model.inputs, outputs)


class _Form(NamedTuple):
    held: torch.dtype | None
    """None for the type that the model stores."""
    device: torch.device


class _Steps:
    """The steps so far. A value has the model's name in the form that it is first made in, and others after that."""

    def __init__(self, graph: LoweringGraph) -> None:
        self.made: list[Step] = []
        self.constants: dict[str, Tensor] = {}
        self._graph, self._machine = graph, graph.machine
        self._versions = {name: {_Form(None, graph.machine.device): name} for name in graph.model.inputs}

    def add_fused(self, fused: Fused, outputs: tuple[str, ...]) -> None:
        inputs = tuple(self.value(name, self._held_form(name)) for name in fused.inputs)
        form = self._held_form(outputs[0])  # Where there are more outputs, they are all of one type.
        stored = converter(self._stored_type(outputs[0])) if form.held else None
        step = Step(fused.nodes, fused.function, inputs, outputs, self._machine.backend, fused.computed_in, stored)
        self._add(step, form)

    def add_plain(self, step: Step, device: torch.device) -> None:
        form = _Form(None, device)
        self._add(replace(step, inputs=tuple(self.value(name, form) for name in step.inputs)), form)

    def value(self, name: str, form: _Form) -> str:
        """The name of the value in that form, which is made now if it was not before."""
        versions = self._versions.setdefault(name, {})
        if form in versions:
            return versions[form]
        version = f"{name} as {form.held or 'stored'} on {form.device}" if versions else name
        convert = converter(form.held or self._stored_type(name))
        if name in self._graph.constants:
            values = self._graph.constants[name]
            self.constants[version] = (convert(values) if form.held else values).to(form.device)
        elif form.held:
            self._change(self.value(name, _Form(None, form.device)), version, convert, "copy")
        elif (first := next(iter(versions))).device == form.device:
            self._change(name, version, convert, "copy")
        else:  # Values travel in their stored type.
            self._change(self.value(name, _Form(None, first.device)), version, _mover(form.device), TRANSFER)
        versions[form] = version
        return version

    def _change(self, source: str, version: str, function: Stage, kind: str) -> None:
        self.made.append(Step((), function, (source,), (version,), self._machine.backend, kind))

    def _add(self, step: Step, form: _Form) -> None:
        self.made.append(step)
        self._versions.update({name: {form: name} for name in step.outputs})

    def _stored_type(self, name: str) -> torch.dtype:
        return TORCH_TYPES[self._graph.info(name).dtype]

    def _held_form(self, name: str) -> _Form:
        held = self._machine.held(self._graph.info(name))
        return _Form(None if held is self._stored_type(name) else held, self._machine.device)


def _mover(device: torch.device) -> Stage:
    return lambda values: values.to(device)
