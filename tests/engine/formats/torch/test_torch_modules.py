"""Whole modules: values, names, inputs, resizing, and that the user's module stays as it was."""

import copy
import pickle

import numpy as np
import pytest
import torch
from torch import nn

import layerscope as ls
from layerscope_engine.formats.open_inputs import MissingShapes
from tests.helpers.torch.networks import Decoder, Function, ResNet, encoder_block, mobilenet_v3, seeded


def assert_matches(model, module, *inputs):
    for backend in ("CpuRef", "CpuAcc"):
        np.testing.assert_allclose(ls.run(model, inputs, backend)[0], module(*inputs).detach(), 1e-4, 1e-5)


def test_a_resnet_is_folded_named_resized_and_left_alone():
    module = seeded(ResNet).train()
    module.fc.eval()
    before, random_state = copy.deepcopy(module), torch.get_rng_state()
    model = ls.load(module, shapes={"x": (1, 3, 32, 32)})
    assert [part.training for part in module.modules()] == [part.training for part in before.modules()]
    torch.testing.assert_close(module.state_dict(), before.state_dict(), rtol=0, atol=0)
    assert torch.equal(random_state, torch.get_rng_state())

    convolutions = [name for name, part in module.named_modules() if isinstance(part, nn.Conv2d)]
    assert [node.name for node in model.nodes if node.layer.kind == "Convolution2d"] == convolutions
    assert "BatchNormalization" not in {layer.kind for layer in model.layers}
    assert ls.plan(model).accelerated

    for parameter in module.parameters():
        parameter.data.zero_()
    assert_matches(model, before.eval(), torch.randn(1, 3, 32, 32))
    larger = ls.load(pickle.loads(pickle.dumps(model)), shapes={"x": (2, 3, 40, 24)})
    assert_matches(larger, before, torch.randn(2, 3, 40, 24))


def test_a_mobilenet_v3():
    module = seeded(mobilenet_v3)
    model = ls.load(module, shapes={"image": (2, 3, 32, 32)})
    assert (model.inputs, model.outputs) == (("image",), ("output",))
    assert ls.plan(model).accelerated
    assert_matches(model, module, torch.randn(2, 3, 32, 32))


def test_a_frozen_transformer_block_with_a_mask():
    module, x = seeded(encoder_block).requires_grad_(False), torch.randn(2, 5, 16)
    with torch.no_grad():
        model = ls.load(module, shapes={"src_mask": (5, 5), "src": x.shape})
    assert [node.operator_type for node in model.nodes if node.layer.kind == "StandIn"] == ["gelu"]
    assert_matches(pickle.loads(pickle.dumps(model)), module.train().apply(no_dropout), x, torch.randn(5, 5))


def no_dropout(part):
    part.p = 0.0
    if isinstance(part, nn.MultiheadAttention):
        part.dropout = 0.0


def test_token_ids_are_integers():
    module = seeded(Decoder)
    model = ls.load(module, shapes={"tokens": (2, 5)})
    assert model.tensors["tokens"].dtype == "Signed64"
    assert_matches(model, module, torch.randint(50, (2, 5)))


def test_an_exported_program_with_quantisation():
    import torch.ao.quantization.fx._decomposed

    ops, weights = torch.ops.quantized_decomposed, torch.arange(-6, 6, dtype=torch.int8).reshape(3, 4)

    def rounded(x, *grid):
        return ops.dequantize_per_tensor(ops.quantize_per_tensor(x, *grid), *grid)

    def forward(x):
        real = ops.dequantize_per_tensor(weights, 0.1, 0, -127, 127, torch.int8)
        return rounded(
            nn.functional.linear(rounded(x, 0.02, 3, -128, 127, torch.int8), real), 0.05, 0, -128, 127, torch.int8
        )

    x = torch.linspace(-1, 1, 8).reshape(2, 4)
    model = ls.load(torch.export.export(Function(forward), (x,)))
    assert [layer.kind for layer in model.layers] == ["Quantize", "FullyConnected", "Dequantize"]
    np.testing.assert_allclose(ls.run(model, [x])[0], forward(x), atol=0.051)
    with pytest.raises(ls.LayerscopeError, match="cannot be resized"):
        ls.load(model, shapes={"x": (3, 4)})


def test_a_missing_shape_names_the_input_and_the_flag():
    with pytest.raises(MissingShapes, match=r"'x'.*shapes=.*example_inputs="):
        ls.load(ResNet())
    with pytest.raises(MissingShapes, match="'input2'"):
        ls.load(nn.Bilinear(2, 2, 2), shapes={"input1": (1, 2)})
    with pytest.raises(MissingShapes, match=r"\?×3"):
        ls.load(nn.ReLU(), shapes={"input": (None, 3)})


@pytest.mark.parametrize(
    ("module", "shapes", "words"),
    [
        (nn.Bilinear(2, 2, 2), {"input1": (1, 2), "inptu2": (1, 2)}, "Did you mean 'input2'"),
        (nn.ReLU(), {"x": (0, 3)}, "impossible"),
        (nn.ReLU(), {"x": (10**6, 10**6)}, "impossible"),
        (nn.LazyLinear(3), {"x": (1, 3)}, "weights without values"),
        (nn.Linear(3, 2), {"x": (1, 4)}, "cannot trace Linear with x of 1×4"),
        (Function(lambda x: x if x.sum() > 0 else -x), {"x": (2,)}, "cannot trace Function.*data-dependent"),
    ],
)
def test_refusals_are_clear_and_quiet(module, shapes, words, capfd):
    with pytest.raises(ls.LayerscopeError, match=words):
        ls.load(module, shapes=shapes)
    assert capfd.readouterr() == ("", "")


def test_a_pickle_is_never_loaded(tmp_path):
    torch.save(nn.ReLU(), tmp_path / "net.pt")
    with pytest.raises(ls.LayerscopeError, match="never loaded"):
        ls.load(tmp_path / "net.pt")
