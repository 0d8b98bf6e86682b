"""How planning grows with a model's layers, what a large file costs, and how soon a cold `layerscope check` answers."""

import argparse
import functools
import struct
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
from ai_edge_litert import schema_py_generated

import layerscope as ls
from benchmarks._measuring import seconds, show
from layerscope_engine.formats.tflite import Buffer, GraphBuilder, to_bytes, write_file

_MEASURED_CHECK = """
import re, sys
from layerscope.cli import main
main(["check", sys.argv[1]])
print(re.search(r"VmHWM:\\s+(\\d+)", open("/proc/self/status").read())[1])
"""


def write_deep(path: Path, operators: int) -> None:
    """Residual blocks of five operators, with a folded pad, a fused activation and a fallback in each."""
    g, shape = GraphBuilder(), (1, 8, 8, 4)
    x = g.input("x", shape)
    for _ in range(operators // 5):
        padded = g.add("PAD", [x, g.constant([[0, 0], [1, 1], [1, 1], [0, 0]])], shape=(1, 10, 10, 4))
        filters = [g.constant(np.ones((4, 3, 3, 4), np.float32)), g.constant(np.ones(4, np.float32))]
        y = g.add("RELU", [g.add("CONV_2D", [padded, *filters], padding="VALID", shape=shape)], shape=shape)
        x = g.add("ADD", [x, g.add("CEIL", [y], shape=shape)], shape=shape)
    write_file(g.finish(x), path)


def write_large(path: Path, nbytes: int) -> None:
    """Dense layers of 4 MiB of weights each. Those are appended one by one, so that they are never all in memory."""
    g, weights = GraphBuilder(), bytes(4 << 20)
    x = g.input("x", (1, 1024))
    for _ in range(nbytes // len(weights)):
        x = g.add("FULLY_CONNECTED", [x, g.tensor("", (1024, 1024), buffer=Buffer.of(b"?")), None], shape=(1, 1024))
    head = bytearray(to_bytes(g.finish(x)))
    model = schema_py_generated.Model.GetRootAs(head)
    with path.open("wb") as stream:
        stream.seek(len(head))
        for table in (model.Buffers(number)._tab for number in range(1, model.BuffersLength())):
            pointer = table.Pos + table.Offset(4)
            struct.pack_into("<I", head, pointer, stream.tell() - pointer)
            stream.write(struct.pack("<I", len(weights)) + weights)
        stream.seek(0)
        stream.write(head)


def _run(*words: object) -> str:
    return subprocess.run([sys.executable, *map(str, words)], capture_output=True, text=True, check=False).stdout


def _report(path: Path) -> str:
    return repr(ls.plan(path))


def growth(folder: Path) -> None:
    paths = [folder / f"{count}.tflite" for count in (1_000, 10_000)]
    for path in paths:
        write_deep(path, int(path.stem))
    few, many = seconds(*(functools.partial(ls.plan, ls.load(path)) for path in paths), rounds=5)
    show(f"Planning 10,000 operators ({many:.2f} s) beside 1,000", many / few, 12)
    few, many = seconds(*(functools.partial(_report, path) for path in paths), rounds=5)
    show(f"Reading, planning and reporting 10,000 ({many:.2f} s) beside 1,000", many / few, 12)


def large_file(folder: Path) -> None:
    """The peak resident memory of a whole process."""
    write_large(large := folder / "large.tflite", 1 << 30)
    write_large(small := folder / "small.tflite", 4 << 20)
    most, least = (int(_run("-c", _MEASURED_CHECK, path).split()[-1]) << 10 for path in (large, small))
    show(f"Memory to check a 1 GiB file ({most >> 20} MiB) beside the file", most / large.stat().st_size, 0.1)
    show("The same, beside checking a 4 MiB file", most / least)


def cold_check(model: Path) -> None:
    if "Through" not in _run("-m", "layerscope", "check", model):
        sys.exit(f"{model} gets no report.")
    cold, bare = seconds(
        lambda: _run("-m", "layerscope", "check", model), lambda: _run("-c", "import pandas"), rounds=5
    )
    show(f"A cold check of {model.name} ({cold:.2f} s) beside `import pandas`", cold / bare, 2)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="?", type=Path, help="a folder whose largest .tflite gets the cold check")
    models = parser.parse_args().models
    with tempfile.TemporaryDirectory() as folder:
        growth(Path(folder))
        if sys.platform == "linux":
            large_file(Path(folder))
    files = list(models.glob("*.tflite")) if models else [Path(ls.sample_path("classifier_int8"))]
    cold_check(max(files, key=lambda file: file.stat().st_size))


if __name__ == "__main__":
    main()
