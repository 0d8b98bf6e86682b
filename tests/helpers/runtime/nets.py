"""Models with random weights that set off the tuned engine's fusions and special kernels, and their near misses."""

import contextlib
import math
import random
from dataclasses import replace

import numpy as np

import layerscope as ls
from layerscope_engine.graph import InMemory, ModelBuilder
from layerscope_engine.layers.shapes import join_image, split_image
from layerscope_engine.runtime.execution import weights_of, with_constants
from layerscope_engine.runtime.kernels.registry import LAYER_KERNELS
from tests.oracle import draw

ACTIVATIONS = (
    {"function": "ReLu"}, {"function": "BoundedReLu", "a": 6}, {"function": "BoundedReLu", "a": 1, "b": -1},
    {"function": "LeakyReLu", "a": 0.1}, {"function": "HardSwish"}, {"function": "Sigmoid"},
    {"function": "TanH", "a": 1, "b": 1}, {"function": "Elu", "a": 1},
)  # fmt: skip


class Net:
    """Each step adds a few layers that read the image `x`, and returns their result."""

    def __init__(self, seed):
        self.rng, self.numbers, self.builder = random.Random(seed), np.random.default_rng(seed), ModelBuilder()
        self.dtype = ls.DataType(self.pick("Float32", "Float32", "QAsymmS8", "QAsymmU8"))
        self.layout = ls.DataLayout(self.pick("NHWC", "NHWC", "NCHW"))

    def pick(self, *choices):
        return self.rng.choice(choices)

    def info(self, shape):
        if self.dtype.is_float:
            return ls.TensorInfo(shape)
        offset = self.dtype.limits[0] + self.pick(0, 100, 128, 128, 140)
        return ls.TensorInfo(shape, self.dtype, self.rng.uniform(0.01, 0.04), offset)

    def shape(self, x):
        return self.builder.tensors[x].shape

    def channels(self, x):
        return split_image(self.shape(x), self.layout)[2]

    def constant(self, info, low=-1, high=1):
        low, high = info.dtype.limits if info.dtype.is_quantised else (low, high)
        return self.builder.constant("c", info, self.numbers.uniform(low, high, info.shape).astype(info.dtype.storage))

    def number(self, value):
        return self.builder.constant("n", ls.TensorInfo(()), np.array(value, np.float32))

    def add(self, kind, *sources, **fields):
        """A layer whose output has a quantisation of its own."""
        return self.builder.add(kind, *sources, output=self.info(None), **fields)

    def binary(self, operation, x, y):
        return self.add(ls.ElementwiseBinary, x, y, operation=operation)

    def window(self, size):
        pads = self.pick((0, 0), ((size - 1) // 2, size // 2), (0, size // 2), (self.pick(0, 2), self.pick(0, 3)))
        across = self.pick(pads, pads, pads[::-1])
        stride = self.pick(1, 1, 2, 2, 3)
        return {
            "pad_top": pads[0], "pad_bottom": pads[1], "pad_left": across[0], "pad_right": across[1],
            "stride_y": stride, "stride_x": self.pick(stride, stride, 1), "data_layout": self.layout,
        }  # fmt: skip

    def weighted(self, kind, x, shape, axis, **fields):
        spread, filters = 2 * math.sqrt(shape[axis] / math.prod(shape)), shape[axis]
        weights, biases = ls.TensorInfo(shape), self.constant(ls.TensorInfo((filters,)))
        if self.dtype.is_quantised:
            scales = self.numbers.uniform(0.5, 1, self.pick(1, filters)) * spread / 127
            if len(scales) > 1:
                weights = ls.TensorInfo(shape, "QSymmS8", scales=scales, quantization_dim=axis)
            else:
                weights = self.info(shape).replace(scale=scales[0])
            sums = ls.TensorInfo((filters,), "Signed32", self.builder.tensors[x].scale * weights.scale)
            biases = self.constant(sums, -2000, 2000)
        x = self.add(kind, x, self.constant(weights, -spread, spread), self.pick(biases, biases, None), **fields)
        for _ in range(self.pick(0, 1, 1, 2, 3)):
            x = self.pick(self.activation, self.activation, self.arithmetic, self.normalised, self.formula)(x)
        return x

    def convolution(self, x):
        size, groups = self.pick(1, 1, 3, 3, 2, 5), self.pick(1, 1, 1, 1, 2 - self.channels(x) % 2)
        filters = groups * self.pick(1, 4, 8, 24, self.channels(x))
        shape = join_image(filters, (size, self.pick(size, size, 1)), self.channels(x) // groups, self.layout)
        window = self.window(size) if size > 1 or self.pick(0, 0, 1) else {"data_layout": self.layout}
        return self.weighted(ls.Convolution2d, x, shape, 0, dilation_y=self.pick(1, 1, 2), **window)

    def depthwise(self, x):
        size, dilation = self.pick(3, 3, 5, 2, 1), self.pick(1, 1, 1, 2)
        shape = (1, size, size, self.channels(x) * self.pick(1, 1, 1, 2))
        fields = {"dilation_x": dilation, "dilation_y": dilation, **self.window(size)}
        return self.weighted(ls.DepthwiseConvolution2d, x, shape, 3, **fields)

    def groups(self, x, evenly=False):
        """A split, a convolution for each part and a concatenation. Unless `evenly`, some parts differ."""
        channels, axis = self.channels(x), 3 if self.layout == "NHWC" else 1
        count = self.pick(*([n for n in (2, 3, 4, 8, 12) if channels % n == 0] or [1]))
        size, filters, output = self.pick(1, 3), self.pick(1, 1, 4), self.info(None)
        window, activation = self.window(size), self.pick(None, *ACTIVATIONS[:2])
        view = join_image(self.shape(x)[0], self.sides(x), channels // count, self.layout)
        results = []
        for part in self.builder.add_all(ls.Splitter, {"input": x}, view_sizes=[view] * count):
            is_odd = not evenly and self.rng.random() < 0.1
            shape = join_image(filters + (is_odd and self.pick(0, 1)), (size, size), channels // count, self.layout)
            weights = self.info(shape)
            weights = weights.replace(scale=weights.scale / 10) if self.dtype.is_quantised else weights
            own = self.info(None) if is_odd else output
            y = self.builder.add(ls.Convolution2d, part, self.constant(weights), None, output=own, **window)
            results.append(self.builder.add(ls.Activation, y, **activation) if activation and not is_odd else y)
        order = 1 if evenly else self.pick(1, 1, 1, -1)
        return self.builder.add(ls.Concat, results[::order], concat_axis=axis, output=output)

    def upsampling(self, x):
        size = self.pick(2, 3, 4)
        shape, window = join_image(self.pick(1, 4, 8), (size, size), self.channels(x), self.layout), self.window(size)
        return self.weighted(ls.TransposeConvolution2d, x, shape, 0, **window)

    def dense(self, x):
        *rest, features = self.shape(x)
        units, transposed = self.pick(3, 8), self.pick(False, True)
        shape = (units, features) if transposed else (features, units)
        rows = self.builder.reshape(x, (math.prod(rest), features))
        y = self.weighted(ls.FullyConnected, rows, shape, int(not transposed), transpose_weight_matrix=transposed)
        return self.activation(self.builder.reshape(y, (*rest, units)))

    def padded(self, x):
        pads = join_image((0, 0), [(1, 1), (0, 1)], (0, self.pick(0, 0, 0, 2)), self.layout)
        x = self.builder.add(ls.Pad, x, pad_list=pads, pad_value=self.builder.tensors[x].offset + self.pick(0, 0, 1))
        return self.pick(self.convolution, self.depthwise, self.pooling)(x)

    def pooling(self, x):
        size, kind = self.pick(2, 3, 5), self.pick("Max", "Average")
        window = self.pick(self.window(size), self.window(size), self.window(size), {"data_layout": self.layout})
        return self.pick(self.add, self.builder.add, self.builder.add)(
            ls.Pooling2d, x, pool_type=kind, pool_width=size, pool_height=size, **window,
            padding_method=self.pick("Exclude", "IgnoreValue"), output_shape_rounding=self.pick("Floor", "Ceiling"),
        )  # fmt: skip

    def resize(self, x):
        height, width = (min(side * self.pick(2, 2, 4) + self.pick(0, 0, 1), 64) for side in self.sides(x))
        return self.builder.add(
            ls.Resize, x, target_height=height, target_width=width, method=self.pick("Bilinear", "NearestNeighbor"),
            data_layout=self.layout, **self.pick({}, {"align_corners": True}, {"half_pixel_centers": True}),
        )  # fmt: skip

    def sides(self, x):
        return split_image(self.shape(x), self.layout)[1]

    def activation(self, x):
        return self.pick(self.add, self.builder.add)(ls.Activation, x, **self.pick(*ACTIVATIONS))

    def arithmetic(self, x):
        shape, known = self.shape(x), self.builder.tensors
        twins = [name for name, info in known.items() if info.shape == shape and not info.constant]
        along = self.pick((), shape[-1:], (shape[1], 1, 1) if len(shape) == 4 else (1,), shape)
        other = self.pick(self.pick(*twins), self.constant(self.info(along)))
        return self.binary(self.pick("Add", "Add", "Mul", "Sub", "Maximum"), *[x, other][:: self.pick(1, -1)])

    def residual(self, x):
        shape = join_image(self.channels(x), (1, 1), self.channels(x), self.layout)
        y = self.weighted(ls.Convolution2d, x, shape, 0, data_layout=self.layout)
        return self.activation(self.binary("Add", x, y))

    def excitation(self, x):
        axes = split_image((0, 1, 2, 3), self.layout)[1]
        return self.binary("Mul", x, self.activation(self.add(ls.Mean, x, axis=axes, keep_dims=True)))

    def prelu(self, x):
        return self.add(ls.Prelu, x, self.constant(self.info(join_image(1, (1, 1), self.channels(x), self.layout))))

    def normalised(self, x):
        if self.dtype.is_quantised or len(self.shape(x)) != 4:
            return x
        statistics = [self.constant(self.info((self.channels(x),)), 0.5, 1.5) for _ in range(4)]
        return self.add(ls.BatchNormalization, x, *statistics, data_layout=self.layout)

    def formula(self, x):
        """Swish, hard swish, GELU or a layer normalisation, as exporters spell them out."""
        binary, number, name = self.binary, self.number, self.pick("swish", "hard swish", "gelu", "layer norm")
        if name == "swish" or self.dtype.is_quantised:
            return binary("Mul", x, self.add(ls.Activation, x, function="Sigmoid"))
        if name == "hard swish":
            gate = self.add(ls.Activation, binary("Add", x, number(self.pick(3, 3, 2))), function="BoundedReLu", a=6)
            return binary("Div", binary("Mul", x, gate), number(6))
        if name == "gelu":
            inner = binary("Add", x, binary("Mul", binary("Power", x, number(3)), number(0.044715)))
            curve = self.add(ls.Activation, binary("Mul", inner, number(0.7978845608)), function="TanH", a=1, b=1)
            return binary("Mul", binary("Mul", x, number(0.5)), binary("Add", curve, number(1)))
        last = {"axis": (len(self.shape(x)) - 1,), "keep_dims": True}
        centred = binary("Sub", x, self.add(ls.Mean, x, **last))
        variance = binary("Add", self.add(ls.Mean, binary("Mul", centred, centred), **last), number(0.01))
        standard = binary("Div", centred, self.add(ls.ElementwiseUnary, variance, operation="Sqrt"))
        weight, bias = (self.constant(self.info(self.shape(x)[-1:])) for _ in range(2))
        return binary("Add", binary("Mul", standard, weight), bias)

    def joined(self, x):
        return self.add(ls.Concat, [x, self.activation(x)], concat_axis=self.pick(1, 3))

    def viewed(self, x):
        """A value that is not laid out in order, for the next step to read."""
        shape = self.shape(x)
        if self.pick(0, 1):
            return self.builder.transpose(x, (0, *self.rng.sample([1, 2, 3], 3)))
        begin = [0, *(self.pick(0, size // 2) for size in shape[1:])]
        return self.builder.add(ls.Slice, x, begin=begin, size=np.subtract(shape, begin))

    def draw(self):
        steps = (
            self.convolution, self.convolution, self.convolution, self.depthwise, self.depthwise, self.upsampling,
            self.dense, self.padded, self.pooling, self.pooling, self.resize, self.activation, self.arithmetic,
            self.residual, self.excitation, self.prelu, self.formula, self.joined, self.viewed, self.viewed,
            self.groups,
        )  # fmt: skip
        sides = self.pick((1, 1), (7, 7), (8, 12), (9, 16), (32, 32), (40, 33))
        image = join_image(self.pick(1, 1, 2), sides, self.pick(1, 3, 4, 8, 16, 40), self.layout)
        trail = [self.builder.input("image", self.info(image))]
        for _ in range(self.rng.randint(2, 5)):
            with contextlib.suppress(ls.LayerscopeError):  # The window is larger than the image.
                if self.builder.tensors[trail[-1]].size < 200_000:
                    trail.append(self.pick(*steps)(trail[-1]))
        tapped = [node.outputs[0] for node in self.builder.nodes if self.rng.random() < 0.05]
        return self.builder.finish(list(dict.fromkeys([trail[-1], *tapped])))


def drawn_net(seed):
    return Net(seed).draw()


def drawn_file(seed):
    """A drawn .tflite graph, whose weights of all ones are replaced by random ones."""
    from layerscope_engine.formats.tflite import lower  # A GPU machine may lack flatbuffers.
    from tests.oracle import graphs

    model, numbers = lower(graphs.graph(seed), "drawn"), np.random.default_rng(seed)
    weights = {
        name: InMemory(numbers.uniform(1, 4, info.shape).astype(info.dtype.storage))
        for name in model.constants
        if (info := model.tensors[name]).dtype.is_float or info.dtype.is_quantised
    }
    return replace(model, constants={**model.constants, **weights})


def arrays_of(case):
    """A case's data, as `ls.run` takes it."""
    layer = ls.Layer.from_dict(case)
    data = (tensor["data"] for name in layer.source_names for tensor in [_tensor(case, name)])
    sources = zip(layer.source_names, layer.sources, data, strict=True)
    return {name: np.array(values).astype(info.dtype.storage).reshape(info.shape) for name, info, values in sources}


def _tensor(case, name):
    slot, _, index = name.rstrip("]").partition("[")
    return case["tensors"][slot][int(index)] if index else case["tensors"][slot]


def layer_model(layer, arrays):
    """A model of one layer whose weights are constant, and its other inputs."""
    weights = {name: arrays[name] for name in weights_of(layer)}
    return with_constants(ls.Model.of(layer), weights), {name: arrays[name] for name in arrays.keys() - weights}


def drawn_layers(seed, count, backend):
    """Models of a single layer that the backend runs, each with its inputs."""
    for case in draw.cases(seed, count, with_data=True):
        layer = ls.Layer.from_dict(case)
        if type(layer) in LAYER_KERNELS and ls.support(layer, backend).runs:
            yield layer_model(layer, arrays_of(case))


def chain_of(count, names=("layer",)):
    """A long float model of small layers, which take these names in turn."""
    builder = ModelBuilder()
    x = builder.input("x", ls.TensorInfo((4, 8)))
    weights = builder.constant("weights", ls.TensorInfo((8, 8)), np.eye(8, dtype=np.float32))
    for number in range(count):
        builder.begin(names[number % len(names)])
        x = builder.add(ls.Softmax, x) if number % 2 else builder.add(ls.FullyConnected, x, weights)
    return builder.finish([x], names[0])


def with_unknown_operator():
    """A model whose middle layer has no kernel."""
    builder = ModelBuilder()
    x = builder.add(ls.Activation, builder.input("x", ls.TensorInfo((2, 8))), function="ReLu")
    builder.begin("mystery", operator_type="CUSTOM")
    (y,) = builder.stand_in([x], [builder.tensors[x]])
    builder.begin("last")
    return builder.finish([builder.add(ls.Softmax, y)])


def with_fallback():
    """A model whose middle layer CpuAcc and GpuAcc refuse: L2 pooling of 8-bit values."""
    builder, info = ModelBuilder(), ls.TensorInfo((1, 8, 8, 8), "QAsymmS8", 0.05)
    x = builder.add(ls.Activation, builder.input("x", info), function="LeakyReLu", a=0.5)
    window = {"pool_width": 2, "pool_height": 2, "stride_x": 2, "stride_y": 2, "data_layout": "NHWC"}
    x = builder.add(ls.Pooling2d, x, pool_type="L2", **window)
    return builder.finish([builder.add(ls.Pooling2d, x, pool_type="Average", **window)])
