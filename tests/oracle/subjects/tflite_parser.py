"""What the real Arm NN makes of the small .tflite files: the parser's layers, the plans and the values."""

import json
import tempfile

import layerscope as ls
from layerscope_engine.formats.tflite import lower, write_file
from layerscope_engine.layers import Layer
from layerscope_engine.support import PlanOptions, route_of
from tests.helpers.tflite.cases import CASES
from tests.helpers.tflite.litert import agree, inputs_for, run_litert, tolerance_for

from .. import oracle
from ..recordings import FOLDER, read, save
from . import plans

RECORDING = FOLDER / "tflite_parser.jsonl.gz"
RUN_ON = ("CpuRef", "CpuAcc,CpuRef")


def _outcome(name, answer):
    """Whether the first run "fails", or its values are "right" or "wrong" by LiteRT's."""
    if "outputs" not in answer:
        return "fails"
    file = CASES[name]()
    return "right" if agree(answer["outputs"], run_litert(file, inputs_for(file)), tolerance_for(name)) else "wrong"


def ask(names=tuple(CASES)):
    files = [CASES[name]() for name in names]
    rows = [{"name": name, "plans": truths, "runs": {}} for name, truths in zip(names, plans.ask(files), strict=True)]
    with tempfile.TemporaryDirectory() as folder:
        questions = []
        for number, file in enumerate(files):
            write_file(file, path := f"{folder}/{number}.tflite")
            questions.append({"path": path, "run": True, "inputs": []})
            for position, values in enumerate(inputs_for(file)):
                values.tofile(f"{path}.{position}")
                questions[-1]["inputs"].append(f"{path}.{position}")
        for backends in RUN_ON:
            for row, answer in zip(rows, oracle.ask("model", backends, questions), strict=True):
                row["runs"][backends] = _outcome(row["name"], answer)
                row["parsed"] = answer.get("parsed", row.get("parsed"))
    return rows


def _listed(named_layers):
    """As sorted text, with six digits of each float."""
    texts = (json.dumps([name, layer.to_dict()], sort_keys=True) for name, layer in named_layers)
    return sorted(json.dumps(json.loads(text, parse_float=lambda digits: f"{float(digits):.6g}")) for text in texts)


def parsed_layers(row):
    """Ours, and the real ones."""
    model = lower(CASES[row["name"]]())
    nodes = route_of(model).network(model, PlanOptions.of()).graph.nodes
    real = ((case["name"], Layer.from_dict(case)) for case in row["parsed"])
    return _listed((node.name, node.layer) for node in nodes), _listed(real)


def foreseen(name, backends):
    """What the plan says of the first run, in the words of a recording."""
    plan = ls.plan(lower(CASES[name]()), backends, target="armv8.0")
    return "fails" if not plan.runs else "wrong" if plan.warnings else "right"


def differences(row):
    """How our plans, parsed layers and first runs differ from the row's answers."""
    name = row["name"]
    notes = plans.differences(CASES[name](), row["plans"])
    if set(row["runs"].values()) - {"fails"}:
        ours, real = parsed_layers(row)
        if ours != real:
            notes.append(f"parsed layers: ours {ours}, Arm NN's {real}")
    if name != "falls-back/LSTM-int8":  # CpuRef writes past its tensors, which may or may not end the run.
        for backends, outcome in row["runs"].items():
            if (said := foreseen(name, backends)) != outcome:
                notes.append(f"first run on {backends}: the plan says {said}, Arm NN {outcome}")
    return [f"{name}: {note}" for note in notes]


def fresh_differences(names=tuple(CASES)):
    """The differences from new answers. An LSTM starts from freed memory, so its run is not compared."""
    rows = [row | {"runs": {}} if "LSTM" in row["name"] else row for row in ask(names)]
    return [note for row in rows for note in differences(row)]


def add_arguments(parser):
    parser.add_argument("--only", default="", metavar="TEXT", help="ask only about the files with this in their names")


def compare(args):
    names = [name for name in CASES if args.only in name]
    misses = fresh_differences(names)
    print(*misses, f"{len(misses):,} differences in {len(names):,} files", sep="\n")
    return bool(misses)


def record(args):
    """Asks about the chosen files and those that have no answers yet, and keeps the others' answers."""
    rows = {row["name"]: row for row in read(RECORDING)}
    rows |= {row["name"]: row for row in ask([name for name in CASES if args.only in name or name not in rows])}
    save(RECORDING, [rows[name] for name in CASES])
