"""Quantises float models, and runs each result in the real Arm NN and in LiteRT. It can do the same with Google's.

The samples are crops of the photographs in a folder, or else random. An error is the norm of an output's change from
the float model's, over that output's norm, on samples that calibration has not seen. The worst output's is printed.
"""

import subprocess
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np
from ai_edge_litert.interpreter import Interpreter
from PIL import Image

import layerscope as ls
from layerscope_engine.formats.tflite import to_bytes
from layerscope_engine.tensors.quantisation import decoded, encoded
from tests.helpers.fixes.values import drawn_inputs

from .. import oracle

CALIBRATION_SAMPLES = 32

_WITH_GOOGLES = """
import sys, numpy as np
from ai_edge_quantizer import quantizer, recipe
source, samples, target = sys.argv[1:]
data = np.load(samples)
tool = quantizer.Quantizer(source, recipe.static_wi8_ai8())
ranges = tool.calibrate({"serving_default": [dict(zip(data, row)) for row in zip(*data.values())]}, num_threads=1)
open(target, "wb").write(tool.quantize(ranges).quantized_model)
"""


def add_arguments(parser):
    parser.add_argument("files", nargs="+", type=Path)
    parser.add_argument("--precision", choices=("int8", "float16"), default="int8")
    parser.add_argument("--backends", default="CpuAcc,CpuRef")
    parser.add_argument("--shape", action="append", default=[], metavar="NAME=SHAPE")
    parser.add_argument("--photos", type=Path, help="a folder of photographs, for models with one image as input")
    parser.add_argument("--pixels", default="-1,1", metavar="LOW,HIGH", help="the values of black and of white")
    parser.add_argument("--tests", type=int, default=16, help="the samples that errors are measured on")
    parser.add_argument("--google", metavar="PYTHON", help="an interpreter that has ai-edge-quantizer")


def crops(args, shape, count, seed):
    is_channels_first, random = shape[1] == 3, np.random.default_rng(seed)
    height, width = shape[2:] if is_channels_first else shape[1:3]
    photos, (low, high) = sorted(args.photos.iterdir()), map(float, args.pixels.split(","))
    for number in range(count):
        photo = Image.open(photos[number % len(photos)]).convert("RGB")
        side = int(min(photo.size) * random.uniform(0.5, 1))
        left, top = (random.integers(size - side + 1) for size in photo.size)
        pixels = np.asarray(photo.crop((left, top, left + side, top + side)).resize((width, height)), np.float32)
        image = pixels[None] / 255 * (high - low) + low
        yield [np.ascontiguousarray(image.transpose(0, 3, 1, 2) if is_channels_first else image)]


def samples(args, model, count, seed):
    if args.photos:
        return list(crops(args, model.tensors[model.inputs[0]].shape, count, seed))
    return [drawn_inputs(model, 1000 * seed + number) for number in range(count)]


def stored_inputs(model, sample):
    """A fix may have added inputs, which are zero."""
    infos = [model.tensors[name] for name in model.inputs]
    values = [*sample, *(np.zeros(info.shape) for info in infos[len(sample) :])]
    return [encoded(real, info).reshape(info.shape) for real, info in zip(values, infos, strict=True)]


def real_outputs(model, stored):
    return [
        decoded(np.ravel(x), model.tensors[name].with_shape([1])) for x, name in zip(stored, model.outputs, strict=True)
    ]


def in_litert(path, tests):
    model, interpreter, results = ls.load(path), Interpreter(str(path)), []
    interpreter.allocate_tensors()
    for sample in tests:
        for detail, values in zip(interpreter.get_input_details(), stored_inputs(model, sample), strict=True):
            interpreter.set_tensor(detail["index"], values)
        interpreter.invoke()
        results.append(
            real_outputs(model, [interpreter.get_tensor(d["index"]) for d in interpreter.get_output_details()])
        )
    return results


def in_armnn(path, tests, backends, **options):
    """Each sample's outputs, or None if it does not run; and the types of the layers that fell back."""
    model, questions = ls.load(path), []
    for number, sample in enumerate(tests):
        names = [f"{path}.{number}.{position}.raw" for position in range(len(model.inputs))]
        for values, name in zip(stored_inputs(model, sample), names, strict=True):
            values.tofile(name)
        questions.append({"path": str(path), "run": True, "inputs": names, **options})
    answers = oracle.ask("model", backends, questions[:1])
    if "outputs" not in answers[0]:
        return None, set()
    answers += oracle.ask("model", backends, questions[1:])
    fallen = {layer["layer"] for layer in answers[0]["placed"] if layer["backend"] != backends.split(",")[0]}
    return [real_outputs(model, answer["outputs"]) for answer in answers], fallen - {
        "Input",
        "Output",
        "Constant",
        "MemCopy",
    }


def errors(got, expected):
    """Of each output, over all samples."""
    pairs = zip(zip(*got, strict=True), zip(*expected, strict=True), strict=False)
    return [np.linalg.norm(np.array(a, float) - b) / max(np.linalg.norm(np.array(b, float)), 1e-30) for a, b in pairs]


def with_googles(python, model, calibration, folder):
    """It calibrates only through a signature, which older files lack."""
    file, target = model.source.file, folder / "google.tflite"
    graph = file.subgraphs[0]
    inputs, outputs = (
        tuple({"name": f"t{i}", "tensor_index": i} for i in side) for side in (graph.inputs, graph.outputs)
    )
    signature = {"signature_key": "serving_default", "subgraph_index": 0, "inputs": inputs, "outputs": outputs}
    (folder / "signed.tflite").write_bytes(to_bytes(replace(file, signature_defs=(signature,), origin=None)))
    np.savez(folder / "data.npz", **{i["name"]: x for i, x in zip(inputs, zip(*calibration, strict=True), strict=True)})
    command = [python, "-c", _WITH_GOOGLES, folder / "signed.tflite", folder / "data.npz", target]
    subprocess.run(command, check=True, capture_output=True)
    return target


def report(title, path, size, tests, expected, backends):
    """Prints a line, and says whether Arm NN does as planned, with values no worse than LiteRT's by half again."""
    plan, (got, fallen) = ls.plan(path, backends, target="armv8.0"), in_armnn(path, tests, backends)
    litert = errors(in_litert(path, tests), expected)
    armnn = errors(got, expected) if got else None
    where = f"falls back for {sorted(fallen)}" if fallen else "runs wholly on " + backends.split(",")[0]
    print(
        f"    {title}: {path.stat().st_size / size:.1%} of the size; error {max(litert):.3g} in LiteRT; "
        + (f"Arm NN {where}, with error {max(armnn):.3g}" if armnn else "Arm NN does not run it")
    )
    as_planned = bool(got) == plan.runs and (not got or bool(fallen) == bool(plan.fallback.layers))
    return as_planned and (not plan.accelerated or max(armnn) <= 1.5 * max(litert) + 0.01)


def compare(args):
    wrong = 0
    for file in args.files:
        print(file.name, flush=True)
        model = ls.load(file, dict(given.rpartition("=")[::2] for given in args.shape))
        calibration, tests = samples(args, model, CALIBRATION_SAMPLES, 0), samples(args, model, args.tests, 1)
        expected = [real_outputs(model, ls.run(model, sample)) for sample in tests]
        made = ls.quantize(model, args.precision, calibration, backends=args.backends, target="armv8.0")
        with tempfile.TemporaryDirectory() as name:
            folder, shared = Path(name), (file.stat().st_size, tests, expected, args.backends)
            if not report("ours", ls.save_tflite(made, folder / "ours.tflite"), *shared):
                wrong += 1
                print("    NOT AS PLANNED, or less accurate in Arm NN than in LiteRT")
            if args.google:
                repaired = ls.repair(ls.convert(model))[0].model
                report("Google's", with_googles(args.google, repaired, calibration, folder), *shared)
    return wrong
