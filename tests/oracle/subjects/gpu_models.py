"""Whether small models load on GpuAcc and give LiteRT's values, against their plans. Needs setup-gpu."""

import tempfile
from pathlib import Path

import layerscope as ls
from layerscope_engine.formats.tflite import lower, write_file
from tests.helpers.tflite.litert import agree, inputs_for, run_litert

from .. import oracle
from ..gpu_graphs import FILES
from ..recordings import FOLDER, read, save

RECORDING = FOLDER / "gpu_models.jsonl.gz"
BACKENDS = "GpuAcc,CpuRef"


def _question(file, path):
    write_file(file, path)
    raw_files = []
    for position, values in enumerate(inputs_for(file)):
        raw_files.append(f"{path}.{position}")
        values.tofile(raw_files[-1])
    return {"path": str(path), "run": True, "inputs": raw_files}


def _outcome(file, answer):
    if "outputs" not in answer:
        return {"outcome": "fails", "error": (answer.get("throws") or answer["crashes"])[:120]}
    return {"outcome": "right" if agree(answer["outputs"], run_litert(file, inputs_for(file))) else "wrong"}


def outcomes(files):
    """For each file, whether it "fails", or gives "right" or "wrong" values."""
    with tempfile.TemporaryDirectory() as folder:
        questions = [_question(file, Path(folder, f"{number}.tflite")) for number, file in enumerate(files)]
        answers = oracle.ask("model", BACKENDS, questions)
    return [_outcome(file, answer) for file, answer in zip(files, answers, strict=True)]


def ask(names):
    return [{"name": name} | row for name, row in zip(names, outcomes([FILES[name]() for name in names]), strict=True)]


def foreseen(name):
    """What the plan says, in the words of a recording."""
    plan = ls.plan(lower(FILES[name]()), BACKENDS)
    if not plan.runs:
        return "fails"
    return "wrong" if plan.wrong_values else "right"


def add_arguments(parser):
    parser.add_argument("--only", default="", metavar="TEXT", help="ask only about the files with this in their names")


def _report(rows):
    misses = [row for row in rows if foreseen(row["name"]) != row["outcome"]]
    for row in misses:
        print(f"{row['name']}: the plan says {foreseen(row['name'])}, GpuAcc {row['outcome']}", row.get("error", ""))
    print(f"{len(rows) - len(misses):,} of {len(rows):,} files end as planned")
    return bool(misses)


def compare(args):
    return _report(ask([name for name in FILES if args.only in name]))


def record(args):
    """Asks about the chosen files and those that have no answer yet, and keeps the others' answers."""
    rows = {row["name"]: row for row in read(RECORDING)} if RECORDING.exists() else {}
    rows |= {row["name"]: row for row in ask([name for name in FILES if args.only in name or name not in rows])}
    save(RECORDING, [rows[name] for name in FILES])
    return _report([rows[name] for name in FILES])
