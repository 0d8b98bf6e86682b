"""Small networks of well-known designs, with seeded weights and batch statistics."""

import torch
import torch.nn.functional as F
from torch import nn


def seeded(make):
    torch.manual_seed(0)
    module = make()
    for part in module.modules():
        if isinstance(part, nn.modules.batchnorm._NormBase | nn.LayerNorm | nn.GroupNorm):
            for name, tensor in [*part.named_parameters(), *part.named_buffers()]:
                if name != "num_batches_tracked":
                    tensor.data.uniform_(*((0.5, 1.5) if name in ("weight", "running_var") else (-0.3, 0.3)))
    return module.eval()


def normed(inputs, outputs, kernel, stride=1, groups=1):
    convolution = nn.Conv2d(inputs, outputs, kernel, stride, kernel // 2, groups=groups, bias=False)
    return [convolution, nn.BatchNorm2d(outputs)]


class Residual(nn.Module):
    def __init__(self, inputs, outputs, stride):
        super().__init__()
        self.conv1, self.bn1 = normed(inputs, outputs, 3, stride)
        self.conv2, self.bn2 = normed(outputs, outputs, 3)
        self.relu = nn.ReLU(inplace=True)
        self.downsample = nn.Sequential(*normed(inputs, outputs, 1, stride)) if stride > 1 else nn.Identity()

    def forward(self, x):
        y = self.bn2(self.conv2(self.relu(self.bn1(self.conv1(x)))))
        y += self.downsample(x)
        return self.relu(y)


class ResNet(nn.Module):
    def __init__(self):
        super().__init__()
        self.stem = nn.Sequential(*normed(3, 8, 7, 2), nn.ReLU(inplace=True), nn.MaxPool2d(3, 2, 1))
        self.layer1 = nn.Sequential(Residual(8, 8, 1), Residual(8, 16, 2))
        self.pool, self.fc = nn.AdaptiveAvgPool2d(1), nn.Linear(16, 10)

    def forward(self, x):
        return self.fc(torch.flatten(self.pool(self.layer1(self.stem(x))), 1))


class Inverted(nn.Module):
    def __init__(self, inputs, wide, outputs, kernel, stride, activation):
        super().__init__()
        self.widen = nn.Sequential(
            *normed(inputs, wide, 1), activation(inplace=True), *normed(wide, wide, kernel, stride, wide), activation()
        )
        self.excite = nn.Sequential(
            nn.AdaptiveAvgPool2d(1), nn.Conv2d(wide, 8, 1), nn.ReLU(), nn.Conv2d(8, wide, 1), nn.Hardsigmoid()
        )
        self.narrow = nn.Sequential(*normed(wide, outputs, 1))

    def forward(self, x):
        y = self.widen(x)
        y = self.narrow(y * self.excite(y))
        return x + y if x.shape == y.shape else y


def mobilenet_v3():
    return nn.Sequential(
        *normed(3, 8, 3, 2), nn.Hardswish(inplace=True), Inverted(8, 16, 8, 3, 1, nn.ReLU),
        Inverted(8, 24, 12, 5, 2, nn.Hardswish), nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(12, 32),
        nn.Hardswish(), nn.Dropout(0.2, inplace=True), nn.Linear(32, 10),
    )  # fmt: skip


def encoder_block():
    return nn.TransformerEncoderLayer(16, 4, 32, activation="gelu", batch_first=True)


class Decoder(nn.Module):
    """Token ids in; rotary positions, causal attention written out, and a gated feed-forward."""

    def __init__(self):
        super().__init__()
        self.embed, self.norm, self.qkv = nn.Embedding(50, 16), nn.RMSNorm(16), nn.Linear(16, 48)
        self.up, self.down = nn.Linear(16, 64, bias=False), nn.Linear(32, 16)

    def forward(self, tokens):
        x, (batch, time) = self.embed(tokens), tokens.shape
        q, k, v = self.qkv(self.norm(x)).view(batch, time, 3, 2, 8).permute(2, 0, 3, 1, 4)
        angles = torch.outer(torch.arange(time), 100 ** -(torch.arange(8) % 4 / 4))
        q, k = (t * angles.cos() + torch.cat([-t[..., 4:], t[..., :4]], -1) * angles.sin() for t in (q, k))
        scores = (q @ k.mT / 8**0.5).masked_fill(torch.ones(time, time).tril() == 0, -torch.inf)
        x = x + (scores.softmax(-1) @ v).transpose(1, 2).reshape(batch, time, 16)
        gate, up = self.up(x).chunk(2, -1)
        return x + self.down(F.silu(gate) * up)


class Function(nn.Module):
    def __init__(self, function, *parts):
        super().__init__()
        self.function, self.parts = function, nn.ModuleList(parts)

    def forward(self, x):
        return self.function(x, *self.parts)
