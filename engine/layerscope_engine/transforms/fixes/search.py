"""Finds chains of rewrites after which nothing is left to object to."""

import functools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

from layerscope_engine.base.errors import LayerscopeError
from layerscope_engine.graph import Model, ModelBuilder, Node
from layerscope_engine.graph.derived import awaited
from layerscope_engine.graph.edits import splice
from layerscope_engine.layers import Layer
from layerscope_engine.support import Backend, Finding, Target, support

from .deviation import EXACT, Deviation
from .wiring import MAX_LAYERS, Change, Step, Wiring, rewrites_of

MAX_DEPTH = 5
"""How many rewrites can follow from each other."""

Judge = Callable[[Layer], Sequence[Finding]]
"""Everything that stands against a layer."""


def objections(backend: Backend, target: Target | str, layer: Layer) -> Sequence[Finding]:
    """Why the backend does not run the layer, or may run it wrongly."""
    verdict = support(layer, backend, target)
    return verdict.warnings if verdict.loads else verdict.reasons


@dataclass(frozen=True, slots=True)
class Solution:
    chain: Model
    layers: tuple[Layer, ...]
    """Those of `chain` that the backend has to run: all but the conversions that are left to the exporter."""
    changes: tuple[Change, ...] = ()
    deviation: Deviation = EXACT
    drop_in: bool = True

    @property
    def cost(self) -> tuple[bool, bool, int, bool, int]:
        error = self.deviation
        return not error.is_bounded, error.changes_values, len(self.changes), not self.drop_in, len(self.layers)


def alone(node: Node) -> Model:
    """A node as a chain from its sources to its results."""
    model = Model.of(node.layer)
    return replace(model, nodes=(replace(model.nodes[0], operation=node.operation),))


def joined(chain: Model, parts: Sequence[Solution]) -> Solution:
    """The chain with a solution in the place of each of its nodes."""
    builder = ModelBuilder()
    names = {name: builder.input(name, chain.tensors[name]) for name in chain.inputs}
    names |= {name: builder.constant(name, chain.tensors[name], values) for name, values in chain.constants.items()}
    for node, part in zip(chain.nodes, parts, strict=True):
        names.update(zip(node.outputs, splice(builder, part.chain, [names[v] for v in node.inputs]), strict=True))
    return Solution(
        builder.finish([names[name] for name in chain.outputs]),
        tuple(layer for part in parts for layer in part.layers),
        tuple({change.description: change for part in parts for change in part.changes}.values()),
        sum((part.deviation for part in parts), EXACT),
        all(part.drop_in for part in parts),
    )


class Search:
    """Searches the rewrites, under one judge.

    With `free`, a solution may need other tensors from the layer's neighbours, as an exporter could arrange.
    """

    def __init__(self, judge: Judge) -> None:
        self.judge = functools.cache(judge)
        self._best: dict[tuple[Layer, str, int, bool], Solution | None] = {}

    def ranked(self, node: Node) -> list[Solution]:
        """The solutions that hold no needless change, the least intrusive first."""
        found = [*self._solutions(node, MAX_DEPTH, free=False), *self._solutions(node, MAX_DEPTH, free=True)]
        kept: list[Solution] = []
        for solution in sorted(found, key=lambda solution: solution.cost):
            if not any(_covers(earlier, solution) for earlier in kept):
                kept.append(solution)
        return kept

    def best(self, node: Node, depth: int = MAX_DEPTH, *, free: bool = False) -> Solution | None:
        """The node as it is, if nothing stands against it. Else the best of the shallowest solutions."""
        key = node.layer, repr(node.operation), depth, free
        if key not in self._best:
            found: Solution | None = None
            if not self.judge(node.layer):
                found = Solution(alone(node), (node.layer,))
            elif depth:
                found = self.best(node, depth - 1, free=free)
                if not found or not found.deviation.is_bounded:
                    found = min(self._solutions(node, depth, free=free), key=lambda s: s.cost, default=None)
            self._best[key] = found
        return self._best[key]

    def through(self, chain: Model, depth: int = MAX_DEPTH) -> Solution | None:
        """A drop-in solution for every node of a chain."""
        parts = []
        for node in chain.nodes:
            if not (part := self.best(node, depth)):
                return None
            parts.append(part)
        return joined(chain, parts) if sum(len(part.layers) for part in parts) <= MAX_LAYERS else None

    def _solutions(self, node: Node, depth: int, *, free: bool) -> Iterator[Solution]:
        is_solved = False
        for step in sorted(self._steps(node), key=lambda step: step.last_resort):
            if step.last_resort and is_solved:
                return
            rest = self._left_to_exporter(step, depth - 1) if free else None
            rest = rest or (self.through(step.chain, depth - 1) if step.drop_in else None)
            if rest:
                is_solved = True
                others = (change for change in rest.changes if change.description != step.change.description)
                yield replace(rest, changes=(step.change, *others), deviation=step.change.deviation + rest.deviation)

    def _left_to_exporter(self, step: Step, depth: int) -> Solution | None:
        nodes = step.chain.nodes
        core = step.core if step.drop_in else nodes[0]
        if not core or not (found := self.best(core, depth, free=True)):
            return None
        whole = joined(step.chain, [found if node is core else Solution(alone(node), ()) for node in nodes])
        needed = {name for weights in whole.chain.constants.values() for name in awaited(weights)}
        if not needed.issubset(whole.chain.inputs):
            return None  # Weights were made constant after a layer that converts them. The other order serves.
        return whole if step.drop_in and len(nodes) == 1 else replace(whole, drop_in=False)

    def _steps(self, node: Node) -> Iterator[Step]:
        findings = self.judge(node.layer)
        is_static = all(info.is_static for info in node.layer.tensors.values())
        for function in rewrites_of(node):
            try:
                step = function(Wiring(node, findings), node.layer)
            except LayerscopeError:
                continue  # The layer's tensors and descriptor contradict each other in a way that this rewrite meets.
            if not step or (step.drop_in and not is_static):
                continue
            if not step.core or list(self.judge(step.core.layer)) != list(findings):
                yield step


def _covers(earlier: Solution, later: Solution) -> bool:
    """Whether the later solution makes all of the earlier one's changes, and gains nothing."""
    first, second = ({change.description for change in s.changes} for s in (earlier, later))
    return first <= second and (earlier.drop_in == later.drop_in or (earlier.drop_in and first < second))
