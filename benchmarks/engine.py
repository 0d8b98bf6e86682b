"""The CpuAcc engine and its profiler on one thread. Give a folder to add its .tflite models."""

import argparse
import functools
import statistics
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TypeVar
from unittest import mock

import torch
from ai_edge_litert.interpreter import Interpreter

import layerscope as ls
from assets.make_samples import Scheme
from benchmarks._drawn_models import mobile_net, yolo
from benchmarks._heavy_layers import heavy_layers
from benchmarks._measuring import seconds, show
from layerscope_engine.runtime.inputs import read_inputs

T = TypeVar("T")

_SCHEMES: tuple[Scheme, ...] = ("float", "int8")


def _runs(files: list[Path]) -> Iterator[tuple[ls.Model, Callable[[], object], Callable[[], object]]]:
    """Each model that Arm NN loads, with a run of it on the engine and one on XNNPACK."""
    for file in files:
        model = ls.load(file)
        if ls.plan(model, ["CpuAcc", "CpuRef"]).loads:
            inputs, peer = read_inputs(model, None, fill_seed=0), Interpreter(str(file), num_threads=1)
            peer.allocate_tensors()
            for detail, values in zip(peer.get_input_details(), inputs.values(), strict=True):
                peer.set_tensor(detail["index"], values)
            yield model, functools.partial(ls.prepare(model, "CpuAcc"), inputs), peer.invoke


def whole_models(files: list[Path]) -> None:
    ratios, long = [], []
    for model, ours, peer in _runs(files):
        our_time, peer_time = seconds(ours, peer, rounds=15)
        if peer_time >= 0.003:
            ratios.append(our_time / peer_time)
            show(f"{model.name} against XNNPACK", ratios[-1], 3)
        if our_time >= 0.010:
            long.append(model)
    if ratios:
        show(
            f"Geometric mean of the {len(ratios)} that take XNNPACK 3 ms or more",
            statistics.geometric_mean(ratios),
            1.5,
        )
    for model in long:
        (summary,) = ls.profile(model, "CpuAcc", errors=False, progress=False).summary.itertuples()
        ratio = summary.layers_ms / summary.median_ms
        show(f"{model.name}: sum of layers against whole runs", ratio, 1.15, least=0.85)


def _depthwise_share(model: ls.Model) -> float:
    table = ls.profile(model, "CpuAcc", budget=1, errors=False, progress=False).table
    return float(table.median_ms[table.layer == "DepthwiseConvolution2d"].sum() / table.median_ms.sum())


def _lacking_onednn(function: Callable[[], T]) -> T:
    """Calls a function as on Apple silicon."""
    with (
        torch.backends.mkldnn.flags(enabled=False, allow_tf32=None, fp32_precision=None),
        mock.patch("platform.machine", lambda: "arm64"),
    ):
        return function()


def without_onednn(files: list[Path]) -> None:
    for model in map(ls.load, files):
        inputs, prepare = read_inputs(model, None, fill_seed=0), functools.partial(ls.prepare, model, "CpuAcc")
        usual, lacking = (functools.partial(run, inputs) for run in (prepare(), _lacking_onednn(prepare)))
        fast, slow = seconds(usual, functools.partial(_lacking_onednn, lacking))
        show(f"{model.name} without oneDNN against with it", slow / fast, 5)
        share, other = _depthwise_share(model), _lacking_onednn(functools.partial(_depthwise_share, model))
        verdict = "met" if abs(other - share) <= 0.2 else "MISSED"
        print(f"    Depthwise layers take {other:.0%} of the time, against {share:.0%} (within 20 points: {verdict})")


def single_layers() -> None:
    for name, ours, bare in heavy_layers("CpuAcc"):
        our_time, bare_time = seconds(ours, bare, rounds=21)
        limit = 1.15 if bare_time >= 0.001 else None
        show(f"{name} against the bare torch call ({bare_time * 1e3:.1f} ms)", our_time / bare_time, limit)


def memory(folder: Path) -> None:
    for scheme in _SCHEMES:
        one, ten = (
            ls.profile(mobile_net(folder, scheme, batch), "CpuAcc", budget=0, errors=False, progress=False)
            .summary.peak_bytes[0]
            for batch in (1, 10)
        )  # fmt: skip
        show(f"Peak memory in {scheme} at batch 10 against batch 1 ({one / 2**20:.1f} MiB)", ten / one, 10)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="?", type=Path)
    given = parser.parse_args().models
    torch.set_num_threads(1)
    with tempfile.TemporaryDirectory() as scratch:
        drawn = [draw(Path(scratch), scheme) for draw in (mobile_net, yolo) for scheme in _SCHEMES]
        whole_models(drawn + (sorted(given.glob("*.tflite")) if given else []))
        without_onednn(drawn[: len(_SCHEMES)])
        single_layers()
        memory(Path(scratch))


if __name__ == "__main__":
    main()
