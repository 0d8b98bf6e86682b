"""Records what the real Arm NN makes of the small .tflite files: the parser's layers, the plans and the values."""

import json
import tempfile
from pathlib import Path

import layerscope as ls
from layerscope_engine.formats.tflite import lower, write_file
from layerscope_engine.layers import Layer
from layerscope_engine.support import PlanOptions, route_of
from tests.helpers.tflite.cases import CASES
from tests.helpers.tflite.litert import agree, inputs_for, run_litert, tolerance_for

from . import oracle, plans
from .record import save

RECORDING = Path(__file__).parent / "answers" / "tflite_files.jsonl.gz"
RUN_ON = ("CpuRef", "CpuAcc,CpuRef")


def _outcome(name, answer):
    """Whether the first run "fails", or its values are "right" or "wrong" by LiteRT's."""
    if "outputs" not in answer:
        return "fails"
    file = CASES[name]()
    return "right" if agree(answer["outputs"], run_litert(file, inputs_for(file)), tolerance_for(name)) else "wrong"


def ask():
    files = [make() for make in CASES.values()]
    rows = [{"name": name, "plans": truths, "runs": {}} for name, truths in zip(CASES, plans.ask(files), strict=True)]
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


if __name__ == "__main__":
    save(RECORDING, ask())
