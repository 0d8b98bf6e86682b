"""How writing a .tflite grows with an ONNX model's operators, and how often it holds the weights."""

import functools
import tempfile
from pathlib import Path

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

import layerscope as ls
from benchmarks._measuring import peak_bytes, seconds, show

_BLOCK = 5


def write_residual(path: Path, operators: int, channels: int) -> Path:
    """Blocks of a convolution, a batch normalisation, a grouped convolution that needs a fix, a sum and a ReLU."""
    rng, nodes, weights = np.random.default_rng(0), [], []

    def constant(*shape: int) -> str:
        weights.append(numpy_helper.from_array(rng.random(shape, np.float32) + 0.1, f"w{len(weights)}"))
        return weights[-1].name

    def add(kind: str, *inputs: str, **attributes: object) -> str:
        nodes.append(helper.make_node(kind, inputs, [f"v{len(nodes) + 1}"], **attributes))
        return nodes[-1].output[0]

    x = "v0"
    for _ in range(operators // _BLOCK):
        y = add("Conv", x, constant(channels, channels, 3, 3), pads=[1] * 4)
        y = add("BatchNormalization", y, *(constant(channels) for _ in range(4)))
        x = add("Relu", add("Add", x, add("Conv", y, constant(channels, channels // 2, 1, 1), group=2)))
    first, last = (helper.make_tensor_value_info(name, TensorProto.FLOAT, (1, channels, 4, 4)) for name in ("v0", x))
    onnx.save(helper.make_model(helper.make_graph(nodes, "residual", [first], [last], weights)), path)
    return path


def _export(source: object, folder: Path) -> None:
    made = ls.export(source, folder / "new.tflite", verify=False, progress=False)
    if not made:
        raise SystemExit(made.plan.headline)


def main() -> None:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        paths = [write_residual(folder / f"{count}.onnx", count, 4) for count in (200, 2_000)]
        few, many = seconds(*(functools.partial(_export, path, folder) for path in paths), rounds=3)
        show(f"Converting, fixing and writing 2,000 operators ({many:.1f} s) beside 200", many / few, 12)
        heavy = write_residual(folder / "heavy.onnx", 100, 512)
        peak = peak_bytes(lambda: _export(heavy, folder))
        show(f"Memory to export, over the weights ({heavy.stat().st_size >> 20} MiB)", peak / heavy.stat().st_size, 2)


if __name__ == "__main__":
    main()
