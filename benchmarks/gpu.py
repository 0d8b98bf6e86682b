"""The GpuAcc engine and its profiler on a CUDA GPU. It needs only torch, numpy and psutil."""

import argparse
import statistics
from pathlib import Path

import numpy as np
import torch

import layerscope as ls
from benchmarks._heavy_layers import heavy_layers
from benchmarks._measuring import show
from layerscope.tables.timings import summary_rows
from layerscope_engine.graph import ModelBuilder
from layerscope_engine.runtime.compiler.cuda import gpu_of, with_precision
from layerscope_engine.runtime.program import RunOptions
from layerscope_engine.runtime.timing.cuda_timer import Timer, event_seconds

_ROUNDS = 15


def convolutions(batch: int, side: int = 112, channels: int = 128) -> ls.Model:
    builder, rng = ModelBuilder(), np.random.default_rng(0)
    x = builder.input("image", ls.TensorInfo((batch, side, side, channels)))
    for size in (3, 1) * 6:
        weights = rng.normal(0, (2 / channels) ** 0.5 / size, (channels, size, size, channels)).astype(np.float32)
        x = builder.add(
            ls.Convolution2d, x, builder.constant("weights", ls.TensorInfo(weights.shape), weights), data_layout="NHWC"
        )
        x = builder.add(ls.Activation, x, function="ReLu")
    return builder.finish([x], "convolutions")


def _summary(model: ls.Model, backend: str = "GpuAcc", **options: bool) -> dict[str, float]:
    (row,) = summary_rows(ls.profile(model, backend, budget=1, errors=False, progress=False, **options).record)
    if row["median_ms"] is None:
        raise SystemExit(row["note"])
    return row


def single_layers(device: torch.device) -> None:
    for name, ours, bare in heavy_layers("GpuAcc", batch=32):
        timers = Timer([ours], device), Timer([with_precision(bare, "ieee")], device)
        our_time, bare_time = (statistics.median(timer() for _ in range(_ROUNDS)) for timer in timers)
        limit = 1.15 if bare_time >= 0.001 else None
        show(f"{name} against the bare torch call ({bare_time * 1e3:.2f} ms)", our_time / bare_time, limit)


def launching(device: torch.device) -> None:
    call = torch.ones(1024, device=device).exp
    timer = Timer([call], device)
    graphed, launched = (min(time() for _ in range(_ROUNDS)) for time in (timer, lambda: event_seconds(call, device)))
    show("A small layer in a CUDA graph against a launch of its own", graphed / launched)


def whole_models() -> None:
    one, ten = _summary(convolutions(1)), _summary(convolutions(10))
    show("Sum of layers against whole runs", ten["layers_ms"] / ten["median_ms"], 1.15, least=0.85)
    show("Peak memory at batch 10 against batch 1", ten["peak_bytes"] / one["peak_bytes"], 10)
    for option in ("tf32", "fp16"):
        show(f"{option} against float32", _summary(convolutions(10), **{option: True})["median_ms"] / ten["median_ms"])
    show("GpuAcc against CpuAcc", one["median_ms"] / _summary(convolutions(1), "CpuAcc")["median_ms"])


def model_files(files: list[Path]) -> None:
    """Each model that runs as it is saved: its time against the CpuAcc engine's, and how well its layers add up."""
    for file in files:
        try:
            profile = ls.profile(file, ["GpuAcc", "CpuAcc"], threads=1, budget=0.5, errors=False, progress=False)
        except ls.LayerscopeError as error:
            print(f"{file.name}: {error}")
            continue
        gpu, cpu = summary_rows(profile.record)
        if gpu["median_ms"] and cpu["median_ms"]:
            show(f"{file.name} ({gpu['median_ms']:.2f} ms) against CpuAcc", gpu["median_ms"] / cpu["median_ms"])
            show("    Sum of layers against whole runs", gpu["layers_ms"] / gpu["median_ms"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="?", type=Path, help="a folder of .tflite and .onnx models to time as well")
    folder = parser.parse_args().models
    if not torch.cuda.is_available():
        print("Skipped: torch finds no CUDA GPU.")
        return
    device = gpu_of(RunOptions())
    print(f"{torch.cuda.get_device_name(device)}, torch {torch.__version__}")
    with torch.inference_mode():
        single_layers(device)
        launching(device)
    whole_models()
    if folder:
        model_files(sorted([*folder.glob("*.tflite"), *folder.glob("*.onnx")]))


if __name__ == "__main__":
    main()
