"""Draws small .tflite graphs that set off Arm NN's rewrites, fusions and fallbacks."""

import math
import random

import numpy as np

from layerscope_engine.formats.tflite import Buffer, File, Operator, Quantization, Subgraph, Tensor
from layerscope_engine.formats.tflite.records import STORAGE

ACTIVATIONS = ("RELU", "RELU6", "LOGISTIC", "TANH", "HARD_SWISH", "LEAKY_RELU", "ELU")
FUSED = ("NONE", "NONE", "RELU", "RELU6", "TANH")


class Drawing:
    """Each step adds a few operators that read the tensor `x`, and returns their result."""

    def __init__(self, seed):
        self.rng = random.Random(seed)
        self.tensors, self.operators, self.inputs = [], [], []

    def pick(self, *choices):
        return self.rng.choice(choices)

    def chance(self, probability):
        return self.rng.random() < probability

    def shape(self, x):
        return self.tensors[x].shape

    def quantisation(self, dtype):
        if dtype not in ("INT8", "UINT8", "INT16"):
            return Quantization()
        offset = {"INT8": self.pick(-128, 0, 3), "UINT8": self.pick(0, 128), "INT16": 0}[dtype]
        return Quantization((self.pick(0.5, 0.25),), (offset,))

    def tensor(self, shape, dtype, quantisation=None, values=None):
        data = None if values is None else Buffer.of(np.broadcast_to(values, shape).astype(STORAGE[dtype]).tobytes())
        name = f"t{len(self.tensors)}"
        self.tensors.append(Tensor(name, tuple(shape), dtype, quantisation or self.quantisation(dtype), data))
        return len(self.tensors) - 1

    def input(self, shape, dtype):
        self.inputs.append(self.tensor(shape, dtype))
        return self.inputs[-1]

    def integers(self, values):
        return self.tensor(np.shape(values), "INT32", values=values)

    def like(self, x, shape=None, requantise=0.0):
        source = self.tensors[x]
        kept = None if self.chance(requantise) else source.quantization
        return self.tensor(source.shape if shape is None else shape, source.type, kept)

    def add(self, kind, inputs, output, **options):
        self.operators.append(Operator(kind, tuple(inputs), (output,), options))
        return output

    def constant(self, shape, dtype, quantisation=None):
        """A float constant is sometimes stored narrower, behind a DEQUANTIZE."""
        if dtype == "FLOAT32" and self.chance(0.25):
            stored = self.tensor(shape, self.pick("FLOAT16", "FLOAT16", "INT8"), values=1)
            return self.add("DEQUANTIZE", [stored], self.tensor(shape, dtype))
        return self.tensor(shape, dtype, quantisation, values=1)

    def weighted(self, kind, x, weights, shape, **options):
        source = self.tensors[x]
        symmetric = Quantization((0.5,), (0,)) if source.type != "FLOAT32" else None
        kernel = self.constant(weights, source.type, symmetric)
        if symmetric:
            scale = Quantization(tuple(scale / 2 for scale in source.quantization.scale), (0,))
            biases = self.tensor(shape[-1:], "INT32", scale, values=0)
        else:
            biases = self.constant(shape[-1:], "FLOAT32")
        output = self.like(x, shape, requantise=0.5)
        return self.add(kind, [x, kernel, biases], output, fused_activation_function=self.pick(*FUSED), **options)

    def image(self, x):
        shape = self.shape(x)
        return x if len(shape) == 4 else self.reshaped(x, (1, 1, math.prod(shape[:-1]), shape[-1]))

    def reshaped(self, x, shape):
        return self.add("RESHAPE", [x, self.integers(shape)], self.like(x, shape), new_shape=tuple(shape))

    def transposed(self, x, order):
        return self.add("TRANSPOSE", [x, self.integers(order)], self.like(x, [self.shape(x)[n] for n in order]))

    def convolution(self, x):
        x = self.image(x)
        *rest, channels = self.shape(x)
        size, filters = self.pick(1, 3), self.pick(2, 4)
        window = {"padding": "SAME", "stride_w": 1, "stride_h": 1}
        if self.chance(0.5):
            return self.weighted("CONV_2D", x, (filters, size, size, channels), (*rest, filters), **window)
        weights = (1, size, size, channels)
        return self.weighted("DEPTHWISE_CONV_2D", x, weights, (*rest, channels), depth_multiplier=1, **window)

    def dense(self, x):
        *rest, features = self.shape(x)
        keep = len(rest) > 1 and self.chance(0.5)
        shape = (*rest, 4) if keep else (math.prod(rest), 4)
        return self.weighted("FULLY_CONNECTED", x, (4, features), shape, keep_num_dims=keep)

    def pooling(self, x):
        x = self.image(x)
        batch, height, width, channels = self.shape(x)
        same = min(height, width) < 2 or self.chance(0.3)
        output = self.like(x) if same else self.like(x, (batch, height - 1, width - 1, channels))
        window = {"stride_w": 1, "stride_h": 1, "filter_width": 2, "filter_height": 2}
        kind = self.pick("AVERAGE_POOL_2D", "MAX_POOL_2D")
        return self.add(kind, [x], output, padding="SAME" if same else "VALID", **window)

    def padding(self, x):
        x = self.image(x)
        pads = [(0, 0), (1, 1), (0, 1), (0, self.pick(0, 0, 0, 1))]
        output = self.like(x, [size + sum(pair) for size, pair in zip(self.shape(x), pads, strict=True)])
        if self.chance(0.2) and min(self.shape(x)[1:]) > 1:
            self.add("MIRROR_PAD", [x, self.integers(pads)], output, mode=self.pick("REFLECT", "SYMMETRIC"))
        elif self.chance(0.2) and self.tensors[x].type == "FLOAT32":
            value = self.tensor((1,), "FLOAT32", values=self.pick(0, 1, -math.inf))
            self.add("PADV2", [x, self.integers(pads), value], output)
        else:
            self.add("PAD", [x, self.integers(pads)], output)
        return self.pick(self.convolution, self.pooling)(output)

    def activation(self, x):
        kind = self.pick(*ACTIVATIONS)
        return self.add(kind, [x], self.like(x, requantise=0.3), **({"alpha": 0.1} if kind == "LEAKY_RELU" else {}))

    def arithmetic(self, x):
        shape, dtype = self.shape(x), self.tensors[x].type
        twins = [n for n in self.computed() if self.shape(n) == shape and self.tensors[n].type == dtype]
        smaller = self.pick(shape[-1:], shape[-1:], (1,), ())
        make = self.pick(
            lambda: self.pick(x, *twins), lambda: self.constant(smaller, dtype), lambda: self.input(shape[-1:], dtype)
        )
        operands = [x, make()][:: self.pick(1, 1, -1)]
        kind = self.pick("ADD", "ADD", "MUL", "MUL", "SUB", "DIV", "MAXIMUM", "SQUARED_DIFFERENCE")
        fused = {"fused_activation_function": self.pick(*FUSED)} if len(kind) == 3 else {}
        return self.add(kind, operands, self.like(x, requantise=0.3), **fused)

    def prelu(self, x):
        return self.add("PRELU", [x, self.constant(self.shape(x)[-1:], self.tensors[x].type)], self.like(x))

    def reshape(self, x):
        shape, size = self.shape(x), self.tensors[x].size
        target = self.pick((1, size), (size // shape[-1], shape[-1]), (1, size // shape[-1], 1, shape[-1]), shape)
        if self.chance(0.25):
            self.activation(self.reshaped(x, target))
        return self.reshaped(x, target)

    def transpose(self, x):
        order = self.rng.sample(range(len(self.shape(x))), len(self.shape(x)))
        if self.chance(0.2):
            self.activation(self.transposed(x, order))
        x = self.transposed(x, order)
        if self.chance(0.5):
            return x
        for _ in range(self.pick(0, 1, 2)):
            x = self.pick(self.activation, self.arithmetic)(x)
        return self.transposed(x, [order.index(axis) for axis in range(len(order))])

    def spread(self, x):
        if self.tensors[x].size % 4:
            return x
        pixels = self.tensors[x].size // 4
        x = self.transposed(self.reshaped(x, (1, 1, pixels, 4)), (3, 1, 2, 0))
        operands = [x, self.integers([2, 2]), self.integers([[0, 0], [0, 0]])]
        return self.add("BATCH_TO_SPACE_ND", operands, self.like(x, (1, 2, 2 * pixels, 1)))

    def reduction(self, x):
        shape, keep = self.shape(x), self.chance(0.5)
        axes = sorted(self.rng.sample(range(len(shape)), min(self.pick(1, 2, 2, 3), len(shape))))
        left = [1 if axis in axes else size for axis, size in enumerate(shape) if keep or axis not in axes] or [1]
        kind = self.pick("SUM", "MEAN", "REDUCE_MAX", "REDUCE_PROD")
        return self.add(kind, [x, self.integers(axes)], self.like(x, left, requantise=0.2), keep_dims=keep)

    def split(self, x):
        shape = list(self.shape(x))
        axis = self.rng.randrange(len(shape))
        if shape[axis] % 2:
            return self.concatenation(x)
        shape[axis] //= 2
        outputs = (self.like(x, shape), self.like(x, shape))
        self.operators.append(Operator("SPLIT", (self.integers(axis), x), outputs, {"num_splits": 2}))
        return self.pick(*outputs)

    def concatenation(self, x):
        shape = list(self.shape(x))
        axis = self.rng.randrange(len(shape))
        other = self.pick(x, self.activation(x))
        shape[axis] *= 2
        return self.add("CONCATENATION", [x, other], self.like(x, shape), axis=axis)

    def conversion(self, x):
        dtype = self.tensors[x].type
        if dtype == "FLOAT32":
            return self.add("QUANTIZE", [x], self.tensor(self.shape(x), self.pick("INT8", "UINT8")))
        return self.add("DEQUANTIZE", [x], self.tensor(self.shape(x), "FLOAT32"))

    def seldom_accelerated(self, x):
        shape = self.shape(x)
        kind = self.pick(
            "CEIL", "FLOOR", "EXP", "RSQRT", "NEG", "ABS", "SOFTMAX", "L2_NORMALIZATION", "REVERSE_V2", "TILE"
        )
        if kind == "TILE":
            return self.add(
                kind, [x, self.integers([2] + [1] * (len(shape) - 1))], self.like(x, (2 * shape[0], *shape[1:]))
            )
        operands = [x, self.integers([0])] if kind == "REVERSE_V2" else [x]
        return self.add(kind, operands, self.like(x), **({"beta": 1.0} if kind == "SOFTMAX" else {}))

    def indexing(self, x):
        """Leaves `x` as it is for the next step, with a branch that is not float."""
        shape, kind = self.shape(x), self.pick("GATHER", "ARG_MAX", "GREATER", "CAST", "SHAPE")
        if kind == "GATHER":
            indices = self.input((2,), "INT32") if self.chance(0.5) else self.integers([0, 0])
            return self.add(kind, [x, indices], self.like(x, (2, *shape[1:])), axis=0)
        if kind == "ARG_MAX":
            dtype = self.pick("INT32", "INT64")
            self.add(kind, [x, self.integers([0])], self.tensor(shape[1:] or (1,), dtype), output_type=dtype)
        elif kind == "GREATER":
            self.add(kind, [x, x], self.tensor(shape, "BOOL"))
        elif kind == "CAST":
            self.add(kind, [x], self.tensor(shape, "INT32"))
        else:
            self.add(kind, [x], self.tensor((len(shape),), "INT32"), out_type="INT32")
        return x

    def upsampling(self, x):
        x = self.image(x)
        batch, height, width, channels = self.shape(x)
        shape, source = (batch, 2 * height, 2 * width, channels), self.tensors[x]
        if self.chance(0.6):
            kind = self.pick("RESIZE_BILINEAR", "RESIZE_NEAREST_NEIGHBOR")
            return self.add(kind, [x, self.integers(shape[1:3])], self.like(x, shape), align_corners=self.chance(0.3))
        kernel = self.tensor((channels, 2, 2, channels), source.type, source.quantization, values=1)
        window = {"padding": "SAME", "stride_w": 2, "stride_h": 2}
        return self.add("TRANSPOSE_CONV", [self.integers(shape), kernel, x], self.like(x, shape), **window)

    def slicing(self, x):
        *rest, last = shape = self.shape(x)
        start, part = self.integers([0] * len(shape)), (*rest, (last + 1) // 2)
        if self.chance(0.4):
            return self.add("SLICE", [x, start, self.integers(part)], self.like(x, part))
        shrinks = bool(rest) and self.chance(0.4)
        operands = [x, start, self.integers((*rest, 1) if shrinks else part), self.integers([1] * len(shape))]
        mask = shrinks << len(rest)
        return self.add("STRIDED_SLICE", operands, self.like(x, rest if shrinks else part), shrink_axis_mask=mask)

    def packing(self, x):
        shape = self.shape(x)
        axis = self.rng.randrange(len(shape))
        if len(shape) > 1 and shape[axis] <= 4 and self.chance(0.6):
            outputs = tuple(self.like(x, shape[:axis] + shape[axis + 1 :]) for _ in range(shape[axis]))
            self.operators.append(Operator("UNPACK", (x,), outputs, {"num": len(outputs), "axis": axis}))
            return self.pick(*outputs)
        if len(shape) > 4:
            return x
        if self.chance(0.4):
            return self.add("EXPAND_DIMS", [x, self.integers([axis])], self.like(x, (*shape[:axis], 1, *shape[axis:])))
        output = self.like(x, (*shape[:axis], 2, *shape[axis:]))
        return self.add("PACK", [x, self.activation(x)], output, values_count=2, axis=axis)

    def attention(self, x):
        """A product of two computed tensors."""
        if len(self.shape(x)) < 2:
            return x
        *rest, rows, columns = self.shape(x)
        if not rest and self.chance(0.5):
            return self.add("FULLY_CONNECTED", [x, self.activation(x), -1], self.like(x, (rows, rows)))
        other = self.reshaped(x, (*rest, columns, rows))
        return self.add("BATCH_MATMUL", [x, other], self.like(x, (*rest, rows, rows), requantise=0.5))

    def computed(self):
        constant = {op.outputs[0] for op in self.operators if self.tensors[op.inputs[0]].buffer and op.type != "SPLIT"}
        return self.inputs + [n for op in self.operators for n in op.outputs if n not in constant]

    def draw(self):
        steps = [
            self.convolution, self.convolution, self.dense, self.pooling, self.padding, self.padding, self.activation,
            self.activation, self.arithmetic, self.arithmetic, self.prelu, self.reshape, self.reshape, self.transpose,
            self.transpose, self.spread, self.reduction, self.split, self.concatenation, self.conversion,
            self.seldom_accelerated, self.seldom_accelerated, self.indexing, self.upsampling, self.slicing,
            self.packing, self.attention,
        ]  # fmt: skip
        shape = self.pick((1, 4, 4, 2), (1, 4, 6, 4), (1, 1, 4, 4), (2, 4, 3), (2, 8))
        trail = [self.input(shape, self.pick("FLOAT32", "FLOAT32", "INT8", "UINT8"))]
        for _ in range(self.rng.randint(1, 6)):
            trail.append(self.pick(*steps)(self.pick(*trail) if self.chance(0.2) else trail[-1]))
        if not self.operators:
            self.activation(trail[-1])
        read = {n for op in self.operators for n in op.inputs}
        ends = [n for op in self.operators for n in op.outputs if n not in read]
        outputs = [n for n in ends if n == ends[-1] or self.chance(0.85)]
        outputs += [n for n in trail[1:] if n in read and n not in self.inputs and self.chance(0.05)]
        graph = Subgraph(tuple(self.tensors), tuple(self.operators), tuple(self.inputs), tuple(dict.fromkeys(outputs)))
        return File((graph,))


def graph(seed):
    return Drawing(seed).draw()
