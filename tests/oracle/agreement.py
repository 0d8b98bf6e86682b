"""Compares layerscope's verdicts with the real Arm NN's answers."""

import copy
import functools
import importlib
import math
import pkgutil

import layerscope as ls
from layerscope_engine.support import RULES

from . import draw, edges, oracle
from .asking import TARGETS, can_ask, with_verdicts
from .recordings import FOLDER, read

RECORDING = FOLDER / "layers.jsonl.gz"
GPU_RECORDING = FOLDER / "gpu_layers.jsonl.gz"
LOADING_COLUMNS = ("CpuRef", "CpuAcc/armv8.0", "CpuAcc/armv8.2")
MOST_VALUES = 20_000


def backend_rules():
    """The ids of the built-in backends' rules."""
    return {
        rule
        for rule in RULES
        if rule.startswith(("reference.", "neon.", "opencl.", "acl.", "core.", "values.power.", "values.int8-lstm."))
    }


@functools.cache
def recorded():
    """The committed single-layer cases, with the real verdicts under `armnn` and the runs' outcomes under `loads`."""
    return read(RECORDING)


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


def recorded_verdicts():
    """Our verdicts on all that the real Arm NN has answered: each recorded case, and those that ran on GpuAcc."""
    for case in recorded():
        yield from verdicts(case).values()
    for case in read(GPU_RECORDING):
        yield ls.support(ls.Layer.from_dict(case), "GpuAcc")


def differences(case):
    """How our verdicts depart from the case's answers, by column."""
    ours = verdicts(case)
    return {column: note for column in case["armnn"] if (note := _difference(case, column, ours[column]))}


def _difference(case, column, verdict):
    truth = case["armnn"][column]
    converted = truth.get("supported") and "does not support F16" in truth["reason"]
    if "supported" not in truth:
        expected = {"crashes"}
    elif not truth["supported"]:
        expected = {"unsupported"}
    else:
        running = "via_fp32" if converted else "native"
        loads = case.get("loads", {}).get(column)
        expected = {"fails_at_load"} if loads is False else {running, "wrong_values"}
        expected |= {"fails_at_load"} if loads is None else set()
    if verdict.status not in expected:
        reasons = [reason.id for reason in verdict.reasons]
        return f"{case['id']} on {column}: {verdict.status} {reasons}, but Arm NN: {truth}, loads: {case.get('loads')}"
    return None


def with_answers(cases):
    """Asks each check and, of small accepted cases, whether they then run. Drops what the probe cannot ask."""
    cases = [case for case in with_verdicts(cases) if not any("bad_question" in a for a in case["armnn"].values())]
    for column in LOADING_COLUMNS:
        backend, cpu = TARGETS[column]
        if can_ask(cpu):
            accepted = [case for case in cases if case["armnn"][column].get("supported") and _can_run(case, column)]
            for case, answer in zip(accepted, oracle.ask("run", backend, map(with_data, accepted), cpu), strict=True):
                if "bad_question" not in answer and not ("crashes" in answer and _may_meet_nan(case)):
                    case.setdefault("loads", {})[column] = "outputs" in answer
    return cases


def _may_meet_nan(case):
    """Quantising a NaN aborts. That depends on the data, which no verdict sees."""
    return "Lstm" in case["layer"] or case["descriptor"].get("reduce_operation") == "Prod"


def _can_run(case, column):
    """Tensors that contradict each other are read out of bounds, so such a run says little and spoils the next."""
    layer = ls.Layer.from_dict(case)
    tensors = layer.tensors.values()
    if not all(tensor.is_static for tensor in tensors) or sum(tensor.size for tensor in tensors) > MOST_VALUES:
        return False
    verdict = ls.support(layer, *TARGETS[column])
    return not (verdict.loads and any(warning.id.startswith("core.") for warning in verdict.warnings))


def with_data(case):
    filled = copy.deepcopy(case)
    tensors = filled["tensors"]
    if case["layer"] == "Fill":
        tensors["input"]["data"] = tensors["output"]["shape"]
    elif case["layer"] in ("Gather", "GatherNd", "ReverseV2") and "data" not in tensors["input1"]:
        count = math.prod(tensors["input1"]["shape"])
        tensors["input1"]["data"] = list(range(count)) if case["layer"] == "ReverseV2" else [0] * count
    draw.fill_data(draw.Draw(case["id"]), filled)
    return filled
