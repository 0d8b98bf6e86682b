"""Repairs .tflite files, and puts each result to LiteRT and to the real Arm NN."""

import tempfile
from pathlib import Path
from typing import NamedTuple

import numpy as np

import layerscope as ls
from layerscope_engine.tensors import BOOL
from tests.helpers.fixes.values import distance, drawn_inputs, first_state, in_litert

from .. import oracle
from . import delegate

RUNS = 3
"""In LiteRT, so that a model's state counts."""


class Trial(NamedTuple):
    plan: ls.Plan
    as_planned: bool
    """Whether the real Arm NN loads the copy, and lets something fall back, just where its plan says so."""
    litert: float | None
    """How far LiteRT's values of the copy are from those of the original. None where it cannot run the original."""
    armnn: float | None
    """The same for the real Arm NN's values of the copy."""


def _through_parser(path, inputs, plan):
    """Returns the real outputs, or None where the run fails; and whether anything falls back."""
    names = [f"{path}.in{number}" for number in range(len(inputs))]
    for values, name in zip(inputs, names, strict=True):
        values.tofile(name)
    question = {"path": str(path), "run": True, "inputs": names}
    (answer,) = oracle.ask("model", ",".join(plan.backends), [question], plan.options.target.name)
    return answer.get("outputs"), _falls_back(answer.get("placed", ()), plan)


def _through_delegate(path, inputs, plan):
    """Likewise. An operator that is left to LiteRT falls back too."""
    model = plan.model
    question = delegate.question(path, inputs, len(model.outputs), {})
    (answer,) = oracle.ask("delegate", ",".join(plan.backends), [question], plan.options.target.name)
    if answer["step"] != "done":
        return None, False
    files = zip(question["outputs"], model.outputs, strict=True)
    outputs = [np.fromfile(file, model.tensors[name].dtype.storage) for file, name in files]
    is_whole = len(answer["taken"].get("0", ())) == len(model.source.file.subgraphs[0].operators)
    return outputs, not is_whole or any(_falls_back(part["placed"], plan) for part in answer["partitions"])


def _falls_back(placed, plan):
    return any(each["backend"] != plan.backends[0] and each["layer"] not in ("Input", "Output") for each in placed)


def trial(model, target="armv8.0", route="parser", backends="CpuAcc,CpuRef"):
    """None where there is no fix."""
    plan, applied = ls.repair(model, backends, target=target, route=route, unbounded=True)
    if not applied:
        return None
    runs = [drawn_inputs(model, seed) for seed in range(RUNS)]
    try:
        expected = in_litert(model, runs)
    except (RuntimeError, ValueError):
        expected = None
    with tempfile.TemporaryDirectory() as folder:
        path = ls.save_tflite(plan, Path(folder, "fixed.tflite"))
        fed = [*runs[0], *first_state(plan.model, len(runs[0]))]
        outputs, slow = (_through_delegate if route == "delegate" else _through_parser)(path, fed, plan)
        got = in_litert(ls.load(path), runs) if expected or plan.runs else None
    if outputs:  # The accelerated backends' true is 255.
        types = [plan.model.tensors[name].dtype for name in plan.model.outputs]
        outputs = [np.array(x, bool) if dtype is BOOL else x for x, dtype in zip(outputs, types, strict=True)]
    as_planned = bool(outputs) == plan.runs and (not outputs or slow == bool(plan.fallback.layers))
    litert = expected and max(map(distance, got, expected))
    return Trial(plan, as_planned, litert, outputs and distance((expected or got)[0], outputs))


def add_arguments(parser):
    parser.add_argument("files", nargs="+", type=Path)
    parser.add_argument("--target", default="armv8.0")
    parser.add_argument("--route", choices=("parser", "delegate"), default="parser")
    parser.add_argument("--backends", default="CpuAcc,CpuRef")


def compare(args):
    wrong = 0
    for file in args.files:
        if found := trial(ls.load(file), args.target, args.route, args.backends):
            figures = ", ".join(f"{n} {v:.1e}" for n, v in found._asdict().items() if isinstance(v, float))
            print(f"{found.plan.headline}\n    {'as planned' if found.as_planned else 'NOT AS PLANNED'}; {figures}")
            wrong += not found.as_planned
    return wrong
