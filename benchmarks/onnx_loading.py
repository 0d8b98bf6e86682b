"""How loading and planning an .onnx file grow with its length, and that external weights stay on disk."""

import functools
import tempfile
from pathlib import Path

import onnx
from onnx import TensorProto, helper

import layerscope as ls
from benchmarks._measuring import peak_bytes, seconds, show

WIDTH = 16_384


def _saved(path, nodes, width, initialisers=()):
    first, last = (helper.make_tensor_value_info(f"v{at}", TensorProto.FLOAT, (1, width)) for at in (0, len(nodes)))
    onnx.save(helper.make_model(helper.make_graph(nodes, "chain", [first], [last], initialisers)), path)
    return path


def _chain(folder, length):
    nodes = [helper.make_node(("Relu", "Sigmoid")[at % 2], [f"v{at}"], [f"v{at + 1}"]) for at in range(length)]
    return _saved(folder / f"{length}.onnx", nodes, 8)


def _heavy(folder):
    """One product whose weights are a sparse file of 1 GiB."""
    with (folder / "weights").open("wb") as stream:
        stream.truncate(4 * WIDTH**2)
    weights = TensorProto(
        name="w", data_type=TensorProto.FLOAT, dims=(WIDTH, WIDTH), data_location=TensorProto.EXTERNAL
    )
    weights.external_data.add(key="location", value="weights")
    return _saved(folder / "heavy.onnx", [helper.make_node("MatMul", ["v0", "w"], ["v1"])], WIDTH, [weights])


def main():
    with tempfile.TemporaryDirectory() as name:
        paths, heavy = [_chain(Path(name), length) for length in (1_000, 10_000)], _heavy(Path(name))
        for route in ("parser", "backends"):
            short, long = seconds(*(functools.partial(ls.plan, path, route=route) for path in paths), rounds=3)
            show(f"Loading and planning ten times the operators, route {route}", long / short, 12)
        peak = peak_bytes(lambda: ls.plan(heavy, route="backends"))
        show("Memory to plan a model, over the size of its external weights", peak / (4 * WIDTH**2), 0.01)


if __name__ == "__main__":
    main()
