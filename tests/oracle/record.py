"""Records the real Arm NN's answers to drawn layers and to real models, as the files that ../score reads."""

import argparse
import gzip
import json
import re
from collections import Counter
from pathlib import Path

from . import draw, oracle

TARGETS = {
    "CpuRef": ("CpuRef", "armv8.0"),
    "CpuAcc/armv8.0": ("CpuAcc", "armv8.0"),
    "CpuAcc/armv8.2": ("CpuAcc", "armv8.2"),
    "GpuAcc": ("GpuAcc", "armv8.0"),
}
PLANS = [
    ("CpuRef", "armv8.0", False),
    ("CpuAcc", "armv8.0", False),
    ("CpuAcc,CpuRef", "armv8.0", False),
    ("CpuAcc,CpuRef", "armv8.0", True),
    ("CpuAcc,CpuRef", "armv8.2", False),
    ("CpuAcc,CpuRef", "armv8.2", True),
    ("GpuAcc,CpuAcc,CpuRef", "armv8.0", False),
    ("GpuAcc,CpuRef", "armv8.0", True),
]


def can_ask(cpu):
    return cpu == "armv8.0" or oracle.FP16_LIBRARY.exists()


def save(path, rows):
    path.parent.mkdir(parents=True, exist_ok=True)
    text = "".join(json.dumps(row, separators=(",", ":")) + "\n" for row in rows)
    path.write_bytes(gzip.compress(text.encode(), mtime=0))
    print(f"{path.name}: {len(rows)}")


def with_verdicts(cases):
    for target, (backend, cpu) in TARGETS.items():
        if can_ask(cpu):
            for case, answer in zip(cases, oracle.ask("support", backend, cases, cpu), strict=False):
                case.setdefault("armnn", {})[target] = answer
    return cases


def with_outputs(cases):
    """Runs each case where it is called supported. Only CpuRef's values are kept; CpuAcc's show that it loads."""
    for target in ("CpuRef", "CpuAcc/armv8.0"):
        accepted = [case for case in cases if case["armnn"][target].get("supported")]
        for case, answer in zip(accepted, oracle.ask("run", TARGETS[target][0], accepted), strict=False):
            if "bad_question" not in answer:
                case.setdefault("ran", {})[target] = (
                    answer if target == "CpuRef" or "outputs" not in answer else {"outputs": None}
                )
    return [case for case in cases if "ran" in case]


def summarise(answer):
    if "throws" in answer or "crashes" in answer:
        return {"loads": False, "error": answer.get("throws") or answer["crashes"]}
    layers = [layer for layer in answer["placed"] if layer["layer"] not in ("Input", "Output", "Constant")]
    on_reference = [layer["name"] for layer in layers if layer["backend"] == "CpuRef" and layer["layer"] != "MemCopy"]
    return {
        "loads": True,
        "layers": Counter(f"{layer['layer']}@{layer['backend']}" for layer in layers),
        "operators_on_cpuref": sorted({int(n) for name in on_reference for n in re.findall(r":0:(\d+)", name)}),
    }


def record_models(files):
    """Each model's plans, and the distinct layers that Arm NN's parser makes of all of them.

    GpuAcc cannot load here, so its plans stop at Optimize() and are left out for a model that CpuAcc cannot load.
    """
    plans, layers, unloadable = [], {}, set()
    for backends, cpu, fp16 in PLANS:
        if can_ask(cpu):
            questions = [
                {"path": str(file), "reduce_fp32_to_fp16": fp16, "load": "GpuAcc" not in backends} for file in files
            ]
            for file, answer in zip(files, oracle.ask("model", backends, questions, cpu), strict=False):
                if "placed" in answer and "throws" in answer:
                    unloadable.add(file)
                if "GpuAcc" in backends and file in unloadable:
                    continue
                plans.append(
                    {"model": file.name, "backends": backends.split(","), "target": cpu, "reduce_fp32_to_fp16": fp16}
                    | summarise(answer)
                )
                for layer in answer.get("parsed", []):
                    name = layer.pop("name")
                    if layer["layer"] != "Constant" and "null" not in json.dumps(layer):
                        key = re.sub(r'"scales?": (\[.*?\]|[^,}]+)', "", json.dumps(layer))
                        layers.setdefault(key, {"id": f"{file.stem}/{name}"} | layer)
    return plans, list(layers.values())


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="gets cases/; its models/*.tflite are recorded too")
    parser.add_argument("--seed", required=True)
    parser.add_argument("--per-layer", type=int, default=200)
    args = parser.parse_args()
    out = args.folder / "cases"
    save(out / "support.jsonl.gz", with_verdicts(list(draw.cases(args.seed, args.per_layer))))
    save(
        out / "run.jsonl.gz",
        with_outputs(with_verdicts(list(draw.cases(args.seed, args.per_layer // 4, with_data=True)))),
    )
    if models := sorted(args.folder.resolve().glob("models/*.tflite")):
        plans, layers = record_models(models)
        save(out / "plans.jsonl.gz", plans)
        save(out / "model_layers.jsonl.gz", with_verdicts(layers))
