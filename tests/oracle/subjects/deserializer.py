""".armnn files: what they mean, and what the real deserializer, Optimize() and a first run make of them.

The files are drawn layers that the real serializer has written, and those of tests/helpers/armnn. With `--parsed`,
they are also what it writes of each small .tflite file that the parser reads.
"""

import base64
import functools
import json
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path

import numpy as np

import layerscope as ls
from layerscope_engine.formats.tflite import write_file
from layerscope_engine.support import PlanOptions, route_of
from tests.helpers.armnn.cases import CASES
from tests.helpers.armnn.making import inputs_for
from tests.helpers.runtime.nets import arrays_of
from tests.helpers.tflite.cases import CASES as TFLITE_CASES

from .. import draw, oracle
from ..recordings import FOLDER, read, save
from .values import UNWRITTEN

RECORDING = FOLDER / "deserializer.jsonl.gz"
COUNT = 2
RECORDED = ("deserializer", 8)
PROBE = oracle.HOME / "serializer" / "probe"
RUN_ON = ("CpuRef", "CpuAcc,CpuRef")
SHAPE_OPTIONS = {"optimize.shape.expanded-dims": "allow_expanded_dims", "deserializer.unknown-shape": "infer_shapes"}
"""The option that would mend each of these files, if it had any effect."""


def put(verb, backends, questions):
    """Puts questions to the probe of probe/serializer.cpp."""
    if not PROBE.exists():
        sys.exit("oracle: run ./setup-serializer first")
    lines = "".join(json.dumps(question) + "\n" for question in questions)
    command = [*oracle.emulator("armv8.0"), PROBE, verb, backends]
    done = subprocess.run(command, input=lines, text=True, capture_output=True, errors="replace", check=True)
    return [json.loads(line) for line in done.stdout.splitlines()]


def _serialised(rows, questions, folder):
    """The rows for which the serializer writes a file, each with that file."""
    paths = [folder / f"written{number}.armnn" for number in range(len(rows))]
    answers = put(
        "write", "CpuRef", [asked | {"path": str(path)} for asked, path in zip(questions, paths, strict=True)]
    )
    return [
        row | {"file": base64.b64encode(path.read_bytes()).decode()}
        for row, path, answer in zip(rows, paths, answers, strict=True)
        if answer.get("written")
    ]


def _drawn(seed, count, folder):
    cases = list(draw.cases(seed, count, True))
    return _serialised([{"name": case["id"], "case": case} for case in cases], cases, folder)


def _parsed(folder):
    names = [name for name in TFLITE_CASES if not name.startswith("refuses/")]
    questions = [{"tflite": str(folder / f"{number}.tflite")} for number in range(len(names))]
    for name, question in zip(names, questions, strict=True):
        write_file(TFLITE_CASES[name](), question["tflite"])
    return _serialised([{"name": f"tflite/{name}"} for name in names], questions, folder)


def save_file(row, path):
    path.write_bytes(base64.b64decode(row["file"]) if "file" in row else CASES[row["name"]]().to_bytes())
    return path


def _inputs(row, model):
    if "case" not in row:
        return inputs_for(model)
    return {name: values for name, values in arrays_of(row["case"]).items() if name in model.inputs}


def _options(row):
    return {SHAPE_OPTIONS[row["name"]]: True} if row["name"] in SHAPE_OPTIONS else {}


def question_on(path, inputs):
    numbers = {name: [+value for value in values.ravel().tolist()] for name, values in inputs.items()}  # True is 1.
    return {"path": str(path), "inputs": numbers}


def ask(rows, folder):
    """The rows with Arm NN's answers: the layers that it reads, and for each list of backends what comes of them."""
    questions = []
    for number, row in enumerate(rows):
        path = save_file(row, folder / f"{number}.armnn")
        try:
            questions.append(question_on(path, _inputs(row, ls.load(path))) | _options(row))
        except ls.LayerscopeError:
            questions.append({"path": str(path)})
    rows = [row | {"runs": {}} for row in rows]
    for backends in RUN_ON:
        for row, answer in zip(rows, put("read", backends, questions), strict=True):
            if "parsed" in answer:
                row["parsed"] = answer.pop("parsed")
            if "dot" in answer:
                answer["placed"] = _placed(
                    (one["layer"], one["backend"]) for one in oracle.placed_layers(answer.pop("dot"))
                )
            if "throws" in answer:
                answer["throws"] = answer["throws"].partition(" at ")[0][:160]
            row["runs"][backends] = answer
    return rows


def _placed(pairs):
    return sorted(f"{kind} on {backend}" for kind, backend in pairs)


def _text(kind, operands, results, descriptor):
    """With six digits of each float."""
    text = json.dumps([kind, [t.to_dict() for t in operands], [t.to_dict() for t in results], descriptor.to_dict()])
    return json.dumps(json.loads(text, parse_float=lambda digits: f"{float(digits):.6g}"))


def _our_layers(model):
    for node in route_of(model).network(model, PlanOptions.of()).graph.nodes:
        layer = node.layer
        named = zip(layer.source_names, layer.sources, strict=True)
        operands = [info for name, info in named if layer.slots[name.partition("[")[0]].role == "operand"]
        yield _text(layer.kind, operands, layer.results, layer.descriptor)


def _real_layers(row):
    for layer in row["parsed"]:
        operands, results = (map(ls.TensorInfo.from_dict, layer[side]) for side in ("operands", "results"))
        descriptor = getattr(ls, layer["layer"]).descriptor_type.from_dict(layer["descriptor"])
        yield _text(layer["layer"], operands, results, descriptor)


def gives(model, inputs, outputs):
    """Whether flat outputs are what the model means, but for rounding."""
    unwritten = {name for node in model.nodes for name in node.outputs[: UNWRITTEN.get(node.layer.kind, 0)]}
    is_fixed_point = any(layer.kind in ("QLstm", "QuantizedLstm") for layer in model.layers)
    has_detections = any(layer.kind == "DetectionPostProcess" for layer in model.layers)
    for name, ours, real in zip(model.outputs, ls.run(model, inputs, "CpuRef"), outputs, strict=True):
        real = np.array(real, float).clip(0, 1) if ours.dtype == bool else np.array(real, float)
        if has_detections:  # Those of equal score come in no fixed order.
            ours, real = np.sort(ours, axis=None), np.sort(real)
        steps = 128 if is_fixed_point and ours.dtype == np.int16 else 0 if ours.dtype == bool else 2
        tolerances = {"float32": (1e-3, 1e-3), "float16": (2e-2, 2e-2)}.get(ours.dtype.name, (1e-6, steps))
        defined = np.isfinite(real)
        if name not in unwritten and not (
            ours.size == real.size and np.allclose(ours.ravel()[defined], real[defined], *tolerances)
        ):
            return False
    return True


def _run_differences(row, model, backends, real):
    plan = ls.plan(model, backends, target="armv8.0", **_options(row))
    if plan.runs != ("outputs" in real):
        yield f"the plan says: {plan.headline} Arm NN: {real.get('throws') or real.get('crashes') or 'it runs'}"
    elif plan.runs:
        ours = _placed((layer.kind, layer.backend) for layer in plan.layers)
        if ours != real["placed"] and not plan.notes:
            yield f"placed: ours {ours}, Arm NN's {real['placed']}"
        try:
            if not plan.wrong_values and not gives(model, _inputs(row, model), real["outputs"]):
                yield "the values differ, and the plan does not say so"
        except ls.LayerscopeError as error:
            yield f"Arm NN runs it, but {error}"


def differences(row, folder):
    """How our layers, plans and values differ from the row's answers."""
    try:
        model = ls.load(save_file(row, folder / "replayed.armnn"))
    except ls.LayerscopeError as error:
        runs = any("outputs" in real for real in row["runs"].values())
        return [f"{row['name']}: Arm NN runs it, but {error}"] if runs else []
    notes = []
    if any("outputs" in real for real in row["runs"].values()) and not ls.plan(model).notes:
        ours, real = Counter(_our_layers(model)), Counter(_real_layers(row))
        if ours != real:
            notes.append(f"layers: ours {list(ours - real)}, Arm NN's {list(real - ours)}")
    for backends, real in row["runs"].items():
        notes += [f"on {backends}, {note}" for note in _run_differences(row, model, backends, real)]
    return [f"{row['name']}: {note}" for note in notes]


@functools.cache
def recorded():
    return read(RECORDING)


def _report(rows, folder):
    misses = [note for row in rows for note in differences(row, folder)]
    print(*misses, f"{len(misses):,} differences in {len(rows):,} files", sep="\n")
    return bool(misses)


def add_arguments(parser):
    parser.add_argument("--parsed", action="store_true", help="also compare the small .tflite files, serialised")


def compare(args):
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        rows = [{"name": name} for name in CASES] + _drawn(args.seed, args.count, folder)
        return _report(ask(rows + _parsed(folder) if args.parsed else rows, folder), folder)


def _features(row):
    """The layer's type, each choice in its descriptor, and the data types that the file holds."""
    case = row["case"]
    yield case["layer"]
    yield from ((case["layer"], *field) for field in case["descriptor"].items() if isinstance(field[1], str | bool))
    for _, tensor in draw.each_tensor(case):
        yield tensor["dtype"], "scales" in tensor, tensor.get("constant"), len(tensor["shape"])


def record(args):
    """Keeps the smallest drawn layers that show everything, those that run on CpuRef first."""
    with tempfile.TemporaryDirectory() as name:
        folder, kept, seen = Path(name), [], set()
        drawn = _drawn(args.seed, args.count, folder)
        for row in sorted(
            drawn,
            key=lambda row: (not ls.support(ls.Layer.from_dict(row["case"]), "CpuRef").runs, len(json.dumps(row))),
        ):
            if new := set(_features(row)) - seen:
                seen |= new
                kept.append(row)
        rows = ask([{"name": name} for name in CASES] + sorted(kept, key=lambda row: row["name"]), folder)
        save(RECORDING, rows)
        return _report(rows, folder)
