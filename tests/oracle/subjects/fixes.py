"""Repairs .tflite files, and puts each result to LiteRT and to the real Arm NN."""

import tempfile
from pathlib import Path
from typing import NamedTuple

import layerscope as ls
from tests.helpers.fixes.values import distance, drawn_inputs, first_state, in_litert

from .. import oracle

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


def trial(model, target="armv8.0"):
    """None where there is no fix."""
    plan, applied = ls.repair(model, target=target, unbounded=True)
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
        names = [f"{folder}/{number}.raw" for number in range(len(fed))]
        for values, name in zip(fed, names, strict=True):
            values.tofile(name)
        (answer,) = oracle.ask("model", "CpuAcc,CpuRef", [{"path": str(path), "run": True, "inputs": names}], target)
        got = in_litert(ls.load(path), runs) if expected or plan.runs else None
    runs_really = "outputs" in answer
    slow = any(p["backend"] == "CpuRef" and p["layer"] not in ("Input", "Output") for p in answer.get("placed", ()))
    as_planned = runs_really == plan.runs and (not runs_really or slow == bool(plan.fallback.layers))
    litert = expected and max(map(distance, got, expected))
    return Trial(plan, as_planned, litert, distance((expected or got)[0], answer["outputs"]) if runs_really else None)


def add_arguments(parser):
    parser.add_argument("files", nargs="+", type=Path)
    parser.add_argument("--target", default="armv8.0")


def compare(args):
    wrong = 0
    for file in args.files:
        if found := trial(ls.load(file), args.target):
            figures = ", ".join(f"{n} {v:.1e}" for n, v in found._asdict().items() if isinstance(v, float))
            print(f"{found.plan.headline}\n    {'as planned' if found.as_planned else 'NOT AS PLANNED'}; {figures}")
            wrong += not found.as_planned
    return wrong
