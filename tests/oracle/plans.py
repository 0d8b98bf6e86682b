"""Compares the planner with the real Optimize() and LoadNetwork() on drawn graphs, and records answers for replay."""

import argparse
import sys
import tempfile
from collections import Counter
from pathlib import Path

from layerscope_engine import planner
from layerscope_engine.frontends.tflite.source import lower
from layerscope_engine.frontends.tflite.writer import write_file

from . import oracle
from .graphs import graph
from .record import PLANS, can_ask, save, summarise

RECORDING = Path(__file__).parent / "answers" / "graphs" / "plans.jsonl.gz"


def ask(seeds):
    """The real answer for each seed's graph under each of PLANS. GpuAcc cannot load here, so it stops at Optimize()."""
    with tempfile.TemporaryDirectory() as folder:
        paths = [Path(folder, f"{number}.tflite") for number in range(len(seeds))]
        for seed, path in zip(seeds, paths, strict=True):
            write_file(graph(seed), path)
        unloadable = set()
        for backends, target, fp16 in (options for options in PLANS if can_ask(options[1])):
            loading = "GpuAcc" not in backends
            questions = [{"path": str(path), "reduce_fp32_to_fp16": fp16, "load": loading} for path in paths]
            for seed, answer in zip(seeds, oracle.ask("model", backends, questions, target), strict=True):
                if "placed" in answer and "throws" in answer:
                    unloadable.add(seed)
                if loading or seed not in unloadable:
                    yield {"seed": seed, "backends": backends, "target": target, "fp16": fp16} | summarise(answer)


def planned(truth):
    model = lower(graph(truth["seed"]))
    return planner.plan(model, truth["backends"], target=truth["target"], reduce_fp32_to_fp16=truth["fp16"])


def difference(truth):
    """How the plan differs from the real answer, or None."""
    plan = planned(truth)
    if plan.loads != truth["loads"]:
        return f"Arm NN: {truth.get('error', 'loads')}\n{[p for p in plan.problems if p.severity == 'fails']}"
    if not plan.loads:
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


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", default="0")
    parser.add_argument("--count", type=int, default=100, help="graphs to draw")
    parser.add_argument(
        "--record", type=Path, nargs="?", const=RECORDING, help="save the answers, by default for replay"
    )
    arguments = parser.parse_args()
    truths = list(ask([f"{arguments.seed}-{number}" for number in range(arguments.count)]))
    if arguments.record:
        save(arguments.record, truths)
    misses = [(truth, found) for truth in truths if (found := difference(truth))]
    for truth, found in misses:
        print(truth["seed"], truth["backends"], truth["target"], "fp16" * truth["fp16"], found)
    print(f"{len(truths) - len(misses):,} of {len(truths):,} plans agree")
    return bool(misses)


if __name__ == "__main__":
    sys.exit(main())
