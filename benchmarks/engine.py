"""The CpuAcc engine and its profiler on one thread. Give a folder to add its .tflite models."""

import argparse
import functools
import statistics
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

import torch
from ai_edge_litert.interpreter import Interpreter

import layerscope as ls
from assets.make_samples import Net, Scheme
from benchmarks._heavy_layers import heavy_layers
from benchmarks._measuring import seconds, show
from layerscope_engine.formats.tflite import write_file
from layerscope_engine.runtime.inputs import read_inputs

_SCHEMES: tuple[Scheme, ...] = ("float", "int8")
_STAGES = ((24, 2, 2), (32, 3, 2), (64, 4, 2), (96, 3, 1), (160, 3, 2), (320, 1, 1))
"""Channels, blocks and the first block's stride."""


def mobile_net(folder: Path, scheme: Scheme, batch: int = 1) -> Path:
    """A classifier of inverted residual blocks, about as large as MobileNetV2, with random weights."""
    net = Net(scheme, (batch, 224, 224, 3))
    net.convolve("stem", 32, 3, 2)
    net.depthwise("stem/depthwise", 3)
    net.convolve("stem/project", 16, linear=True)
    for channels, blocks, stride in _STAGES:
        for block in range(blocks):
            name, shortcut = f"{channels}.{block}", net.last
            net.convolve(f"{name}/expand", 6 * net.channels)
            net.depthwise(f"{name}/depthwise", 3, 1 if block else stride)
            net.convolve(f"{name}/project", channels, linear=True)
            if block:
                net.add("ADD", f"{name}/add", shortcut)
    net.convolve("head", 1280)
    file = folder / f"drawn_mobile_net_{scheme}_batch_{batch}.tflite"
    write_file(net.classify("A benchmark."), file)
    return file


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
            show(f"{model.name} against XNNPACK", ratios[-1], 4)
        if our_time >= 0.010:
            long.append(model)
    if ratios:
        show(
            f"Geometric mean of the {len(ratios)} that take XNNPACK 3 ms or more", statistics.geometric_mean(ratios), 2
        )
    for model in long:
        (summary,) = ls.profile(model, "CpuAcc", errors=False, progress=False).summary.itertuples()
        ratio = summary.layers_ms / summary.median_ms
        show(f"{model.name}: sum of layers against whole runs", ratio, 1.15, least=0.85)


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
        drawn = [mobile_net(Path(scratch), scheme) for scheme in _SCHEMES]
        whole_models(drawn + (sorted(given.glob("*.tflite")) if given else []))
        single_layers()
        memory(Path(scratch))


if __name__ == "__main__":
    main()
