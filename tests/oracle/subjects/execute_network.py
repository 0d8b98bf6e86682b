"""The ExecuteNetwork commands that layerscope prints, run in a shell, and those that it refuses to print."""

import contextlib
import functools
import shlex
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

import numpy as np
from onnx.shape_inference import infer_shapes

import layerscope as ls
from layerscope_engine.formats.tflite import GraphBuilder, to_bytes
from tests.helpers.armnn.cases import CASES as ARMNN_CASES
from tests.helpers.armnn.making import Network, info
from tests.helpers.onnx.graphs import Net

from .. import oracle
from ..recordings import FOLDER, read, save

RECORDING = FOLDER / "execute_network.jsonl.gz"
PROGRAM = oracle.HOME / "execute-network" / "ExecuteNetwork"
_LIBS = "root/usr/lib/aarch64-linux-gnu"


def tflite(dtype="FLOAT32", **encoding):
    g = GraphBuilder()
    x = g.input("x", (1, 8), dtype, **encoding)
    if dtype == "BOOL":
        return to_bytes(g.finish(g.add("LOGICAL_NOT", [x])))
    real = x if dtype == "FLOAT32" else g.add("DEQUANTIZE" if encoding else "CAST", [x], type="FLOAT32")
    return to_bytes(g.finish(g.add("LOGISTIC", [real])))


def onnx(declared=(1, 4), name="x"):
    n = Net()
    x, indices = n.given(n.random(1, 4), declared, name), n.given(np.zeros(2, np.int64), name="indices")
    return infer_shapes(n.model(n.Relu(n.Gather(x, indices, axis=1)))).SerializeToString()


def armnn():
    return ARMNN_CASES["reads/convolution"]().to_bytes()


def armnn_of_booleans():
    net, tensor = Network(), info((4,), "Boolean")
    net.output(net.add("ElementwiseUnary", [net.input(tensor)], tensor, descriptor={"operation": "LogicalNot"}))
    return net.to_bytes()


class Case(NamedTuple):
    file: str
    make: object
    """Returns the file's bytes."""
    settings: dict
    error: str = ""
    """Where we print no command: words of ExecuteNetwork's own error."""
    options: str = ""
    """What it is given to show that error."""


def _of(make, *arguments, **keywords):
    return functools.partial(make, *arguments, **keywords)


DELEGATE, OPEN, SHAPE = {"route": "delegate"}, ("batch", 4), {"shapes": {"x": (3, 4)}}
CASES = {
    "parser": Case("my $(model).tflite", tflite, {}),
    "parser/dash": Case("-m.tflite", tflite, {"details": False, "threads": 2, "backends": "CpuRef"}),
    "parser/infer-shapes": Case("m.tflite", tflite, {"infer_shapes": True, "reduce_fp32_to_fp16": True}),
    "parser/expanded-dims": Case("m.tflite", tflite, {"allow_expanded_dims": True}),
    "parser/int16": Case("m.tflite", _of(tflite, "INT16", scale=0.5), {}),
    "parser/int32": Case("m.tflite", _of(tflite, "INT32"), {}),
    "delegate": Case("m.lite", tflite, DELEGATE | {"infer_shapes": True, "threads": 2}),
    "delegate/int8": Case("m.tflite", _of(tflite, "INT8", scale=0.5), DELEGATE),
    "onnx": Case("m.onnx", onnx, {}),
    "onnx/open-input": Case("m.onnx", _of(onnx, OPEN), SHAPE),
    "deserializer": Case("m.armnn", armnn, {"route": "deserializer"}),
    "refused/both-shape-options": Case(
        "m.tflite", tflite, {"infer_shapes": True, "allow_expanded_dims": True}, "cannot be used together",
        "--infer-output-shape --allow-expanded-dims",
    ),
    "refused/other-suffix": Case("m.lite", tflite, {}, "file name extension"),
    "refused/capital-suffix": Case("m.TFLITE", tflite, {}, "file name extension"),
    "refused/misleading-suffix": Case("m.tflite", armnn, {}, "doesn't conform"),
    "refused/onnx-delegate": Case("m.onnx", onnx, DELEGATE, "Failed to load TfLite", "-T delegate"),
    "refused/armnn-delegate": Case("m.armnn", armnn, DELEGATE, "Failed to load TfLite", "-T delegate"),
    "refused/onnx-without-shapes": Case("m.onnx", _of(onnx, OPEN), {}, "specify input shape"),
    "refused/onnx-comma": Case(
        "m.onnx", _of(onnx, OPEN, "a,b"), {"shapes": {"a,b": (3, 4)}}, "same amount", "-i a,b,indices -s 3,4:2"
    ),
    "refused/armnn-boolean": Case("m.armnn", armnn_of_booleans, {}, "Unexpected DataType"),
    **{
        f"refused/{route}-{dtype.lower()}": Case("m.tflite", _of(tflite, dtype), {"route": route}, error, f"-T {route}")
        for route, error in {"parser": "Unexpected DataType", "delegate": "Unsupported input tensor"}.items()
        for dtype in ("FLOAT16", "BOOL", "INT64")
    },
}  # fmt: skip


def save_file(case, folder):
    (path := folder / case.file).write_bytes(case.make())
    return path


def our_command(case, folder):
    with contextlib.chdir(folder):
        return ls.execute_network_command(case.file, iterations=2, **case.settings)


def ask(name):
    """Runs the case's command, and returns it with its exit status and its log."""
    if not PROGRAM.exists():
        sys.exit("oracle: run ./setup-execute-network first")
    case = CASES[name]
    libraries = ":".join(str(oracle.HOME / part / _LIBS) for part in ("delegate", "", "onnx"))
    program = [
        "qemu-aarch64", "-cpu", oracle.CPUS["armv8.0"], "-L", oracle.HOME / "delegate" / "root",
        "-E", f"LD_LIBRARY_PATH={libraries}", PROGRAM, "-b", oracle.HOME / _LIBS / "armnn33",
    ]  # fmt: skip
    with tempfile.TemporaryDirectory() as folder:
        save_file(case, Path(folder))
        if not case.error:
            command = our_command(case, Path(folder))
        else:
            command = f"ExecuteNetwork -m {case.file} -c CpuAcc,CpuRef -e -N {case.options} > profile.log 2>&1"
        script = f'ExecuteNetwork() {{ {shlex.join(map(str, program))} "$@"; }}; {command}'
        status = subprocess.run(["sh", "-c", script], cwd=folder).returncode
        log = Path(folder, "profile.log").read_text(errors="replace")
    return {"name": name, "command": command, "status": status, "log": log}


def difference(row, folder):
    """What is amiss: we print another command, or print one that fails, or refuse one that works."""
    case = CASES[row["name"]]
    path = save_file(case, folder)
    try:
        command = our_command(case, folder)
    except ls.LayerscopeError as error:
        return None if case.error and case.error in row["log"] else f"{error} It says: {row['log'][-300:]}"
    if command != row["command"] or row["status"]:
        return f"we print {command}; {row['command']} exits {row['status']}: {row['log'][-300:]}"
    (log := folder / "profile.log").write_text(row["log"])
    settings = {name: value for name, value in case.settings.items() if name not in ("details", "threads")}
    joined = ls.compare_with_device(ls.plan(path, target="armv8.0", **settings), log)
    return joined.headline if joined.moved or not any(row.device for row in joined.rows) else None


def _report(rows):
    with tempfile.TemporaryDirectory() as folder:
        misses = [f"{row['name']}: {note}" for row in rows if (note := difference(row, Path(folder)))]
    print(*misses, f"{len(rows) - len(misses):,} of {len(rows):,} commands end as foreseen", sep="\n")
    return bool(misses)


@functools.cache
def recorded():
    return {row["name"]: row for row in read(RECORDING)}


def compare(args):
    return _report([ask(name) for name in CASES])


def record(args):
    rows = [ask(name) for name in CASES]
    save(RECORDING, rows)
    return _report(rows)
