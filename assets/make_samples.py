"""Writes the sample models to assets/models. Their weights are random, so they show structure and cost only."""

import math
from pathlib import Path
from typing import Any, Literal

import numpy as np

from layerscope_engine.formats.tflite import File, GraphBuilder, write_file

Scheme = Literal["float", "int8"]

FOLDER = Path(__file__).parent / "models"
IMAGE, CLASSES = (1, 64, 64, 3), 10
RELU6_RANGE: dict[str, Any] = {"scale": 6 / 255, "zero_point": -128}
SIGNED_RANGE: dict[str, Any] = {"scale": 1 / 16, "zero_point": 0}


class Net:
    """A chain of layers, in float or fully quantised."""

    def __init__(self, scheme: Scheme, image: tuple[int, ...] = IMAGE) -> None:
        self.scheme = scheme
        self.graph, self.random = GraphBuilder(), np.random.default_rng(0)
        quantised = ("INT8", 1 / 128) if scheme == "int8" else ()
        self.last = self.graph.input("image", image, *quantised)

    @property
    def channels(self) -> int:
        return self.graph.tensors[self.last].shape[-1]

    def add(self, kind: str, name: str, *others: int, span: dict[str, Any] | None = None, **options: Any) -> int:
        quantisation = span if span and self.scheme == "int8" else {}
        self.last = self.graph.add(kind, [self.last, *others], name=name, **quantisation, **options)
        return self.last

    def _parameters(self, name: str, shape: tuple[int, ...], axis: int) -> tuple[int, int]:
        """Weights and biases. `axis` runs over the filters."""
        graph, names = self.graph, (f"{name}/weights", f"{name}/biases")
        weights = self.random.normal(0, math.sqrt(2 * shape[axis] / math.prod(shape)), shape).astype(np.float32)
        biases = self.random.normal(0, 0.1, shape[axis]).astype(np.float32)
        given = graph.tensors[self.last].quantization
        if not given or not given.scale:
            return graph.constant(weights, name=names[0]), graph.constant(biases, name=names[1])
        others = tuple(n for n in range(len(shape)) if n != axis) if len(shape) == 4 else None
        scales = np.abs(weights).max(axis=others, keepdims=True) / 127
        stored = graph.constant(np.rint(weights / scales).astype(np.int8), scales.ravel(), axis=axis, name=names[0])
        steps = scales.ravel() * np.float32(given.scale[0])
        return stored, graph.constant(np.rint(biases / steps).astype(np.int32), steps, name=names[1])

    def convolve(
        self, name: str, filters: int, size: int = 1, stride: int = 1, *, groups: int = 1, linear: bool = False
    ) -> int:
        parameters = self._parameters(name, (filters, size, size, self.channels // groups), 0)
        return self.add(
            "CONV_2D", name, *parameters, span=SIGNED_RANGE if linear else RELU6_RANGE,
            stride_h=stride, stride_w=stride, fused_activation_function="NONE" if linear else "RELU6",
        )  # fmt: skip

    def depthwise(self, name: str, size: int, stride: int = 1) -> int:
        parameters = self._parameters(name, (1, size, size, self.channels), 3)
        return self.add(
            "DEPTHWISE_CONV_2D", name, *parameters, span=RELU6_RANGE,
            stride_h=stride, stride_w=stride, fused_activation_function="RELU6",
        )  # fmt: skip

    def classify(self, description: str) -> File:
        self.add("MEAN", "pool", self.graph.constant([1, 2], name="pool/axes"))
        self.add(
            "FULLY_CONNECTED", "logits", *self._parameters("logits", (CLASSES, self.channels), 0), span=SIGNED_RANGE
        )
        self.add("SOFTMAX", "probabilities", span={"scale": 1 / 256, "zero_point": -128})
        return self.graph.finish(self.last, description=description)


def classifier(scheme: Scheme) -> File:
    net = Net(scheme)
    net.convolve("stem", 16, 3, 2)
    net.depthwise("block1/depthwise", 3, 2)
    shortcut = net.convolve("block1/project", 24, linear=True)
    net.convolve("block2/expand", 72)
    net.depthwise("block2/depthwise", 3)
    net.convolve("block2/project", 24, linear=True)
    net.add("ADD", "block2/add", shortcut)
    net.add("MAX_POOL_2D", "downsample", filter_height=2, filter_width=2, stride_h=2, stride_w=2)
    net.convolve("head", 48, 3)
    return net.classify(f"A small image classifier in {scheme}, which every backend accelerates.")


def falling_back(*, refused: bool) -> File:
    """CpuAcc and GpuAcc refuse a strided grouped convolution, and the parser refuses GELU. Each has a fix."""
    net = Net("float")
    net.convolve("stem", 32, 3, 2)
    net.convolve("block/grouped", 32, 3, 2, groups=4)
    net.convolve("block/project", 48, linear=refused)
    if refused:
        net.add("GELU", "block/gelu")
    return net.classify("A grouped convolution falls back" + (", and the parser refuses GELU." if refused else "."))


def samples() -> dict[str, File]:
    return {
        "classifier_float.tflite": classifier("float"),
        "classifier_int8.tflite": classifier("int8"),
        "fallback.tflite": falling_back(refused=False),
        "fallback_and_refusal.tflite": falling_back(refused=True),
    }


def main() -> None:
    FOLDER.mkdir(exist_ok=True)
    for name, file in samples().items():
        write_file(file, FOLDER / name)
        print(FOLDER / name)


if __name__ == "__main__":
    main()
