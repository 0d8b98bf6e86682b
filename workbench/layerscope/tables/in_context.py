"""A layer's verdict as a part of its model: with what the graph and the front end add to it, or rule out."""

from collections import defaultdict
from dataclasses import replace

from layerscope_engine.armnn import optimiser
from layerscope_engine.graph import Model, Node
from layerscope_engine.support import (
    PLUMBING,
    Backend,
    Finding,
    Gate,
    PlanOptions,
    Problem,
    Severity,
    Status,
    Verdict,
    backends_of,
)
from layerscope_engine.support.problems import origin
from layerscope_engine.support.rules import CONVERTS
from layerscope_engine.support.verdict import accepted_status

_FAILING = (Severity.FAILS, Severity.FAILS_TO_RUN)


class Context:
    """What a plan for one backend, with CpuRef behind it, finds beyond the support checks."""

    def __init__(self, model: Model, nodes: list[Node], backend: Backend, options: PlanOptions) -> None:
        plan = optimiser.plan(model, replace(options, backends=backends_of([backend, "CpuRef"])))
        self._allow = options.allow
        self._elsewhere = {
            key
            for layer in plan.layers
            if layer.backend != backend.name and layer.kind not in PLUMBING
            for key in layer.operators or (layer.name,)
        }
        self._kinds: defaultdict[int | str, set[str]] = defaultdict(set)
        for node in nodes:
            self._kinds[origin(node)].add(node.layer.kind)
        self._problems: defaultdict[int | str, list[Problem]] = defaultdict(list)
        for problem in plan.problems:
            if problem.gate is not Gate.BACKEND and problem.backend in (None, backend.name):
                for key in dict.fromkeys(map(origin, problem.places)):
                    self._problems[key].append(problem)

    @property
    def failures_of_the_whole(self) -> tuple[Finding, ...]:
        """Why the model fails, where that is no layer's doing."""
        placeless = (problem for key, found in self._problems.items() if key not in self._kinds for problem in found)
        return tuple(why.finding for problem in placeless if problem.severity in _FAILING for why in problem.reasons)

    def applied(self, verdict: Verdict, node: Node) -> Verdict:
        """The verdict on a layer alone, with what the plan says about its loading and its values."""
        if not verdict.supported:
            return verdict
        key, kind = origin(node), node.layer.kind
        problems = [p for p in self._problems.get(key, ()) if p.layer == kind or p.layer not in self._kinds[key]]
        if key in self._elsewhere and not problems:
            return verdict.allowing(self._allow)

        def findings(*severities: Severity) -> tuple[Finding, ...]:
            return tuple(why.finding for p in problems if p.severity in severities for why in p.reasons)

        converted = tuple(reason for reason in verdict.reasons if reason.effect is CONVERTS)
        cautions = findings(Severity.ALLOWED, Severity.WARNS)
        if failures := findings(*_FAILING):
            return replace(verdict, status=Status.FAILS_AT_LOAD, reasons=failures + converted, cautions=cautions)
        reasons = findings(Severity.WRONG_VALUES) + converted
        return replace(verdict, status=accepted_status(reasons), reasons=reasons, cautions=cautions)
