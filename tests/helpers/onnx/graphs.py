"""Builds small ONNX graphs, and compares the engine with ONNX Runtime on them."""

import numpy as np
import onnx
import onnxruntime
from onnx import helper, numpy_helper

import layerscope as ls

onnxruntime.set_default_logger_severity(4)


class Net:
    """`net.Relu(x)` adds an operator. An operand that is not a name becomes an initialiser; None is left out."""

    def __init__(self, opset=17, seed=0, prefix="t"):
        self.opset, self.rng, self.prefix = opset, np.random.default_rng(seed), prefix
        self.nodes, self.inputs, self.initialisers, self.feed = [], [], [], {}

    def random(self, *shape):
        return self.rng.uniform(-1, 1, shape).astype(np.float32)

    def given(self, values, declared=None, name=None):
        name = name or f"{self.prefix}_in{len(self.inputs)}"
        self.feed[name] = values = np.asarray(values)
        kind = helper.np_dtype_to_tensor_dtype(values.dtype)
        self.inputs.append(helper.make_tensor_value_info(name, kind, declared or values.shape))
        return name

    def x(self, *shape):
        return self.given(self.random(*shape))

    def w(self, *shape):
        return self.constant(self.random(*shape))

    def constant(self, values, name=None):
        if isinstance(values, str | None):
            return values or ""
        array = np.asarray(values)
        if array.dtype == np.float64 and not isinstance(values, np.ndarray | np.generic):
            array = array.astype(np.float32)
        self.initialisers.append(numpy_helper.from_array(array, name or f"{self.prefix}_c{len(self.initialisers)}"))
        return self.initialisers[-1].name

    def op(self, kind, *operands, outputs=1, **attributes):
        names = [f"{self.prefix}{len(self.nodes)}_{at}" for at in range(outputs)]
        self.nodes.append(helper.make_node(kind, list(map(self.constant, operands)), names, **attributes))
        return names[0] if outputs == 1 else names

    def __getattr__(self, kind):
        return lambda *operands, **attributes: self.op(kind, *operands, **attributes)

    def graph(self, outputs):
        outputs = [onnx.ValueInfoProto(name=name) for name in ([outputs] if isinstance(outputs, str) else outputs)]
        return helper.make_graph(self.nodes, self.prefix, self.inputs, outputs, self.initialisers)

    def model(self, outputs, functions=()):
        domains = {node.domain for node in self.nodes} - {""}
        opsets = [helper.make_opsetid("", self.opset), *(helper.make_opsetid(name, 1) for name in sorted(domains))]
        return helper.make_model(self.graph(outputs), opset_imports=opsets, ir_version=10, functions=functions)

    def save(self, outputs, folder, **options):
        onnx.save(self.model(outputs, **options), folder / "net.onnx")
        return folder / "net.onnx"


def onnx_runtime(path, feed):
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads = 1
    return onnxruntime.InferenceSession(str(path), options).run(None, feed)


def assert_matches(path, feed, model=None, tolerance=1e-4):
    model, expected = model or ls.load(path), onnx_runtime(path, feed)
    for backend in ("CpuRef", "CpuAcc"):
        for name, got, wanted in zip(model.outputs, ls.run(model, feed, backend), expected, strict=True):
            np.testing.assert_allclose(got, wanted, 1e-4, tolerance, err_msg=f"{name} on {backend}", strict=True)
    return model


def stand_ins(model):
    return {node.operator_type for node in model.nodes if isinstance(node.layer, ls.StandIn)}
