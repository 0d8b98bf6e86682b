"""What the real delegate makes of the small .tflite files: its partitions, their layers and the values."""

import gzip
import random
import re
import tempfile
import zlib
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from multiprocessing import get_context

import numpy as np
from ai_edge_litert.interpreter import OpResolverType

import layerscope as ls
from layerscope_engine.formats.tflite import File, lower, read_file, write_file
from layerscope_engine.support import route_of
from tests.helpers.tflite.delegate_cases import CASES
from tests.helpers.tflite.litert import agree, inputs_for, run_litert, tolerance_for

from .. import oracle
from ..asking import can_ask
from ..graphs import ACTIVATIONS, graph
from ..recordings import FOLDER, read, save

RECORDING = FOLDER / "delegate.jsonl.gz"
PROFILE, PROFILED = FOLDER / "delegate_profile.log.gz", "partition/profiled"
COUNT = 0
RECORDED = ("1", 60)
SETTINGS = {
    "CpuAcc": {"backends": "CpuAcc", "target": "armv8.0"},
    "both": {"backends": "CpuAcc,CpuRef", "target": "armv8.0"},
    "CpuRef": {"backends": "CpuRef", "target": "armv8.0"},
    "Float16": {"backends": "CpuRef", "target": "armv8.0", "reduce_fp32_to_fp16": True},
    "inferred": {"backends": "CpuAcc,CpuRef", "target": "armv8.0", "infer_shapes": True},
    "expanded": {"backends": "CpuAcc,CpuRef", "target": "armv8.0", "allow_expanded_dims": True},
    "GpuAcc": {"backends": "GpuAcc,CpuAcc,CpuRef", "target": "armv8.0"},
    "GpuAcc-Float16": {"backends": "GpuAcc,CpuRef", "target": "armv8.0", "reduce_fp32_to_fp16": True},
    "pi5-Float16": {"backends": "CpuAcc,CpuRef", "target": "raspberry-pi-5", "reduce_fp32_to_fp16": True},
    "armv8.2": {"backends": "CpuAcc,CpuRef", "target": "armv8.2"},
    "armv8.2-Float16": {"backends": "CpuAcc,CpuRef", "target": "armv8.2", "reduce_fp32_to_fp16": True},
}
_OPTIONS = {
    "reduce_fp32_to_fp16": "reduce-fp32-to-fp16",
    "infer_shapes": "infer-output-shape",
    "allow_expanded_dims": "allow-expanded-dims",
}
_CPUS = {"raspberry-pi-5": "pi5"}
_BATCH = 12
"""Answers between two saves, so that a recording can be interrupted."""
_TERMINALS = ("Input", "Output", "Constant")
_ONE_IN = {
    "CpuRef": 4,
    "Float16": 4,
    "inferred": 16,
    "expanded": 16,
    "GpuAcc": 12,
    "GpuAcc-Float16": 24,
    "pi5-Float16": 12,
}
"""An answer takes half a second, and several on GpuAcc, so these settings are put to a sample of the files."""
_ALWAYS = {
    "CpuRef": ("scalar/", "unscaled/", "option/CONCATENATION", "option/SLICE"),
    "Float16": ("partition/",),
    "inferred": ("scalar/", "option/PACK", "option/SQUEEZE", "parameter/"),
    "expanded": ("scalar/PACK", "scalar/EXPAND_DIMS", "option/SQUEEZE", "option/RESHAPE"),
    "GpuAcc": ("partition/", "true/"),
}


def _cpu(settings):
    return _CPUS.get(settings["target"], settings["target"])


def is_small(name):
    return name in CASES or name.startswith("drawn/")


def is_asked(name, setting):
    if name not in CASES:
        return setting == "both" or not name.startswith("drawn/")
    return name.startswith(_ALWAYS.get(setting, ())) or zlib.crc32(name.encode()) % _ONE_IN.get(setting, 1) == 0


def file_of(name):
    """A small file, a drawn one, or the one at a path."""
    if name in CASES:
        return CASES[name]()
    return interrupted(name.removeprefix("drawn/")) if name.startswith("drawn/") else read_file(name)


def interrupted(seed):
    """A drawn graph in which some float activations are COS, which cuts it into partitions."""
    (drawn,), rng = graph(seed).subgraphs, random.Random(seed)
    operators = [
        replace(operator, type="COS", options=None)
        if operator.type in ACTIVATIONS and drawn.tensors[operator.outputs[0]].type == "FLOAT32" and rng.random() < 0.6
        else operator
        for operator in drawn.operators
    ]
    return File((replace(drawn, operators=tuple(operators)),))


def question(path, inputs, outputs, settings):
    """Asks for a run on these arrays, which it saves beside the file, with room for so many outputs."""
    raw_files = [f"{path}.in{position}" for position in range(len(inputs))]
    for values, raw_file in zip(inputs, raw_files, strict=True):
        values.tofile(raw_file)
    return {
        "path": str(path),
        "options": {theirs: "true" for ours, theirs in _OPTIONS.items() if settings.get(ours)},
        "run": True,
        "inputs": raw_files,
        "outputs": [f"{path}.out{position}" for position in range(outputs)],
    }


def _in_litert(file, **options):
    with ProcessPoolExecutor(1, get_context("fork")) as pool:  # Some of LiteRT's kernels abort on odd scales.
        return pool.submit(run_litert, file, inputs_for(file), **options).result()


def _distance(got, right):
    right = right.astype(float).ravel()
    return np.linalg.norm(got.ravel() - right) / max(np.linalg.norm(right), 1e-9)


def _agree_as_models(file, got, expected):
    """Rounding adds up, so a real model may stray by 1e-3, or 5% if quantised, or three times as far as XNNPACK."""
    tensors = file.subgraphs[0].tensors
    least = 0.05 if any(tensor.quantization and tensor.quantization.scale for tensor in tensors) else 1e-3
    outputs = zip(got, expected, _in_litert(file, kernels=OpResolverType.AUTO), strict=True)
    return all(_distance(ours, right) <= max(least, 3 * _distance(peer, right)) for ours, right, peer in outputs)


def _values(file, asked, tolerance):
    """A tolerance of None is for a real model."""
    try:
        expected = _in_litert(file)
    except (RuntimeError, ValueError):
        return "runs"
    if not all(np.isfinite(right).all() for right in expected):
        return "runs"
    got = [np.fromfile(path, right.dtype) for path, right in zip(asked["outputs"], expected, strict=True)]
    is_right = _agree_as_models(file, got, expected) if tolerance is None else agree(got, expected, tolerance)
    return "right" if is_right else "wrong"


def summarise(file, asked, answer, tolerance=1e-3):
    """How it ends: "fails" to load, "fails to run", "right" or "wrong".

    It is "unopened" where TensorFlow Lite fails on it without Arm NN.
    It merely "runs" where LiteRT gives no finite values to compare with.
    """
    if answer["step"] == "open" or (answer["step"] == "run" and "partitions" not in answer):
        return {"outcome": "unopened"}
    error = answer.get("throws") or answer.get("crashes") or ""
    error = {"error": re.sub(r" at function.*|\[/.*", "", error, flags=re.DOTALL)[:160]}
    if answer["step"] not in ("run", "done"):
        return {"outcome": "fails"} | error
    partitions = [part for part in answer.get("partitions", []) if part["subgraph"] == 0]
    placed = [layer for part in partitions for layer in part["placed"] if layer["layer"] not in _TERMINALS]
    truth = {
        "partitions": [sorted(part["operators"]) for part in partitions],
        "layers": Counter(f"{layer['layer']}@{layer['backend']}" for layer in placed),
    }
    if answer["step"] == "run":
        return truth | {"outcome": "fails to run"} | error
    return truth | {"outcome": _values(file, asked, tolerance)}


def ask(names, setting):
    settings, files = SETTINGS[setting], [file_of(name) for name in names]
    with tempfile.TemporaryDirectory() as folder:
        questions = []
        for number, file in enumerate(files):
            write_file(file, path := f"{folder}/{number}.tflite")
            questions.append(question(path, inputs_for(file), len(file.subgraphs[0].outputs), settings))
        answers = oracle.ask("delegate", settings["backends"], questions, _cpu(settings))
        least = 0.02 if settings.get("reduce_fp32_to_fp16") else 0
        return [
            summarise(file, asked, answer, max(tolerance_for(name), least) if is_small(name) else None)
            for name, file, asked, answer in zip(names, files, questions, answers, strict=True)
        ]


def foreseen(plan):
    """What a plan says of the first run, in the words of a recording."""
    if not plan.runs:
        return "fails to run" if plan.loads else "fails"
    return "wrong" if plan.wrong_values else "right"


def partitions_of(model, plan):
    """The operators of each network that the delegate makes."""
    parts = route_of(model, "delegate").network(model, plan.options).parts
    return [list(part.operators) for part in parts if not part.hosted]


def difference(model, settings, truth, *, is_drawn=False):
    """How the plan differs from the real answer, or None. A drawn graph's one input need not show its wrong values."""
    if truth["outcome"] == "unopened":
        return None
    plan = ls.plan(model, route="delegate", **settings)
    said = foreseen(plan)
    is_unproven = truth["outcome"] == "runs" or (is_drawn and truth["outcome"] == "right")
    if said != truth["outcome"] and not (is_unproven and plan.runs):
        rules = sorted({why.finding.id for problem in plan.problems for why in problem.reasons})
        return f"the plan says {said} {rules}, the delegate {truth['outcome']} {truth.get('error', '')}"
    if not plan.loads:
        return None
    if (ours := partitions_of(model, plan)) != truth["partitions"]:
        return f"partitions: ours {ours}, the delegate's {truth['partitions']}"
    inner = [layer for layer in plan.layers if layer.kind not in _TERMINALS and layer.backend != "LiteRT"]
    got, real = Counter(f"{layer.kind}@{layer.backend}" for layer in inner), Counter(truth["layers"])
    return None if got == real else f"extra {dict(got - real)}, missing {dict(real - got)}"


def differences(row):
    model, is_drawn = lower(file_of(row["name"])), row["name"].startswith("drawn/")
    notes = {
        setting: difference(model, SETTINGS[setting], truth, is_drawn=is_drawn)
        for setting, truth in row["answers"].items()
    }
    return [f"{row['name']} ({setting}): {note}" for setting, note in notes.items() if note]


def add_arguments(parser):
    parser.add_argument("files", nargs="*", metavar="FILE", help="compare these .tflite files, not the small ones")
    parser.add_argument("--only", metavar="TEXT", help="ask only about the files with this in their names")
    parser.add_argument("--settings", default=",".join(SETTINGS), metavar="A,B", help="from " + ", ".join(SETTINGS))


def _empty_rows(args):
    names = args.files or [*CASES, *(f"drawn/{args.seed}-{number}" for number in range(args.count))]
    return {name: {"name": name, "answers": {}} for name in names}


def _fill(rows, setting, names):
    names = [name for name in names if is_asked(name, setting)]
    if names and can_ask(_cpu(SETTINGS[setting])):
        for name, truth in zip(names, ask(names, setting), strict=True):
            rows[name]["answers"][setting] = truth


def compare(args):
    rows = _empty_rows(args)
    for setting in args.settings.split(","):
        _fill(rows, setting, [name for name in rows if (args.only or "") in name])
    misses = [note for row in rows.values() if row["answers"] for note in differences(row)]
    total = sum(truth["outcome"] != "unopened" for row in rows.values() for truth in row["answers"].values())
    print(*misses, f"{total - len(misses):,} of {total:,} answers agree", sep="\n")
    return bool(misses)


def record_profile():
    """What the delegate prints over three inferences, with its internal profiling on."""
    options = {"enable-internal-profiling": "1", "internal-profiling-detail": "1"}
    with tempfile.TemporaryDirectory() as folder:
        write_file(file_of(PROFILED), path := f"{folder}/profiled.tflite")
        asked = {"path": path, "run": True, "iterations": 3, "options": options}
        (answer,) = oracle.ask("delegate", "CpuAcc,CpuRef", [asked])
    PROFILE.write_bytes(gzip.compress(answer["log"].encode(), mtime=0))


def record(args):
    """Asks about the chosen files and for the answers that are missing, and keeps the others."""
    if args.files:
        raise SystemExit("Only the small files are recorded.")
    rows = _empty_rows(args)
    rows |= {row["name"]: row for row in read(RECORDING) if row["name"] in rows}
    chosen = {name for name in rows if args.only is not None and args.only in name}
    for setting in args.settings.split(","):
        due = [name for name in rows if name in chosen or setting not in rows[name]["answers"]]
        due = [name for name in due if is_asked(name, setting)]
        for start in range(0, len(due), _BATCH):
            _fill(rows, setting, due[start : start + _BATCH])
            save(RECORDING, rows.values())
    if PROFILED in chosen or not PROFILE.exists():
        record_profile()
