"""A sweep against its bare queries, its memory, and two workers against one: python -m benchmarks.sweeps [FOLDER]."""

import multiprocessing
import shutil
import sys
import tempfile
from collections.abc import Iterable, Iterator
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import layerscope as ls
from benchmarks._measuring import peak_bytes, seconds, show

BACKENDS = ("CpuAcc", "GpuAcc")


def swept(channels: int, repeats: int = 1) -> object:
    """A float input's offset changes nothing, so each repeat adds the same rows again."""
    axes = {"input.offset": range(repeats)} if repeats > 1 else {}
    axes |= {"channels": range(1, channels + 1), "filters": range(1, 251)}
    return ls.sweep(ls.Convolution2d.sample(), axes, backends=BACKENDS, progress=False)


def built(channels: int) -> Iterator[ls.Layer]:
    """The sweep's layers, as a user's own loop would make them."""
    conv = ls.Convolution2d.sample()
    inputs = [conv.input.replace(shape=(*conv.input.shape[:3], count)) for count in range(1, channels + 1)]
    return (
        ls.Convolution2d(
            input=given,
            weights=ls.TensorInfo((filters, *conv.weights.shape[1:3], given.shape[3]), "Float32", constant=True),
            biases=ls.TensorInfo((filters,), "Float32", constant=True),
            descriptor=conv.descriptor,
        )
        for given in inputs
        for filters in range(1, 251)
    )


def asked(layers: Iterable[ls.Layer]) -> object:
    return [ls.support(layer, backend).status for layer in layers for backend in BACKENDS]


def workers(folder: Path) -> None:
    context = multiprocessing.get_context("spawn")
    with ProcessPoolExecutor(1, context) as one, ProcessPoolExecutor(2, context) as two:
        checks = [lambda pool=pool: ls.check(folder, executor=pool, progress=False) for pool in (one, two)]
        alone, together = seconds(*checks, rounds=3)
    show(f"checking {len(list(folder.iterdir()))} files: two workers / one", together / alone, 0.7)


def main() -> None:
    ready = list(built(200))
    sweep, bare, alone = seconds(lambda: swept(200), lambda: asked(built(200)), lambda: asked(ready), rounds=3)
    show("100,000 verdicts: a sweep / a loop that builds the layers and asks", sweep / bare, 1.5)
    show("100,000 verdicts: a sweep / asking about layers that are already built", sweep / alone)
    show("peak memory: 100,000 rows / 10,000", peak_bytes(lambda: swept(10, 20)) / peak_bytes(lambda: swept(10, 2)), 10)
    if sys.argv[1:]:
        return workers(Path(sys.argv[1]))
    with tempfile.TemporaryDirectory() as folder:
        for copy in range(60):
            for name in ls.sample_names():
                shutil.copy(ls.sample_path(name), Path(folder, f"{name}-{copy}.tflite"))
        return workers(Path(folder))


if __name__ == "__main__":
    main()
