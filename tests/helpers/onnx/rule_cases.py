"""A small ONNX model for each rule of Arm NN's ONNX parser, and for the rules that only ONNX models meet."""

import numpy as np
import onnx
from onnx import numpy_helper

from .graphs import Net

CASES = {}
"""By rule id: a function that saves the model in a folder, and returns its path and its inputs."""
SETTINGS = {rule: {"route": "backends"} for rule in ("arrays.no-layers", "values.cast.saturates")}
"""How to plan the cases that the parser's route does not show."""
IMAGE = (1, 4, 5, 5)


def case(rule, build, then=None, *, opset=13, **saving):
    """`build(n)` returns the outputs. The model declares every shape, and then `then(graph)` may edit it."""

    def save(folder):
        n = Net(opset)
        model = onnx.shape_inference.infer_shapes(n.model(build(n)))
        if then:
            then(model.graph)
        onnx.save(model, folder / "net.onnx", **saving)
        return folder / "net.onnx", n.feed

    CASES[rule] = save


def held(n, values):
    """A Constant operator, as opposed to an initialiser."""
    return n.Constant(value=numpy_helper.from_array(np.asarray(values)))


def undeclare(graph):
    del graph.value_info[:]


def drop_first_shape(graph):
    graph.value_info[0].type.tensor_type.ClearField("shape")


def make_batch_negative(graph):
    graph.input[0].type.tensor_type.shape.dim[0].dim_value = -1


def unsort(graph):
    undeclare(graph)
    graph.node.reverse()


def open_output(graph):
    undeclare(graph)
    for number, size in enumerate(graph.output[0].type.tensor_type.shape.dim):
        size.dim_param = f"size{number}"


def added_twice(n, *shape):
    addend = n.w(*shape)
    return n.Add(n.Add(n.x(2, 4), addend), addend)


def bias_read_again(n):
    bias = held(n, n.random(1, 3))
    return n.Concat(n.Gemm(n.x(2, 4), n.w(4, 3), bias), bias, axis=0)


def clip_to_named_bounds(n):
    return n.Clip(n.x(2, 4), n.constant(-0.5, "7"), n.constant(0.5, "8"))


def deep_normalisation(n):
    return n.BatchNormalization(n.x(1, 2, 3, 4, 5), n.w(2), n.w(2), n.w(2), np.ones(2, np.float32))


def pool_rounding_up(n):
    return n.MaxPool(n.x(*IMAGE), kernel_shape=[2, 2], strides=[2, 2], ceil_mode=1)


case("onnx.operator", lambda n: n.Softmax(n.x(2, 4)))
case("onnx.operator-without-layer", lambda n: n.Erf(n.x(2, 4)))
case("onnx.data-type", lambda n: n.Relu(n.given(n.random(2, 4).astype(np.float16))))
case("onnx.rank", lambda n: n.Relu(n.x(1, 2, 1, 2, 1, 2)))
case("onnx.negative-size", lambda n: n.Relu(n.x(1, 4)), make_batch_negative)
case("onnx.no-rank", lambda n: n.Sigmoid(n.Relu(n.x(2, 4))), drop_first_shape)
case("onnx.order", lambda n: n.Sigmoid(n.Relu(n.x(2, 4))), unsort)
case("onnx.operand-type", lambda n: n.Add(n.given(np.ones(4, np.int32)), n.given(np.ones(4, np.int32))))
case("onnx.operand-count", lambda n: n.MaxPool(n.x(*IMAGE), kernel_shape=[2, 2], outputs=2))
case("onnx.two-sides", lambda n: n.Conv(n.x(1, 4, 8), n.w(2, 4, 3)))
case("onnx.not-constant", lambda n: n.MatMul(n.x(2, 4), n.x(4, 3)))
case(
    "onnx.external-data", lambda n: n.MatMul(n.x(2, 4), n.w(4, 3)),
    save_as_external_data=True, location="weights.bin", size_threshold=0,
)  # fmt: skip
case("onnx.empty-constant", lambda n: n.Concat(n.x(4), held(n, np.zeros(0, np.float32)), axis=0))
case("onnx.constant-form", lambda n: n.Gather(n.x(4, 3), held(n, np.array([1, 2], np.int32))))
case("onnx.constant-twice", lambda n: added_twice(n, 2, 4))
case("onnx.broadcast-twice", lambda n: added_twice(n, 4))
case("onnx.unconnected", lambda n: n.Concat(n.x(2, 4), n.w(1, 4), axis=0))
case("onnx.groups", lambda n: n.Conv(n.x(*IMAGE), n.w(4, 2, 3, 3), group=2))
case("onnx.depthwise-bias", lambda n: n.Conv(n.x(*IMAGE), n.w(4, 1, 3, 3), n.w(4), group=4))
case("onnx.scalar-addend", lambda n: n.Add(n.x(2, 4), 1.5))
case("onnx.ceil-mode", pool_rounding_up)
case("onnx.clip-bounds", lambda n: n.Clip(n.x(2, 4), n.constant(0.0, "low"), n.constant(6.0, "high")))
case("onnx.bias", lambda n: n.Gemm(n.x(2, 4), n.w(4, 3), n.w(2, 3)))
case("onnx.shared-bias", bias_read_again)
case("onnx.axis", lambda n: n.Unsqueeze(n.x(2, 4), axes=[-1]), opset=11)
case("onnx.raw-axes", lambda n: n.Unsqueeze(n.x(), [0]))
case("onnx.reshape-undeclared", lambda n: n.Relu(n.Reshape(n.x(2, 6), [3, 4])), undeclare)
case("onnx.reshape-computed", lambda n: n.Reshape(n.x(2, 6), n.Shape(n.x(2, 3, 2))))
case("onnx.misfit", lambda n: n.MatMul(n.x(2, 4), n.w(4)))

case("onnx.values.ignored-attribute", lambda n: n.LeakyRelu(n.x(2, 4), alpha=0.25))
case("onnx.values.clip-names", clip_to_named_bounds)
case("onnx.values.swapped-factors", lambda n: n.MatMul(n.w(3, 3), n.x(3, 3)))
case("onnx.values.other-shape", pool_rounding_up, open_output)
case("onnx.values.flat-tanh", lambda n: n.Tanh(n.x(2, 4)))
case("onnx.values.negative-index", lambda n: n.Gather(n.x(4, 3), held(n, [0, -1])))
case("onnx.values.five-dimensions", deep_normalisation)

case("arrays.no-layers", lambda n: n.Neg(n.NonZero(n.x(2, 4))))
case("values.cast.saturates", lambda n: n.Cast(n.given(np.array([7, 300], np.int32)), to=onnx.TensorProto.UINT8))
