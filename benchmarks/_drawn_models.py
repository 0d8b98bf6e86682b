"""Models about as large as well-known ones, with random weights."""

from pathlib import Path

from assets.make_samples import SIGNED_RANGE, Net, Scheme
from layerscope_engine.formats.tflite import write_file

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


class _Yolo(Net):
    """Blocks as onnx2tf writes those of Ultralytics' detectors."""

    def block(self, filters: int, size: int = 1, stride: int = 1) -> int:
        """A convolution, and a SiLU in two operators."""
        name = f"block{len(self.graph.tensors)}"
        summed = self.convolve(name, filters, size, stride, linear=True)
        self.add("LOGISTIC", f"{name}/gate", span={"scale": 1 / 256, "zero_point": -128})
        return self.add("MUL", f"{name}/silu", summed, span=SIGNED_RANGE)

    def split(self, count: int) -> list[int]:
        graph, whole = self.graph, self.graph.tensors[self.last]
        encoding = ("INT8", SIGNED_RANGE["scale"]) if self.scheme == "int8" else ()
        parts = [graph.tensor("", (*whole.shape[:3], self.channels // count), *encoding) for _ in range(count)]
        graph.operator("SPLIT", [graph.constant(3), self.last], parts, num_splits=count)
        return parts

    def join(self, first: int, *others: int) -> int:
        self.last = first
        return self.add("CONCATENATION", "", *others, axis=3)

    def stage(self, filters: int, bottlenecks: int = 1) -> int:
        self.block(filters)
        parts = self.split(2)
        for _ in range(bottlenecks):
            self.last = parts[-1]
            self.block(filters // 2, 3)
            self.block(filters // 2, 3)
            parts.append(self.add("ADD", "", parts[-1]))
        self.join(*parts)
        return self.block(filters)

    def spelt_out_depthwise(self) -> int:
        results = []
        for part in self.split(self.channels):
            self.last = part
            results.append(self.convolve(f"group{len(self.graph.tensors)}", 1, 3, linear=True))
        return self.join(*results)

    def upsample(self) -> int:
        side = 2 * self.graph.tensors[self.last].shape[1]
        return self.add("RESIZE_NEAREST_NEIGHBOR", "", self.graph.constant([side, side]))


def yolo(folder: Path, scheme: Scheme) -> Path:
    """A detector about as large as YOLO11n at 224×224."""
    net, features, outputs = _Yolo(scheme, (1, 224, 224, 3)), [], []
    net.block(16, 3, 2)
    for filters, bottlenecks in ((32, 1), (64, 2), (128, 2), (256, 1)):
        net.block(filters, 3, 2)
        features.append(net.stage(filters, bottlenecks))
    pooled = [net.block(128)]
    for _ in range(3):
        pooled.append(net.add("MAX_POOL_2D", "", filter_height=5, filter_width=5))
    net.join(*pooled)
    net.block(128)
    levels = [net.spelt_out_depthwise()]
    for filters, feature in ((128, features[2]), (64, features[1])):
        net.join(net.upsample(), feature)
        levels.append(net.stage(filters))
    for level in levels:
        net.last = level
        net.block(64, 3)
        outputs.append(net.convolve(f"head{len(outputs)}", 84, linear=True))
    file = folder / f"drawn_yolo_{scheme}.tflite"
    write_file(net.graph.finish(*outputs), file)
    return file
