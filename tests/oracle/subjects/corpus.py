"""Records the real Arm NN's answers to drawn layers and to real models, in full, into a folder of your choice."""

import json
import re
from pathlib import Path

from .. import draw, oracle
from ..asking import PLANS, TARGETS, can_ask, summarise, with_verdicts
from ..recordings import save

COUNT = 200
RECORDED = ("corpus", COUNT)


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


def add_arguments(parser):
    parser.add_argument("folder", type=Path, help="gets cases/; its models/*.tflite are recorded too")


def record(args):
    out = args.folder / "cases"
    save(out / "support.jsonl.gz", with_verdicts(list(draw.cases(args.seed, args.count))))
    save(
        out / "run.jsonl.gz",
        with_outputs(with_verdicts(list(draw.cases(args.seed, args.count // 4, with_data=True)))),
    )
    if models := sorted(args.folder.resolve().glob("models/*.tflite")):
        plans, layers = record_models(models)
        save(out / "plans.jsonl.gz", plans)
        save(out / "model_layers.jsonl.gz", with_verdicts(layers))
