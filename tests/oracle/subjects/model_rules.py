"""Whether the examples of the whole-model rules fail, or give wrong values, in the real Arm NN as their plans say."""

import tempfile
from pathlib import Path

import layerscope as ls
from layerscope_engine.formats.tflite import read_file
from tests.helpers.onnx.graphs import onnx_runtime
from tests.helpers.tflite.litert import agree, run_litert

from .. import oracle
from ..model_rules import EXAMPLES, planned
from ..recordings import FOLDER, read, save
from . import delegate, deserializer, onnx_parser

RECORDING = FOLDER / "model_rules.jsonl.gz"
JUDGED = sorted(rule for rule, example in EXAMPLES.items() if example.judge)


def _ask_tflite(path, inputs, settings):
    raw_files = [f"{path}.{position}" for position in range(len(inputs))]
    for values, raw_file in zip(inputs, raw_files, strict=True):
        values.tofile(raw_file)
    question = {"path": str(path), "run": True, "inputs": raw_files, **settings}
    (answer,) = oracle.ask("model", settings["backends"], [question], settings["target"])
    if "outputs" not in answer:
        error = answer.get("throws") or answer["crashes"]
        return {"outcome": "fails", "error": error.replace(str(path.parent), "").partition(" at function")[0][:120]}
    try:
        expected = run_litert(read_file(path), inputs)
    except RuntimeError as refusal:
        return {"outcome": "runs", "error": f"LiteRT: {refusal}"[:120]}
    return {"outcome": "right" if agree(answer["outputs"], expected) else "wrong"}


def _ask_delegate(path, inputs, settings):
    file = read_file(path)
    asked = delegate.question(path, inputs, len(file.subgraphs[0].outputs), settings)
    (answer,) = oracle.ask("delegate", settings["backends"], [asked], settings["target"])
    truth = delegate.summarise(file, asked, answer)
    return {"outcome": "fails", "error": truth["error"][:120]} if "error" in truth else {"outcome": truth["outcome"]}


def _ask_onnx(path, inputs, settings):
    (answer,) = onnx_parser.ask([(path, inputs, onnx_runtime(path, inputs))])
    if not answer["runs"]:
        return {"outcome": "fails", "error": answer["error"]}
    return {"outcome": "right" if answer["right"] else "wrong"}


def _ask_armnn(path, inputs, settings):
    (answer,) = deserializer.put("read", settings["backends"], [deserializer.question_on(path, inputs)])
    if "outputs" not in answer:
        return {"outcome": "fails", "error": (answer.get("throws") or answer["crashes"]).partition(" at ")[0][:120]}
    return {"outcome": "right" if deserializer.gives(ls.load(path), inputs, answer["outputs"]) else "wrong"}


def ask(rule):
    """Whether the example "fails" to load or run, or gives "right" or "wrong" values by its own format's runtime.

    It merely "runs" where LiteRT refuses the file, so that there are no values to compare.
    """
    example = EXAMPLES[rule]
    judge = {"TfLite": _ask_tflite, "delegate": _ask_delegate, "ONNX": _ask_onnx, ".armnn": _ask_armnn}[example.judge]
    with tempfile.TemporaryDirectory() as folder:
        return {"rule": rule} | judge(*example.make(Path(folder)), example.settings)


def foreseen(rule):
    """What the plan says, in the words of a recording."""
    plan = planned(rule)
    if not plan.runs:
        return "fails"
    return "wrong" if plan.wrong_values else "right"


def is_as_planned(row):
    said = foreseen(row["rule"])
    return said != "fails" if row["outcome"] == "runs" else said == row["outcome"]


def add_arguments(parser):
    parser.add_argument("--only", default="", metavar="TEXT", help="ask only about the rules with this in their ids")


def _report(rows):
    misses = [row for row in rows if not is_as_planned(row)]
    for row in misses:
        print(f"{row['rule']}: the plan says {foreseen(row['rule'])}, Arm NN {row['outcome']}", row.get("error", ""))
    print(f"{len(rows) - len(misses):,} of {len(rows):,} examples end as planned")
    return bool(misses)


def compare(args):
    return _report([ask(rule) for rule in JUDGED if args.only in rule])


def record(args):
    """Asks about the chosen examples and those that have no answer yet, and keeps the others' answers."""
    kept = {row["rule"]: row for row in read(RECORDING)} if RECORDING.exists() else {}
    rows = [ask(rule) if args.only in rule or rule not in kept else kept[rule] for rule in JUDGED]
    save(RECORDING, rows)
    return _report(rows)
