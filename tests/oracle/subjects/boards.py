"""Compares what sets the boards apart: each Mali's verdicts, Debian's build on an Armv8.2 CPU, and a missing GpuAcc."""

import tempfile
from pathlib import Path

import layerscope as ls
from layerscope_engine.formats.tflite import write_file
from layerscope_engine.support import Target
from layerscope_engine.support.boards import MALIS

from .. import draw, oracle
from ..asking import summarise
from ..edges import products
from ..graphs import graph
from ..recordings import FOLDER, save
from . import plans

RECORDING = FOLDER / "boards.jsonl.gz"
COUNT = 40
RECORDED = ("1", 8)
SETTINGS = [
    {"backends": backends, "target": "raspberry-pi-5:debian", "reduce_fp32_to_fp16": fp16}
    for backends, fp16 in (
        ("CpuAcc,CpuRef", False), ("CpuAcc,CpuRef", True), ("GpuAcc,CpuAcc,CpuRef", True), ("GpuAcc,CpuRef", False),
        ("GpuAcc", False),
    )
]  # fmt: skip


def deep_products(seed, count):
    """Float layers that sum enough products to overflow an OpenCL image, where the Malis part ways."""
    for number in range(count):
        d = draw.Draw(f"{seed}/deep/{number}")
        rows, units = d.choice([1, 8, 49, 80, 197, 3000]), d.choice([4, 64, 300, 1000, 4096])
        depth, dtype = d.choice([2304, 4096, 4608, 9216, 25088, 70000]), d.choice(["Float32", "Float16"])
        weights = ls.TensorInfo((units, depth), dtype, constant=True)
        layer = ls.FullyConnected(ls.TensorInfo((rows, depth), dtype), weights=weights, transpose_weight_matrix=True)
        yield {"id": f"deep-{number}", **layer.to_dict()}


def with_each_mali(cases):
    for mali in MALIS:
        answers = oracle.ask("support", "GpuAcc", cases, environment={"MALI_NAME": f"{mali} r1p0"})
        for case, answer in zip(cases, answers, strict=True):
            if "bad_question" not in answer:
                case.setdefault("supported", {})[mali] = answer.get("supported", False)
    return [case for case in cases if "supported" in case]


def layer_differences(case):
    layer = ls.Layer.from_dict({key: case[key] for key in ("layer", "tensors", "descriptor")})
    ours = {mali: ls.support(layer, "GpuAcc", Target(mali, False, "", gpu=mali)) for mali in case["supported"]}
    return [f"{case['id']}: {ours[mali]}" for mali, real in case["supported"].items() if ours[mali].supported != real]


def plans_without_mali(seeds):
    """The real plans on a Cortex-A76, from a folder of backends that lacks GpuAcc."""
    rows = [{"seed": seed, "plans": []} for seed in seeds]
    with tempfile.TemporaryDirectory() as models, tempfile.TemporaryDirectory() as backends:
        for library in oracle.HOME.glob("root/usr/lib/*/armnn33/Arm_Cpu*"):
            Path(backends, library.name).symlink_to(library)
        paths = [Path(models, f"{seed}.tflite") for seed in seeds]
        for seed, path in zip(seeds, paths, strict=True):
            write_file(graph(seed), path)
        for settings in SETTINGS:
            questions = [{"path": str(path), "load": True, **settings} for path in paths]
            answers = oracle.ask("model", settings["backends"], questions, "pi5", {"ARMNN_BACKENDS": backends})
            for row, answer in zip(rows, answers, strict=True):
                truth = {"settings": settings} | summarise(answer)
                row["plans"].append(truth | {"error": truth["error"][:120]} if "error" in truth else truth)
    return rows


def differences(row):
    if "plans" not in row:
        return layer_differences(row)
    return [f"{row['seed']} {note}" for note in plans.differences(graph(row["seed"]), row["plans"])]


def drawn(seed, count):
    sound = [case for case in products.cases(seed, count) if "spoiled" not in case]
    layers = with_each_mali([*deep_products(seed, 5 * count), *sound])
    return layers, plans_without_mali([f"{seed}-{number}" for number in range(2 * count)])


def compare(args):
    missed = False
    for rows, what, key in zip(
        drawn(args.seed, args.count), ("verdicts", "plans"), ("supported", "plans"), strict=True
    ):
        misses, total = [note for row in rows for note in differences(row)], sum(len(row[key]) for row in rows)
        print(*misses, f"{total - len(misses):,} of {total:,} {what} agree", sep="\n")
        missed |= bool(misses)
    return missed


def record(args):
    layers, graphs = drawn(args.seed, args.count)
    save(RECORDING, [*layers, *graphs])
