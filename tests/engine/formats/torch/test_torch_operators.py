"""Operators against torch itself. A family is one module that returns the results of many expressions."""

import functools

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from torch import nn
from torch.utils._pytree import tree_leaves

import layerscope as ls
from tests.helpers.torch.networks import Function, seeded


def applied(x, *parts):
    return [part(x) for part in parts]


def assigned(x):
    y = x.clone()
    y[:, 1:3] = 2
    y[1] += x[0]
    return y.mul_(3)


def attended(x):
    q, mask = x.transpose(1, 2), x[:, :1, :, :1].transpose(2, 3)
    some = (torch.arange(6)[:, None] > torch.arange(6)).to(x.device)
    return [
        F.scaled_dot_product_attention(x, x, x),
        F.scaled_dot_product_attention(x, x, x, is_causal=True, scale=0.3),
        F.scaled_dot_product_attention(x, x, x, attn_mask=mask),
        F.scaled_dot_product_attention(x, x, x, attn_mask=mask > 0),
        F.scaled_dot_product_attention(x, x, x, attn_mask=some),
        F.scaled_dot_product_attention(q, q[:, :2], q[:, :2], enable_gqa=True),
    ]


def resized(x):
    made = [F.interpolate(x, scale_factor=2), F.interpolate(x, (5, 9), mode="nearest-exact")]
    made += [F.interpolate(x, scale_factor=1.7, mode=mode) for mode in ("nearest", "bilinear", "bicubic")]
    made += [F.interpolate(x, (9, 4), mode="bilinear", align_corners=corners) for corners in (False, True)]
    return [*made, F.interpolate(x[0], 11, mode="linear"), F.interpolate(x[None], scale_factor=2, mode="trilinear")]


IMAGE, SEQUENCE = (2, 4, 6, 8), (2, 4, 9)
AS_LAYERS = {
    "activations": (IMAGE, lambda: Function(
        applied, nn.ReLU6(), nn.LeakyReLU(0.2), nn.PReLU(4), nn.ELU(0.5), nn.SELU(), nn.CELU(2), nn.SiLU(), nn.Mish(),
        nn.Softplus(2), nn.Softsign(), nn.Hardtanh(), nn.Tanh(), nn.Sigmoid(), nn.GLU(1), nn.Softmax(1),
        nn.LogSoftmax(-1), nn.Dropout(), nn.Identity())),
    "arithmetic": (IMAGE, lambda: Function(lambda x: [
        1 - x, 2 / (x.abs() + 1), x**2, x**3, 2**x, x.abs() ** 1.5, torch.add(x, x[0], alpha=2), x.exp().log(),
        x.abs().log1p(), x.exp().log10(), x.exp().rsqrt(), x.floor(), x.ceil(), x.sin(), x.clamp(min=-0.2),
        x.clamp(x[0] - 1, x[1]), torch.max(x, x[0]), torch.minimum(x, -x), (x * 5).long() + 0.5, (x > 0) * x,
        (x > 0) & ~(x >= 1) | (x == x[0]), (x * 5).int() < 1.5, torch.div(x, 0.3, rounding_mode="floor"),
        x + torch.ones_like(x), x.double().float()])),
    "movement": (IMAGE, lambda: Function(lambda x: [
        x, x.permute(3, 0, 2, 1).reshape(8, -1), x[1, :, ::2, -3:], x[..., None].squeeze(), x.flip(1, 3),
        *x.split(3, 1), torch.stack(x.unbind(1), -1), x[:, :1].expand(3, -1, 4, -1, -1), x.repeat(1, 2, 1, 1),
        x.roll(2, 2), x[:, [3, 0]], F.pixel_shuffle(x, 2), F.pixel_unshuffle(x, 2), x.unfold(2, 3, 2), assigned(x),
        x.transpose(0, 1).as_strided((3, 5), (7, 2)), F.pad(x, (1, -2, 0, 3), value=1.5),
        *(F.pad(x, (1, 2, 3, 0), mode) for mode in ("reflect", "replicate", "circular"))])),
    "reductions": (IMAGE, lambda: Function(lambda x: [
        x.sum(), x.mean((2, 3)), x.mean(-1, keepdim=True), x.amax((0, 2)), *x.min(1), x.max(), x.argmax(), x.argmin(2),
        x.prod(0), x.var(1), x.var(-1, unbiased=False), x.std((1, 2), keepdim=True), F.normalize(x), x.norm(1, 2),
        (x > 1).any(1), (x > -1).all(-1), (x > 0).sum(1)])),
    "norms": (IMAGE, lambda: Function(
        applied, nn.BatchNorm2d(4), nn.BatchNorm2d(4, affine=False), nn.BatchNorm2d(4, track_running_stats=False),
        nn.InstanceNorm2d(4, affine=True), nn.GroupNorm(2, 4), nn.LayerNorm((6, 8)), nn.RMSNorm(8),
        nn.LocalResponseNorm(3))),
    "convolutions": (IMAGE, lambda: Function(
        applied, nn.Conv2d(4, 6, (3, 2), (2, 1), (1, 0), (1, 2)), nn.Conv2d(4, 8, 3, groups=4),
        nn.Conv2d(4, 6, 3, groups=2), nn.Conv2d(4, 2, 4, padding="same"),
        nn.Conv2d(4, 2, 3, padding=1, padding_mode="reflect"), nn.ConvTranspose2d(4, 3, 3, 2, 1, 1),
        nn.ConvTranspose2d(4, 3, 2, 3, 0, 2, dilation=2), nn.Conv3d(2, 3, 2),
        nn.Sequential(nn.ConvTranspose2d(4, 6, 2, 2, groups=2), nn.BatchNorm2d(6)))),
    "pools": (IMAGE, lambda: Function(
        applied, nn.MaxPool2d(3, 2, ceil_mode=True), nn.MaxPool2d(2, 1, dilation=2), nn.AvgPool2d(3, 2, 1),
        nn.AvgPool2d(3, 2, 1, True, False), nn.AdaptiveAvgPool2d((3, 2)), nn.AdaptiveAvgPool2d((4, 5)),
        nn.AdaptiveMaxPool2d(1), nn.MaxPool3d(2), nn.AvgPool3d(2))),
    "resizes": (IMAGE, lambda: Function(resized)),
    "attention": (IMAGE, lambda: Function(attended)),
    "products": (IMAGE, lambda: Function(lambda x: [
        x @ x.mT, x @ x[0, 0, 0], torch.einsum("bhij,bhkj->bik", x, x), torch.addmm(x[0, 0, 0], x[0, 0].T, x[0, 1]),
        torch.baddbmm(x[0, :, :, :6], x[0], x[1].mT, beta=0.5, alpha=2)])),
    "sequences": (SEQUENCE, lambda: Function(
        applied, nn.Sequential(nn.Conv1d(4, 6, 3, 2, 1), nn.BatchNorm1d(6)), nn.ConvTranspose1d(4, 2, 4, 2, 1),
        nn.utils.parametrizations.weight_norm(nn.Conv1d(4, 2, 3, dilation=2)), nn.MaxPool1d(2), nn.AvgPool1d(2),
        nn.AdaptiveAvgPool1d(1), nn.Sequential(nn.Flatten(), nn.Linear(36, 5), nn.BatchNorm1d(5)),
        nn.Sequential(nn.Linear(9, 4), nn.BatchNorm1d(4)), nn.LSTM(9, 5, 2, batch_first=True, bidirectional=True),
        nn.LSTM(9, 3, bias=False))),
}  # fmt: skip
WITH_STAND_INS = {
    "functions": (IMAGE, lambda: Function(lambda x: [
        F.gelu(x), F.gelu(x, approximate="tanh"), x.erf(), x.cos(), x.round(), torch.where(x > 0, x, 0.1), x.cumsum(2),
        *x.topk(2), *x.sort(1), x.gather(1, x.argsort(1)), x.triu(), x % 0.7, x[[0, 1], [2, 3]],
        (x * 9).long() // 2, *F.max_pool2d(x, 2, return_indices=True), F.avg_pool2d(x, 2, divisor_override=3),
        F.grid_sample(x, x[..., :2], align_corners=False), x[x > 0]])),
    "audio": (SEQUENCE, lambda: Function(lambda x, *parts: [
        *applied(x, *parts), torch.fft.irfft(torch.fft.rfft(x) * 2j),
        torch.stft(x.flatten(1), 8, 4, window=torch.hann_window(8), return_complex=True).abs()],
        nn.GRU(9, 5, 2, bidirectional=True), nn.RNN(9, 3, nonlinearity="relu"), nn.LSTM(9, 5, proj_size=2))),
}  # fmt: skip


FAMILIES = AS_LAYERS | WITH_STAND_INS


@functools.cache
def exported(shape):
    """All families with that input in one module, since an export takes a second however little is in it."""
    parts = {family: seeded(make) for family, (given, make) in FAMILIES.items() if given == shape}
    x, model = torch.randn(shape), ls.load(Function(applied, *parts.values()), shapes={"x": shape})
    results = {backend: iter(ls.run(model, [x], backend)) for backend in ("CpuRef", "CpuAcc")}
    assert ls.plan(model).route == "backends"
    return {
        family: (
            [
                n.operator_type
                for n in model.nodes
                if n.layer.kind == "StandIn" and f"{n.name}.".startswith(f"parts.{at}.")
            ],
            [(wanted.detach().numpy(), *map(next, results.values())) for wanted in tree_leaves(part(x))],
        )
        for at, (family, part) in enumerate(parts.items())
    }


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("family", FAMILIES)
def test_operators_match_torch(family):
    standing, results = exported(FAMILIES[family][0])[family]
    assert bool(standing) == (family in WITH_STAND_INS), standing
    for at, (wanted, *computed) in enumerate(results):
        for got in computed:
            np.testing.assert_allclose(got, wanted, 1e-4, 1e-4, err_msg=f"result {at}", strict=True)
