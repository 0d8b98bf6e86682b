"""Compares the planner with the real Optimize() and LoadNetwork() on drawn graphs, and records answers for replay."""

import tempfile
from collections import Counter
from pathlib import Path

import layerscope as ls
from layerscope_engine.formats.tflite import lower, write_file

from .. import oracle
from ..asking import PLANS, can_ask, summarise
from ..graphs import graph
from ..recordings import FOLDER, save

RECORDING = FOLDER / "plans.jsonl.gz"
COUNT = 150
RECORDED = ("1", 150)
SETTINGS = [
    *({"backends": backends, "target": target, "reduce_fp32_to_fp16": fp16} for backends, target, fp16 in PLANS),
    *(
        {"backends": "CpuAcc,CpuRef", "target": "armv8.0", name: True}
        for name in ("infer_shapes", "allow_expanded_dims")
    ),
]


def ask(files):
    """For each file, its real plans under SETTINGS. GpuAcc cannot load here, so it stops at Optimize()."""
    truths, unloadable = [[] for _ in files], set()
    with tempfile.TemporaryDirectory() as folder:
        paths = [Path(folder, f"{number}.tflite") for number in range(len(files))]
        for file, path in zip(files, paths, strict=True):
            write_file(file, path)
        for settings in (settings for settings in SETTINGS if can_ask(settings["target"])):
            loading = "GpuAcc" not in settings["backends"]
            questions = [{"path": str(path), "load": loading, **settings} for path in paths]
            for number, answer in enumerate(oracle.ask("model", settings["backends"], questions, settings["target"])):
                if "crashes" in answer or ("placed" in answer and "throws" in answer):
                    unloadable.add(number)
                if loading or number not in unloadable:
                    truth = {"settings": settings} | summarise(answer)
                    truths[number].append(truth | {"error": truth["error"][:120]} if "error" in truth else truth)
    return truths


def difference(plan, truth):
    """How the plan differs from the real answer, or None."""
    failures = [problem for problem in plan.problems if problem.severity == "fails"]
    if truth["loads"]:  # The oracle stops before GpuAcc's workloads are made.
        failures = [p for p in failures if (p.gate, p.backend) != ("load", "GpuAcc") or "abort" in p.outcome]
    if bool(failures) == truth["loads"]:
        return f"Arm NN: {truth.get('error', 'loads')}\n{failures}"
    if failures:
        return None
    inner = [layer for layer in plan.layers if layer.kind not in ("Input", "Output", "Constant")]
    got, real = Counter(f"{layer.kind}@{layer.backend}" for layer in inner), Counter(truth["layers"])
    if got != real:
        return f"extra {dict(got - real)}, missing {dict(real - got)}"
    # A layer's real name tells the operators that it was made of, except for those that only shared its result.
    slow = [layer for layer in inner if layer.backend == "CpuRef"]
    unnamed = set(truth["operators_on_cpuref"]) - {operator for layer in slow for operator in layer.operators}
    named = {layer.operator for layer in slow if ":0:" in layer.name} - {None, *truth["operators_on_cpuref"]}
    return f"on CpuRef: extra {named}, missing {unnamed}" if named or unnamed else None


def differences(file, truths):
    model = lower(file)
    notes = ((truth["settings"], difference(ls.plan(model, **truth["settings"]), truth)) for truth in truths)
    return [f"{settings}: {note}" for settings, note in notes if note]


def drawn(seed, count):
    seeds = [f"{seed}-{number}" for number in range(count)]
    return [{"seed": s, "plans": plans} for s, plans in zip(seeds, ask([graph(s) for s in seeds]), strict=True)]


def compare(args):
    rows = drawn(args.seed, args.count)
    misses = [f"{row['seed']} {note}" for row in rows for note in differences(graph(row["seed"]), row["plans"])]
    total = sum(len(row["plans"]) for row in rows)
    print(*misses, f"{total - len(misses):,} of {total:,} plans agree", sep="\n")
    return bool(misses)


def record(args):
    save(RECORDING, drawn(args.seed, args.count))
