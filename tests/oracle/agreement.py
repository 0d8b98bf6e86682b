"""Compares layerscope's verdicts with the real Arm NN's answers."""

import copy
import gzip
import importlib
import json
import pkgutil
from pathlib import Path

import layerscope as ls

from . import draw, edges, oracle
from .record import TARGETS, can_ask, with_verdicts

ANSWERS = Path(__file__).with_name("answers")
LOADING_COLUMNS = ("CpuRef", "CpuAcc/armv8.0")
MOST_VALUES = 20_000


def read(path):
    with (gzip.open if path.suffix == ".gz" else open)(path, "rt") as lines:
        return [json.loads(line) for line in lines if line.strip()]


def recorded():
    """The committed single-layer cases, each with the real verdicts under `armnn`."""
    return [
        case
        for path in sorted(ANSWERS.glob("*.jsonl.gz"))
        for case in read(path)
        if "armnn" in case and "layer" in case
    ]


def drawn(seed, count, layers=None):
    """Cases from draw/ and from every module in edges/."""
    yield from draw.cases(seed, count, layers=layers)
    for module in pkgutil.iter_modules(edges.__path__):
        for number, case in enumerate(importlib.import_module(f"{edges.__name__}.{module.name}").cases(seed, count)):
            if not layers or case["layer"] in layers:
                yield {"id": f"{module.name}-{number}", "descriptor": {}} | case | {"edge": True}


def verdicts(case):
    layer = ls.Layer.from_dict(case)
    return {column: ls.support(layer, backend, target) for column, (backend, target) in TARGETS.items()}


def difference(case, column, verdict):
    """How the verdict departs from the recorded answer, or None."""
    truth = case["armnn"][column]
    converted = truth.get("supported") and "does not support F16" in truth["reason"]
    if "supported" not in truth:
        expected = {"crashes"}
    elif not truth["supported"]:
        expected = {"unsupported"}
    else:
        running = "via_fp32" if converted else "native"
        loads = case.get("loads", {}).get(column)
        expected = {running, "fails_at_load"} if loads is None else {running if loads else "fails_at_load"}
    if verdict.status not in expected:
        reasons = [reason.id for reason in verdict.reasons]
        return f"{case['id']} on {column}: {verdict.status} {reasons}, but Arm NN: {truth}, loads: {case.get('loads')}"
    return None


def with_answers(cases):
    """Asks each check and, of small accepted cases, whether they then run. Drops what the probe cannot ask."""
    cases = [case for case in with_verdicts(cases) if not any("bad_question" in a for a in case["armnn"].values())]
    for column in LOADING_COLUMNS:
        backend, cpu = TARGETS[column]
        accepted = [case for case in cases if case["armnn"][column].get("supported") and _can_run(case)]
        if can_ask(cpu):
            for case, answer in zip(accepted, oracle.ask("run", backend, map(_with_data, accepted), cpu), strict=True):
                if "bad_question" not in answer:
                    case.setdefault("loads", {})[column] = "outputs" in answer
    return cases


def _can_run(case):
    """Contradictory tensors read out of bounds, LSTMs abort on some data, and indices need care: none says much."""
    layer = ls.Layer.from_dict(case)
    if "Lstm" in layer.kind or layer.kind in ("Gather", "GatherNd", "ReverseV2", "Fill"):
        return False
    plain = not case.get("spoiled") and not case.get("edge")
    return plain and sum(tensor.size for tensor in layer.tensors.values()) <= MOST_VALUES


def _with_data(case):
    filled = copy.deepcopy(case)
    draw.fill_data(draw.Draw(case["id"]), filled)
    return filled
