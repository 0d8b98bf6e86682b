"""Models of every format as .tflite files: LiteRT must open each, and give the engine's values for the source."""

from dataclasses import replace

import numpy as np
import pytest
import tflite
import torch
from ai_edge_litert.interpreter import Interpreter

import layerscope as ls
from layerscope_engine.formats.nnapi import sample_types
from layerscope_engine.formats.tflite import read_file
from layerscope_engine.runtime.inputs import read_inputs
from layerscope_engine.tensors.quantisation import decoded
from layerscope_engine.transforms.conversion.layout import with_channels_last
from tests.engine.formats.onnx.test_onnx_operators import CASES
from tests.helpers.onnx.graphs import Net
from tests.helpers.tflite.litert import run_litert
from tests.helpers.torch import networks

UNWRITABLE = {
    "Atan", "Col2Im", "GridSample", "Hardmax", "MaxPool", "Mod", "NonMaxSuppression", "NonZero", "RoiAlign",
    "ScatterElements", "ScatterND", "TopK",
}  # fmt: skip
"""In some of their forms: a MaxPool's indices, a Mod of floats, a scatter with computed indices or a reduction."""


def assert_same_in_litert(model, new, inputs):
    assert (new.inputs, new.outputs) == (model.inputs, model.outputs)
    stored = [np.asarray(x).astype(new.tensors[name].dtype.storage) for x, name in zip(inputs, new.inputs, strict=True)]
    results = zip(model.outputs, run_litert(new.source.file, stored), ls.run(model, inputs), strict=True)
    for name, got, wanted in results:
        info = model.tensors[name]
        assert got.shape == wanted.shape, name
        limit = 2.01 * info.scale if info.dtype.is_quantised else 2e-2 if info.dtype == "Float16" else 1e-4
        got, wanted = (decoded(values, info).astype(float) for values in (got, wanted))
        np.testing.assert_allclose(
            got, wanted, rtol=2e-2 if info.dtype == "Float16" else 1e-3, atol=limit, err_msg=name
        )


def writable_outputs(model):
    """Leaves out what follows from an operator that TfLite cannot express, and names those."""
    kept, refused = [], set()
    for name in model.outputs:
        try:
            ls.convert(ls.cut(model, outputs=name))
            kept.append(name)
        except ls.LayerscopeError as error:
            refused.add(str(error).partition("(")[2].partition(",")[0])
    return kept, refused


LATEST = {case.values[0].__name__: case.values[:2] for case in CASES}


@pytest.mark.parametrize("name", LATEST)
def test_onnx_operators_keep_their_values(name, tmp_path):
    build, opset = LATEST[name]
    net = Net(opset)
    model = ls.load(net.save(list(build(net)), tmp_path))
    kept, refused = writable_outputs(model)
    # LiteRT's kernels clamp an infinity to the largest float.
    kept = [name for name in kept if "IsInf" not in {n.operator_type for n in ls.cut(model, outputs=name).nodes}]
    if kept:
        part = ls.cut(model, outputs=kept)
        assert_same_in_litert(part, ls.convert(part), [net.feed[name] for name in part.inputs])
    assert refused <= UNWRITABLE


def with_weights(layer):
    """A model of the layer that holds seeded values for its constant tensors; and seeded inputs for the rest."""
    model = ls.Model.of(layer)
    values = read_inputs(model, None, fill_seed=0)
    held = {name: ls.InMemory(values.pop(name)) for name in model.inputs[1:] if model.tensors[name].constant}
    return replace(model, inputs=tuple(values), constants=held), list(values.values())


@pytest.mark.parametrize("dtype", ["Float32", "QAsymmS8", "QAsymmU8"])
@pytest.mark.parametrize("kind", ls.LAYER_TYPES)
def test_each_layer_type_keeps_its_values_or_is_refused(kind, dtype):
    for layer in ls.LAYER_TYPES[kind].samples(dtype):
        if not layer.sources or not layer.results or not ls.support(layer, "CpuRef").runs:
            continue
        model, inputs = with_weights(layer)
        if dtype != "Float32" and "Lstm" in kind:
            with pytest.raises(ls.LayerscopeError, match="cannot be written as TfLite"):
                ls.convert(model)
        else:
            assert_same_in_litert(model, ls.convert(model), inputs)


@pytest.mark.parametrize("kind", ls.nnapi.OPERATIONS)
def test_nnapi_operations_keep_their_values(kind):
    model = ls.nnapi.sample(kind, sample_types(kind)[0])
    if kind.startswith("QUANTIZED_"):
        with pytest.raises(ls.LayerscopeError, match=kind):
            ls.convert(model)
    else:
        assert_same_in_litert(model, ls.convert(model), list(read_inputs(model, None, fill_seed=0).values()))


def drawn_moves(seed):
    """Reshapes, transposes and layers between them, in a graph that branches."""
    rng, b = np.random.default_rng(seed), ls.ModelBuilder()
    values = [b.input("x", ls.TensorInfo((2, 3, 4, 6)))]
    for _ in range(12):
        x = values[-1] if rng.random() < 0.8 else values[rng.integers(len(values))]
        shape = b.tensors[x].shape
        axis = int(rng.integers(len(shape)))
        match rng.integers(7):
            case 0 | 1:
                made = b.add(ls.Transpose, x, dim_mappings=rng.permutation(len(shape)).tolist())
            case 2 if len(shape) < 6:
                factor = next(n for n in (2, 3, 1) if shape[axis] % n == 0)
                made = b.add(
                    ls.Reshape, x, target_shape=(*shape[:axis], factor, shape[axis] // factor, *shape[axis + 1 :])
                )
            case 3 if axis > 0:
                made = b.add(
                    ls.Reshape, x, target_shape=(*shape[: axis - 1], shape[axis - 1] * shape[axis], *shape[axis + 1 :])
                )
            case 4:
                made = b.add(ls.ElementwiseBinary, x, b.add(ls.Mean, x, axis=[axis], keep_dims=True), operation="Sub")
            case 5:
                made = b.add(ls.Concat, [x, b.add(ls.Softmax, x, axis=axis)], concat_axis=axis)
            case _:
                weights = b.constant("w", ls.TensorInfo(shape), rng.random(shape, np.float32))
                made = b.add(ls.ElementwiseBinary, weights, x, operation="Mul")
        values.append(made)
    return b.finish(list(dict.fromkeys([values[-1], values[6]])))


@pytest.mark.parametrize("seed", range(60))
def test_the_layout_pass_keeps_the_values_of_drawn_graphs(seed):
    model = drawn_moves(seed)
    inputs = read_inputs(model, None, fill_seed=seed)
    for got, wanted in zip(ls.run(with_channels_last(model), inputs), ls.run(model, inputs), strict=True):
        np.testing.assert_allclose(got, wanted, atol=1e-5, strict=True)


@pytest.mark.parametrize("zero", [np.int8(-3), np.uint8(125)])
def test_a_model_with_quantise_and_dequantise_pairs_stays_quantised(zero, tmp_path):
    n, scales = Net(), np.float32([0.004, 0.002, 0.003])

    def rounded(x, scale):
        return n.DequantizeLinear(n.QuantizeLinear(x, scale, zero), scale, zero)

    stored = n.rng.integers(-127, 127, (3, 3, 3, 3)).astype(np.int8)
    x, weights = rounded(n.x(1, 3, 8, 8), 0.01), n.DequantizeLinear(stored, scales, np.zeros(3, np.int8), axis=0)
    y = rounded(n.Relu(n.Conv(x, weights, pads=[1] * 4, strides=[2, 2])), 0.02)
    model = ls.load(n.save(rounded(n.MaxPool(y, kernel_shape=[3, 3], pads=[1] * 4, strides=[2, 2]), 0.02), tmp_path))
    path = ls.save_tflite(model, tmp_path / "new.tflite")
    new, file = ls.load(path), read_file(path)
    assert ls.plan(new).accelerated
    assert {layer.results[0].dtype for layer in new.layers[:-2]} == {"QAsymmS8"}
    assert {o.type: o.version for o in file.subgraphs[0].operators}["CONV_2D"] == 3
    np.testing.assert_allclose(run_litert(file, list(n.feed.values()))[0], ls.run(model, n.feed)[0], atol=0.021)


@pytest.fixture(scope="module")
def resnet():
    module = networks.seeded(networks.ResNet)
    return module, ls.load(module, shapes={"x": (1, 3, 32, 32)})


def test_a_resnet_has_one_transpose_a_signature_and_no_more_work(resnet, tmp_path):
    module, model = resnet
    path = ls.save_tflite(model, tmp_path / "resnet.tflite")
    new, x = ls.load(path), torch.randn(1, 3, 32, 32)
    assert ls.plan(new).accelerated and ls.plan(new, route="delegate").accelerated
    assert [node.inputs for node in new.nodes if node.layer.kind == "Transpose"] == [("x",)]
    assert sum(layer.macs for layer in new.layers) <= sum(layer.macs for layer in model.layers)
    got = Interpreter(str(path)).get_signature_runner("serving_default")(x=x.numpy())
    np.testing.assert_allclose(got["output"], module(x).detach(), atol=1e-4)


def test_an_older_schema_finds_each_weight_whole_and_aligned(resnet, tmp_path):
    data = ls.save_tflite(resnet[1], tmp_path / "resnet.tflite").read_bytes()
    file, start = tflite.Model.GetRootAs(data), np.frombuffer(data, np.uint8).ctypes.data
    graph = file.Subgraphs(0)
    tensors = [tensor for tensor in map(graph.Tensors, range(graph.TensorsLength())) if tensor.Buffer()]
    stored = [file.Buffers(tensor.Buffer()).DataAsNumpy() for tensor in tensors]
    assert [len(values) for values in stored] == [4 * np.prod(tensor.ShapeAsNumpy()) for tensor in tensors]
    assert max(map(len, stored)) > 512 and all((values.ctypes.data - start) % 16 == 0 for values in stored)


def test_inputs_can_have_their_channels_last_too(resnet):
    _, model = resnet
    new, x = ls.convert(model, channels_last=True), np.random.default_rng(0).random((1, 3, 32, 32), np.float32)
    assert "Transpose" not in {layer.kind for layer in new.layers}
    np.testing.assert_allclose(ls.run(new, [x.transpose(0, 2, 3, 1)])[0], ls.run(model, [x])[0], atol=1e-4)
    with pytest.raises(ls.LayerscopeError, match="already"):
        ls.convert(new, channels_last=True)


@pytest.mark.parametrize("options", [{"padding": 1}, {"stride": 2}, {"dilation": (2, 1, 1), "bias": False}])
def test_a_convolution_in_three_dimensions_reaches_the_parser(options, tmp_path):
    module, x = torch.nn.Conv3d(3, 4, (3, 2, 3), **options), torch.randn(2, 3, 7, 6, 6)
    made = ls.export(module, tmp_path / "new.tflite", example_inputs=x)
    assert made and "Convolve in two dimensions" in made.applied[-1].description
    (got,) = run_litert(made.plan.model.source.file, [x.numpy()])
    np.testing.assert_allclose(got, module(x).detach(), atol=1e-5)
