"""Whether small models load on GpuAcc and give LiteRT's values, against their plans. Needs setup-gpu."""

import tempfile
from pathlib import Path

import layerscope as ls
from layerscope_engine.formats.tflite import lower, read_file, write_file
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


def _outcome(original, answer):
    if "outputs" not in answer:
        error = answer.get("throws") or answer["crashes"]
        return {"outcome": "fails", "error": error.partition(" at function")[0][:120]}
    return {"outcome": "right" if agree(answer["outputs"], run_litert(original, inputs_for(original))) else "wrong"}


def outcomes(files, originals=None):
    """For each file, whether it "fails", or gives "right" or "wrong" values: LiteRT's of it, or of its original."""
    with tempfile.TemporaryDirectory() as folder:
        questions = [_question(file, Path(folder, f"{number}.tflite")) for number, file in enumerate(files)]
        answers = oracle.ask("model", BACKENDS, questions)
    return [_outcome(original, answer) for original, answer in zip(originals or files, answers, strict=True)]


def foreseen(file):
    """What the plan says, in the words of a recording."""
    plan = ls.plan(lower(file), BACKENDS)
    if not plan.runs:
        return "fails"
    return "wrong" if plan.wrong_values else "right"


def repaired(file, path):
    """The file with layerscope's fixes, saved at that path. None where it has no fix."""
    plan, applied = ls.repair(lower(file), BACKENDS)
    return read_file(ls.save_tflite(plan, path)) if applied else None


def ask(files):
    """A row for each named file. Where a faulty one has a fix, `fixed` is the repaired file's outcome."""
    rows = {name: {"name": name} | row for name, row in zip(files, outcomes(list(files.values())), strict=True)}
    faulty = [name for name in files if rows[name]["outcome"] != "right"]
    with tempfile.TemporaryDirectory() as folder:
        copies = {name: repaired(files[name], Path(folder, f"{n}.tflite")) for n, name in enumerate(faulty)}
        fixed = {name: copy for name, copy in copies.items() if copy}
        for name, row in zip(fixed, outcomes(list(fixed.values()), [files[name] for name in fixed]), strict=True):
            rows[name]["fixed"] = row["outcome"]
    return rows


def add_arguments(parser):
    parser.add_argument("files", nargs="*", type=Path, help="compare these .tflite files instead of the written ones")
    parser.add_argument("--only", default="", metavar="TEXT", help="ask only about the files with this in their names")


def _report(rows, files):
    misses = 0
    for name, file in files.items():
        row, said = rows[name], foreseen(file)
        if said != row["outcome"]:
            print(f"{name}: the plan says {said}, GpuAcc {row['outcome']}", row.get("error", ""))
            misses += 1
        elif said != "right" and row.get("fixed") != "right":
            print(f"{name}: {said}, as planned; once fixed: {row.get('fixed', 'it has no fix')}")
    faulty = [rows[name] for name in files if rows[name]["outcome"] != "right"]
    print(f"{len(files) - misses:,} of {len(files):,} files end as planned")
    mended = sum(row.get("fixed") == "right" for row in faulty)
    print(f"{mended:,} of the {len(faulty):,} faulty ones are right once fixed")
    return bool(misses)


def compare(args):
    files = {path.name: read_file(path) for path in args.files}
    files = files or {name: make() for name, make in FILES.items() if args.only in name}
    return _report(ask(files), files)


def record(args):
    """Asks about the chosen files and those that have no answer yet, and keeps the others' answers."""
    files = {name: make() for name, make in FILES.items()}
    rows = {row["name"]: row for row in read(RECORDING)} if RECORDING.exists() else {}
    rows |= ask({name: file for name, file in files.items() if args.only in name or name not in rows})
    save(RECORDING, [rows[name] for name in files])
    return _report(rows, files)
